"""Opens HDF5 files, and turns what goes wrong with them into plain errors."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path

import h5py
import numpy as np

from rpci_cli.runtime.errors import DataError, damaged

MALFORMED = (OSError, LookupError, ValueError, TypeError, AttributeError, RuntimeError)
MAX_EXPANSION = 10_000  # gzip packs at most 1,032 to 1
TEXTS_AT_ONCE = 1 << 14


def open_hdf5(path: Path) -> h5py.File:
    """Without locks, which NFS and Lustre often lack, and which no job here needs."""
    try:
        return h5py.File(path, locking=False)
    except OSError as error:
        if "locking" not in str(error):
            raise
        return h5py.File(path)  # this process has it open with locks, as a backed AnnData


@contextmanager
def writing_hdf5(path: Path, existing: bool = False) -> Iterator[h5py.File]:
    """A file on which a full disk raises one OSError."""
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_libver_bounds(h5py.h5f.LIBVER_EARLIEST, h5py.h5f.LIBVER_LATEST)
    access.set_file_locking(False, True)
    # A buffer is written when its dataset is collected, where an error can only be printed.
    access.set_sieve_buf_size(0)
    access.set_cache(0, 1, 0, 1)
    start, mode = (
        (h5py.h5f.open, h5py.h5f.ACC_RDWR) if existing else (h5py.h5f.create, h5py.h5f.ACC_TRUNC)
    )
    try:
        with h5py.File(start(os.fsencode(path), mode, fapl=access)) as file:
            yield file
    except (RuntimeError, ValueError) as error:
        if not (number := re.search(r"errno = (\d+)", str(error))):
            raise
        raise OSError(int(number[1]), str(error)) from None


@contextmanager
def reading_hdf5(path: Path) -> Iterator[h5py.File]:
    """For a block that walks a file's structure, where h5py may raise nearly anything."""
    try:
        with open_hdf5(path) as file:
            yield file
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        cause = os.strerror(error.errno or 0)
        raise DataError(f"{path} can't be read: {cause}. Check the path.") from None
    except MALFORMED as error:
        raise damaged(path, error) from None


def check_declared_size(dataset: h5py.Dataset) -> None:
    if dataset.nbytes > 1 << 28 and dataset.nbytes > MAX_EXPANSION * dataset.id.get_storage_size():
        raise ValueError(f"{dataset.name} declares {dataset.size} values, which can't be in it")


def read_values(dataset: h5py.Dataset, field: str | None = None) -> np.ndarray:
    """A small dataset, or one field of its records, with text as `str`."""
    check_declared_size(dataset)
    if field is None and h5py.check_string_dtype(dataset.dtype):
        return _read_text(dataset)
    values = dataset[() if field is None else field]
    if values.dtype.kind in "SO":
        return np.char.decode(values.astype("S"), "utf-8", "replace").astype(object)
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def _read_text(dataset: h5py.Dataset) -> np.ndarray:
    """In parts, since on its way each text is held twice more."""
    if dataset.ndim != 1:
        return dataset.asstr("utf-8", "replace")[()]
    texts = np.empty(len(dataset), object)
    for start in range(0, len(texts), TEXTS_AT_ONCE):
        part = slice(start, start + TEXTS_AT_ONCE)
        texts[part] = list(map(bytes.decode, dataset[part], repeat("utf-8"), repeat("replace")))
    return texts
