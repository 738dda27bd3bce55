"""Colours for groups and numbers, which readers with any common colour blindness can tell apart."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from datetime import date
from numbers import Real
from typing import Any

import numpy as np

from eigenlens.analysis.inputs import ratio
from eigenlens.arrays import Array
from eigenlens.readers.numerals import rough_value

# Okabe and Ito (2008), "Color Universal Design".
FEW = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
# Petroff (2021), "Accessible color sequences for data visualization".
_MANY = (
    *("#3f90da", "#ffa90e", "#bd1f01", "#94a4a2", "#832db6"),
    *("#a96b59", "#e76300", "#b9ac70", "#717581", "#92dadd"),
)
BLUE, ORANGE, RED, GREY, INK = FEW[0], FEW[1], FEW[5], "#c3c8ce", "#22272e"
DIVERGING = ("#2166ac", "#92c5de", "#ffffff", "#f4a582", "#b2182b")
N_MARKERS, MOST_GROUPS = 5, 40
_FEW_NUMBERS, _MANY_ROWS = 12, 200


def palette_for(count: int) -> tuple[str, ...]:
    return FEW if count <= len(FEW) else _MANY


@dataclass(frozen=True)
class Group:
    name: str
    colour: str
    marker: int
    real: bool = True
    """False for the rows with no label, and for the rare labels that are lumped together."""


@dataclass(frozen=True)
class Colouring:
    """Each row's place among `groups`; or if there are none, its number."""

    name: str
    values: Array
    groups: tuple[Group, ...] = ()
    is_label: bool = True
    """Whether it took no part in the fit."""

    @classmethod
    def of(cls, name: str, column: Array, numbers: bool | None = None) -> Colouring:
        """A few whole numbers are groups, unless it is known whether they are `numbers`."""
        if (dates := as_dates(column)) is not None:
            first = np.nanmin(dates)
            days = (dates - first) / np.timedelta64(1, "D")
            return cls(f"{name}, days from {first.astype('M8[D]')}", days)
        if numbers is False or (values := as_numbers(column)) is None:
            column = column.astype("M8[s]") if column.dtype.kind == "M" else column
            return cls._grouped(name, [None if is_gap(i) else str(i) for i in column.tolist()])
        levels = np.unique(known := values[~np.isnan(values)])
        few = len(levels) <= min(_FEW_NUMBERS, len(known) / 2) and not (levels % 1).any()
        if len(levels) and (numbers or not few):
            return cls(name, values)
        return cls._grouped(name, [None if v != v else f"{v:z.0f}" for v in values.tolist()])

    @classmethod
    def _grouped(cls, name: str, labels: list[str | None]) -> Colouring:
        counts = Counter(label for label in labels if label is not None)
        most = MOST_GROUPS if len(counts) <= MOST_GROUPS else len(_MANY)
        levels = sorted((level for level, _ in counts.most_common(most)), key=_natural)
        palette = palette_for(len(levels))
        groups = [
            Group(level, palette[at % len(palette)], (at + at // len(palette)) % N_MARKERS)
            for at, level in enumerate(levels)
        ]
        places = {level: at for at, level in enumerate(levels)}
        codes = np.array([places.get(label or "", len(levels)) for label in labels], int)
        if (codes == len(levels)).any():
            rest = "(no label)" if len(counts) == len(levels) else "(others)"
            groups.append(Group(rest, GREY, 0, real=False))
        return cls(name, codes, tuple(groups))

    @property
    def limits(self) -> tuple[float, float]:
        """The ends of the colour scale, which a few wild values should not stretch."""
        tail = 0.005 if len(self.values) > _MANY_ROWS else 0
        low, high = np.nanquantile(self.values, [tail, 1 - tail])
        if low == high:
            low, high = np.nanmin(self.values), np.nanmax(self.values)
        return float(low), float(high if high > low else low + max(abs(low), 1))

    def correlations(self, scores: Array, chosen: Array) -> Array:
        """Of the numbers with each score, over the `chosen` rows that have one."""
        chosen = chosen & ~np.isnan(self.values)
        if chosen.sum() < _FEW_NUMBERS:
            return np.zeros(scores.shape[1])
        own, scores = (each[chosen] - each[chosen].mean(axis=0) for each in (self.values, scores))
        return ratio(own @ scores, np.linalg.norm(own) * np.linalg.norm(scores, axis=0))

    def separation(self, scores: Array, chosen: Array) -> tuple[Array, Array]:
        """The share of each score's variance that lies between the groups, less what chance would
        give; and the groups' mean scores. Only the `chosen` rows with a label count."""
        chosen = chosen & np.array([group.real for group in self.groups])[self.values]
        codes, scores = self.values[chosen], scores[chosen]
        sizes = np.bincount(codes, minlength=len(self.groups))
        sums = np.array([np.bincount(codes, column, len(sizes)) for column in scores.T]).T
        means = sums / np.where(sizes, sizes, np.nan)[:, None]
        if (freedom := len(codes) - np.count_nonzero(sizes)) < max(len(codes) / 2, 1):
            return np.zeros(scores.shape[1]), means
        within = np.sum((scores - means[codes]) ** 2, axis=0) / freedom
        total = np.sum((scores - scores.mean(axis=0)) ** 2, axis=0) / (len(codes) - 1)
        return np.where(total > 0, 1 - within / np.where(total > 0, total, 1), 0).clip(0), means


def as_dates(column: Array) -> Array | None:
    """If the column has more than a few different ones."""
    if column.dtype == object:
        if not all(item is None or isinstance(item, date) for item in column):
            return None
        column = np.array([item and item.isoformat()[:19] for item in column], "M8[s]")
    dated = column.dtype.kind == "M" and len(np.unique(column)) > _FEW_NUMBERS
    return column if dated else None


def as_numbers(column: Array) -> Array | None:
    """With NaN for gaps; or None for a column of labels.

    A file's labels come as text. Those with many different numerals are numbers, unless they are
    codes that start with 0.
    """
    items = column.tolist()
    distinct: set[Any] = {item for item in items if not is_gap(item) and isinstance(item, Hashable)}
    if column.dtype.kind in "mM":
        return None
    if all(isinstance(item, Real) and not isinstance(item, bool) for item in distinct):
        numbers = {item: float(item) for item in distinct}
    elif len(distinct) > _FEW_NUMBERS and all(map(_is_numeral, distinct)):
        numbers = {item: rough_value(item) for item in distinct}
    else:
        return None
    values = np.array(
        [numbers.get(i, np.nan) if isinstance(i, Hashable) else np.nan for i in items]
    )
    return np.where(np.isinf(values), np.nan, values)


def _is_numeral(item: object) -> bool:
    return isinstance(item, str) and not re.match(r"0\d", item) and not np.isnan(rough_value(item))


def is_gap(item: object) -> bool:
    return (
        item is None
        or (isinstance(item, str) and not item)
        or (isinstance(item, float) and item != item)
    )


def _natural(text: str) -> tuple[float, str]:
    """Puts -2 before -1, and s2 before s10."""
    number = float(text) if re.fullmatch(r"-?\d+", text) else np.inf
    return number, re.sub(r"\d+", lambda run: run[0].zfill(20), text.casefold())
