"""Matrices that are made from the counts, and written block by block by any worker.

An NFS client writes back whole pages, so two machines that write to one page undo each other's
work. Workers therefore write only the pages that their blocks fill, and hand back the ends.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np

from rpci_cli.core.stream.cells import Block, Cells
from rpci_cli.core.stream.csr import offsets_of
from rpci_cli.core.stream.gene_sums import Values, raw_counts
from rpci_cli.formats.h5ad.write_entries import empty_array, sparse_group, write_offsets
from rpci_cli.formats.write_range import PAGE, write_at
from rpci_cli.runtime.errors import DataError

Piece = tuple[int, bytes]  # where it belongs in the file


@dataclass(frozen=True)
class Matrices:
    """Matrices that share one pattern, each made from a block of the counts."""

    cells: Cells
    stored: np.ndarray  # how many values each cell has
    values: Mapping[str, Values]  # by "X" or "layers/NAME"
    pattern: Values = raw_counts
    replaces: Any = None  # an input's layer, which is kept only if it turns out to differ


def reserve(file: h5py.File, matrices: Matrices) -> dict[str, int]:
    """Lay the arrays out whole, and return where they start, so that any worker can fill them."""
    offsets, shape = offsets_of(matrices.stored), (len(matrices.cells), len(matrices.cells.genes))
    indices, indptr = empty_array(file, (offsets[-1],), "<i4"), write_offsets(file, offsets)
    places = {"indices": indices.id.get_offset()}
    for name in matrices.values:
        data = empty_array(file, (offsets[-1],), "<f4")
        sparse_group(file, name, shape).update(data=data, indices=indices, indptr=indptr)
        places[name] = data.id.get_offset()
    return places


def fill(path: Path, places: dict[str, int], matrices: Matrices) -> None:
    offsets = offsets_of(matrices.stored)
    write = partial(_write_block, path, places, matrices.pattern, matrices.values)
    ends = matrices.cells.sum(
        write, "Writing", partial(_Ends, path), starts=offsets[:-1], stops=offsets[1:]
    )
    for place, piece in ends:
        write_at(path, place, piece)


class _Ends:
    """What is left to write of some blocks. Pieces that meet are joined, and full pages written."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.by_end: dict[int, Piece] = {}

    def __iter__(self) -> Iterator[Piece]:
        return iter(self.by_end.values())

    def __iadd__(self, later: Iterable[Piece]) -> Self:
        for place, piece in later:
            start, before = self.by_end.pop(place, (place, b""))
            for at, rest in _write_whole_pages(self.path, start, memoryview(before + piece)):
                self.by_end[at + len(rest)] = at, rest
        return self


def _write_block(
    path: Path,
    places: dict[str, int],
    pattern: Values,
    values: Mapping[str, Values],
    block: Block,
    starts: np.ndarray,
    stops: np.ndarray,
) -> list[Piece]:
    indices = pattern(block).indices
    if len(indices) != stops[-1] - starts[0]:
        raise DataError("An input changed while it was being read. Run again once it is complete.")
    if not len(indices):
        return []
    ends = []
    for name, place in places.items():
        array = indices if name == "indices" else values[name](block).values
        array = np.ascontiguousarray(array, "<i4" if name == "indices" else "<f4")
        ends += _write_whole_pages(path, place + 4 * int(starts[0]), array.data.cast("B"))
    return ends


def _write_whole_pages(path: Path, place: int, content: memoryview) -> list[Piece]:
    """Returns what lies before and after them."""
    first = min(-place % PAGE, len(content))
    last = first + (len(content) - first) // PAGE * PAGE
    if last > first:
        write_at(path, place + first, content[first:last])
    ends = (place, bytes(content[:first])), (place + last, bytes(content[last:]))
    return [(at, piece) for at, piece in ends if piece]
