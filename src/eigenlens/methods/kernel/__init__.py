"""Kernel PCA: its options."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, get_args

from eigenlens.data.profile import Profile
from eigenlens.data.standardize import Scaling
from eigenlens.errors import InputError
from eigenlens.model import parameters
from eigenlens.model.options import Count, Flag, Options

KernelName = Literal["rbf", "laplacian", "poly", "sigmoid", "cosine", "linear"]
KERNELS = (*get_args(KernelName), "precomputed")
_SOLVERS = ("auto", "dense", "krylov", "arpack", "randomized")
_DEFAULT_COUNT = 10


def _gamma(text: str) -> float | str:
    if text.strip().lower() == "median":
        return "median"
    try:
        gamma = float(text.replace(",", "."))
    except ValueError:
        gamma = 0
    if not 0 < gamma < math.inf:
        raise InputError(f'--gamma must be a positive number or "median", not "{text}".')
    return gamma


@dataclass(frozen=True)
class KernelOptions(Options):
    kernel: str | Callable[..., Any] = "linear"
    gamma: float | str | None = None
    degree: float = 3
    coef0: float = 1
    kernel_params: dict[str, Any] | None = None
    scale: bool = False
    n_landmarks: int | None = None
    alpha: float = 1.0
    fit_inverse_transform: bool = False
    eigen_solver: str = "auto"
    tol: float = 0
    max_iter: int | None = None
    iterated_power: int | str = "auto"
    remove_zero_eig: bool = False
    random_state: Any = None
    copy_X: bool = True
    n_jobs: int | None = None

    help: ClassVar = "finds curved structure"
    flags: ClassVar = (
        Flag("kernel", "kernel", KernelName, "The default is rbf."),
        Flag(
            "gamma",
            "gamma",
            str,
            'A number, or "median" (the default) for one over the median squared distance of two '
            "rows.",
            _gamma,
        ),
        Flag("degree", "degree", float, "Of the poly kernel. The default is 3."),
        Flag(
            "coef0",
            "coef0",
            float,
            "The constant term of the poly and sigmoid kernels. The default is 1.",
        ),
        Flag(
            "landmarks",
            "n_landmarks",
            int,
            "Approximate the kernel by this many rows, for data too long for an exact fit.",
        ),
    )
    command_defaults: ClassVar = {"kernel": "rbf", "gamma": "median", "remove_zero_eig": True}

    def __post_init__(self) -> None:
        parameters.count_or_share(self.n_components)
        parameters.flags(self, "scale", "copy_X", "fit_inverse_transform", "remove_zero_eig")
        if not callable(self.kernel):
            parameters.choice("kernel", self.kernel, KERNELS)
        if isinstance(self.gamma, str):
            parameters.choice("gamma", self.gamma, ["median"])
        elif self.gamma is not None:
            parameters.not_negative("gamma", self.gamma)
        for name in ("degree", "alpha", "tol"):
            parameters.not_negative(name, getattr(self, name))
        parameters.finite("coef0", self.coef0)
        if self.n_landmarks is not None:
            parameters.whole("n_landmarks", self.n_landmarks, 2, "None or ")
        parameters.choice("eigen_solver", self.eigen_solver, _SOLVERS)
        parameters.steps("iterated_power", self.iterated_power)
        if self.fit_inverse_transform and self.kernel == "precomputed":
            raise InputError("Cannot fit_inverse_transform with a precomputed kernel.")

    @cached_property
    def count(self) -> int | None:
        """None for all components that are not null, or for as many as `share` takes."""
        return parameters.count_or_share(self.n_components)[0]

    @cached_property
    def share(self) -> float | None:
        return parameters.count_or_share(self.n_components)[1]

    @property
    def steps(self) -> int | None:
        """A fixed number of iterations, which makes the result an approximation."""
        randomized = self.eigen_solver == "randomized"
        return parameters.steps("iterated_power", self.iterated_power) if randomized else None

    @property
    def solver(self) -> str:
        """One of "auto", "dense" and "krylov"; or "randomized" if there are `steps`."""
        as_named = self.eigen_solver in ("auto", "dense") or self.steps is not None
        return self.eigen_solver if as_named else "krylov"

    @property
    def scaling(self) -> Scaling:
        return Scaling(True, bool(self.scale), 1 if self.scale else 0)

    def default_count(self, profile: Profile) -> Count:
        return min(_DEFAULT_COUNT, self.n_landmarks - 1) if self.n_landmarks else _DEFAULT_COUNT

    def command_count(self, count: Count, profile: Profile) -> Count:
        if isinstance(count, str):
            raise InputError(
                f'-k {count} does not apply to a kernel. Give a count, a share or "all".'
            )
        return count
