"""`eigenlens cluster`."""

from __future__ import annotations

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO, cast

import numpy as np
from cyclopts import Parameter, validators

from eigenlens.arrays import Array
from eigenlens.cli import outputs, terminal
from eigenlens.cli.apply import observations, saved_by
from eigenlens.cli.arguments import (
    DETECT,
    CountText,
    Json,
    MaybeOutput,
    ReadFlags,
    ReportPath,
    Scale,
    Stream,
)
from eigenlens.cli.delivery import File, deliver, model_file, report_file
from eigenlens.cli.fitting import count_parameter, fitted, options_of
from eigenlens.cli.progress import working
from eigenlens.cli.results import SUFFIXES, labelled, write_table
from eigenlens.cli.summary import record
from eigenlens.cli.workplace import workplace
from eigenlens.data.inputs.containers import as_rows
from eigenlens.data.inputs.names import counted, distinct
from eigenlens.data.inputs.source import Source
from eigenlens.data.rows import Rows
from eigenlens.errors import InputError, prefix_errors
from eigenlens.methods.registry import KMEANS
from eigenlens.readers.files import title
from eigenlens.readers.options import Request

if TYPE_CHECKING:
    from eigenlens.methods.clustering import ClusterModel, Clusters

Positive = Annotated[int | None, Parameter(validator=validators.Number(gte=1))]
_MOST_LISTED, _RUN_ROWS = 50, 2**18


def cluster(
    data: Stream,
    new: Stream | None = None,
    /,
    *,
    clusters: Positive = None,
    components: CountText = None,
    scale: Scale = None,
    starts: Positive = None,
    output: MaybeOutput = None,
    centres: Annotated[Path | None, Parameter(name=["--centres", "--centers"])] = None,
    model: Path | None = None,
    report: ReportPath = None,
    as_json: Json = False,
    reading: ReadFlags = DETECT,
) -> None:
    """Group the rows by k-means on their principal components.

    Parameters
    ----------
    data
        As for fit. Or a file from cluster --model, followed by new rows.
    new
        Rows to assign to the clusters of a saved model.
    clusters
        How many groups to make.
    components
        How many to cluster on, as for fit. The default is 15 more than the clusters.
    scale
        Standardise the columns. By default a table is standardised and other data is not.
    starts
        How many times k-means starts afresh. The default is 10.
    output
        Write each row's cluster to this .csv, .tsv, .parquet or .npy file; - for standard output.
    centres
        Write the centres, in the original units, to such a file.
    model
        Save the model to this file.
    as_json
        Print one JSON object instead of the summary.
    """
    if str(new).isdecimal() and clusters is None and not Path(str(new)).exists():
        raise InputError(f"Give the number of groups as --clusters {new}.")
    if new is not None and {clusters, components, scale, starts, model} != {None}:
        raise InputError("A saved model's clusters are fixed. Give it only the rows and outputs.")
    if new is None and clusters is None:
        raise InputError("Say how many groups to make, as in --clusters 3.")
    outputs.check_suffix(centres, "--centres", *SUFFIXES)
    outputs.check_outputs([data, *filter(None, [new])], output, as_json, model, centres, report)
    path, parameters = new or data, count_parameter(components)
    with workplace(reading, None) as place:
        saved = None if new is None else _clustered(data)
        source = (
            observations(place, path, reading, saved)
            if saved
            else place.read(path, Request(reading))
        )
        with prefix_errors(title(path)), working("Clustering"):
            rows = as_rows(source)
            if saved is None:
                saved = _fit(source, rows, parameters, scale, clusters or 1, starts or 10)
                labels = cast(Array, saved.labels)
            else:
                labels = _assigned(saved, rows)
        found, lines = saved.clusters, _findings(saved, labels, new is None)
        named = {"cluster": np.where(labels < 0, "", labels.astype(str))} if report else None
        source.check_unchanged()
        wrote = deliver(
            model_file(model, saved),
            _labels_file(output, source, labels) if output else None,
            _centres_file(centres, saved.variable_names(), found) if centres else None,
            report_file(report, path, source, rows, saved, named, (lines[0],), new is None),
        )
    if as_json:
        facts = {"n_clusters": len(found.centres), "centres": found.centres, "labels": labels}
        facts |= {"sizes": _sizes(found, labels), "cost": found.costs.sum(), "total": found.total}
        print(json.dumps(record(source, saved) | facts, default=np.ndarray.tolist))
        return
    head = [*terminal.what_was_read(path, source), terminal.scaling(saved)]
    lines = [*head, *(saved.notes()[:1] if new is None else []), "", *lines, *wrote]
    print(terminal.paragraph(lines), file=sys.stderr if outputs.is_stream(output) else sys.stdout)


def _clustered(path: Path) -> ClusterModel:
    return cast(
        "ClusterModel",
        saved_by(KMEANS, path, "It has no clusters. Make a model with cluster --model."),
    )


def _fit(
    source: Source,
    rows: Rows,
    given: dict[str, Any],
    scale: bool | None,
    clusters: int,
    starts: int,
) -> ClusterModel:
    options = options_of(KMEANS, {"n_clusters": clusters, "n_init": starts})
    reduction = fitted(
        source, rows, {"n_components": options.default_count(rows.profile)} | given, scale
    )
    settled: dict[str, Any] = {"n_components": reduction.options.n_components}
    options = replace(options, **settled | {"scale": reduction.preprocessing.scales})
    model = KMEANS.fit_model(rows, options, source, reduction=replace(reduction, warnings=()))
    return cast("ClusterModel", model.warn())


def _assigned(model: ClusterModel, rows: Rows) -> Array:
    from eigenlens.methods.clustering import empty_rows

    return np.where(
        empty_rows(model, rows), -1, model.assign(rows, model.output_projection(rows.profile))
    )


def _sizes(found: Clusters, labels: Array) -> Array:
    return np.bincount(labels[labels >= 0], minlength=len(found.centres))


def _findings(model: ClusterModel, labels: Array, fresh: bool) -> list[str]:
    found = model.clusters
    cost, sizes = found.costs.sum(), _sizes(found, labels)
    share = model.shares.sum()
    basis = f"{counted(model.shape[0], 'component')} ({share:.1%} of the variance)"
    lines = [f"k-means made {counted(len(sizes), 'cluster')} on {basis}."]
    if fresh:
        lines.append(
            f"Cost over all columns: {cost:.6g}. The clusters account for "
            f"{1 - cost / (found.total or cost or 1):.1%} of the variance."
        )
    if empty := int(np.sum(labels < 0)):
        lines.append(f"In no cluster, for having no value: {counted(empty, 'row')}.")
    unit = ", in standard deviations" if model.preprocessing.scales else ""
    lines += ["", f"Cluster{'Rows':>10}  Where its centre differs most from the mean{unit}"]
    for at, step in enumerate(model.offsets()[:_MOST_LISTED]):
        lines.append(f"{at:<7}{sizes[at]:>10,}  {terminal.heaviest(model, step)}")
    return [*lines, *(["... (--json lists them all)"] if len(sizes) > _MOST_LISTED else [])]


def _labels_file(path: Path, source: Source, labels: Array) -> File:
    def write(file: BinaryIO) -> None:
        if (suffix := path.suffix.lower()) == ".npy":
            return np.save(file, labels)
        import polars as pl

        frame = pl.DataFrame({"cluster": labels}).select(pl.when(pl.all() >= 0).then(pl.all()))
        frames = labelled(source, frame.iter_slices(_RUN_ROWS))
        return write_table(file, suffix, frames, 1, range(len(source.label_names)))

    return File(path, write, f"Wrote each row's cluster to {path}")


def _centres_file(path: Path, names: list[str], found: Clusters) -> File:
    def write(file: BinaryIO) -> None:
        if (suffix := path.suffix.lower()) == ".npy":
            return np.save(file, found.centres)
        import polars as pl

        frame = pl.from_numpy(found.centres, names, orient="row")
        frame = frame.with_row_index(distinct([*names, "cluster"])[-1])
        return write_table(file, suffix, iter([frame]), frame.width, ())

    return File(path, write, f"Wrote the centres to {path}")
