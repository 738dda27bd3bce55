"""What the charts show of a model alone."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, Literal

import numpy as np

from eigenlens.arrays import DOUBLE, Array
from eigenlens.data.inputs.names import folded, listed, printable
from eigenlens.data.inputs.pictures import Shape, picture_shape
from eigenlens.errors import InputError
from eigenlens.model import Model
from eigenlens.preprocessing import Preprocessing

_LEAST_SPECTRUM, _LONGEST_NAME = 30, 28
# Neighbouring weights differ by this many times their variance at most. Unrelated ones give 2.
_SMOOTH = 0.25
_NUMBERED = re.compile(r"(\D*?)[\s_]*(\d+(?:\.\d+)?)\s*(.*)")


def short(name: str) -> str:
    """A name as a chart has room for it. Its end is kept, since names often differ only there."""
    name = printable(name)
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 10]}…{name[-9:]}"


def percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 or share <= 0 else "<0.1%"


def check_positive(name: str, value: object) -> None:
    if not (isinstance(value, Integral) and int(value) > 0):
        raise InputError(f"{name} must be a whole number above 0, not {value!r}.")


@dataclass(frozen=True)
class Axis:
    """The variables of a spectrum, and where each stands."""

    columns: Array
    positions: Array
    title: str
    note: str = ""


@dataclass(frozen=True)
class Components:
    """A model's components that have any variance. Those past `kept` are there for comparison."""

    model: Model
    kept: int
    variables: list[str]
    picture: Shape | None

    @classmethod
    def of(cls, model: Model, shape: Any = None, variables: Any = None) -> Components:
        if not (kept := int(np.count_nonzero(model.variances > 0))):
            raise InputError("The model has no component with any variance, so nothing to show.")
        picture = picture_shape(
            model.schema.item_shape if shape is None else tuple(map(int, np.ravel(shape)))
        )
        if shape is not None and math.prod(picture or (0,)) != model.shape[1]:
            raise InputError(
                f"shape must be the height and width, and any 3 or 4 channels, of a picture of "
                f"{model.shape[1]:,} values, not {shape}."
            )
        names = model.variable_names() if variables is None else list(map(str, variables))
        if len(names) != model.shape[1]:
            raise InputError(f"There are {len(names):,} names for {model.shape[1]:,} variables.")
        return cls(model, kept, names, picture)

    def __len__(self) -> int:
        return len(self.shares)

    @cached_property
    def shares(self) -> Array:
        return np.asarray(self.model.explained()[1][: len(self.spreads)], DOUBLE)

    @cached_property
    def names(self) -> list[str]:
        return self.model.score_names()[: len(self)]

    @cached_property
    def titles(self) -> list[str]:
        return [f"{n} ({percent(s)})" for n, s in zip(self.names, self.shares, strict=True)]

    @property
    def noun(self) -> str:
        return self.model.noun

    def places(self, chosen: Any, default: int) -> list[int]:
        """Of components that go by their names, or by the numbers in those; or of the first few."""
        if chosen is None:
            return list(range(min(default, len(self))))
        known = {folded(name): at for at, name in enumerate(self.names)}
        known |= {name[2:]: at for at, name in enumerate(self.names)}
        words = [chosen] if isinstance(chosen, str | Integral) else list(chosen)
        if not words or any(folded(str(word)) not in known for word in words):
            first, last = self.names[0], self.names[-1]
            raise InputError(
                f"components takes {first} to {last}, or their numbers {first[2:]} to {last[2:]}, "
                f"not {chosen!r}."
            )
        return [known[folded(str(word))] for word in words]

    @property
    def curved(self) -> bool:
        """Whether the scores are no linear function of the variables."""
        return not self.model.is_linear

    @property
    def has_variables(self) -> bool:
        return self.model.has_variables

    @cached_property
    def patterns(self) -> Array:
        """A row for each component: a direction of length 1, or if `curved`, correlations."""
        return np.asarray(self.model.patterns()[0][: len(self)], DOUBLE)

    @cached_property
    def spreads(self) -> Array:
        """The square root of what each component adds to the variables' variances."""
        return np.sqrt(self.model.variances[: np.count_nonzero(self.model.variances > 0)])

    @cached_property
    def score_spreads(self) -> Array:
        return self.model.score_spreads[: len(self)]

    @cached_property
    def loadings(self) -> Array:
        return self.patterns if self.curved else self.patterns * self.spreads[:, None]

    @property
    def loadings_title(self) -> str:
        if self.curved:
            return "Correlation with the scores"
        standardised = self.preprocessing.centres and self.preprocessing.scales
        return "Loading (correlation)" if standardised else "Loading"

    @property
    def patterns_title(self) -> str:
        return self.loadings_title if self.curved else "Weight"

    @property
    def preprocessing(self) -> Preprocessing:
        return self.model.preprocessing

    def heaviest(self, places: Sequence[int], most: int) -> Array:
        """Every variable in its order; or those that lead the components, each taking its turn."""
        check_positive("n_variables", most)
        if len(self.variables) <= most:
            return np.arange(len(self.variables))
        orders = np.argsort(-np.abs(self.patterns[list(places)]), axis=1, kind="stable")[:, :most]
        turns = [(int(at), rank) for turn in orders.T for rank, at in enumerate(turn)]
        owners = dict(reversed(turns))
        chosen = list(dict.fromkeys(at for at, _ in turns))[:most]
        return np.array(sorted(chosen, key=owners.__getitem__))

    @cached_property
    def axis(self) -> Axis | None:
        """If the components are smooth curves over the variables, as they are for spectra."""
        if self.picture or len(self.variables) < _LEAST_SPECTRUM or not self.has_variables:
            return None
        curves = self.patterns[: min(2, self.kept), (axis := self.along()).columns]
        steps = np.mean(np.diff(curves, axis=1) ** 2, axis=1)
        return axis if (steps < _SMOOTH * curves.var(axis=1)).all() else None

    def along(self) -> Axis:
        """By the numbers in names such as "nm900", if nearly all have one; else by position."""
        parts = [_NUMBERED.fullmatch(name) for name in self.variables]
        stems = [part and (part[1], part[3]) for part in parts]
        numbers = [part[2] if part else "" for part in parts]
        stem, count = Counter(stems).most_common(1)[0]
        if stem and count >= 0.9 * len(stems):
            columns = np.flatnonzero([own == stem for own in stems])
            positions = np.array([float(numbers[at]) for at in columns])
            if (np.diff(positions) > 0).all() or (np.diff(positions) < 0).all():
                unit = short(" ".join(stem).strip())
                title = "Variable" if unit.lower() in ("", "x") else f"Variable ({unit})"
                others = [n for n, own in zip(self.variables, stems, strict=True) if own != stem]
                note = f"Not drawn: {printable(listed(others, 3))}." if others else ""
                return Axis(columns, positions, title, note)
        columns = np.arange(len(stems))
        return Axis(columns, columns.astype(float), "Variable (by position)")

    @property
    def kind(self) -> Literal["pictures", "spectra", "table", "kernel"]:
        """What the variables are. A precomputed kernel has none."""
        if not self.has_variables:
            return "kernel"
        return "pictures" if self.picture else "spectra" if self.axis else "table"
