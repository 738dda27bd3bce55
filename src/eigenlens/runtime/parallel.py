"""Threads: a shared pool with BLAS held at one thread each, and prompt cancellation."""

import atexit
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextvars import Context, ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

from eigenlens.runtime import blas

T = TypeVar("T")
R = TypeVar("R")

_cancelled: ContextVar[tuple[threading.Event, ...]] = ContextVar("cancelled", default=())
_abandoned: list[Future[Any]] = []


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), "eigenlens", initializer=blas.join_hold)


if hasattr(os, "register_at_fork"):  # A forked child inherits these but not their threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=_abandoned.clear)


def _context(cancelled: threading.Event) -> Context:
    """The caller's context, NumPy's error state included, for work that `cancelled` stops."""
    context = copy_context()
    context.run(_cancelled.set, (*_cancelled.get(), cancelled))
    return context


def threads_for(shares: int) -> int:
    """How many threads to use on work that could keep `shares` of them busy."""
    return min(shares, blas.thread_count()) if shares > 1 else 1


def even_spans(count: int, parts: int) -> list[slice]:
    """`count` rows in `parts` runs of about the same length."""
    return [slice(count * i // parts, count * (i + 1) // parts) for i in range(parts)]


def parallel_map(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`function` of each item, one thread an item. The calling thread takes the first."""
    checkpoint()
    if len(items) == 1:
        return [function(items[0])]
    cancelled = threading.Event()
    futures: list[Future[R]] = []
    with blas.serial_blas():
        try:
            for item in items[1:]:
                futures.append(_pool().submit(_context(cancelled).run, function, item))
            return [function(items[0]), *(future.result() for future in futures)]
        except BaseException:
            cancelled.set()
            wait([future for future in futures if not future.cancel()])
            raise


def checkpoint() -> None:
    """Stop here if the thread that handed out this work has failed or been interrupted."""
    for cancelled in _cancelled.get():
        if cancelled.is_set():
            raise CancelledError


def _in_background(call: Callable[[], R], context: Context) -> Future[R]:
    """Start a call on a thread that does not keep the process alive."""
    future: Future[R] = Future()

    def work() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=context.run, args=[work], daemon=True).start()
    return future


def prefetch(items: Iterator[T]) -> Iterator[T]:
    """The same items, none of them None, with each made while the caller uses the one before."""
    following = _in_background(lambda: next(items, None), copy_context())
    while (item := _awaited(following)) is not None:
        following = _in_background(lambda: next(items, None), copy_context())
        try:
            yield item
        except GeneratorExit:
            wait([following], timeout=1)  # A library should not be at work when the process ends.
            raise


def _wait(future: Future[Any]) -> None:
    # An endless wait ignores Ctrl-C on Windows, and wherever polars has set its signal handler.
    while not wait([future], timeout=0.2).done:
        pass


def _awaited(future: Future[R]) -> R:
    _wait(future)
    return future.result()


def interruptible(call: Callable[[], R]) -> R:
    """Do long work on another thread, so that this one sees Ctrl-C even during a LAPACK call.

    The work stops at its next checkpoint. A LAPACK call first runs out in the background.
    """
    cancelled, take_over = threading.Event(), blas.hand_over()

    def work() -> R:
        take_over()
        return call()

    future = _in_background(work, _context(cancelled))
    try:
        return _awaited(future)
    except BaseException:
        cancelled.set()
        _abandoned[:] = [each for each in (*_abandoned, future) if not each.done()]
        wait([future], timeout=0.5)
        raise


def has_abandoned_work() -> bool:
    """Whether a call that Ctrl-C has left behind is still running."""
    return not all(future.done() for future in _abandoned)


@atexit.register
def wait_for_abandoned_work() -> None:
    """OpenBLAS's clean-up deadlocks if the process ends while LAPACK is running."""
    for future in _abandoned:
        _wait(future)
