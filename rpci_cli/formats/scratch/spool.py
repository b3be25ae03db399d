"""Rows that can be made only once or only in order, kept in scratch space."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from rpci_cli.core.stream.chunks import gathered
from rpci_cli.core.stream.csr import Csr, offsets_of, stack_rows
from rpci_cli.core.stream.matrix import VALUES_PER_BLOCK, RowMatrix
from rpci_cli.formats.scratch.by_gene import map_columns
from rpci_cli.formats.scratch.pieces import Piece, piece_of, transpose
from rpci_cli.runtime.errors import damaged
from rpci_cli.runtime.session import scratch_file, thread_map


class SpooledMatrix(RowMatrix):
    """Lasts until the run ends."""

    def __init__(self, blocks: Iterable[Csr], n_columns: int) -> None:
        sizes = [np.zeros(0, np.int64)]
        with scratch_file() as (self.indices, indices), scratch_file() as (self.values, values):
            for block in blocks:
                indices.write(block.indices.data)
                values.write(block.values.data)
                sizes.append(np.diff(block.indptr))
        self.offsets, self.n_columns = offsets_of(np.concatenate(sizes)), n_columns

    def read_range(self, start: int, stop: int) -> Csr:
        first, count = int(self.offsets[start]), int(self.offsets[stop] - self.offsets[start])
        indices = np.fromfile(self.indices, np.int32, count, offset=4 * first)
        values = np.fromfile(self.values, np.float32, count, offset=4 * first)
        return Csr.of(self.offsets[start : stop + 1], indices, values, self.n_columns)


def _blocks(matrix: RowMatrix) -> Iterator[Csr]:
    return thread_map(lambda ends: matrix.read_range(*ends), pairwise(matrix.borders().tolist()))


def spooled(matrix: RowMatrix) -> RowMatrix:
    return SpooledMatrix(_blocks(matrix), matrix.n_columns)


def transposed(by_gene: RowMatrix, name: object) -> RowMatrix:
    if not by_gene.n_rows:
        return SpooledMatrix([Csr.from_dense(np.zeros((by_gene.n_columns, 0)))], 0)
    return spool_transposed(_blocks(by_gene), name)


def _worth_transposing(blocks: list[Csr]) -> bool:
    """A transposed block has an offset for every cell, so it must be large to be worth that."""
    return sum(len(part.values) for part in blocks) > max(4 * blocks[0].n_columns, VALUES_PER_BLOCK)


def spool_transposed(genes: Iterable[Csr], name: object) -> RowMatrix:
    """Cells in rows, from at least one block of genes in rows."""

    def checked_transpose(block: Csr) -> Piece:
        cells = block.indices
        if len(cells) and not 0 <= cells.min() <= cells.max() < block.n_columns:
            raise damaged(name, f"it has values outside its {block.n_columns} cells")
        return transpose(block)

    blocks = map(stack_rows, gathered(genes, _worth_transposing))
    panels = map_columns(thread_map(checked_transpose, blocks), lambda panel, _: panel)
    first = next(panels, Csr.from_dense(np.zeros((0, 0))))
    return SpooledMatrix(chain([first], panels), first.n_columns)


class Entries(NamedTuple):
    """Values with their places, which lie within the matrix."""

    rows: np.ndarray  # int32
    columns: np.ndarray  # int32
    values: np.ndarray  # float32


class _OutOfOrder(Exception):
    pass


def spool_entries(read: Callable[[], Iterable[Entries]], n_rows: int, width: int) -> RowMatrix:
    """Entries in any order. They are read a second time if their rows turn out not to ascend."""
    sizes = np.zeros(n_rows, np.int64)

    def ascending() -> Iterator[Csr]:
        last = 0
        for rows, columns, values in read():
            if len(rows):
                if rows[0] < last or (rows[1:] < rows[:-1]).any():
                    raise _OutOfOrder
                last = int(rows[-1])
                spanned = np.arange(rows[0], last + 2, dtype=np.int32)
                sizes[rows[0] : last + 1] += np.diff(np.searchsorted(rows, spanned))
                yield Csr(np.array([0, len(rows)]), columns, values, width)

    try:
        matrix = SpooledMatrix(ascending(), width)
    except _OutOfOrder:
        pieces = thread_map(partial(_by_row, n_rows), _joined(read(), 4 * n_rows))
        return SpooledMatrix(map_columns(pieces, lambda panel, _: panel), width)
    matrix.offsets = offsets_of(sizes)
    return matrix


def _joined(parts: Iterable[Entries], min_values: int) -> Iterator[Entries]:
    enough = max(min_values, VALUES_PER_BLOCK)
    for run in gathered(parts, lambda held: sum(len(part.rows) for part in held) > enough):
        yield Entries(*map(np.concatenate, zip(*run, strict=True)))


def _by_row(n_rows: int, entries: Entries) -> Piece:
    """A piece that has no width, so that `map_columns` lays the pieces over each other."""
    return piece_of(*entries, n_rows, width=0)
