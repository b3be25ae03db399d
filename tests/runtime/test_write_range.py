import errno
import os

import numpy as np
import pytest

from rpci_cli.runtime.write_range import MIN_UNCACHED, PAGE, UNCACHED, write_at

RANGES = [(0, MIN_UNCACHED), (PAGE, 2 * MIN_UNCACHED), (1, MIN_UNCACHED), (PAGE, 5), (PAGE, 0)]


def write_and_check(path, place, size):
    rng = np.random.default_rng(0)
    expected = bytearray(rng.bytes(3 * MIN_UNCACHED))
    path.write_bytes(expected)
    expected[place : place + size] = piece = rng.bytes(size)
    write_at(path, place, piece)
    assert path.read_bytes() == expected


def refuse_uncached(monkeypatch, code):
    def opened(path, flags, real=os.open):
        if flags & UNCACHED:
            raise OSError(code, os.strerror(code))
        return real(path, flags)

    monkeypatch.setattr(os, "open", opened)


@pytest.mark.parametrize(("place", "size"), RANGES)
def test_only_the_range_changes(tmp_path, place, size):
    write_and_check(tmp_path / "file", place, size)


def test_a_file_system_without_uncached_writes(tmp_path, monkeypatch):
    refuse_uncached(monkeypatch, errno.EINVAL)
    write_and_check(tmp_path / "file", PAGE, MIN_UNCACHED)


def test_a_write_that_stops_short_is_continued(tmp_path, monkeypatch):
    real = os.pwrite
    monkeypatch.setattr(os, "pwrite", lambda file, data, place: real(file, data[:PAGE], place))
    write_and_check(tmp_path / "file", PAGE, MIN_UNCACHED)


@pytest.mark.skipif(not UNCACHED, reason="This system has no uncached writes.")
def test_a_full_disk_is_not_hidden(tmp_path, monkeypatch):
    refuse_uncached(monkeypatch, errno.ENOSPC)
    with pytest.raises(OSError, match="No space"):
        write_and_check(tmp_path / "file", PAGE, MIN_UNCACHED)
