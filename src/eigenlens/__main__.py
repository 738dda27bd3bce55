"""The process behind `eigenlens` and `python -m eigenlens`."""

import atexit
import gc
import os
import sys
from contextlib import suppress


def run() -> int:
    # Searching the libraries' objects for cycles, as they load and at exit, takes a sixth of a
    # small command's time.
    gc.set_threshold(200_000)
    status = 1

    @atexit.register  # Being the first, it runs after all others.
    def end_at_once() -> None:
        """The command owns its process, and need not wait for an interrupted LAPACK call."""
        parallel = sys.modules.get("eigenlens.runtime.parallel")
        if parallel is not None and parallel.has_abandoned_work():
            with suppress(OSError, ValueError):
                sys.stdout.flush()
            os._exit(status)

    from eigenlens.cli import main
    from eigenlens.runtime.costs import expect_one_fit
    from eigenlens.runtime.parallel import wait_for_abandoned_work

    atexit.unregister(wait_for_abandoned_work)
    expect_one_fit()
    try:
        status = main()
    except SystemExit as stop:  # As on SIGTERM.
        status = stop.code if isinstance(stop.code, int) else 1
        raise
    gc.freeze()
    return status


if __name__ == "__main__":
    raise SystemExit(run())
