"""What a fit is asked for: the base of each method's options, and their command-line flags."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache, cached_property, lru_cache
from numbers import Integral, Real
from typing import Any, ClassVar, Self, cast

import numpy as np

from eigenlens.arrays import Array
from eigenlens.data.profile import Profile
from eigenlens.errors import InputError
from eigenlens.model.parameters import seed_of

RULES = ("auto", "elbow", "mle")
# Up to this many rows or columns, a whole spectrum costs little more than its start.
_WHOLE_SIDE = 1500
_MOST_COUNTED, _MOST_COUNTED_IF_LARGE = 200, 50
# Components that are computed beyond those that may be kept, to show where the noise begins.
EXTRA_COMPONENTS = 2
_PLAIN = frozenset((bool, int, float, str, type(None)))
Count = int | float | str | None
"""`n_components`: a count, a share of variance, the name of a rule, or None for all."""


@lru_cache(maxsize=64, typed=True)
def _checked(kind: Any, *values: object) -> Any:
    return kind(*values)


@dataclass(frozen=True)
class Flag:
    """An option of one method, as `eigenlens fit` offers it."""

    name: str
    parameter: str
    """The field of the options that it sets."""
    kind: Any
    """Its type, such as `int` or a `Literal`."""
    help: str
    parse: Callable[[Any], Any] | None = None
    resumable: bool = True
    """Whether it may be given when a model is continued."""


@dataclass(frozen=True)
class Options:
    """A method's options, checked in `__post_init__` for every interface.

    The positional fields are the estimator's parameters, and the model file stores only those.
    `n_components` depends on the data, and so is checked by `selection`.
    """

    n_components: Count = None
    min_components: int = field(default=1, kw_only=True)
    """The fewest components that a rule keeps, whatever it recommends."""

    help: ClassVar[str] = ""
    """What the method does, as the words that follow its name in `eigenlens fit --help`."""
    flags: ClassVar[tuple[Flag, ...]] = ()
    command_defaults: ClassVar[Mapping[str, Any]] = {}
    """Where the command's defaults differ from the estimator's."""

    @classmethod
    def of(cls, estimator: object) -> Self:
        """From the attributes of the same names. Plain values are checked once for many fits."""
        values = [getattr(estimator, name) for name in cls.names()]
        plain = _PLAIN.issuperset(map(type, values))
        return cast(Self, _checked(cast(Any, cls), *values)) if plain else cls(*values)

    @classmethod
    @cache
    def names(cls) -> tuple[str, ...]:
        """Of the parameters."""
        return tuple(each.name for each in fields(cls) if not each.kw_only)

    @cached_property
    def seed(self) -> int:
        """Drawn once, where `random_state` is a generator."""
        return seed_of(getattr(self, "random_state", None))

    @property
    def whitens(self) -> bool:
        """Whether scores on principal axes are divided by their standard deviations."""
        return bool(getattr(self, "whiten", False))

    def selection(self, profile: Profile) -> ComponentSelection:
        """Which components to keep of such data."""
        return ComponentSelection.of(self.n_components, profile, self.min_components)

    def default_count(self, profile: Profile) -> Count:
        """What the command keeps when it is given no -k."""
        return "auto"

    def command_count(self, count: Count, profile: Profile) -> Count:
        """The `n_components` that -k stands for, or a refusal in the command's words."""
        rows, columns = profile.n_rows, profile.n_columns
        if isinstance(count, int) and count > min(rows, columns):
            raise InputError(
                f"-k {count} is more than {rows:,} rows of {columns:,} variables can give. "
                f"Ask for at most {min(rows, columns):,}."
            )
        return count


def whole_spectrum_is_cheap(profile: Profile) -> bool:
    """Whether all its components can be had at a modest cost."""
    side = min(profile.n_rows, profile.n_columns) if profile.transposable else profile.n_columns
    return side <= _WHOLE_SIDE and side * profile.n_columns <= 2**25


def most_examined(profile: Profile) -> int:
    """How many components a rule looks at, which bounds its cost on large data."""
    most = _MOST_COUNTED if whole_spectrum_is_cheap(profile) else _MOST_COUNTED_IF_LARGE
    return min(most + EXTRA_COMPONENTS, profile.n_rows, profile.n_columns)


def check_count(count: int, width: int) -> None:
    """For a stream, whose rows are not all known, only the columns limit the count."""
    if count > width:
        raise InputError(
            f"n_components={count} is more than the n_features={width} of the data. "
            f"Ask for at most {width}."
        )


@dataclass(frozen=True, slots=True)
class ComponentSelection:
    """Which components to keep: `count` of them, or of those as few as the rule allows."""

    count: int
    share: float | None = None
    rule: str | None = None
    """One of `RULES`."""
    min_components: int = 1
    """The fewest that "auto" or "elbow" keeps, whatever it recommends."""

    @classmethod
    def of(cls, n_components: object, profile: Profile, least: int = 1) -> ComponentSelection:
        """Read the `n_components` parameter."""
        most = min(profile.n_rows, profile.n_columns)
        if n_components is None:
            return cls(most)
        if isinstance(n_components, (int, Integral)) and not isinstance(n_components, bool):
            if 0 <= int(n_components) <= most:
                return cls(int(n_components))
            raise InputError(
                f"n_components={n_components} must be between 0 and min(n_samples, n_features)="
                f"{most}: the data has n_samples={profile.n_rows} and "
                f"n_features={profile.n_columns}. Ask for at most {most}."
            )
        if isinstance(n_components, Real) and 0 < float(n_components) < 1:
            return cls(most, share=float(n_components))
        if isinstance(n_components, str) and n_components in RULES:
            return cls(
                most if n_components == "mle" else most_examined(profile),
                rule=n_components,
                min_components=least,
            )
        raise InputError(
            "n_components must be a whole number, a share of variance strictly between 0 and 1, "
            f"'auto', 'elbow', 'mle', or None for all. Got {n_components!r:.60}."
        )

    def count_for_share(self, shares: Array) -> int:
        """How many of the leading `shares` of variance exceed the wanted share; one more than
        there are if they fall short."""
        assert self.share is not None
        return int(np.searchsorted(np.cumsum(shares), self.share, side="right")) + 1
