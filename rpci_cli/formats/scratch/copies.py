"""Unpacked copies of inputs. Each is made once in a run, and goes by the name of its original."""

import logging
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from rpci_cli.runtime.errors import DataError, RpciError, UsageError
from rpci_cli.runtime.messages import log
from rpci_cli.runtime.session import current, filling_scratch, free_scratch, scratch_folder

GIGABYTE = 10**9
# All that comes out of one file, through every level of packing, stays within one of these.
MAX_GROWTH, ALWAYS_ALLOWED_BYTES = 500, GIGABYTE
MAX_FILES = 1_000_000
BYTES_PER_READ = 1 << 22


class Allowance:
    """How much more may be unpacked from one of the user's files."""

    def __init__(self, file: Path) -> None:
        size = sum(path.stat().st_size for path in files_in(file))
        self.file, self.most_bytes = file, max(ALWAYS_ALLOWED_BYTES, MAX_GROWTH * size)
        self.n_bytes = self.n_files = 0

    def check(self, n_bytes: int) -> None:
        """Refuse what is known to be too much, before any of it is written."""
        if self.n_bytes + n_bytes > self.most_bytes:
            raise DataError(
                f"{self.file} unpacks to over {self.most_bytes / GIGABYTE:.1f} GB, which is over "
                f"{MAX_GROWTH} times its size. If that is as it should be, unpack it yourself."
            )
        if n_bytes > free_scratch():
            raise UsageError(
                f"The scratch space in {current().scratch.parent} is too small to unpack "
                f"{self.file}. Point TMPDIR at a larger disk."
            )

    def take(self, n_bytes: int) -> None:
        self.check(n_bytes)
        self.n_bytes += n_bytes

    def take_file(self) -> None:
        self.n_files += 1
        if self.n_files > MAX_FILES:
            raise DataError(f"{self.file} holds over {MAX_FILES:,} files. Unpack it yourself.")

    def parts_of(self, stream: IO[bytes]) -> Iterator[bytes]:
        while part := stream.read(BYTES_PER_READ):
            self.take(len(part))
            yield part

    def write(self, stream: IO[bytes], target: Path) -> None:
        with filling_scratch(), target.open("wb") as file:
            file.writelines(self.parts_of(stream))


@dataclass
class _Copy:
    given: Path  # as the user would name it, which may be within an archive
    allowance: Allowance


_copies: dict[Path, _Copy] = {}  # by their places in scratch space
_outcomes: dict[Path, dict[Path, Path | DataError]] = {}  # by each run's scratch space and original


def copy_of(path: Path, unpack: Callable[[Path, Path, Allowance], None]) -> Path:
    """The file or folder that `unpack(path, copy, allowance)` makes, until the run ends."""
    session, original = current(), path.resolve()
    if session.scratch not in _outcomes:
        session.cleanup.enter_context(_speaking_of_originals(session.scratch))
    outcomes = _outcomes[session.scratch]
    if original not in outcomes:
        outcomes[original] = copy = scratch_folder().resolve() / Path(os.path.abspath(path)).name  # noqa: PTH100
        outer = _copy_around(path)
        allowance = _copies[outer].allowance if outer else Allowance(path)
        _copies[copy] = _Copy(as_given(path), allowance)
        try:
            unpack(path, copy, allowance)
        except DataError as error:
            outcomes[original] = error
            shutil.rmtree(copy.parent)
    if isinstance(outcome := outcomes[original], DataError):
        raise outcome
    return outcome


def as_given(path: Path) -> Path:
    """What is in an archive is named as if the archive were a folder."""
    copy = _copy_around(path)
    return _copies[copy].given / path.relative_to(copy) if copy else path


def files_behind(path: Path) -> list[Path]:
    """The user's own files, which change if this file or folder would."""
    copy = _copy_around(path)
    return files_in(_copies[copy].allowance.file if copy else path)


def files_in(path: Path) -> list[Path]:
    return sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]


def _copy_around(path: Path) -> Path | None:
    return next((place for place in (path, *path.parents) if place in _copies), None)


@contextmanager
def _speaking_of_originals(scratch: Path) -> Iterator[None]:
    """Readers name the paths that they were given, so every message of the run is mended here."""

    def own_copies() -> list[Path]:
        return [copy for copy in list(_copies) if copy.is_relative_to(scratch.resolve())]

    def mended(text: str) -> str:
        for copy in own_copies() if scratch.name in text else ():
            text = text.replace(str(copy), str(_copies[copy].given))
        return text

    def mend_record(record: logging.LogRecord) -> bool:
        record.msg, record.args = mended(record.getMessage()), None
        return True

    _outcomes[scratch] = {}
    log.addFilter(mend_record)
    try:
        yield
    except RpciError as error:
        error.args = (mended(str(error)),)
        raise
    finally:
        log.removeFilter(mend_record)
        del _outcomes[scratch]
        for copy in own_copies():
            del _copies[copy]
