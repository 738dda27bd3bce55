"""How the engine is to compute a fit."""

from __future__ import annotations

from dataclasses import dataclass, field

from eigenlens.data.standardize import Scaling, Standardized

SOLVERS = ("auto", "full", "covariance_eigh", "gram", "krylov", "arpack", "randomized", "power")


@dataclass(frozen=True, slots=True)
class SolverSettings:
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
