"""Independent component analysis, which whitens by PCA and then rotates: its options."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, get_args

import numpy as np

from eigenlens.data.profile import Profile
from eigenlens.errors import InputError
from eigenlens.model import parameters
from eigenlens.model.options import RULES, ComponentSelection, Count, Flag, Options

Algorithm = Literal["auto", "parallel", "deflation", "picard"]
ContrastName = Literal["auto", "logcosh", "exp", "cube"]
TOLERANCE, MOST_STEPS = 1e-4, 2000
# The command seeks every source in up to this many channels. Wider data is seldom a recording.
_MOST_CHANNELS, _COUNT_IF_WIDER = 256, 20


@dataclass(frozen=True)
class ICAOptions(Options):
    algorithm: str = "auto"
    whiten: str | bool = "unit-variance"
    fun: str | Callable[..., Any] | None = "auto"
    """None in a model from a file, which cannot hold a callable."""
    fun_args: dict[str, Any] | None = None
    max_iter: int = MOST_STEPS
    tol: float = TOLERANCE
    w_init: Any = None
    whiten_solver: str = "svd"
    scale: bool = False
    random_state: Any = None

    help: ClassVar = "unmixes independent sources"
    flags: ClassVar = (
        Flag(
            "algorithm",
            "algorithm",
            Algorithm,
            "The default, auto, takes the faster of parallel and picard at each step.",
        ),
        Flag(
            "contrast",
            "fun",
            ContrastName,
            "The measure of how far a source is from Gaussian. The default, auto, is logcosh, "
            "with skewness or kurtosis for sources that it cannot see.",
        ),
        Flag("tol", "tol", float, "The limit on the contrast's gradient. The default is 0.0001."),
    )

    def __post_init__(self) -> None:
        parameters.flags(self, "scale")
        if not (isinstance(self.n_components, str) and self.n_components in RULES):
            parameters.count_or_share(self.n_components)
        parameters.choice("algorithm", self.algorithm, get_args(Algorithm))
        parameters.choice("whiten_solver", self.whiten_solver, ("svd", "eigh"))
        if not (isinstance(self.whiten, bool | np.bool_) and not self.whiten):
            parameters.choice("whiten", self.whiten, ("unit-variance", "arbitrary-variance"))
        elif self.scale:
            raise InputError(
                "scale=True needs whitening: with whiten=False the data is not scaled."
            )
        if not isinstance(self.fun_args, dict | None):
            parameters.refuse("fun_args", "a dictionary or None", self.fun_args)
        if self.fun is not None and not callable(self.fun):
            parameters.choice("fun", self.fun, get_args(ContrastName))
            if not 1 <= self.alpha <= 2:
                raise InputError(f"alpha must be in [1,2]. Got {self.alpha:g} in fun_args.")
        parameters.not_negative("tol", self.tol)
        parameters.whole("max_iter", self.max_iter, 1)

    @property
    def alpha(self) -> float:
        """Of the log cosh contrast."""
        return parameters.finite("alpha", (self.fun_args or {}).get("alpha", 1.0))

    def selection(self, profile: Profile) -> ComponentSelection:
        """The principal components to turn into sources, of which the null ones are left out."""
        if not self.whiten:
            return ComponentSelection(profile.n_columns)
        if isinstance(self.n_components, str):
            return ComponentSelection.of(self.n_components, profile, self.min_components)
        most, (count, share) = (
            min(profile.n_rows, profile.n_columns),
            parameters.count_or_share(self.n_components),
        )
        return ComponentSelection(min(most, count or most), share)

    def default_count(self, profile: Profile) -> Count:
        return None if profile.n_columns <= _MOST_CHANNELS else min(_COUNT_IF_WIDER, profile.n_rows)
