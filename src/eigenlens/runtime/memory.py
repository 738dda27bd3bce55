"""How much memory a job may take, and the refusal when it needs more."""

import errno
import math
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from eigenlens.errors import InputError, TooLargeError

# Asking the system costs more than a small fit does.
_ALWAYS_FITS = 64 * 2**20
_CGROUP, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_SIZE = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:e\+?\d\d?)?) *(?:([kmgt])(i?))?b?")
# Data is held whole if it takes no more than this share, and read in pieces of the other.
_HELD_SHARE, _PIECE_SHARE = 1 / 4, 1 / 24
_LARGEST_PIECE = 64 * 2**20

# The user's budget, and the resident memory that does not count against it.
_budget: ContextVar[tuple[int, int] | None] = ContextVar("budget", default=None)


class _Accounts(NamedTuple):
    """What a version of control groups calls its files, and the totals among its statistics."""

    limit: str
    usage: str
    prefix: str


_VERSION_1 = _Accounts("memory.limit_in_bytes", "memory.usage_in_bytes", "total_")
_VERSION_2 = _Accounts("memory.max", "memory.current", "")


def size_in_bytes(size: str) -> int:
    """A number of bytes, or a size such as "1GB" or "512 MiB"."""
    match = _SIZE.fullmatch(size.strip().lower())
    unit = 1
    if match and match[2]:
        unit = (1024 if match[3] else 1000) ** ("kmgt".index(match[2]) + 1)
    if not match or float(match[1]) * unit < 1e4:
        raise InputError(f'--memory must be a size such as "1GB" or "500MB", not "{size}".')
    return int(float(match[1]) * unit)


@contextmanager
def within(budget: int | None, whole_process: bool = False) -> Iterator[None]:
    """Hold jobs to a budget for what they add to the process's memory, or for all of it."""
    if budget is None or _budget.get() is not None:
        yield
        return
    token = _budget.set((budget, 0 if whole_process else _resident()))
    try:
        yield
    finally:
        _budget.reset(token)


def _usage() -> Any:
    import psutil

    return psutil.Process().memory_info()


def _resident(usage: Any = None) -> int:
    """Without the pages of mapped files, which the system takes back when it needs them."""
    usage = usage or _usage()
    return int(usage.rss - getattr(usage, "shared", 0))


def _groups() -> Iterator[tuple[Path, _Accounts]]:
    """The process's own control group and all those above it, each of which may have a limit."""
    with suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or "memory" in controllers.split(","):
                root, accounts = (
                    (_CGROUP / "memory", _VERSION_1) if controllers else (_CGROUP, _VERSION_2)
                )
                own = PurePosixPath(name.lstrip("/"))
                # A container may see its own group as the root, and then has none of the others.
                yield from ((root / path, accounts) for path in (own, *own.parents))


def _left_in(group: Path, accounts: _Accounts, total: int) -> float:
    """What a group's limit leaves. Its cache of files is given up on demand, and counts as free."""
    try:
        if (limit := int((group / accounts.limit).read_text())) >= total:
            return math.inf
    except (OSError, ValueError):  # It has no such file, or the limit is "max".
        return math.inf
    try:
        facts = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
        cache = sum(
            int(facts.get(f"{accounts.prefix}{age}_file", 0)) for age in ("active", "inactive")
        )
        return limit - int((group / accounts.usage).read_text()) + cache
    except (OSError, ValueError):
        return limit - _resident()


def _left_by_ulimit(usage: Any) -> Iterator[int]:
    if sys.platform == "linux":  # Other systems lack these limits, or do not enforce them.
        import resource

        for kind, used in (resource.RLIMIT_AS, usage.vms), (resource.RLIMIT_DATA, usage.data):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                yield limit - used


def available() -> int:
    """Bytes that this process can still take, within the system's limits and its budget."""
    import psutil

    machine, usage = psutil.virtual_memory(), _usage()
    left = [machine.available, *_left_by_ulimit(usage)]
    left += [_left_in(*group, machine.total) for group in _groups()]
    if budget := _budget.get():
        left.append(budget[0] - max(_resident(usage) - budget[1], 0))
    return int(max(min(left), 0))


def raise_if_exhausted(error: BaseException) -> None:
    """A file that could not be read for want of memory is not damaged."""
    if getattr(error, "errno", None) == errno.ENOMEM or os.strerror(errno.ENOMEM) in str(error):
        raise TooLargeError(
            "There is not enough memory to read it. Raise the limit, or give a --memory below it."
        ) from error


def fits(size: float) -> bool:
    """Whether `size` more bytes can be allocated."""
    return size <= _ALWAYS_FITS or size <= available()


def holds(size: float) -> bool:
    """Whether data of this size should be kept in memory, rather than be streamed."""
    return (size <= _ALWAYS_FITS / 4 and not _budget.get()) or size <= held_bytes()


def held_bytes() -> int:
    """The most data that should be kept in memory."""
    return max(int(_HELD_SHARE * available()), piece_bytes())


def piece_bytes() -> int:
    """How much of streamed data to have in hand at a time, for each of a few threads."""
    budget = _budget.get()
    return min(_LARGEST_PIECE, int(_PIECE_SHARE * (budget[0] if budget else available())) + 1)


def require(size: float, job: str, way_out: str) -> None:
    """Refuse a `job` that needs `size` bytes unless they are available."""
    if not fits(size):
        within_budget = " within --memory" if _budget.get() else ""
        raise TooLargeError(
            f"{job} needs about {_amount(size)} of memory, and "
            f"{_amount(available())} is available{within_budget}. {way_out}"
        )


def _amount(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
