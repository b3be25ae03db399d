"""Where an element of an HDF5 file lies, so that it can be read long after the file was closed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py

from rpci_cli.formats.hdf5.files import open_hdf5, reading_hdf5
from rpci_cli.runtime.errors import DataError


@dataclass(frozen=True)
class Place:
    path: Path
    name: str
    stamp: tuple[int, int] | None  # None for a file that its owner is still writing to

    @classmethod
    def of(cls, element: h5py.Group | h5py.Dataset) -> "Place":
        file = element.file
        path = Path(file.filename).resolve()
        return cls(path, element.name, _stamp(path) if file.mode == "r" else None)

    def check_unchanged(self) -> None:
        if self.stamp not in (None, _stamp(self.path)):
            raise DataError(
                f"{self.path} changed while it was being read. Run again once it is complete."
            )

    @contextmanager
    def opened(self) -> Iterator[Any]:
        with reading_hdf5(self.path) as file:
            self.check_unchanged()
            yield file[self.name]

    @contextmanager
    def opened_for_copying(self) -> Iterator[Any]:
        """An error in the block may be the output's, so it isn't taken for damage."""
        with self.opened():
            file = open_hdf5(self.path)
        with file:
            yield file[self.name]


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
