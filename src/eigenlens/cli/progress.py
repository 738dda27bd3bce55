"""Signs of life during long work."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from eigenlens.cli.terminal import printable

_PATIENCE = 0.5


@contextmanager
def working(step: str) -> Iterator[None]:
    """Show a step and its running time on a terminal, once it has taken a noticeable time."""
    if not sys.stderr.isatty():
        yield
        return
    done = threading.Event()
    display = threading.Thread(target=_show, args=[printable(step), done], daemon=True)
    display.start()
    try:
        yield
    finally:
        done.set()
        display.join()


def _show(step: str, done: threading.Event) -> None:
    if done.wait(_PATIENCE):
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(20), TimeElapsedColumn()
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as progress:
        progress.add_task(step, total=None)
        done.wait()
