"""Principal component analysis, which every other method builds on: its options."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from eigenlens.data.standardize import Scaling
from eigenlens.methods.pca.settings import SOLVERS, SolverSettings
from eigenlens.model import parameters
from eigenlens.model.options import Options


@dataclass(frozen=True)
class PCAOptions(Options):
    copy: bool = True
    whiten: bool = False
    scale: bool = False
    ddof: float = 1
    svd_solver: str = "auto"
    tol: float = 0.0
    iterated_power: int | str = "auto"
    n_oversamples: int = 10
    power_iteration_normalizer: str = "auto"
    random_state: Any = None

    def __post_init__(self) -> None:
        parameters.flags(self, "copy", "whiten")
        check_solver_options(self, "svd_solver", "iterated_power")

    @cached_property
    def settings(self) -> SolverSettings:
        return solver_settings(self, True, self.svd_solver, self.iterated_power)


def check_solver_options(options: Any, solver: str, steps: str) -> None:
    """The options that PCA and the truncated SVD share, two of them under other names."""
    parameters.flags(options, "scale")
    parameters.not_negative("ddof", options.ddof)
    parameters.choice(solver, getattr(options, solver), SOLVERS)
    parameters.not_negative("tol", options.tol)
    parameters.steps(steps, getattr(options, steps))
    parameters.whole("n_oversamples", options.n_oversamples, 1)
    normalizer = options.power_iteration_normalizer
    parameters.choice("power_iteration_normalizer", normalizer, ("auto", "QR", "LU", "none"))


def solver_settings(options: Any, centre: bool, solver: str, steps: int | str) -> SolverSettings:
    return SolverSettings(
        Scaling(centre, bool(options.scale), float(options.ddof)),
        solver,
        float(options.tol),
        None if isinstance(steps, str) else int(steps),
        int(options.n_oversamples),
        options.seed,
    )
