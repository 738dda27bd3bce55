"""Where a command does its work: within a memory budget, and here or on a Dask cluster."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eigenlens.cli.progress import read_showing_progress
from eigenlens.data.inputs.containers import cluster_rows, streamed_rows
from eigenlens.data.inputs.source import Source
from eigenlens.data.rows.streamed import StreamedRows
from eigenlens.errors import EigenlensError, InputError
from eigenlens.readers.options import ReadOptions, Request
from eigenlens.runtime import memory

if TYPE_CHECKING:
    from eigenlens.data.rows.dask import DaskRows

_PATIENCE = 10
# Python with NumPy, SciPy, Numba and polars takes most of this before any data is read.
_LEAST_BUDGET = 400e6


@dataclass(frozen=True)
class Workplace:
    client: Any = None

    def read(self, path: Path, request: Request, name: str | None = None) -> Source:
        return read_showing_progress(
            path, replace(request, for_workers=self.client is not None), name
        )

    def pieces(self, source: Source) -> StreamedRows | DaskRows:
        return streamed_rows(source) if self.client is None else cluster_rows(source, self.client)


@contextmanager
def workplace(options: ReadOptions, scheduler: str | None) -> Iterator[Workplace]:
    """The budget covers the whole process, unless it is too small even for the libraries."""
    budget = options.budget
    with ExitStack() as stack:
        stack.enter_context(memory.within(budget, whole_process=(budget or 0) >= _LEAST_BUDGET))
        yield Workplace(None if scheduler is None else stack.enter_context(_connected(scheduler)))


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError('--scheduler needs Dask: install "eigenlens[dask]".') from error
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_PATIENCE)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address} ({error}).") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError as error:
            raise InputError(f"The scheduler at {address} has no workers. Start some.") from error
        try:
            yield client
        except (KilledWorker, CancelledError, ImportError) as error:
            raise EigenlensError(
                f"The cluster could not finish ({error}). Each worker needs this version of "
                "eigenlens, the file at the same path, and a few hundred MB for each thread."
            ) from error
