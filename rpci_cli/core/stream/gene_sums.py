"""Per-gene sums within groups of cells: the small result that most passes add up."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from rpci_cli.core.stream.cells import Block, Cells
from rpci_cli.core.stream.csr import Csr
from rpci_cli.runtime.jit import kernel

Values = Callable[[Block], Csr]


def raw_counts(block: Block) -> Csr:
    return block.counts


@dataclass(frozen=True)
class GeneSums:
    cells: np.ndarray  # per group
    detected: np.ndarray  # groups x genes, like the next two
    total: np.ndarray
    squares: np.ndarray
    of_cells: np.ndarray  # a column per cell: its depth, how many genes it has, and perhaps more

    @property
    def depth(self) -> np.ndarray:
        return self.of_cells[0]

    @cached_property
    def stored(self) -> np.ndarray:
        return self.of_cells[1].astype(np.int64)

    def without(self, some: "GeneSums") -> "GeneSums":
        """Less the sums of some of the cells. Their columns of `of_cells` stay."""
        detected = self.detected - some.detected
        # Of fractions, subtraction leaves a rounding error of either sign where no cell is left.
        total = np.where(detected, self.total - some.total, 0)
        squares = np.where(detected, self.squares - some.squares, 0)
        return GeneSums(self.cells - some.cells, detected, total, squares, self.of_cells)

    @property
    def mean(self) -> np.ndarray:
        return self.total / np.maximum(self.cells, 1)[:, None]

    def variance(self, group: int) -> np.ndarray:
        n = max(self.cells[group], 1)
        return np.maximum(self.squares[group] - self.total[group] ** 2 / n, 0) / max(n - 1, 1)

    def pooled(self, measured: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each gene's mean and standard deviation, over the groups that measured it."""
        n, total = np.maximum(self.cells @ measured, 1), self.total.sum(axis=0)
        scatter = np.maximum(self.squares.sum(axis=0) - total**2 / n, 0)
        return total / n, np.sqrt(scatter / np.maximum(n - 1, 1))


def depth_and_genes(block: Block) -> np.ndarray:
    return np.array([block.depth, np.diff(block.counts.indptr)])


def sum_genes(
    cells: Cells,
    groups: np.ndarray | None = None,
    n_groups: int | None = None,
    values: Values = Block.normalized,
    genes: np.ndarray | None = None,
    measure: Callable[[Block], np.ndarray] = depth_and_genes,
) -> GeneSums:
    """One pass, over all genes or these columns.

    The groups are the batches unless given; cells of group -1 are left out.
    """
    if groups is None:
        groups, n_groups = cells.batch, cells.n_batches
    sizes = np.bincount(groups[groups >= 0], minlength=n_groups or 0)
    zero = partial(_Totals, len(sizes), len(cells.genes if genes is None else genes))
    found = cells.sum(
        partial(_sum_block, values, genes, measure), "Summing genes", zero, groups=groups
    )
    detected, total, squares = np.moveaxis(found.sums, 2, 0)
    return GeneSums(sizes, detected, total, squares, np.hstack(found.of_cells))


@dataclass(frozen=True)
class _BlockSums:
    """Only the (group, gene) pairs that occur, so that it stays small however many groups mix."""

    groups: np.ndarray
    places: np.ndarray
    sums: np.ndarray
    of_cells: np.ndarray


class _Totals:
    """Of some blocks. The rows of groups that they lack are never touched, and never sent."""

    def __init__(self, n_groups: int, n_genes: int) -> None:
        self.sums, self.is_seen = np.zeros((n_groups, n_genes, 3)), np.zeros(n_groups, bool)
        self.of_cells: list[np.ndarray] = []

    def __iadd__(self, part: "_BlockSums | _Totals") -> Self:
        if isinstance(part, _BlockSums):
            _add_entries(part.places, part.sums, self.sums.reshape(-1, 3))
            self.is_seen[part.groups] = True
            self.of_cells.append(part.of_cells)
            return self
        for group in np.flatnonzero(part.is_seen):
            self.sums[group] += part.sums[group]
        self.is_seen |= part.is_seen
        self.of_cells += part.of_cells
        return self

    def __getstate__(self) -> tuple[np.ndarray, ...]:
        return self.is_seen, self.sums[self.is_seen], np.hstack(self.of_cells)

    def __setstate__(self, state: tuple[np.ndarray, ...]) -> None:
        self.is_seen, seen, of_cells = state
        self.sums = np.zeros((len(self.is_seen), *seen.shape[1:]))
        self.sums[self.is_seen], self.of_cells = seen, [of_cells]


def _sum_block(
    values: Values,
    genes: np.ndarray | None,
    measure: Callable[[Block], np.ndarray],
    block: Block,
    groups: np.ndarray,
) -> _BlockSums:
    rows = values(block.on_genes(genes))
    order = np.argsort(groups, kind="stable")
    order = order[groups[order] >= 0]
    present = np.unique(groups[order])
    max_entries = min(len(rows.values), len(present) * rows.n_columns)
    places, sums = np.empty(max_entries, np.int64), np.empty((max_entries, 3))
    running = np.zeros((rows.n_columns, 4))  # a gene's sums side by side, padded to 32 bytes
    found = _sum_groups(
        rows.indptr,
        rows.indices,
        rows.values,
        order,
        groups.astype(np.int64),
        running.ravel(),
        places,
        sums,
    )
    return _BlockSums(present, places[:found], sums[:found], measure(block))


@kernel
def _sum_groups(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    order: np.ndarray,
    groups: np.ndarray,
    flat: np.ndarray,
    places: np.ndarray,
    sums: np.ndarray,
) -> int:
    n_genes, found = len(flat) // 4, 0
    for position in range(len(order)):
        row = order[position]
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            slot, value = np.uint64(np.uint32(indices[at])) * np.uint64(4), np.float64(values[at])
            flat[slot] += 1.0
            flat[slot + np.uint64(1)] += value
            flat[slot + np.uint64(2)] += value * value
        if position + 1 < len(order) and groups[order[position + 1]] == groups[row]:
            continue
        for gene in range(n_genes):
            if flat[4 * gene]:
                places[found] = groups[row] * n_genes + gene
                for which in range(3):
                    sums[found, which] = flat[4 * gene + which]
                    flat[4 * gene + which] = 0
                found += 1
    return found


@kernel
def _add_entries(places: np.ndarray, entries: np.ndarray, sums: np.ndarray) -> None:
    for entry in range(len(places)):
        for which in range(3):
            sums[places[entry], which] += entries[entry, which]
