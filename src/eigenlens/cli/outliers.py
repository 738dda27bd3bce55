"""`eigenlens outliers`."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eigenlens.cli import outputs, terminal
from eigenlens.cli.apply import observations
from eigenlens.cli.arguments import (
    DETECT,
    Alpha,
    Json,
    MaybeOutput,
    Reading,
    Scale,
    Scheduler,
    Stream,
)
from eigenlens.cli.counts import DEFAULT_COUNT, Components, count_of, step_of
from eigenlens.cli.fitting import fitted, limits_of, rate_of
from eigenlens.cli.progress import working
from eigenlens.cli.results import labelled, write_table
from eigenlens.cli.workplace import workplace
from eigenlens.data.containers import as_rows
from eigenlens.data.source import Source
from eigenlens.errors import InputError, blaming
from eigenlens.methods.model import Model
from eigenlens.modelfile import Parameter, read_model
from eigenlens.readers.files import title
from eigenlens.readers.options import Request

if TYPE_CHECKING:
    import polars as pl

    from eigenlens.analysis.monitor import Check

_MOST_LISTED, _RUN_ROWS = 20, 2**18


def outliers(
    model: Stream,
    data: Stream | None = None,
    /,
    *,
    output: MaybeOutput = None,
    components: Components = None,
    scale: Scale = None,
    alpha: Alpha = None,
    as_json: Json = False,
    scheduler: Scheduler = None,
    reading: Reading = DETECT,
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
    from eigenlens.analysis.monitor import Check
    from eigenlens.analysis.subject import Subject

    outputs.check_outputs([model, *([data] if data else [])], output, as_json)
    if output is not None and output.suffix.lower() == ".npy":
        raise InputError(f"{output}: The result names columns, so write a .csv or .parquet file.")
    if data is not None and (components, scale, alpha) != (None, None, None):
        raise InputError(
            "A model's limits are fixed. Give -k, --scale and --alpha to fit --monitor."
        )
    path, count = data or model, count_of(components or DEFAULT_COUNT)
    with workplace(reading, scheduler) as place:
        saved = None if data is None else read_model(model)
        if saved is not None and getattr(saved.model, "limits", None) is None:
            raise InputError(f"{model}: It has no limits. Fit it with --monitor.")
        rate = rate_of(alpha)
        source = (
            place.read(path, Request(reading))
            if saved is None
            else observations(place, path, reading, saved)
        )
        with blaming(title(path)), working(step_of(count) if saved is None else "Checking"):
            rows = as_rows(source) if scheduler is None else place.pieces(source)
            if saved is None:
                parameters: dict[str, Parameter] = {"n_components": count}
                parameters["scale"] = source.is_table if scale is None else scale
                saved = limits_of(fitted(source, rows, parameters), rows, rate, held_out=False)
            assert isinstance(saved.model, Model)
            assert saved.model.limits is not None
            subject = Subject(saved.model, saved.unstored_missing)
            check = Check.of(subject, rows, saved.model.limits, None)
        if output is not None:
            with working("Writing", not outputs.is_stream(output)), outputs.opened(output) as file:
                texts = len(source.label_names)
                frames = labelled(source, _frames(check))
                write_table(file, output.suffix.lower(), frames, 5, [*range(texts), texts + 3])
        if as_json:
            print(json.dumps(_record(source, check, saved.model)))
        else:
            lines = _summary(path, source, check, saved.model, data is None)
            streams = outputs.is_stream(output)
            lines += [f"Wrote every row's result to {output}"] * (
                output is not None and not streams
            )
            print(terminal.paragraph(lines), file=sys.stderr if streams else sys.stdout)


def _frames(check: Check) -> Iterator[pl.DataFrame]:
    import polars as pl

    names = pl.Series(check._subject.variables)
    for start in range(0, len(check.t2), _RUN_ROWS):
        span = slice(start, start + _RUN_ROWS)
        (columns, shares), flagged = check._leading[span].T, check.flagged[span]
        frame = pl.DataFrame({"T2": check.t2[span], "SPE": check.spe[span], "flagged": flagged})
        causes = {"column": names.gather(columns.clip(0).astype(int)), "percent": pl.Series(shares)}
        yield frame.with_columns(**{k: pl.when("flagged").then(v) for k, v in causes.items()})


def _places(source: Source, check: Check, chosen: Any) -> list[str]:
    """Where the rows stand in the file, each with its first label."""
    places = [check._rows.profile.row(int(at)) for at in chosen]
    if source.labels is None or not source.label_names:
        return places
    import polars as pl

    first = source.labels.lazy().select(pl.nth(0).gather(chosen)).collect().to_series()
    return [
        place if label is None else f"{place} ({first.name}: {label})"
        for place, label in zip(places, first, strict=True)
    ]


def _record(source: Source, check: Check, model: Model) -> dict[str, object]:
    worst = check._worst()
    causes = check._causes(worst)
    rows = zip(worst.tolist(), _places(source, check, worst), causes.values.tolist(), strict=True)
    keys = "index", "place", "t2", "spe", "column", "percent"
    return {
        "n_samples": len(source),
        "n_components": model.shape[0],
        "scaled": model.scale is not None,
        "notes": source.notes,
        "alpha": check._statistics.limits.alpha,
        "t2_limit": check.t2_limit,
        "spe_limit": check.spe_limit,
        "n_flagged": len(worst),
        "flagged": [dict(zip(keys, [at, place, *row], strict=True)) for at, place, row in rows],
    }


def _summary(path: Path, source: Source, check: Check, model: Model, itself: bool) -> list[str]:
    lines = terminal.what_was_read(path, source)
    if itself:
        count = model.shape[0]
        lines += [
            terminal.scaling(model.scale),
            f"Checked against its own {count:,} component{'s' * (count > 1)}.",
        ]
    lines += ["", check._verdict()]
    worst = check._worst()
    if len(shown := worst[:_MOST_LISTED]):
        table = replace(check._causes(shown), index=_places(source, check, shown))
        more = [f"... and {len(worst) - len(shown):,} more (-o or --json gives them all)"]
        lines += ["", *str(table).splitlines(), *more * (len(worst) > len(shown))]
    return lines
