"""Probabilistic PCA, which fits around missing values: its options."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from eigenlens.data.profile import Profile
from eigenlens.data.standardize import Scaling
from eigenlens.methods.pca.settings import SolverSettings
from eigenlens.model import parameters
from eigenlens.model.options import ComponentSelection, Count, Options

MOST_STEPS = 1000


@dataclass(frozen=True)
class PPCAOptions(Options):
    n_components: Count = "likelihood"
    scale: bool = False
    whiten: bool = False
    ddof: float = 1
    unstored: str = "zero"
    solver: str = "auto"
    tol: float = 0.0
    max_iter: int = MOST_STEPS
    random_state: Any = None

    help: ClassVar = "fits around missing values"

    def __post_init__(self) -> None:
        parameters.flags(self, "scale", "whiten")
        parameters.not_negative("ddof", self.ddof)
        parameters.choice("unstored", self.unstored, ("zero", "missing"))
        parameters.choice("solver", self.solver, ("auto", "em"))
        parameters.not_negative("tol", self.tol)
        parameters.whole("max_iter", self.max_iter, 1)

    @property
    def by_likelihood(self) -> bool:
        """Whether to keep the count of the best penalised likelihood, which imputes best."""
        return isinstance(self.n_components, str) and self.n_components == "likelihood"

    def selection(self, profile: Profile) -> ComponentSelection:
        return ComponentSelection.of(
            None if self.by_likelihood else self.n_components, profile, self.min_components
        )

    @cached_property
    def settings(self) -> SolverSettings:
        scaling = Scaling(True, bool(self.scale), float(self.ddof), self.unstored == "missing")
        return SolverSettings(scaling, tol=float(self.tol), seed=self.seed)
