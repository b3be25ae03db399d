"""The values that are tested, on each scale that a test may want."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rpci_cli.core.stream.cells import Block, Cells
from rpci_cli.core.stream.csr import Csr
from rpci_cli.core.stream.gene_sums import Values, raw_counts


def scaled_counts(block: Block) -> Csr:
    factors = block.normalization.factors(block.counts, block.depth, block.batch)
    return block.counts.with_values(block.counts.values * factors)


def _unlogged(block: Block) -> Csr:
    return block.counts.with_values(np.expm1(block.counts.values))


def _where_measured(measured: np.ndarray, values: Values, block: Block) -> Csr:
    rows = values(block)
    kept = rows.look_up(measured, block.batch)
    return rows if kept.all() else rows.where(kept)


@dataclass(frozen=True)
class Expression:
    cells: Cells
    counts: Values | None = raw_counts  # None where the values aren't counts
    scaled: Values = scaled_counts  # normalised, before the logarithm
    logs: Values = Block.normalized

    @classmethod
    def of(cls, cells: Cells) -> "Expression":
        return cls(cells, None if cells.normalization.target is None else raw_counts)

    @classmethod
    def corrected(cls, layer: Cells) -> "Expression":
        return cls(layer, None, _unlogged, raw_counts)

    def where_measured(self) -> "Expression":
        """A batch that mixes inputs can hold values of a gene that counts as unmeasured there."""
        if self.cells.measured.all():
            return self

        def masked(values: Values) -> Values:
            return partial(_where_measured, self.cells.measured, values)

        counts = self.counts and masked(self.counts)
        return Expression(self.cells, counts, masked(self.scaled), masked(self.logs))

    def select(self, cells: np.ndarray) -> "Expression":
        return replace(self, cells=self.cells.select(cells))
