"""Holding BLAS at one thread, and leaving its settings as they were found.

A limit is process-wide in some BLAS builds, and is then restored when the last hold ends. In others
it is per thread, and the caller's own travels with its context to the threads that work for it.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

ThreadLimits = list[tuple[Any, int]]


class _Libraries(NamedTuple):
    shared: list[Any]
    per_thread: list[Any]


@cache
def _search(with_scipy: bool) -> _Libraries:
    """The loaded BLAS libraries. SciPy brings its own, so its arrival renews the search."""
    from threadpoolctl import ThreadpoolController

    found = _Libraries([], [])
    for library in ThreadpoolController().select(user_api="blas").lib_controllers:
        # Windows's own OpenMP has one limit for all threads.
        openmp = library.internal_api == "openblas" and library.threading_layer == "openmp"
        own = library.internal_api == "mkl" or (openmp and os.name != "nt")
        (found.per_thread if own else found.shared).append(library)
    return found


def _libraries() -> _Libraries:
    return _search("scipy.linalg" in sys.modules)


def _limits(libraries: list[Any]) -> ThreadLimits:
    return [(library, library.num_threads) for library in libraries]


def _disown(library: Any) -> None:
    # threadpoolctl ignores other threads while the first to set OpenBLAS's limit owns it.
    if library.internal_api == "openblas":
        library.clear_controlling_thread()


def _apply(limits: ThreadLimits, serial: bool) -> None:
    for library, threads in limits:
        library.set_num_threads(1 if serial else threads)
        _disown(library)


@dataclass(eq=False)
class _Caller:
    limits: ThreadLimits
    """The per-thread limits that the user chose."""
    serial: bool = False
    ended: bool = False


_caller: ContextVar[_Caller | None] = ContextVar("caller", default=None)
_lock = threading.RLock()
_holds = set[_Caller]()
_saved: ThreadLimits = []
"""The process-wide limits that the user chose, for as long as any may differ from that."""


def _current() -> _Caller:
    return _caller.get() or _Caller(_limits(_libraries().per_thread))


def _change(before: _Caller, after: _Caller) -> None:
    """Go from one state to another. If Ctrl-C cuts this short, doing it again completes it."""
    with _lock:
        _holds.discard(before)
        if after.serial:
            _holds.add(after)
            _saved[:] = _saved or _limits(_libraries().shared)
        _apply(_saved, bool(_holds))
        if not _holds:
            _saved.clear()
    _apply(after.limits, after.serial)


def _after_fork() -> None:
    """A child inherits the holds, but not the other threads that would have ended them."""
    _lock.release()
    if _saved:
        _holds.clear()
        _change(_current(), _current())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_after_fork
    )


def hand_over() -> Callable[[], None]:
    """What another thread must call to work under this one's limits, and to change them."""
    caller = _current()
    with _lock:
        for library in _libraries().shared:
            _disown(library)

    def take_over() -> None:
        _caller.set(caller)
        _apply(caller.limits, caller.serial)

    return take_over


def join_hold() -> None:
    """Limit a new pool thread for good, where limits are per thread."""
    _apply(_limits(_libraries().per_thread), True)


def _allowed_by_environment() -> int:
    """For a BLAS that cannot be asked, such as Apple's Accelerate."""
    for name in ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS"):
        outermost = os.environ.get(name, "").partition(",")[0].strip()
        if outermost.isdecimal() and int(outermost):
            return int(outermost)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    """As many threads as BLAS is allowed, so that the usual limits govern eigenlens too."""
    with _lock:
        limits = [*(_saved or _limits(_libraries().shared)), *_current().limits]
    return min(threads for _, threads in limits) if limits else _allowed_by_environment()


@contextmanager
def _holding(serial: bool) -> Iterator[None]:
    given = _caller.get()
    if serial == (given is not None and given.serial):
        yield
        return
    before = _current()
    during = _Caller(before.limits, serial)
    try:
        _caller.set(during)
        _change(before, during)
        yield
    finally:
        during.ended = True
        if before.ended:  # Ctrl-C skipped this block's end, and the collector has come to it late.
            given, before = _caller.get(), _current()
        try:
            _caller.set(given)
            _change(during, before)
        except BaseException:  # Such as Ctrl-C, which must not leave BLAS at one thread for good.
            _change(during, before)
            raise


def serial_blas() -> AbstractContextManager[None]:
    """Hold BLAS at one thread. Safe to nest, and to overlap from several threads.

    After a threaded call BLAS's workers spin for a while, and take cores from the pool's.
    """
    return _holding(True)


def threaded_blas() -> AbstractContextManager[None]:
    """Let go of the caller's hold on BLAS, for one long call. Not for use on a pool thread."""
    return _holding(False)
