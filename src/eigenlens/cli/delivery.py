"""Writing a command's files, of which none appears until all are complete."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from eigenlens.cli import outputs
from eigenlens.cli.progress import working
from eigenlens.cli.results import Result, write_result
from eigenlens.data.inputs.source import Source
from eigenlens.data.rows import Rows
from eigenlens.errors import prefix_errors
from eigenlens.model import Model
from eigenlens.modelfile import write_model
from eigenlens.readers.files import title


@dataclass(frozen=True)
class File:
    path: Path
    write: Callable[[BinaryIO], object]
    line: str
    """What is said once it is written."""


def model_file(path: Path | None, model: Model) -> File | None:
    if path is None:
        return None
    return File(path, partial(write_model, model=model), f"Wrote the model to {path}")


def result_file(path: Path, result: Result) -> File:
    return File(path, partial(write_result, path=path, result=result), result.report(path))


def report_file(
    path: Path | None,
    data: Path,
    source: Source,
    rows: Rows,
    model: Model,
    labels: Any = None,
    notes: tuple[str, ...] = (),
    fresh: bool = True,
) -> File | None:
    if path is None:
        return None
    from eigenlens.charts.components import Components
    from eigenlens.charts.report_data import ReportData
    from eigenlens.reporting.page import page

    with prefix_errors(title(data)), working("Making the report"):
        report_data = ReportData(
            Components.of(model),
            rows,
            source,
            wide=True,
            just_fitted=fresh,
        )
        # The report is for sending on, so it names the file without its folder.
        name = title(data) if outputs.is_stream(data) else data.resolve().name
        made = page(report_data, name, (labels,), notes)
    return File(path, made.write, f"Wrote the report to {path}")


def deliver(*files: File | None) -> list[str]:
    """Returns the lines that tell of the files."""
    streamed = [file for file in files if file and outputs.is_stream(file.path)]
    stored = [file for file in files if file and not outputs.is_stream(file.path)]
    with working("Writing", not streamed):
        # Standard output comes last: a reader that stops early must not cost the others.
        for group in (stored, streamed):
            with ExitStack() as drafts:
                for file in group:
                    file.write(drafts.enter_context(outputs.opened(file.path)))
    return [file.line for file in stored]
