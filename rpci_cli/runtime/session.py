"""What one run shares: its threads, its executor and its scratch space."""

import errno
import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from threadpoolctl import threadpool_limits

from rpci_cli.runtime.errors import UsageError
from rpci_cli.runtime.executor import Executor, Item, Result, Threads
from rpci_cli.runtime.messages import log
from rpci_cli.runtime.threads import default_threads, granted_threads


@dataclass
class Session:
    threads: int
    executor: Executor  # runs the passes over the data
    cleanup: ExitStack
    scratch_parent: Path | None = None  # TMPDIR, unless other nodes must see it
    is_wanted: Callable[[], bool] = lambda: True  # until work on the side is called off

    @cached_property
    def scratch(self) -> Path:
        # After an error, a cluster's workers may still be writing there.
        folder = tempfile.TemporaryDirectory(
            prefix="rpci-", dir=self.scratch_parent, ignore_cleanup_errors=True
        )
        return Path(self.cleanup.enter_context(folder))

    def share(self, threads: int, is_wanted: Callable[[], bool]) -> "Session":
        """For another thread, with the same scratch space."""
        executor = Threads(threads, is_wanted)
        share = replace(self, threads=threads, executor=executor, is_wanted=is_wanted)
        share.scratch = self.scratch
        return share


# Outside a run, and inside a worker thread, work stays on the calling thread.
_SERIAL = Session(1, Threads(1), ExitStack())
_current: ContextVar[Session] = ContextVar("session", default=_SERIAL)


def current() -> Session:
    return _current.get()


@contextmanager
def running(threads: int | None = None) -> Iterator[Session]:
    """Start a run. BLAS gets one thread, because its rounding depends on how many it has."""
    if os.environ.get("OPENBLAS_NUM_THREADS") != "1":
        import scipy.linalg  # noqa: F401  (its own BLAS must be loaded to be limited)

    with ExitStack() as cleanup, threadpool_limits(1):
        threads = _within_grant(threads)
        token = _current.set(Session(threads, Threads(threads), cleanup))
        try:
            yield current()
        finally:
            _current.reset(token)


@contextmanager
def borrowing(scratch: Path) -> Iterator[None]:
    """On a cluster's worker: one thread, and the scratch space of the run that it works for."""
    with ExitStack() as cleanup:
        session = Session(1, Threads(1), cleanup)
        session.scratch = scratch
        cleanup.callback(_current.reset, _current.set(session))
        yield


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    """For one step of a run. It keeps the run's scratch space, and its cluster if it has one."""
    session = current()
    before = session.threads, session.executor
    if threads and threads != session.threads:
        session.threads = _within_grant(threads)
        if isinstance(session.executor, Threads):
            session.executor = Threads(session.threads)
    try:
        yield
    finally:
        session.threads, session.executor = before


def _within_grant(threads: int | None) -> int:
    granted = granted_threads()
    if threads and threads > granted:
        log.info("Using the %d threads that this job is granted, not %d.", granted, threads)
    return min(threads or default_threads() or granted, granted)


def thread_map(job: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """An ordered map on this machine's threads, for work on what is already in memory."""
    return Threads(current().threads, current().is_wanted).map(job, items)


def side_by_side(
    job: Callable[[Item], Result], items: Iterable[Item], at_once: int
) -> Iterator[Result]:
    """An ordered map of jobs that each get a share of the threads, and the run's scratch space."""
    session = current()
    at_once = min(at_once, session.threads)
    if at_once == 1:
        return map(job, items)
    share = session.share(session.threads // at_once, session.is_wanted)

    def with_share(item: Item) -> Result:
        _current.set(share)  # in a thread of the pool alone
        return job(item)

    results = Threads(at_once).map(with_share, items)
    # After an error, jobs under way must end before their scratch space is removed.
    return session.cleanup.enter_context(closing(results))


def meanwhile(job: Callable[[], Result], threads: int = 1) -> Callable[[], Result]:
    """Starts the work on this machine, if there is a thread for it. Call what this returns."""
    session = current()
    if session.threads == 1:
        return job
    return session.cleanup.enter_context(on_the_side(job, threads))


@contextmanager
def on_the_side(job: Callable[[], Result], threads: int = 1) -> Iterator[Callable[[], Result]]:
    """Yields what waits for the result. Leaving the block calls the work off at its next map."""
    is_left = threading.Event()
    share = current().share(threads, lambda: not is_left.is_set())

    def with_share() -> Result:
        _current.set(share)  # in the pool's thread alone
        return job()

    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(with_share).result
        finally:
            is_left.set()


def free_scratch() -> int:
    """In bytes."""
    return shutil.disk_usage(current().scratch).free


def scratch_folder() -> Path:
    """A new folder under TMPDIR, removed when the run ends."""
    return Path(tempfile.mkdtemp(dir=current().scratch))


@contextmanager
def scratch_file() -> Iterator[tuple[Path, BinaryIO]]:
    """A new file in scratch space and its path, open for writing until the block ends."""
    path = scratch_folder() / "rows"
    with filling_scratch(), path.open("wb") as file:
        yield path, file


@contextmanager
def filling_scratch() -> Iterator[None]:
    """For a block that writes to scratch space, which may run out."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        disk = current().scratch.parent
        raise UsageError(
            f"The scratch space in {disk} is full. Point TMPDIR at a larger disk."
        ) from None
