"""All the cells of a job, and the one way to pass over them: a map over blocks."""

from bisect import bisect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np

from rpci_cli.core.stream.csr import Csr, offsets_of, stack_rows
from rpci_cli.core.stream.matrix import ColumnSubset, CompactedRows, RowMatrix, block_borders
from rpci_cli.core.stream.normalize import Normalization
from rpci_cli.runtime.messages import track
from rpci_cli.runtime.session import current

Returned = TypeVar("Returned")
Joined = TypeVar("Joined")

BLOCKS_PER_RUN = 64  # fixed, so that no sum depends on the threads or the workers
MAX_SHARE_OF_A_SAMPLE = 0.6


@dataclass(frozen=True)
class Block:
    """Some cells in memory. Their depth stays that of all genes when genes are left out."""

    counts: Csr
    rows: np.ndarray  # each cell's position among the `Cells` that it came from
    batch: np.ndarray
    depth: np.ndarray
    normalization: Normalization

    def evened(self) -> Csr:
        """The counts that are divided by the depth: the raw ones, except under SCnorm."""
        return self.normalization.evened(self.counts, self.depth, self.batch)

    def normalized(self) -> Csr:
        return self.normalization.apply(self.evened(), self.depth)

    def on_genes(self, genes: np.ndarray | None) -> "Block":
        if genes is None:
            return self
        counts, normalization = self.counts.take_columns(genes), self.normalization.on_genes(genes)
        return replace(self, counts=counts, normalization=normalization)

    def take(self, cells: np.ndarray) -> "Block":
        return replace(
            self,
            counts=self.counts.take_rows(cells),
            rows=self.rows[cells],
            batch=self.batch[cells],
            depth=self.depth[cells],
        )


def stack_blocks(parts: Iterable[Block]) -> Block:
    if len(blocks := list(parts)) == 1:
        return blocks[0]
    return replace(
        blocks[0],
        counts=stack_rows([block.counts for block in blocks]),
        rows=np.concatenate([block.rows for block in blocks]),
        batch=np.concatenate([block.batch for block in blocks]),
        depth=np.concatenate([block.depth for block in blocks]),
    )


@dataclass(frozen=True)
class Cells:
    """Counts that stay on disk, with what the mathematics must know about them."""

    matrix: RowMatrix  # gives checked, tidy rows
    rows: np.ndarray  # the ascending rows of `matrix` that count as cells
    names: np.ndarray  # as in their own input, so that a sample doesn't depend on the others
    batch: np.ndarray  # int32 positions in `batch_names`
    batch_names: list[str]  # sorted, so that nothing depends on the order of the inputs
    genes: np.ndarray
    symbols: np.ndarray  # the genes' symbols where known, else their names
    measured: np.ndarray  # batches x genes: a gene that a batch never measured is not a zero
    mitochondrial: np.ndarray  # a mask of the genes
    normalization: Normalization = field(default_factory=Normalization)
    depth: np.ndarray | None = None  # in place of the cells' totals

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def n_batches(self) -> int:
        return len(self.batch_names)

    @property
    def batch_sizes(self) -> np.ndarray:
        return np.bincount(self.batch, minlength=self.n_batches)

    @property
    def shared_genes(self) -> np.ndarray:
        """A mask of the genes that every batch measured."""
        return np.asarray(self.measured.all(axis=0))

    def by_batch(self) -> list[np.ndarray]:
        """Each batch's cells, in their own order."""
        order = np.argsort(self.batch, kind="stable")
        return np.split(order, np.cumsum(self.batch_sizes)[:-1])

    def select_genes(self, kept: np.ndarray) -> "Cells":
        """Drop genes, by a mask, as if they had never been counted."""
        if kept.all():
            return self
        return replace(
            self,
            matrix=ColumnSubset(self.matrix, np.flatnonzero(kept)),
            genes=self.genes[kept],
            symbols=self.symbols[kept],
            measured=self.measured[:, kept],
            mitochondrial=self.mitochondrial[kept],
            normalization=self.normalization.on_genes(kept),
        )

    def select(self, cells: np.ndarray) -> "Cells":
        """These cells only, by a mask or by ascending positions. Batches keep their numbers."""
        return replace(
            self,
            rows=self.rows[cells],
            names=self.names[cells],
            batch=self.batch[cells],
            depth=None if self.depth is None else self.depth[cells],
        )

    def compacted(self, stored: np.ndarray) -> "Cells":
        """As a file of just these cells would give them, with `stored` values in each."""
        used = np.flatnonzero(self.batch_sizes)
        return replace(
            self,
            matrix=CompactedRows(self.matrix, self.rows, stored),
            rows=np.arange(len(self)),
            batch=np.searchsorted(used, self.batch).astype(np.int32),
            batch_names=[self.batch_names[batch] for batch in used],
            measured=self.measured[used],
        )

    def map(
        self, function: Callable[..., Returned], description: str, **per_cell: np.ndarray
    ) -> Iterator[Returned]:
        """`function(block, **per_cell)` for each block in order, with `per_cell` cut to match.

        The function may run on another machine: make it a module's function, or a `partial` of
        one, and let it return something small.
        """
        job, tasks = self._job(function), self._tasks(per_cell)
        return track(current().executor.map(job, tasks), len(tasks), description)

    def map_runs(
        self,
        function: Callable[..., Returned],
        join: Callable[[Iterator[Returned]], Joined],
        description: str,
        backwards: bool = False,
        **per_cell: np.ndarray,
    ) -> Iterator[Joined]:
        """As `map`, but gives `join(results)` for each run of blocks. On Dask, the workers join.

        `backwards` is for a last pass: of a file larger than the page cache, the end is in there.
        """
        tasks = self._tasks(per_cell)[:: -1 if backwards else 1]
        runs = [tasks[at : at + BLOCKS_PER_RUN] for at in range(0, len(tasks), BLOCKS_PER_RUN)]
        joined = current().executor.map_runs(self._job(function), join, runs)
        return track(joined, len(runs), description)

    def sum(
        self,
        function: Callable[..., Any],
        description: str,
        zero: Callable[[], Any] = int,
        **per_cell: np.ndarray,
    ) -> Any:
        """The sum of what `map` would give, in a fixed tree: within each run, then over the runs.

        `zero()` makes an empty total, whose `+=` takes a block's result and another total.
        """
        totals = self.map_runs(function, partial(_add_up, zero), description, False, **per_cell)
        return _add_up(partial(next, totals) if len(self) else zero, totals)

    def gather(self, cells: np.ndarray, genes: np.ndarray | None = None) -> Block:
        """Load distinct cells in the order given. For samples: the result is held whole."""
        ascending, place = np.unique(cells, return_inverse=True)
        read = partial(Block.on_genes, genes=genes)
        block = stack_blocks(self.select(ascending).map_runs(read, stack_blocks, "Reading cells"))
        return replace(block if (ascending == cells).all() else block.take(place), rows=cells)

    def depths(self) -> np.ndarray:
        """Each cell's depth, which takes a pass unless it is known."""
        if self.depth is not None:
            return self.depth
        return np.concatenate(list(self.map(attrgetter("depth"), "Measuring cells")))

    def count_stored(self) -> np.ndarray:
        """How many values each cell has, which takes a pass."""
        return np.concatenate(list(self.map(_count_stored, "Counting")))

    def _job(self, function: Callable[..., Returned]) -> Callable[["_Task"], Returned]:
        return partial(_load_and_call, self.matrix, self.normalization, function)

    def _tasks(self, per_cell: dict[str, np.ndarray]) -> list["_Task"]:
        """A sample's cells fill blocks of their own, as each block has a cost beyond its cells."""
        borders = reads = np.unique(np.searchsorted(self.rows, self.matrix.borders()))
        if 0 < len(self) <= MAX_SHARE_OF_A_SAMPLE * self.matrix.n_rows:
            offsets = self.matrix.offsets
            borders = block_borders(offsets_of(offsets[self.rows + 1] - offsets[self.rows]))
        starts = reads.tolist()
        return [self._task(*ends, starts, per_cell) for ends in pairwise(borders.tolist())]

    def _task(
        self, start: int, stop: int, reads: list[int], per_cell: dict[str, np.ndarray]
    ) -> "_Task":
        first, last = int(self.rows[start]), int(self.rows[stop - 1])
        return _Task(
            start,
            range(first, last + 1) if last - first < stop - start else self.rows[start:stop],
            [at - start for at in reads[bisect(reads, start) : bisect(reads, stop - 1)]],
            self.batch[start:stop],
            None if self.depth is None else self.depth[start:stop],
            {name: values[start:stop] for name, values in per_cell.items()},
        )


@dataclass(frozen=True)
class _Task:
    start: int
    matrix_rows: np.ndarray | range  # which costs nothing to send to a worker
    cuts: list[int]  # where those pass from one of the matrix's blocks to the next
    batch: np.ndarray
    depth: np.ndarray | None
    per_cell: dict[str, np.ndarray]


def _add_up(first: Callable[[], Any], parts: Iterable[Any]) -> Any:
    total = first()
    for part in parts:
        total += part
        del part  # which may be as large as the total, before the next is made
    return total


def _count_stored(block: Block) -> np.ndarray:
    return np.diff(block.counts.indptr)


def _load_and_call(
    matrix: RowMatrix, normalization: Normalization, function: Callable[..., Any], task: _Task
) -> Any:
    own = task.matrix_rows
    wanted = np.arange(own.start, own.stop) if isinstance(own, range) else own
    cuts = [] if matrix.reads_any_rows else task.cuts
    counts = stack_rows([matrix.read(part) for part in np.split(wanted, cuts)])
    depth = normalization.depth(counts) if task.depth is None else task.depth
    rows = np.arange(task.start, task.start + counts.n_rows)
    return function(Block(counts, rows, task.batch, depth, normalization), **task.per_cell)
