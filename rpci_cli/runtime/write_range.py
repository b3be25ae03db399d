"""Writes a range of a file that is laid out already, and a large range past the page cache.

Gigabytes of results would push the inputs out of that cache, and filling it can take several times
as long as the disk does.
"""

import errno
import os
from pathlib import Path

import numpy as np

PAGE = 1 << 16  # the largest among Linux's usual architectures, and a multiple of the others
MIN_UNCACHED = 1 << 20  # bytes; an uncached write waits for the disk
UNCACHED = getattr(os, "O_DIRECT", 0)


def write_at(path: Path, place: int, piece: bytes | memoryview) -> None:
    if len(piece) >= MIN_UNCACHED and place % PAGE == len(piece) % PAGE == 0:
        try:
            return _write(path, UNCACHED, place, _on_whole_pages(piece))
        except OSError as error:
            if error.errno != errno.EINVAL:  # which says that the file system has no such writes
                raise
    return _write(path, 0, place, memoryview(piece))


def _on_whole_pages(piece: bytes | memoryview) -> memoryview:
    room = np.empty(len(piece) + PAGE, np.uint8)
    copy = room[-room.ctypes.data % PAGE :][: len(piece)]
    copy[:] = np.frombuffer(piece, np.uint8)
    return copy.data


def _write(path: Path, flags: int, place: int, left: memoryview) -> None:
    descriptor = os.open(path, os.O_WRONLY | flags)
    try:
        while left:
            written = os.pwrite(descriptor, left, place)
            place, left = place + written, left[written:]
    finally:
        os.close(descriptor)
