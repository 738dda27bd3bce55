"""How much memory a job may take, and the refusal when it needs more."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from eigenlens.errors import InputError, TooLargeError

# Asking the system costs more than a small fit does.
_ALWAYS_FITS = 64 * 2**20
_CGROUP = Path("/sys/fs/cgroup")
_SIZE = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:e\+?\d\d?)?) *(?:([kmgt])(i?))?b?")
# Data is held whole if it takes no more than this share, and read in pieces of the other.
_HELD_SHARE, _PIECE_SHARE = 1 / 4, 1 / 24
_LARGEST_PIECE = 64 * 2**20

# The user's budget, and the resident memory that does not count against it.
_budget: ContextVar[tuple[int, int] | None] = ContextVar("budget", default=None)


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


def _resident() -> int:
    import psutil

    return int(psutil.Process().memory_info().rss)


def available() -> int:
    """Bytes that this process can still take, within its container's limit and its budget."""
    import psutil

    free: int = psutil.virtual_memory().available
    for name in ("memory.max", "memory/memory.limit_in_bytes"):  # cgroup versions 2 and 1
        file = _CGROUP / name
        if file.exists() and (limit := file.read_text().strip()).isdigit():
            free = min(free, int(limit) - _resident())
    if budget := _budget.get():
        free = min(free, budget[0] - max(_resident() - budget[1], 0))
    return max(free, 0)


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
