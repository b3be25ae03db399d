"""A few rows of a sparse matrix, and what is done to them in every pass."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rpci_cli.runtime.jit import kernel, vector_kernel

# Contiguous, aligned and writeable: numba would compile anew for any other kind of array.
FOR_KERNELS: Any = ("C", "A", "W")
STRETCH = 256


class Csr(NamedTuple):
    """Compressed rows, of fixed types so that each kernel is compiled once.

    Rows are cells and columns are genes, except in a matrix that was transposed on purpose.
    """

    indptr: np.ndarray  # int64, from 0
    indices: np.ndarray  # int32
    values: np.ndarray  # float32
    n_columns: int

    @property
    def n_rows(self) -> int:
        return len(self.indptr) - 1

    @classmethod
    def of(cls, indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, width: int) -> "Csr":
        """From arrays of any numeric type."""
        if indices.dtype != np.int32:
            # Clipped, so that an absurd index stays out of range and doesn't wrap into it.
            indices = indices.astype(np.int64).clip(-1, np.iinfo(np.int32).max)
        with np.errstate(over="ignore"):
            values = np.require(values, np.float32, FOR_KERNELS)
        return cls(
            indptr.astype(np.int64) - int(indptr[0]),
            np.require(indices, np.int32, FOR_KERNELS),
            values,
            int(width),
        )

    @classmethod
    def from_dense(cls, dense: np.ndarray) -> "Csr":
        n_rows, width = dense.shape
        stored = np.flatnonzero(dense != 0)
        indptr = np.searchsorted(stored, np.arange(n_rows + 1) * width)
        indices = (stored % max(width, 1)).astype(np.int32)
        return cls.of(indptr, indices, dense.ravel()[stored], width)

    @classmethod
    def from_scipy(cls, matrix: Any) -> "Csr":
        rows = matrix.tocsr()
        return cls.of(rows.indptr, rows.indices, rows.data, rows.shape[1])

    def to_dense(self) -> np.ndarray:
        dense = np.zeros((self.n_rows, self.n_columns), np.float32)
        _scatter(self.indptr, self.indices, self.values, dense)
        return dense

    def to_scipy(self) -> Any:
        from scipy.sparse import csr_matrix

        return csr_matrix((self.values, self.indices, self.indptr), (self.n_rows, self.n_columns))

    def with_values(self, values: np.ndarray) -> "Csr":
        return self._replace(values=values)

    def where(self, kept: np.ndarray) -> "Csr":
        """Some stored values, by a mask."""
        indptr = offsets_of(kept)[self.indptr]
        return Csr(indptr, self.indices[kept], self.values[kept], self.n_columns)

    def per_value(self, per_row: np.ndarray) -> np.ndarray:
        """Each row's entry of `per_row`, repeated for each of its stored values."""
        return np.repeat(per_row, np.diff(self.indptr))

    def look_up(self, table: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """`table[its row's group, its column]` for each stored value."""
        found = np.empty(len(self.indices), table.dtype)
        _look_up(self.indptr, self.indices, np.ascontiguousarray(table), groups.astype("i8"), found)
        return found

    def take_rows(self, rows: np.ndarray) -> "Csr":
        indptr = offsets_of(np.diff(self.indptr)[rows])
        indices, values = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.float32)
        _copy_rows(self.indptr[rows], self.indices, self.values, indptr, indices, values)
        return Csr(indptr, indices, values, self.n_columns)

    def row_range(self, rows: slice) -> "Csr":
        """Consecutive rows, which share their memory with this matrix."""
        indptr = self.indptr[rows.start : rows.stop + 1]
        stored = slice(indptr[0], indptr[-1])
        return Csr(indptr - indptr[0], self.indices[stored], self.values[stored], self.n_columns)

    def take_columns(self, columns: np.ndarray) -> "Csr":
        """Only these columns, numbered in the order given."""
        return self.move_columns(places_among(columns, self.n_columns), len(columns))

    def move_columns(self, new_index: np.ndarray, width: int) -> "Csr":
        """Each column to its own place among `width`, or away where that is -1."""
        if 2 * width > self.n_columns:  # then one sweep that copies all is quicker than two
            indptr, (indices, values) = np.zeros_like(self.indptr), map(np.empty_like, self[1:3])
            _copy_columns(*self[:3], new_index, indptr, indices, values)
            return Csr(indptr, indices[: indptr[-1]], values[: indptr[-1]], width)
        indptr, places = np.zeros_like(self.indptr), np.empty(len(self.indices), np.uint32)
        wanted = (new_index >= 0).view(np.uint8)
        _find_columns(self.indptr, self.indices, wanted, indptr, places)
        indices, values = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.float32)
        _copy_entries(places, self.indices, self.values, new_index, indices, values)
        return Csr(indptr, indices, values, width)

    def times(self, dense: np.ndarray, dtype: Any = np.float32) -> np.ndarray:
        """The product with a dense columns x k matrix."""
        product = np.zeros((self.n_rows, dense.shape[1]), dtype)
        _multiply(
            self.indptr, self.indices, self.values, np.require(dense, dtype, FOR_KERNELS), product
        )
        return product

    def sum_columns(self, columns: np.ndarray) -> np.ndarray:
        """Each row's sum over a few ascending columns, which are searched for in tidy rows."""
        sums = np.zeros(self.n_rows)
        _sum_columns(self.indptr, self.indices, self.values, columns.astype(np.int32), sums)
        return sums

    def row_sums(self) -> np.ndarray:
        sums = np.empty(self.n_rows)
        _sum_rows(self.indptr, self.values, sums)
        return sums


def places_among(columns: np.ndarray, n_columns: int) -> np.ndarray:
    """For every column: where it stands in `columns`, or -1."""
    new_index = np.full(n_columns, -1, np.int32)
    new_index[columns] = np.arange(len(columns), dtype=np.int32)
    return new_index


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def stack_rows(parts: Sequence[Csr]) -> Csr:
    if len(parts) == 1:
        return parts[0]
    return Csr(
        offsets_of(np.concatenate([np.diff(part.indptr) for part in parts])),
        np.concatenate([part.indices for part in parts]),
        np.concatenate([part.values for part in parts]),
        parts[0].n_columns,
    )


# Unsigned positions spare numba its check for negative indices, which would double the time.


@kernel
def _scatter(
    indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, dense: np.ndarray
) -> None:
    for row in range(len(indptr) - 1):
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            dense[row, np.uint32(indices[at])] = values[at]


@kernel
def _look_up(
    indptr: np.ndarray,
    indices: np.ndarray,
    table: np.ndarray,
    groups: np.ndarray,
    found: np.ndarray,
) -> None:
    for row in range(len(groups)):
        own = table[groups[row]]
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            found[at] = own[np.uint32(indices[at])]


@kernel
def _copy_rows(
    starts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    new_indptr: np.ndarray,
    new_indices: np.ndarray,
    new_values: np.ndarray,
) -> None:
    for row in range(len(starts)):
        source, target = np.uint64(starts[row]), np.uint64(new_indptr[row])
        for step in range(np.uint64(new_indptr[row + 1] - new_indptr[row])):
            new_indices[target + step] = indices[source + step]
            new_values[target + step] = values[source + step]


@kernel
def _copy_columns(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    new_index: np.ndarray,
    new_indptr: np.ndarray,
    new_indices: np.ndarray,
    new_values: np.ndarray,
) -> None:
    """The columns that go are mostly rare genes, so most stretches of a row are copied whole."""
    kept = np.uint64(0)
    for row in range(len(indptr) - 1):
        for start in range(indptr[row], indptr[row + 1], STRETCH):
            first, size = np.uint64(start), np.uint64(min(STRETCH, indptr[row + 1] - start))
            signs = np.int32(0)
            for step in range(size):
                column = new_index[np.uint32(indices[first + step])]
                new_indices[kept + step] = column
                signs |= column
            if signs >= 0:
                for step in range(size):
                    new_values[kept + step] = values[first + step]
                kept += size
                continue
            for at in range(first, first + size):
                column = new_index[np.uint32(indices[at])]
                new_indices[kept], new_values[kept] = column, values[at]
                kept += np.uint64(column >= 0)
        new_indptr[row + 1] = kept


@kernel
def _find_columns(
    indptr: np.ndarray,
    indices: np.ndarray,
    wanted: np.ndarray,
    new_indptr: np.ndarray,
    places: np.ndarray,
) -> None:
    kept = np.uint64(0)
    for row in range(len(indptr) - 1):
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            # Always written and sometimes kept, since a branch here can't be predicted.
            places[kept] = at
            kept += wanted[np.uint32(indices[at])]
        new_indptr[row + 1] = kept


@kernel
def _copy_entries(
    places: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    new_index: np.ndarray,
    new_indices: np.ndarray,
    new_values: np.ndarray,
) -> None:
    for at in range(len(new_indices)):
        new_indices[at] = new_index[np.uint32(indices[places[at]])]
        new_values[at] = values[places[at]]


@vector_kernel
def _multiply(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    dense: np.ndarray,
    product: np.ndarray,
) -> None:
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    for row in range(len(indptr) - 1):
        at, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        while at + four <= stop:  # four at a time, for a quarter of the stores
            a, b = np.uint32(indices[at]), np.uint32(indices[at + one])
            c, d = np.uint32(indices[at + two]), np.uint32(indices[at + three])
            va, vb, vc, vd = values[at], values[at + one], values[at + two], values[at + three]
            for k in range(dense.shape[1]):
                product[row, k] += (
                    va * dense[a, k] + vb * dense[b, k] + vc * dense[c, k] + vd * dense[d, k]
                )
            at += four
        for last in range(at, stop):
            a, va = np.uint32(indices[last]), values[last]
            for k in range(dense.shape[1]):
                product[row, k] += va * dense[a, k]


@vector_kernel
def _sum_rows(indptr: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(indptr) - 1):
        total = 0.0
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            total += values[at]
        sums[row] = total


@kernel
def _sum_columns(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    sums: np.ndarray,
) -> None:
    for row in range(len(sums)):
        at, stop = indptr[row], indptr[row + 1]
        for column in columns:
            while at + 32 < stop and indices[at + 32] <= column:
                at += 32
            while at < stop and indices[at] < column:
                at += 1
            if at < stop and indices[at] == column:
                sums[row] += values[at]
