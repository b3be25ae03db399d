"""Copies a long uncompressed vector into its room in an output, on all threads.

HDF5 copies on one thread and through the page cache, which takes three times as long.
"""

from itertools import pairwise
from pathlib import Path

import h5py
import numpy as np

from rpci_cli.formats.hdf5.vector import Vector
from rpci_cli.runtime.messages import track
from rpci_cli.runtime.session import thread_map
from rpci_cli.runtime.write_range import write_at

BYTES_AT_ONCE = 4 << 20


def long_vector(array: h5py.Dataset) -> Vector | None:
    """The array as a vector, if it is one that can be copied in this way and is worth it."""
    if array.ndim != 1 or array.nbytes < BYTES_AT_ONCE:
        return None
    return vector if (vector := Vector(array)).reads_anywhere_cheaply else None


def copy_vector(vector: Vector, path: Path, offset: int) -> None:
    """Once HDF5 has closed the file at `path`."""
    width = vector.dtype.itemsize
    size = vector.length * width
    cuts = np.unique([0, *range(-offset % BYTES_AT_ONCE, size, BYTES_AT_ONCE), size]).tolist()

    def copy(ends: tuple[int, int]) -> None:
        start, stop = ends  # in bytes, so they may lie within a value
        values = vector.read(np.array([start // width]), np.array([-(-stop // width)]))
        write_at(path, offset + start, values.view(np.uint8)[start % width :][: stop - start].data)

    list(track(thread_map(copy, pairwise(cuts)), len(cuts) - 1, f"Copying {vector.name}"))
