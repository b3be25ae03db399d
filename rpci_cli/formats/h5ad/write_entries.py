"""Writes what is carried from the inputs: copied as it is stored if it can be, else streamed."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from rpci_cli.core.stream.csr import offsets_of
from rpci_cli.formats.h5ad.copy_vector import copy_vector, long_vector
from rpci_cli.formats.h5ad.elements import mark, write_element
from rpci_cli.formats.h5ad.entries import LazyElement, loaded
from rpci_cli.formats.hdf5.place import Place
from rpci_cli.formats.hdf5.vector import Vector
from rpci_cli.formats.lazy.inputs import InMemory, OnDisk
from rpci_cli.formats.lazy.matrix import LazyMatrix, row_blocks
from rpci_cli.runtime.messages import track
from rpci_cli.runtime.session import thread_map
from rpci_cli.runtime.shared_table import InFile, file_of, map_rows

SPARSE_ARRAYS = ("data", "indices", "indptr")


def empty_array(file: h5py.File, shape: tuple[int, ...], dtype: Any) -> h5py.Dataset:
    """In one piece, with its place in the file settled, and as yet without a name."""
    layout = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    layout.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    return file.create_dataset(None, shape, dtype, dcpl=layout, fill_time="never")


def write_offsets(file: h5py.File, offsets: np.ndarray) -> h5py.Dataset:
    return file.create_dataset(None, data=offsets, dtype="i4" if offsets[-1] < 2**31 else "i8")


def sparse_group(
    file: h5py.File, place: str, shape: tuple[int, ...], layout: str = "csr_matrix"
) -> h5py.Group:
    """Its arrays are hard links: one that is stored once can be seen in several matrices."""
    mark(group := file.create_group(place), layout)
    group.attrs["shape"] = shape
    return group


class EntryWriter:
    def __init__(self, file: h5py.File) -> None:
        self.file = file
        self.copies: dict[tuple[Any, ...], str] = {}  # by the original's file and address
        self.left_to_workers: dict[int, np.ndarray] = {}  # by where its room in the file starts
        self.left_to_copy: dict[int, tuple[Vector, Place]] = {}  # likewise

    def write(self, place: str, entry: Any, index: pd.Index | None = None) -> None:
        """An entry, or a mapping of them at any depth. Tables' rows are named by `index`."""
        parent, _, name = place.rpartition("/")
        if isinstance(entry, Mapping) and (index is not None or _holds_lazy(entry)):
            write_element(self.file[parent or "/"], name, {})
            for key, item in entry.items():
                self.write(f"{place}/{str(key).replace('/', '_')}", item, index)
        elif isinstance(entry, LazyMatrix):
            self.write_matrix(place, entry)
        elif file_of(entry):
            self.file[place] = room = empty_array(self.file, entry.shape, "<f4")
            mark(room, "array")
            self.left_to_workers[room.id.get_offset()] = entry
        elif isinstance(entry, LazyElement) and index is None and entry.rows is None:
            with entry.place.opened_for_copying() as element:
                self.file.copy(element, place, expand_soft=True, expand_external=True)
        elif (entry := loaded(entry)) is not None:
            is_table = isinstance(entry, pd.DataFrame) and index is not None
            entry = entry.set_axis(index) if is_table else entry
            write_element(self.file[parent or "/"], name, entry)

    def write_matrix(self, place: str, matrix: LazyMatrix, pattern: str | None = None) -> None:
        """`pattern` is the place of a matrix in the file whose indices this one has too."""
        if pattern is None and isinstance(matrix, OnDisk) and matrix.can_be_copied:
            self._copy(place, matrix)
        elif isinstance(matrix, InMemory) and matrix.by_column and pattern is None:
            group = sparse_group(self.file, place, matrix.shape, "csc_matrix")
            group.update({name: getattr(matrix.matrix, name) for name in SPARSE_ARRAYS})
        elif matrix.dense:
            self.file[place] = array = empty_array(self.file, matrix.shape, matrix.dtype)
            mark(array, "array")
            for rows, block in _blocks(matrix, f"Writing {place}"):
                array[rows[0] : rows[-1] + 1] = block
        else:
            self._stream_sparse(place, matrix, pattern)

    def link(self, place: str, original: str) -> None:
        """A second name for a sparse matrix in the file."""
        source = self.file[original]
        sparse_group(self.file, place, source.attrs["shape"]).update(source)

    def fill_rooms(self, path: Path) -> None:
        """Writes what was only given room, once HDF5 has closed the file."""
        for offset, (vector, source) in self.left_to_copy.items():
            copy_vector(vector, path, offset)
            source.check_unchanged()
        for offset, table in self.left_to_workers.items():
            room = InFile(path, table.shape, offset)
            room.finish(map_rows(room.put, table))

    def _copy(self, place: str, matrix: OnDisk) -> None:
        with matrix.place.opened_for_copying() as element:
            if matrix.dense:
                self._copy_array(element, matrix.place, place)
                mark(self.file[place], "array")
                return
            arrays = matrix.checked_arrays(element)
            sparse_group(self.file, place, matrix.shape, str(matrix.layout))
            for name, array in arrays.items():
                self._copy_array(array, matrix.place, f"{place}/{name}")

    def _copy_array(self, array: h5py.Dataset, source: Place, place: str) -> None:
        """What several matrices shared in their input, they share again."""
        identity = array.file.filename, h5py.h5o.get_info(array.id).addr
        if identity in self.copies:
            self.file[place] = self.file[self.copies[identity]]
        # Of a file that its owner is still writing to, only HDF5 has the latest values.
        elif source.stamp and (vector := long_vector(array)):
            self.file[place] = room = empty_array(self.file, array.shape, array.dtype)
            self.left_to_copy[room.id.get_offset()] = vector, source
        else:
            self.file.copy(array, place, without_attrs=True)
        self.copies.setdefault(identity, place)

    def _stream_sparse(self, place: str, matrix: LazyMatrix, pattern: str | None) -> None:
        group = sparse_group(self.file, place, matrix.shape)
        if pattern:
            group.update({name: self.file[pattern][name] for name in ("indices", "indptr")})
        else:
            sizes = [np.diff(block.indptr) for _, block in _blocks(matrix, f"Counting {place}")]
            offsets = offsets_of(np.concatenate([np.zeros(0, int), *sizes]))
            group["indptr"] = write_offsets(self.file, offsets)
            group["indices"] = empty_array(self.file, (offsets[-1],), "<i4")
        indices, start = group["indices"], 0
        group["data"] = data = empty_array(self.file, indices.shape, matrix.dtype)
        for _, block in _blocks(matrix, f"Writing {place}"):
            stored = slice(start, start := start + block.nnz)
            data[stored] = block.data
            if not pattern:
                indices[stored] = block.indices


def _blocks(matrix: LazyMatrix, description: str) -> Iterator[tuple[np.ndarray, Any]]:
    runs = list(row_blocks(matrix))
    return track(thread_map(partial(_with_rows, matrix), runs), len(runs), description)


def _with_rows(matrix: LazyMatrix, rows: np.ndarray) -> tuple[np.ndarray, Any]:
    return rows, matrix.take(rows)


def _holds_lazy(entry: Any) -> bool:
    if isinstance(entry, Mapping):
        return any(map(_holds_lazy, entry.values()))
    return isinstance(entry, LazyMatrix | LazyElement)
