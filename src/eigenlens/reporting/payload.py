"""The charts' numbers, as the page's script takes them."""

from __future__ import annotations

import base64
import io
from dataclasses import asdict, is_dataclass
from itertools import combinations
from typing import Any

import numpy as np
from PIL import Image

from eigenlens.analysis.monitoring import Check
from eigenlens.arrays import Array
from eigenlens.charts import colours, planes
from eigenlens.charts.colours import Colouring
from eigenlens.charts.components import short
from eigenlens.charts.gallery import MOST_PICTURES, gallery, opaque
from eigenlens.charts.reconstructions import Losses, Reconstructions, examples, stops
from eigenlens.charts.report_data import ReportData
from eigenlens.charts.row_labels import ShownRows
from eigenlens.charts.summaries import (
    MOST_TRACES,
    TRACE_LENGTH,
    Intervals,
    OutlierMap,
    Scree,
    Traces,
    share_of,
)

JsonObject = dict[str, Any]

_MOST_AXES, _MOST_BARS, _MOST_CELLS, _LONGEST_CURVE = 10, 20, 30, 2000
_PROFILE_VALUES, _MOST_PROFILES = 150_000, 400
_LONGEST_SIDE, _LOSSLESS_BYTES = 160, 2**14


def packed(value: Any) -> Any:
    """For JSON. An array of floats becomes base64, in float32 where a chart could not tell."""
    if is_dataclass(value) and not isinstance(value, type):
        return packed(asdict(value))
    if isinstance(value, dict):
        return {key: packed(item) for key, item in value.items()}
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 1):
        return [packed(item) for item in value]
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        known = value[np.isfinite(value)]
        size = np.abs(known).max(initial=0)
        single = len(known) > 64 and 1e-30 < size < min(1e30, 1e3 * np.ptp(known))
        raw = value.astype("<f4" if single else "<f8").tobytes()
        return {"$f4" if single else "$f8": base64.b64encode(raw).decode()}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _picture(pixels: Array) -> str:
    image = Image.fromarray(opaque(pixels))
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    small = image.width * image.height * len(image.getbands()) <= _LOSSLESS_BYTES
    kind = "png" if small else "jpeg"
    image.save(file := io.BytesIO(), kind, quality=90, compress_level=3)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def _colouring(report_data: ReportData, colouring: Colouring, places: list[int]) -> JsonObject:
    groups = [asdict(group) | {"name": short(group.name)} for group in colouring.groups]
    return {
        "name": short(colouring.name),
        "values": colouring.values,
        "groups": groups,
        "isLabel": colouring.is_label,
        "limits": None if groups else colouring.limits,
        "clouds": planes.clouds(report_data.sample, colouring, places),
    }


def _arrows(report_data: ReportData, arrows: Array, count: int, most: int) -> JsonObject:
    """For each pair of components, the longest arrows. Only variables that are drawn are sent."""
    pairs = {
        f"{i},{j}": planes.longest(arrows, [i, j], most) for i, j in combinations(range(count), 2)
    }
    used, names = np.unique(np.concatenate(list(pairs.values()))), report_data.own.variables
    return {
        "names": [short(names[at]) for at in used],
        "values": arrows[:count, used],
        "pairs": {
            key: {
                "shown": np.searchsorted(used, chosen),
                "note": planes.selection(len(chosen), len(names)),
            }
            for key, chosen in pairs.items()
        },
    }


def _biplot(report_data: ReportData, scaling: str, count: int) -> JsonObject:
    biplot = planes.Biplot.of(report_data, scaling)
    record = _arrows(report_data, biplot.arrows, count, planes.N_ARROWS)
    for pair, entry in zip(combinations(range(count), 2), record["pairs"].values(), strict=True):
        entry["stretch"] = stretch = biplot.stretch(list(pair))
        entry["note"] = f"{biplot.statement(stretch)} {entry['note']}"
    return record | {"scaling": scaling, "divisors": biplot.divisors[:count]}


def _loadings(report_data: ReportData, count: int) -> JsonObject:
    parts, resampled = report_data.components, report_data.resampled
    bars = []
    for at in range(count):
        chosen = parts.heaviest([at], _MOST_BARS)
        values, margins = parts.loadings[at, chosen], None
        if not isinstance(resampled, str) and at < len(resampled[0].eigenvalues):
            margins = resampled[0].loadings_high.values[chosen, at] - values
        order = np.argsort(-values, kind="stable")
        bars.append(
            {
                "names": [short(parts.variables[i]) for i in chosen[order]],
                "values": values[order],
                "margins": None if margins is None else margins[order],
                "note": planes.selection(len(chosen), len(parts.variables)),
            }
        )
    across = min(count, max(parts.kept, 4), _MOST_AXES)
    chosen = parts.heaviest(range(across), _MOST_CELLS)
    record = {
        "correlations": parts.loadings_title != "Loading" and report_data.trained_on,
        "bars": bars,
        "map": {
            "names": [short(parts.variables[at]) for at in chosen],
            "values": parts.loadings[:across, chosen].T,
            "note": planes.selection(len(chosen), len(parts.variables)),
        },
    }
    if (axis := parts.axis) is not None:
        step = 1 + len(axis.columns) // _LONGEST_CURVE
        curves = parts.patterns[:count, axis.columns[::step]]
        record["spectra"] = {
            "positions": axis.positions[::step],
            "curves": curves,
            "xTitle": axis.title,
            "yTitle": parts.patterns_title,
            "note": axis.note,
        }
    return record


def _slider(report_data: ReportData, tags: ShownRows) -> JsonObject:
    parts, counts = report_data.components, stops(report_data)
    ordinary, odd = (6, 2) if parts.picture else (20, 5)
    if parts.kind == "table" and not parts.curved:
        room = _PROFILE_VALUES // (len(counts) * len(parts.variables))
        ordinary = int(np.clip(room, ordinary, _MOST_PROFILES))
    usual, worst = examples(report_data, ordinary, odd)
    found, losses = (
        Reconstructions.of(report_data, np.append(usual, worst)),
        Losses.of(report_data, counts),
    )

    def shown(rows: Array) -> Any:
        if parts.picture:
            return list(map(_picture, found.pictures(rows)))
        return found.profiles(rows).ravel()

    rebuilt = [(shown(rows), found.errors(rows)) for rows in map(found.at, counts)]
    record = {
        "counts": counts,
        "losses": losses,
        "whole": "variance" if parts.preprocessing.centres or parts.curved else "sum of squares",
        "gaps": (
            " Gaps count as the values that the model expects." if report_data.has_gaps else ""
        ),
        "unit": " standard deviations" if parts.preprocessing.scales else "",
        "ids": [short(tags.name(at)) for at in (*usual, *worst)],
        "nOdd": len(worst),
        "originals": shown(found.originals),
        "rebuilt": [each for each, _ in rebuilt],
        "errors": [each for _, each in rebuilt],
    }
    if parts.picture:
        return record
    columns = found.columns
    return record | {
        "names": [short(parts.variables[at]) for at in columns],
        "positions": found.positions,
        "xTitle": parts.axis and parts.axis.title,
        "yTitle": found.profile_title,
        "mean": found.mean[columns],
        "scale": parts.preprocessing.unscale_differences(np.ones(len(parts.variables)))[columns],
        "note": "" if parts.axis else planes.selection(len(columns), len(parts.variables)),
    }


def _traces(report_data: ReportData, count: int) -> list[JsonObject]:
    rows, places = report_data.rows.profile.n_rows, list(range(count))
    starts = {"From the start": 0}
    if rows > TRACE_LENGTH:
        middle = int(report_data.worst(1)[0]) - TRACE_LENGTH // 2
        starts["Around the most extreme row"] = min(max(middle, 0), rows - TRACE_LENGTH)
    return [
        {"name": name, **asdict(Traces.of(report_data, places, start, TRACE_LENGTH))}
        for name, start in starts.items()
    ]


def payload(report_data: ReportData, tags: ShownRows, colourings: list[Colouring]) -> JsonObject:
    """A chart that does not suit the model or the data is None."""
    parts, sample = report_data.components, report_data.sample
    sources = parts.model.scores_run_in_time
    count = min(len(parts), MOST_TRACES if sources else _MOST_AXES)
    scree, resampled = (
        Scree.of(parts, share_of(parts.model.options.n_components)),
        report_data.resampled,
    )
    curve = parts.model.learning_curve
    arrows, paired = parts.kind == "table" and count > 1, min(count, _MOST_AXES)
    pictures = range(min(len(parts), MOST_PICTURES))
    outliers = OutlierMap.of(report_data) if isinstance(report_data.checked, Check) else None
    return {
        "noun": parts.noun,
        "titles": parts.titles,
        "kept": parts.kept,
        "palette": {"few": colours.FEW, "grey": colours.GREY, "signed": colours.DIVERGING},
        "rows": {
            "ids": list(map(short, tags.ids)),
            "named": tags.named,
            "indices": report_data.rows.profile.given_indices(sample.indices),
            "scores": sample.scores.T[:paired],
            "spreads": report_data.components.score_spreads[:paired],
            "unequal": planes.UNEQUAL,
            "reach": planes.REACH,
            "ellipses": planes.ELLIPSES,
            "note": sample.note,
        },
        "colourings": [_colouring(report_data, each, list(range(paired))) for each in colourings],
        "scree": asdict(scree) | {"label": scree.label, "top": scree.top},
        "biplots": [
            _biplot(report_data, s, paired) for s in planes.Biplot.scalings(report_data) if arrows
        ],
        "circle": _arrows(report_data, report_data.correlations, paired, planes.N_ARROWS)
        if arrows
        else None,
        "loadings": _loadings(report_data, count) if parts.kind in ("table", "spectra") else None,
        "gallery": [(t, _picture(p)) for t, p in gallery(parts, list(pictures))]
        if parts.picture
        else None,
        "outliers": outliers and asdict(outliers) | {"logarithmic": outliers.logarithmic()},
        "intervals": None if isinstance(resampled, str) else Intervals.of(resampled[0]),
        "slider": _slider(report_data, tags) if parts.has_variables else None,
        "traces": _traces(report_data, count) if sources and not parts.picture else None,
        "curve": None if curve is None else curve.T,
    }
