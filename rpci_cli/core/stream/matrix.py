"""Matrices that are read a few rows at a time."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from rpci_cli.core.stream.csr import Csr, offsets_of, places_among, stack_rows
from rpci_cli.core.stream.tidy import BadEntry, tidy
from rpci_cli.runtime.errors import DataError

VALUES_PER_BLOCK = 1 << 20
MAX_ROWS_PER_BLOCK = 4096


class RowMatrix(ABC):
    """What every reader gives. It is safe to read from many threads, and it can be pickled."""

    n_columns: int
    offsets: np.ndarray  # int64: how many values are stored before each row, and in all
    reads_any_rows = False  # in one call, whichever blocks they are from

    @property
    def n_rows(self) -> int:
        return len(self.offsets) - 1

    @abstractmethod
    def read_range(self, start: int, stop: int) -> Csr:
        """These rows as they are stored, with sound offsets but unchecked entries."""

    def read(self, rows: np.ndarray) -> Csr:
        """Rows by ascending number, all from one block."""
        start, stop = int(rows[0]), int(rows[-1]) + 1
        whole = self.read_range(start, stop)
        return whole if len(rows) == stop - start else whole.take_rows(rows - start)

    def borders(self) -> np.ndarray:
        """Where blocks start and end. They depend on the data alone, never on the threads."""
        return block_borders(self.offsets)


def block_borders(offsets: np.ndarray) -> np.ndarray:
    """A row costs a little more than its values. By bisection, which skips most rows."""
    per_row, n_rows = VALUES_PER_BLOCK // MAX_ROWS_PER_BLOCK, len(offsets) - 1
    costs = np.arange(0, offsets[-1] + n_rows * per_row, VALUES_PER_BLOCK)
    starts, ends = np.zeros_like(costs), np.full_like(costs, n_rows)
    for _ in range(n_rows.bit_length()):
        middle = (starts + ends) // 2
        is_short = offsets[middle] + middle * per_row < costs
        starts, ends = np.where(is_short, middle + 1, starts), np.where(is_short, ends, middle)
    return np.unique(np.r_[0, starts, n_rows])


class MemoryMatrix(RowMatrix):
    """A NumPy array or a SciPy sparse matrix."""

    def __init__(self, matrix: Any) -> None:
        self.dense = isinstance(matrix, np.ndarray)
        matrix = np.asarray(matrix) if self.dense else matrix.tocsr()
        self.matrix: Any = matrix
        n_rows, self.n_columns = matrix.shape
        if self.dense:
            self.offsets = np.arange(n_rows + 1, dtype=np.int64) * self.n_columns
        else:
            self.offsets = np.array(matrix.indptr, np.int64)

    def read_range(self, start: int, stop: int) -> Csr:
        if self.dense:
            return Csr.from_dense(self.matrix[start:stop])
        stored = slice(self.offsets[start], self.offsets[stop])
        indices, values = self.matrix.indices[stored], self.matrix.data[stored]
        return Csr.of(self.offsets[start : stop + 1], indices, values, self.n_columns)


class MatrixView(RowMatrix):
    """The rows of another matrix in the same blocks, changed as they are read."""

    def __init__(self, source: RowMatrix) -> None:
        self.source, self.offsets, self.n_columns = source, source.offsets, source.n_columns

    @abstractmethod
    def read(self, rows: np.ndarray) -> Csr: ...

    def read_range(self, start: int, stop: int) -> Csr:
        return self.read(np.arange(start, stop))

    def borders(self) -> np.ndarray:
        return self.source.borders()


class CheckedMatrix(MatrixView):
    """One input's counts, checked and tidied, with its genes moved to their common places."""

    def __init__(
        self,
        stored: RowMatrix,
        name: str,
        new_index: np.ndarray | None = None,
        width: int | None = None,
    ) -> None:
        super().__init__(stored)
        self.name = name
        self.n_columns = stored.n_columns if width is None else width
        unmoved = new_index is None or np.array_equal(new_index, np.arange(stored.n_columns))
        self.new_index = None if unmoved else np.asarray(new_index, np.int32)

    def read(self, rows: np.ndarray) -> Csr:
        try:
            tidied = tidy(self.source.read(rows), self.new_index, self.n_columns)
        except BadEntry as bad:
            raise DataError(self._describe(int(rows[bad.row]), bad.column, bad.value)) from None
        return tidied._replace(n_columns=self.n_columns)

    def borders(self) -> np.ndarray:
        """By the number of values alone, so that no sum depends on how a file was chunked."""
        return RowMatrix.borders(self)

    def _describe(self, row: int, column: int, value: float) -> str:
        if not 0 <= column < self.source.n_columns:
            return (
                f"{self.name} gives cell {row + 1} a value for gene {column + 1}, but has "
                f"{self.source.n_columns} genes. The file is damaged: write or fetch it again."
            )
        return (
            f"{self.name} holds {value:g} for cell {row + 1}, gene {column + 1}. "
            "Counts are finite and not negative: give the raw counts."
        )


class StackedMatrix(RowMatrix):
    """Several matrices with the same columns, one below the other. No block spans two."""

    def __init__(self, parts: Sequence[RowMatrix]) -> None:
        self.parts, self.n_columns = list(parts), parts[0].n_columns
        self.first_rows = offsets_of(np.array([part.n_rows for part in parts]))
        self.offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))

    def read_range(self, start: int, stop: int) -> Csr:
        return self.read(np.arange(start, stop))

    def read(self, rows: np.ndarray) -> Csr:
        cuts = np.searchsorted(rows, self.first_rows)
        return stack_rows(
            [
                self.parts[part].read(rows[cuts[part] : cuts[part + 1]] - self.first_rows[part])
                for part in np.flatnonzero(np.diff(cuts))
            ]
        )

    def borders(self) -> np.ndarray:
        pairs = zip(self.parts, self.first_rows, strict=False)
        return np.unique(np.concatenate([part.borders() + first for part, first in pairs]))


class ColumnSubset(MatrixView):
    """Some ascending columns of a checked matrix. Its offsets count the other columns too."""

    def __init__(self, whole: RowMatrix, columns: np.ndarray) -> None:
        super().__init__(whole)
        self.new_index, self.n_columns = places_among(columns, whole.n_columns), len(columns)

    def read(self, rows: np.ndarray) -> Csr:
        return self.source.read(rows).move_columns(self.new_index, self.n_columns)


class CompactedRows(RowMatrix):
    """Some ascending rows of a checked matrix, in blocks of their own.

    Sums are taken block by block, so they then round as they would in a file of these rows.
    """

    reads_any_rows = True

    def __init__(self, whole: RowMatrix, rows: np.ndarray, stored: np.ndarray) -> None:
        self.whole, self.rows, self.whole_borders = whole, rows, whole.borders()
        self.offsets, self.n_columns = offsets_of(stored), whole.n_columns

    def read_range(self, start: int, stop: int) -> Csr:
        return self.read(np.arange(start, stop))

    def read(self, rows: np.ndarray) -> Csr:
        wanted = self.rows[rows]
        if self.whole.reads_any_rows:
            return self.whole.read(wanted)
        cuts = np.flatnonzero(np.diff(np.searchsorted(self.whole_borders, wanted, "right"))) + 1
        return stack_rows([self.whole.read(part) for part in np.split(wanted, cuts)])
