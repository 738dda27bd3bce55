"""A forked process lacks the threads that polars had started, and would wait for them for ever."""

import os
import sys
from contextlib import suppress

from eigenlens.errors import EigenlensError

_THREADS = "/proc/self/task"


def _polars_has_threads() -> bool:
    """Where the system does not list them, it is taken to have them once it is loaded."""
    if "polars" not in sys.modules or not os.path.isdir(_THREADS):
        return "polars" in sys.modules
    for thread in os.listdir(_THREADS):
        # The thread may have just ended.
        with suppress(OSError), open(f"{_THREADS}/{thread}/comm", "rb") as file:
            name = file.read().strip()
            if name.startswith(b"async-executor") or name.removeprefix(b"polars-").isdigit():
                return True
    return False


class _Forks:
    started = lost = False

    def before(self) -> None:
        self.started = _polars_has_threads()

    def in_child(self) -> None:
        self.lost |= self.started


_forks = _Forks()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_forks.before, after_in_child=_forks.in_child)


def require_polars() -> None:
    if _forks.lost:
        raise EigenlensError(
            "A table cannot be read in a process that was forked after its parent had read one, or "
            'had used polars. Start the workers with multiprocessing.get_context("spawn").'
        )
