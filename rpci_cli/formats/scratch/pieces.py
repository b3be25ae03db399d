"""A block of a sparse matrix, transposed and packed for scratch space."""

from typing import NamedTuple

import numpy as np

from rpci_cli.core.stream.csr import Csr, offsets_of
from rpci_cli.runtime.jit import kernel


class Piece(NamedTuple):
    """Compressed rows, whose entries hold a column in their lower half and a value in the upper.

    They have 32 bits where both are whole and small, as with most counts, and otherwise 64.
    """

    indptr: np.ndarray
    entries: np.ndarray
    width: int


def transpose(rows: Csr) -> Piece:
    """The transpose, of rows whose indices have been checked."""
    numbers = rows.per_value(np.arange(rows.n_rows, dtype=np.int32))
    return piece_of(rows.indices, numbers, rows.values, rows.n_columns, rows.n_rows)


def piece_of(
    rows: np.ndarray, columns: np.ndarray, values: np.ndarray, n_rows: int, width: int
) -> Piece:
    """From each value's place. Within a row, they stay in their order."""
    entries: np.ndarray = np.empty(len(values), np.int32)
    if not _pack(columns, values, entries):
        entries = np.column_stack([columns, values.view(np.int32)]).view(np.int64).ravel()
    _count(rows, sizes := np.zeros(n_rows, np.int64))
    piece = Piece(offsets_of(sizes), np.empty_like(entries), width)
    _deal(rows, entries, piece.indptr.copy(), piece.entries)
    return piece


def unpack(
    starts: np.ndarray, words: np.ndarray, n_words: np.ndarray, first_columns: np.ndarray, rows: Csr
) -> None:
    """Fills `rows` with the same rows of several pieces, side by side.

    `words` has their entries as int32, `n_words` each. `starts`, pieces x (rows + 1), says where.
    """
    filled = rows.indptr[:-1].copy()
    _append(starts.copy(), words, n_words, first_columns, filled, rows.indices, rows.values)


@kernel
def _pack(columns: np.ndarray, values: np.ndarray, words: np.ndarray) -> bool:
    fits = True
    for at in range(len(words)):
        value = values[at]
        count = np.int32(value if np.float32(0) <= value < np.float32(1 << 15) else np.float32(0))
        fits &= (np.float32(count) == value) & (np.uint32(columns[at]) < np.uint32(1 << 16))
        words[at] = count << np.int32(16) | columns[at]
    return fits


@kernel
def _count(rows: np.ndarray, sizes: np.ndarray) -> None:
    for at in range(len(rows)):
        sizes[np.uint32(rows[at])] += 1


@kernel
def _deal(rows: np.ndarray, entries: np.ndarray, filled: np.ndarray, dealt: np.ndarray) -> None:
    for at in range(len(rows)):
        row = np.uint32(rows[at])
        dealt[np.uint64(filled[row])] = entries[at]
        filled[row] += 1


@kernel
def _append(
    starts: np.ndarray,
    words: np.ndarray,
    n_words: np.ndarray,
    first_columns: np.ndarray,
    filled: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
) -> None:
    for piece in range(len(starts)):
        first_column = np.int32(first_columns[piece])
        for row in range(len(filled)):
            source, target = np.uint64(starts[piece, row]), np.uint64(filled[row])
            size = starts[piece, row + 1] - starts[piece, row]
            if n_words[piece] == 1:
                for step in range(np.uint64(size)):
                    word = words[source + step]
                    indices[target + step] = (word & np.int32(0xFFFF)) + first_column
                    values[target + step] = np.int32(word >> np.int32(16))
            else:
                size >>= 1
                for step in range(np.uint64(size)):
                    at = source + step + step
                    indices[target + step] = words[at] + first_column
                    values[target + step] = np.int32(words[at + np.uint64(1)]).view(np.float32)
            filled[row] += size
