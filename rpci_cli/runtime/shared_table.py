"""Tables of float32 with a row per cell, which jobs fill and read wherever they run.

Threads share an array. A cluster's workers share a scratch file, which the coordinator maps as
an array, so that only the rows which it looks at pass through it. Workers don't see what is
assigned to that array.
"""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rpci_cli.runtime.elsewhere import has_workers
from rpci_cli.runtime.executor import Result
from rpci_cli.runtime.session import current, filling_scratch
from rpci_cli.runtime.whole_pages import Piece, write_ends, write_whole_pages

ROWS_IN_CACHE = 1 << 13
ROWS_PER_JOB = 1 << 17  # on a worker. The ends that it hands back are then a small share


class InMemory:
    def __init__(self, shape: tuple[int, int]) -> None:
        self.values = np.empty(shape, np.float32)

    def put(self, start: int, rows: np.ndarray) -> list[Piece]:
        """For a job, which hands back what this returns."""
        self.values[start : start + len(rows)] = rows
        return []

    def filled(self, left: Iterable[list[Piece]]) -> np.ndarray:
        """The table, once all jobs have handed that back."""
        for _ in left:
            pass
        return self.values


@dataclass(frozen=True)
class InFile:
    path: Path
    shape: tuple[int, int]
    offset: int = 0

    def put(self, start: int, rows: np.ndarray) -> list[Piece]:
        content = np.ascontiguousarray(rows, "<f4").data.cast("B")
        return write_whole_pages(self.path, self._place_of(start), content)

    def finish(self, left: Iterable[list[Piece]]) -> None:
        for ends in left:
            write_ends(self.path, ends)

    def filled(self, left: Iterable[list[Piece]]) -> np.ndarray:
        with filling_scratch():
            self.finish(left)
        # Copy on write, as numba would compile its kernels again for an array that is read-only.
        mapped = _Mapped(self.path, "<f4", "c", self.offset, self.shape)
        mapped.table = self
        return np.asarray(mapped)

    def read(self, rows: range) -> np.ndarray:
        start, n_rows, width = rows.start, len(rows), self.shape[1]
        values = np.fromfile(self.path, "<f4", n_rows * width, offset=self._place_of(start))
        return values.reshape(n_rows, width)

    def _place_of(self, row: int) -> int:
        return self.offset + 4 * self.shape[1] * row


class _Mapped(np.memmap):
    table: InFile


Table = InMemory | InFile


def empty_table(n_rows: int, width: int) -> Table:
    if not has_workers():
        return InMemory((n_rows, width))
    # Beside the scratch folder, which NFS couldn't remove while a file in it is mapped.
    descriptor, name = tempfile.mkstemp(".rows", "rpci-", current().scratch.parent)
    os.close(descriptor)
    current().cleanup.callback(Path(name).unlink, missing_ok=True)
    return InFile(Path(name), (n_rows, width))


def file_of(array: Any) -> InFile | None:
    """The workers' file, if this is the whole of one."""
    if isinstance(array, np.ndarray) and isinstance(mapped := array.base, _Mapped):
        is_whole = array.__array_interface__ == mapped.__array_interface__
        return getattr(mapped, "table", None) if is_whole else None
    return None


def map_rows(job: Callable[[int, np.ndarray], Result], array: np.ndarray) -> Iterator[Result]:
    """`job(start, rows)` for each chunk in order, where the array lies. Chunks vary in size."""
    if table := file_of(array):
        rows = range(len(array))
        chunks = [rows[start : start + ROWS_PER_JOB] for start in rows[::ROWS_PER_JOB]]
        return current().executor.map(partial(_read_and_call, table, job), chunks)
    starts = range(0, max(len(array), 1), ROWS_IN_CACHE)
    return (job(start, array[start : start + ROWS_IN_CACHE]) for start in starts)


def take_rows(array: np.ndarray, chosen: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """`array[rows]` for each. Workers pick them, as scattered rows would draw in the whole file."""
    if not file_of(array) or not chosen:
        return (array[rows] for rows in chosen)
    is_wanted = np.zeros(len(array), bool)
    for rows in chosen:
        is_wanted[rows] = True
    wanted = np.flatnonzero(is_wanted)
    taken = np.concatenate(list(map_rows(partial(_pick, wanted), array)))
    return (taken[wanted.searchsorted(rows)] for rows in chosen)


def _pick(wanted: np.ndarray, start: int, rows: np.ndarray) -> np.ndarray:
    return rows[wanted[slice(*wanted.searchsorted([start, start + len(rows)]))] - start]


def _read_and_call(table: InFile, job: Callable[[int, np.ndarray], Result], rows: range) -> Result:
    return job(rows.start, table.read(rows))
