"""`eigenlens outliers`."""

from __future__ import annotations

import json
import sys
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from eigenlens.arrays import Array
from eigenlens.cli import outputs, terminal
from eigenlens.cli.apply import observations
from eigenlens.cli.arguments import (
    DETECT,
    Alpha,
    CountText,
    Json,
    MaybeOutput,
    ReadFlags,
    Scale,
    Scheduler,
    Stream,
)
from eigenlens.cli.fitting import checked_alpha, count_parameter, fitted, progress_label
from eigenlens.cli.progress import working
from eigenlens.cli.results import labelled, write_table
from eigenlens.cli.workplace import workplace
from eigenlens.data.inputs.containers import as_rows
from eigenlens.data.inputs.names import counted
from eigenlens.data.inputs.source import Source
from eigenlens.data.rows import Rows
from eigenlens.errors import InputError, prefix_errors
from eigenlens.model.linear import LinearModel
from eigenlens.modelfile import read_model
from eigenlens.readers.files import title
from eigenlens.readers.options import Request

if TYPE_CHECKING:
    import polars as pl

    from eigenlens.analysis.monitoring import Check

_MOST_LISTED, _RUN_ROWS = 20, 2**18
# Rows at this many times a limit are left out of the next fit, while they are few.
_GROSS, _MOST_ASIDE, _MOST_REFITS = 2.5, 0.1, 3


def outliers(
    model: Stream,
    data: Stream | None = None,
    /,
    *,
    output: MaybeOutput = None,
    components: CountText = None,
    scale: Scale = None,
    alpha: Alpha = None,
    as_json: Json = False,
    scheduler: Scheduler = None,
    reading: ReadFlags = DETECT,
) -> None:
    """Flag odd rows, and name the column behind each.

    Parameters
    ----------
    model
        A file from fit --monitor --model. Or give the data alone, to check it against itself.
    data
        New rows like the fitted ones.
    output
        Write every row's result to this .csv, .tsv or .parquet file; - for standard output.
    components
        Without a model: how many to fit, as for fit.
    scale
        Without a model: standardise the columns. By default a table is standardised.
    as_json
        Print one JSON object instead of the summary.
    """
    from eigenlens.analysis.monitoring import Check

    outputs.check_table(output)
    outputs.check_outputs([model, *([data] if data else [])], output, as_json)
    if data is not None and (components, scale, alpha) != (None, None, None):
        raise InputError(
            "A model's limits are fixed. Give -k, --scale and --alpha to fit --monitor."
        )
    path, parameters, rate = data or model, count_parameter(components), checked_alpha(alpha)
    with workplace(reading, scheduler) as place:
        saved = None if data is None else _limited(model)
        source = (
            observations(place, path, reading, saved)
            if saved
            else place.read(path, Request(reading))
        )
        with (
            prefix_errors(title(path)),
            working("Checking" if saved else progress_label(parameters.get("n_components"))),
        ):
            rows = as_rows(source) if scheduler is None else place.pieces(source)
            if saved is None:
                saved, check, notes = _against_itself(source, rows, parameters, scale, rate)
            else:
                check, notes = Check.of(saved, rows), []
        source.check_unchanged()
        streams = outputs.is_stream(output)
        if output is not None:
            with working("Writing", not streams), outputs.opened(output) as file:
                texts, frames = len(source.label_names), labelled(source, _frames(check))
                write_table(file, output.suffix.lower(), frames, 8, [*range(texts), texts + 4])
        if as_json:
            print(json.dumps(_record(source, saved, check, notes)))
            return
        lines = [*terminal.what_was_read(path, source), *notes, "", *_findings(source, check)]
        lines += [f"Wrote every row's result to {output}"] if output and not streams else []
        print(terminal.paragraph(lines), file=sys.stderr if streams else sys.stdout)


def _limited(path: Path) -> LinearModel:
    if path.is_file() and not zipfile.is_zipfile(path):
        raise InputError(
            f"{path}: It is no model. Give a file from fit --monitor --model and then the new "
            "rows, or the data alone."
        )
    saved = read_model(path).as_linear_model
    if saved is None or saved.limits is None:
        raise InputError(f"{path}: It has no limits. Fit it with --monitor.")
    return saved


def _against_itself(
    source: Source, rows: Rows, parameters: dict[str, Any], scale: bool | None, alpha: float
) -> tuple[LinearModel, Check, list[str]]:
    """A gross error bends the fit and hides lesser ones, so the fit is made again without it."""
    from eigenlens.analysis.monitoring import Check
    from eigenlens.analysis.monitoring.limits import Calibration

    aside, kept = np.zeros(len(source), bool), rows
    for round_ in range(_MOST_REFITS + 1):
        model = cast(LinearModel, fitted(source, kept, parameters, scale))
        check = Check.of(model, rows, Calibration(model, kept, alpha).own())
        gross = aside | (check.excess > _GROSS)
        too_many = gross.mean() > _MOST_ASIDE or np.sum(~gross) < model.shape[0] + 10
        if round_ == _MOST_REFITS or too_many or gross.sum() == aside.sum():
            break
        aside, kept = gross, rows.weighted(1.0 - gross)
    count, left = model.shape[0], int(aside.sum())
    without = f", fitted without the {counted(left, 'most extreme row')}" if left else ""
    own = f"Checked against its own {counted(count, 'component')}{without}."
    return model, check, [terminal.scaling(model), own]


def _frames(check: Check) -> Iterator[pl.DataFrame]:
    import polars as pl

    from eigenlens.analysis.monitoring import CAUSES

    names = pl.Series(check.variables)
    for start in range(0, len(check.t2), _RUN_ROWS):
        span = slice(start, start + _RUN_ROWS)
        columns = {"T2": check.t2, "SPE": check.spe, "flagged": check.flagged, "gaps": check.gaps}
        frame = pl.DataFrame({name: column[span] for name, column in columns.items()})
        causes = pl.from_numpy(check.measured[span, -4:], CAUSES[2:], orient="row").fill_nan(None)
        yield frame.hstack(
            causes.with_columns(column=names.gather(causes["column"].cast(pl.Int64)))
        )


def _places(source: Source, chosen: Array) -> list[str]:
    """Where the rows stand in the file, each with the label that tells rows apart best."""
    places = [source.row_name(at) for at in chosen.tolist()]
    if source.labels is None or not source.label_names:
        return places
    import polars as pl

    labels = source.labels.lazy()
    best = int(np.argmax(labels.head(_RUN_ROWS).select(pl.all().n_unique()).collect().row(0)))
    column = labels.select(pl.nth(best).gather(chosen)).collect().to_series()
    return [
        place if label is None else f"{place} ({column.name}: {label})"
        for place, label in zip(places, column, strict=True)
    ]


def _record(
    source: Source, model: LinearModel, check: Check, notes: list[str]
) -> dict[str, object]:
    worst = check.worst()
    causes = check.causes_of(worst)
    rows = zip(worst.tolist(), _places(source, worst), causes.values.tolist(), strict=True)
    keys = "index", "place", *map(str.lower, causes.columns)
    return {
        "n_samples": len(source),
        "n_components": model.shape[0],
        "n_missing": int(check.gaps.sum()),
        "scaled": model.preprocessing.scales,
        "notes": [*source.notes, *notes],
        "alpha": check.alpha,
        "t2_limit": check.t2_limit,
        "spe_limit": check.spe_limit,
        "n_flagged": len(worst),
        "flagged": [dict(zip(keys, [at, place, *row], strict=True)) for at, place, row in rows],
    }


def _findings(source: Source, check: Check) -> list[str]:
    lines, worst = check.verdict(), check.worst()
    if len(shown := worst[:_MOST_LISTED]):
        title = "Flagged rows, worst first, each with the column that is most to blame"
        table = replace(check.causes_of(shown), index=_places(source, shown), title=title)
        more = [f"... and {len(worst) - len(shown):,} more (-o or --json gives them all)"]
        lines += ["", *str(table).splitlines(), *(more if len(worst) > len(shown) else [])]
    return lines
