"""From counts to log-normalised values."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rpci_cli.core.stream.csr import Csr
from rpci_cli.core.stream.gene_curves import GeneCurves
from rpci_cli.runtime.jit import kernel

PER_MILLION = 1e6


@dataclass(frozen=True)
class Normalization:
    """`log1p(count / depth * target)`, where a cell's depth is by default its total count."""

    target: float | None = PER_MILLION  # None: the counts are scaled already
    uncounted: np.ndarray | None = None  # genes left out of the totals, as for nuclei
    curves: GeneCurves | None = None  # size factors by gene, in place of `depth / target`

    def depth(self, counts: Csr) -> np.ndarray:
        totals = counts.row_sums()
        if self.uncounted is None:
            return totals
        return totals - counts.take_columns(self.uncounted).row_sums()

    def apply(self, counts: Csr, depth: np.ndarray) -> Csr:
        if self.target is None:
            return counts.with_values(np.log1p(counts.values))
        return log_normalize(counts, depth, self.target)

    def by_column(self, depth: np.ndarray) -> Callable[[Csr], Csr]:
        """`apply`, to the last bit and in place, for counts that have these cells as columns."""
        assert self.target
        return partial(_log_normalize_columns, _scale(depth, self.target).astype(np.float32))

    def factors(self, counts: Csr, depth: np.ndarray, batch: np.ndarray) -> np.ndarray:
        """What each stored count is multiplied by, before the logarithm."""
        if self.curves is not None:
            return 1 / self.curves.size_factors(counts, depth, batch)
        scale = np.ones(len(depth)) if self.target is None else _scale(depth, self.target)
        return counts.per_value(scale.astype(np.float32))

    def evened(self, counts: Csr, depth: np.ndarray, batch: np.ndarray) -> Csr:
        """The counts as if every gene followed depth alike, which is how `apply` takes them."""
        if self.curves is None or self.target is None:
            return counts
        size = counts.per_value((depth / self.target).astype(np.float32))
        return counts.with_values(counts.values * size * self.factors(counts, depth, batch))

    def on_genes(self, genes: np.ndarray) -> "Normalization":
        """For cells whose depth is known, and of which only these genes are left."""
        curves = self.curves and self.curves.on_genes(genes)
        return replace(self, uncounted=None, curves=curves)


def _scale(depth: np.ndarray, target: float) -> np.ndarray:
    return np.divide(target, depth, out=np.zeros(len(depth)), where=depth > 0)


def log_normalize(counts: Csr, depth: np.ndarray, target: float) -> Csr:
    scale = _scale(depth, target)
    logs = np.empty_like(counts.values)
    _log_scaled(counts.indptr, counts.values, scale.astype(np.float32), logs)
    return counts.with_values(logs)


def _log_normalize_columns(scale: np.ndarray, counts: Csr) -> Csr:
    scaled = counts.look_up(scale[None], np.zeros(counts.n_rows))
    scaled *= counts.values
    _log_scaled(counts.indptr, scaled, np.ones(counts.n_rows, np.float32), counts.values)
    return counts


BITS_OF_ROOT_HALF = 0x3F3504F3


@kernel
def _log_scaled(
    indptr: np.ndarray, counts: np.ndarray, scale: np.ndarray, logs: np.ndarray
) -> None:
    """`log(1 + count * scale)` to float32's accuracy, in plain arithmetic that vectorises.

    Each number is split into `m * 2**e` with m near 1, and `log m = 2 atanh((m - 1) / (m + 1))`
    is summed as a series. The C library's logarithm would take half of a whole pass.
    """
    f4, i4 = np.float32, np.int32
    for row in range(len(indptr) - 1):
        own = scale[row]
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            bits = f4(counts[at] * own + f4(1)).view(np.int32)
            e = i4(i4(bits - i4(BITS_OF_ROOT_HALF)) >> i4(23))
            m = i4(bits - i4(e << i4(23))).view(np.float32)
            t = (m - f4(1)) / (m + f4(1))
            q = t * t
            series = f4(2) + q * (f4(2 / 3) + q * (f4(2 / 5) + q * (f4(2 / 7) + q * f4(2 / 9))))
            logs[at] = f4(e) * f4(math.log(2)) + t * series
