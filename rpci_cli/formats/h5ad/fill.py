"""Matrices that are made from the counts, and written block by block by any worker."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from rpci_cli.core.stream.cells import Block, Cells
from rpci_cli.core.stream.csr import offsets_of
from rpci_cli.core.stream.gene_sums import Values, raw_counts
from rpci_cli.formats.h5ad.write_entries import empty_array, sparse_group, write_offsets
from rpci_cli.runtime.errors import DataError
from rpci_cli.runtime.whole_pages import Ends, Piece, write_ends, write_whole_pages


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
        write, "Writing", partial(Ends, path), starts=offsets[:-1], stops=offsets[1:]
    )
    write_ends(path, ends)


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
        ends += write_whole_pages(path, place + 4 * int(starts[0]), array.data.cast("B"))
    return ends
