"""Signs of life during long work."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eigenlens.data.inputs.names import printable
from eigenlens.data.inputs.source import Source
from eigenlens.readers.files import STANDARD_STREAM, read_request, title
from eigenlens.readers.options import Request

_PATIENCE = 0.5


@contextmanager
def working(step: str, shown: bool = True) -> Iterator[None]:
    """Show a step and its running time on a terminal, once it has taken a noticeable time."""
    if not (shown and sys.stderr and sys.stderr.isatty()):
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


def read_showing_progress(path: Path, request: Request, name: str | None = None) -> Source:
    typed = str(path) == STANDARD_STREAM and os.isatty(0)
    with working(f"Reading {name or title(path)}", shown=not typed):
        return read_request(path, request, name)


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
