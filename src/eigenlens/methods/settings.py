"""What a fit is asked for: how many components, and how to compute them."""

from __future__ import annotations

from dataclasses import dataclass, field
from numbers import Integral, Real

import numpy as np

from eigenlens.arrays import Array
from eigenlens.data.profile import Profile
from eigenlens.data.standardize import Scaling, Standardized
from eigenlens.errors import InputError, InputTypeError
from eigenlens.methods.counting.spectrum import examined

RULES = ("auto", "elbow", "mle")
SOLVERS = ("auto", "full", "covariance_eigh", "gram", "krylov", "arpack", "randomized", "power")


@dataclass(frozen=True, slots=True)
class Settings:
    """Everything about a fit but its data and its number of components."""

    scaling: Scaling = field(default_factory=Scaling)
    solver: str = "auto"
    tol: float = 0.0
    """The limit on relative residuals; 0 means the default for the input's dtype."""
    steps: int | None = None
    """A fixed number of iterations, which makes the result an approximation."""
    oversamples: int = 10
    seed: int = 0
    known: Standardized | None = None
    """The scaling, where it is settled already because the rows are a factor of centred data."""


def seed_of(random_state: object) -> int:
    """The seed that `random_state` stands for. None is a fixed one, so that results repeat."""
    if random_state is None:
        return 0
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if not isinstance(random_state, Integral) or int(random_state) < 0:
        raise InputTypeError(
            "The 'random_state' parameter must be None, a RandomState, a Generator or a whole "
            f"number of at least 0. Got {random_state!r:.40} instead."
        )
    return int(random_state)


def check_count(count: int, width: int) -> None:
    """For a stream, whose rows are not all known, only the columns limit the count."""
    if count > width:
        raise InputError(
            f"n_components={count} is more than the n_features={width} of the data. "
            f"Ask for at most {width}."
        )


@dataclass(frozen=True, slots=True)
class Keep:
    """Which components to keep: `count` of them, or of those as few as the rule allows."""

    count: int
    share: float | None = None
    rule: str | None = None
    """One of `RULES`."""
    least: int = 1
    """The fewest that "auto" or "elbow" keeps, whatever it recommends."""

    @classmethod
    def of(cls, n_components: object, profile: Profile, least: int = 1) -> Keep:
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
                most if n_components == "mle" else examined(profile), rule=n_components, least=least
            )
        raise InputError(
            "n_components must be a whole number, a share of variance strictly between 0 and 1, "
            f"'auto', 'elbow', 'mle', or None for all. Got {n_components!r:.60}."
        )

    def reaching(self, shares: Array) -> int:
        """How many of the leading `shares` of variance exceed the wanted share; one more than
        there are if they fall short."""
        assert self.share is not None
        return int(np.searchsorted(np.cumsum(shares), self.share, side="right")) + 1
