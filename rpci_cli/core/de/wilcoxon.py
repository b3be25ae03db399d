"""The rank-sum test of each group against the rest, from one sort of a gene's stored values."""

from itertools import pairwise

import numpy as np

from rpci_cli.core.de.comparison import Comparison, Outcome
from rpci_cli.core.linalg.group_sums import crosstab
from rpci_cli.core.stream.csr import Csr
from rpci_cli.runtime.jit import kernel


def sort_values(panel: Csr, groups: np.ndarray) -> np.ndarray:
    """Each gene's values in order, as rows of two int32: the cell's group, and the value's bits.

    The bits of positive floats sort as the floats do, and NumPy sorts integers with vector
    instructions, many times faster than it finds an order.
    """
    keys = _sorted_keys(panel, groups, 32, 0, np.uint64)
    return keys.view(np.int32).reshape(-1, 2)


def _shortest_sorted_keys(panel: Csr, groups: np.ndarray, group_bits: int) -> np.ndarray:
    """Logs lie so close together that 32 bits mostly hold both a value and a group."""
    bits = panel.values.view(np.int32)
    lowest, highest = (int(bits.min()), int(bits.max())) if len(bits) else (0, 0)
    is_narrow = (highest - lowest).bit_length() + group_bits <= 32
    return _sorted_keys(panel, groups, group_bits, lowest, np.uint32 if is_narrow else np.uint64)


def _sorted_keys(
    panel: Csr, groups: np.ndarray, group_bits: int, lowest: int, dtype: type
) -> np.ndarray:
    """One number for each value: its bits less `lowest`, and below them its group."""
    bits = panel.values.view(np.int32)
    keys: np.ndarray = np.empty(len(bits), dtype)
    _pack(panel.indices, bits, lowest, groups.astype(np.int32, copy=False), group_bits, keys)
    for start, stop in pairwise(panel.indptr.tolist()):
        keys[start:stop].sort()
    return keys


def count_measured(groups: np.ndarray, batch: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Groups x genes: the cells whose batch measured the gene. Group -1 is left out."""
    kept, shape = groups >= 0, (int(groups.max()) + 1, len(measured))
    sizes = crosstab(groups[kept], batch[kept], shape).astype(float)
    if measured.all():
        return np.broadcast_to(sizes.sum(axis=1)[:, None], (len(sizes), measured.shape[1]))
    return sizes @ measured


def rank_scores(panel: Csr, groups: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Groups x genes, like `sizes`: z scores, corrected for ties and for continuity."""
    return rank_scores_and_areas(panel, groups, sizes)[0]


def rank_scores_and_areas(
    panel: Csr, groups: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Also the areas under the ROC curves: how often a group's cell is higher than another."""
    n = sizes.sum(axis=0)
    zeros = n - np.diff(panel.indptr)
    lead, ties = np.zeros((panel.n_rows, len(sizes))), zeros**3 - zeros
    group_bits = (len(sizes) - 1).bit_length()
    keys = _shortest_sorted_keys(panel, groups, group_bits)
    _sum_ranks(panel.indptr, keys, group_bits, zeros, lead, ties)
    excess = lead.T - sizes * (n - zeros) / 2
    variance = sizes * (n - sizes) / 12 * (n + 1 - ties / np.maximum(n * (n - 1), 1))
    corrected = np.sign(excess) * np.maximum(np.abs(excess) - 0.5, 0)
    areas = 0.5 + excess / np.maximum(sizes * (n - sizes), 1)
    return corrected / np.sqrt(np.maximum(variance, 1e-12)), areas


def rank_outcome(scores: np.ndarray) -> Outcome:
    from scipy.special import ndtr

    return Outcome(2 * ndtr(-np.abs(scores)), scores, signed=True)


class Wilcoxon:
    def __init__(self, comparison: Comparison) -> None:
        self.side = comparison.in_a.astype(np.int32)
        self.sizes = count_measured(self.side, comparison.batch, comparison.measured)

    def measure(self, panel: Csr, genes: np.ndarray) -> np.ndarray:
        return rank_scores(panel, self.side, self.sizes[:, genes])[1:]

    def conclude(self, measures: np.ndarray) -> Outcome:
        return rank_outcome(measures[0])


@kernel
def _pack(
    cells: np.ndarray,
    bits: np.ndarray,
    lowest: int,
    groups: np.ndarray,
    group_bits: int,
    keys: np.ndarray,
) -> None:
    for at in range(len(cells)):
        keys[at] = (bits[at] - lowest) << group_bits | groups[np.uint32(cells[at])]


@kernel
def _sum_ranks(
    indptr: np.ndarray,
    keys: np.ndarray,
    group_bits: int,
    zeros: np.ndarray,
    lead: np.ndarray,
    ties: np.ndarray,
) -> None:
    """Adds up by how much each group's ranks exceed the rank that the zeros share.

    Tied values rank halfway between where their run starts and ends. A sweep in each direction
    finds one of the two, without a branch, which the lengths of the runs would defeat.
    """
    shift, of_group = np.uint64(group_bits), np.uint64((1 << group_bits) - 1)
    doubled = np.zeros((2, lead.shape[1]), np.int64)
    for gene in range(len(indptr) - 1):
        own, base = keys[indptr[gene] : indptr[gene + 1]], np.int64(zeros[gene])
        start, end, tied = 0, len(own), 0.0
        below = above = ~np.uint64(0)
        for at in range(len(own)):
            low, high = np.uint64(own[at]), np.uint64(own[np.uint64(len(own) - 1 - at)])
            start, below = start if low >> shift == below else at, low >> shift
            end, above = end if high >> shift == above else len(own) - at, high >> shift
            doubled[0, low & of_group] += base + start
            doubled[1, high & of_group] += end
            tied += np.float64((at - start) * (at - start + 1))
        for group in range(lead.shape[1]):
            lead[gene, group] += (doubled[0, group] + doubled[1, group]) / 2
            doubled[0, group] = doubled[1, group] = 0
        ties[gene] += 3 * tied  # the sum of `run**3 - run`
