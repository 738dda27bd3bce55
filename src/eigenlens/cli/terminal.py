"""Output for a person to read."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from eigenlens.arrays import Array
from eigenlens.data.inputs.names import counted, printable
from eigenlens.data.inputs.source import Source
from eigenlens.model import Model, leading
from eigenlens.readers.files import title

_MOST_COMPONENTS, _LONGEST_NAME = 20, 28
_MOST_SOURCES = 128  # An artefact may have little variance.


def paragraph(lines: Iterable[str]) -> str:
    return "\n".join(map(printable, lines))


def what_was_read(path: Path, source: Source) -> list[str]:
    rows, columns = source.shape
    dense = not source.values.sparse if source.streamed else isinstance(source.values, np.ndarray)
    sparse = "" if dense else ", sparse"
    size = f"{counted(rows, 'row')}, {counted(columns, 'variable')}{sparse}"
    return [f"{title(path)}: {size}", *source.notes]


def variance_table(model: Model) -> list[str]:
    """Each component's variance, its share of the total, the share so far, and its statistic."""
    (variances, shares), last = model.explained(), model.component_statistic()
    rows = zip(model.score_names(), variances, shares, shares.cumsum(), strict=True)
    lines = ["{:<9}{:>14.6g}{:>9.2%}{:>12.2%}".format(*row) for row in rows]
    header = f"{'Component':<9}{'Variance':>14}{'Share':>9}{'Cumulative':>12}"
    if last is not None:
        header += f"{last[0]:>11}"
        lines = [f"{line}{value:>11.2f}" for line, value in zip(lines, last[1], strict=True)]
    most = _MOST_COMPONENTS if last is None else _MOST_SOURCES
    if len(lines) > most + 2:
        lines[most:-1] = ["... (--json lists them all)"]
    return [header, *lines]


def leading_variables(model: Model) -> list[str]:
    weights, meaning = model.patterns()
    pairs = zip(model.score_names(), weights[:_MOST_COMPONENTS], strict=False)
    lines = [f"{name:<5} {heaviest(model, axis)}" for name, axis in pairs]
    return [f"Leading variables ({meaning})", *lines]


def heaviest(model: Model, weights: Array) -> str:
    order, others = leading(weights)
    named = ", ".join(f"{_name(model, int(index))} {weights[index]:+.2f}" for index in order)
    return named + (f" and {others:,} more" if others else "")


def scaling(model: Model) -> str:
    if not model.preprocessing.scales:
        return "Columns were centred but not standardised (--scale standardises them)."
    return "Columns were standardised (--no-scale keeps their units)."


def _name(model: Model, index: int) -> str:
    if (shape := model.schema.item_shape) is not None:
        return str([int(at) for at in np.unravel_index(index, shape)])
    name = f"x{index}" if model.schema.columns is None else model.schema.columns[index]
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 3]}..."
