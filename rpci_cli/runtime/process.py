"""Settings of the whole process, for the program and its workers. The API changes none for good."""

import ctypes
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -2, -3, -8  # from glibc's malloc.h
MEGABYTE = 1 << 20
# New objects between two searches for garbage. Imports make many, and no garbage.
OBJECTS_AT_START_UP, OBJECTS_AT_WORK = 1_000_000, 100_000
_is_ours = False


def tune_process() -> None:
    global _is_ours
    _is_ours = True
    # Passes bring their own threads. Set before NumPy loads, this also saves starting a pool.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    gc.set_threshold(OBJECTS_AT_START_UP)
    keep_freed_memory()


def end_start_up() -> None:
    """Once the large libraries are loaded. Their objects last, so none need ever be searched."""
    if _is_ours and gc.get_threshold()[0] == OBJECTS_AT_START_UP:
        gc.freeze()
        gc.set_threshold(OBJECTS_AT_WORK)


def prepare_to_leave() -> None:
    """Spares Python a walk over every imported object, unless torch is among them."""
    if "torch" in sys.modules:
        gc.unfreeze()  # its compiler, triton, prints a page about the objects that nobody freed
    else:
        gc.freeze()


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """For a call within another's program, whose own setting comes back afterwards."""
    theirs = gc.get_threshold()
    if is_raised := 0 < theirs[0] < OBJECTS_AT_WORK:  # and not yet by a call on another thread
        gc.set_threshold(OBJECTS_AT_WORK)
    try:
        yield
    finally:
        if is_raised:
            gc.set_threshold(*theirs)


def is_our_process() -> bool:
    return _is_ours


def keep_freed_memory() -> None:
    """Every block needs the same few megabytes; mapping them anew costs a quarter of a pass."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_MMAP_THRESHOLD, 32 * MEGABYTE)
        mallopt(M_TRIM_THRESHOLD, 256 * MEGABYTE)
        mallopt(M_TOP_PAD, 16 * MEGABYTE)
        mallopt(M_ARENA_MAX, 1)  # or each thread would keep what it freed to itself


def release_freed_memory() -> None:
    """For when the work changes, since the gaps that it left won't fit what comes next."""
    is_tuned = _is_ours and sys.platform == "linux"
    if is_tuned and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


@contextmanager
def hiding(*packages: str) -> Iterator[None]:
    """For the import of a library that loads these wherever it finds them, though we need none."""
    hidden = [name for name in packages if _is_ours and name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden, cast(Any, None)))  # Python's mark for "absent"
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
