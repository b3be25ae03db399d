"""A copy of some cells' counts in scratch space, at a quarter of their usual size.

A pass over it takes a third of the time, since there is less to read and nothing to check or drop.
Each word of 16 bits holds the gap to the last column, and a count.
"""

import numpy as np

from rpci_cli.core.stream.cells import Block, Cells
from rpci_cli.core.stream.csr import Csr, offsets_of
from rpci_cli.core.stream.matrix import RowMatrix
from rpci_cli.formats.read_ranges import read_ranges
from rpci_cli.runtime.executor import Threads
from rpci_cli.runtime.jit import kernel
from rpci_cli.runtime.session import current, free_scratch, scratch_file

# In place of a count: the value is in the next two words; there is none, and the gap is in 256s.
VALUE_FOLLOWS, LEAP = 0, 255
LONGEST_LEAP = 255 << 8
MOST_BYTES_PACKED, MOST_BYTES_BY_GENE = 6, 8  # for each value, which fractions take


def can_pack(cells: Cells) -> bool:
    """Only on this machine, and only if scratch space has room to spare for the steps to come."""
    n_values = np.diff(cells.matrix.offsets)[cells.rows].sum()
    most_bytes = (MOST_BYTES_PACKED + MOST_BYTES_BY_GENE) * n_values
    return isinstance(current().executor, Threads) and most_bytes < free_scratch()


class PackedRows(RowMatrix):
    """Lasts until the run ends."""

    reads_any_rows = True

    def __init__(self, cells: Cells) -> None:
        sizes = []
        with scratch_file() as (self.path, file):
            for words, *own in cells.map(_packed, "Copying the cells that stay"):
                file.write(words.data)
                sizes.append(own)
        self.offsets, self.word_offsets = map(offsets_of, np.hstack(sizes))
        self.n_columns = len(cells.genes)

    def read_range(self, start: int, stop: int) -> Csr:
        return self.read(np.arange(start, stop))

    def read(self, rows: np.ndarray) -> Csr:
        is_joined = np.diff(rows) == 1
        starts = self.word_offsets[rows[np.r_[True, ~is_joined]]]
        stops = self.word_offsets[rows[np.r_[~is_joined, True]] + 1]
        words = read_ranges(self.path, 2 * starts, 2 * (stops - starts)).view(np.uint16)
        indptr = offsets_of(self.offsets[rows + 1] - self.offsets[rows])
        indices, values = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.float32)
        _unpack(words, indptr, indices, values, values.view(np.uint32))
        return Csr(indptr, indices, values, self.n_columns)


def _packed(block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The words, and how many values and words each row has."""
    rows = block.counts
    most_leaps = min(rows.n_columns // 256 * rows.n_rows, len(rows.values))
    most_leaps += rows.n_columns // LONGEST_LEAP * rows.n_rows
    words, ends = np.empty(3 * len(rows.values) + most_leaps, np.uint16), np.zeros_like(rows.indptr)
    _pack(rows, rows.values.view(np.uint32), words, ends)
    return words[: ends[-1]], np.diff(rows.indptr), np.diff(ends)


@kernel
def _pack(rows: Csr, bits: np.ndarray, words: np.ndarray, ends: np.ndarray) -> None:
    indptr, indices, values, _ = rows
    one, filled = np.uint64(1), np.uint64(0)
    for row in range(len(indptr) - 1):
        column = 0
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            gap, column, value = indices[at] - column, indices[at], values[at]
            while gap > 255:
                leap = min(gap >> 8 << 8, LONGEST_LEAP)
                words[filled] = leap | LEAP
                gap, filled = gap - leap, filled + one
            if 1 <= value < LEAP and np.float32(np.int32(value)) == value:
                words[filled] = gap << 8 | np.int32(value)
            else:
                words[filled] = gap << 8 | VALUE_FOLLOWS
                words[filled + one], words[filled + one + one] = bits[at] >> 16, bits[at] & 0xFFFF
                filled += one + one
            filled += one
        ends[row + 1] = filled


@kernel
def _unpack(
    words: np.ndarray, indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, bits: np.ndarray
) -> None:
    one, taken = np.uint64(1), np.uint64(0)
    for row in range(len(indptr) - 1):
        column, at, stop = 0, np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        while at < stop:
            gap, count = words[taken] >> 8, words[taken] & 255
            taken += one
            if VALUE_FOLLOWS < count < LEAP:
                values[at] = np.int32(count)
            elif count == LEAP:
                column += gap << 8
                continue
            else:
                bits[at] = words[taken] << 16 | words[taken + one]
                taken += one + one
            column += gap
            indices[at] = column
            at += one
