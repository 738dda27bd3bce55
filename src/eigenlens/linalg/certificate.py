"""What accuracy is asked for, what was reached, and the record handed to the user."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from eigenlens.arrays import EPS, SINGLE, Array, DType

# Absolute error of LAPACK's eigenvalues, as a share of the largest one.
EIGH_ROUNDING = 12 * EPS
# Sums over many rows round a product this much more than an SVD rounds a singular value.
_PRODUCT_ROUNDING = 64


@dataclass(frozen=True)
class Eigenpairs:
    """Eigenpairs in falling order, with the absolute residual and value error of each."""

    values: Array
    vectors: Array
    residuals: Array
    errors: Array


@dataclass(frozen=True)
class Tolerance:
    """The accuracy that each kept eigenpair must reach."""

    residual: float
    """Limit on `|Cv - λv| / λ`."""
    value: float
    """Limit on the relative error of `λ`."""
    noise: float = 8 * EPS
    """Absolute error in the singular values of an exact float64 SVD, for an operator of trace 1."""
    null: float = 0.0
    """Eigenvalues up to this are the input's own rounding, and need only be known to be so."""
    floor: float = 0.0
    """The rounding of the operator's own entries, which no solver can undo."""

    @classmethod
    @lru_cache
    def of(cls, dtype: DType, tol: float = 0.0) -> Tolerance:
        """The default for results in `dtype`, or the residual limit `tol` where that is not 0."""
        residual, value = (1e-4, 1e-5) if dtype == SINGLE else (1e-6, 1e-8)
        return cls(tol or residual, tol if tol > residual else value)

    def allowed_errors(self, values: Array) -> Array:
        """The absolute error that each eigenvalue may have."""
        floor = self.noise * (2 * np.sqrt(np.abs(values)) + self.noise) + self.floor
        allowed: Array = np.maximum(np.maximum(self.value * values, floor), self.null - values)
        return allowed

    def failing(self, values: Array, residuals: Array, errors: Array) -> Array:
        """Which of the leading eigenpairs are not yet accurate enough."""
        floor = _PRODUCT_ROUNDING * self.noise * (abs(values[0]) ** 0.5 + self.noise) + self.floor
        passing = (residuals <= np.maximum(self.residual * values, floor)) & (
            errors <= self.allowed_errors(values)
        )
        failing: Array = ~(passing | (values + errors <= self.null))
        return failing

    def met(self, pairs: Eigenpairs, count: int) -> bool:
        """Whether the first `count` pairs are accurate enough."""
        return len(pairs.residuals) >= count and not (
            self.failing(pairs.values[:count], pairs.residuals[:count], pairs.errors[:count]).any()
        )


@dataclass(frozen=True)
class Certificate:
    """How a fit was computed, and how accurate it is.

    A small residual shows that a component is an eigenpair of the covariance. It does not by
    itself show that the pair is among the leading ones.

    Attributes
    ----------
    solver : str
        The route that gave the result.
    status : str
        "converged", "approximate" for a method that was asked to be, or "NOT converged".
    reasons : tuple of str
        Why that route was taken, after what happened on any route that was tried before it.
    count_reason : str or None
        Why a rule chose this number of components, if one did.
    reason : str
        Both, as one text.
    passes : int
        How many times the data was read, over all routes tried.
    residuals : ndarray of shape (n_components,)
        ``|Cv - λv| / λ``, rounding included. Iterative routes measure it in float64 and direct
        routes estimate it. For a null component it is relative to the largest eigenvalue.
    errors : ndarray of shape (n_components,)
        Estimated error of each eigenvalue, relative in the same way.
    tolerance : float
        The limit that the residuals were held to.
    converged : bool
        Whether every component meets the tolerance, or is at float64's rounding limit.
        Never so for `HebbianPCA`, which is held to no tolerance.
    left_out : float
        With landmarks, the share of the centred kernel's trace that lies outside their span.

    Examples
    --------
    >>> from eigenlens import PCA
    >>> certificate = PCA(1).fit([[4, 0], [0, 1], [-4, 0], [0, -1]]).certificate_
    >>> certificate.solver, certificate.converged
    ('full', True)
    """

    solver: str
    reasons: tuple[str, ...]
    passes: int
    residuals: Array
    errors: Array
    tolerance: float
    converged: bool
    left_out: float = 0.0
    approximate: bool = False
    count_reason: str | None = None

    @property
    def status(self) -> str:
        if self.converged:
            return "converged"
        return "approximate" if self.approximate else "NOT converged"

    @property
    def reason(self) -> str:
        return "; ".join(filter(None, (*self.reasons, self.count_reason)))

    @property
    def measurements(self) -> str:
        """The route, the passes and the accuracy, in words."""
        largest = self.residuals.max(initial=0)
        if self.left_out and not self.converged:
            accuracy = f"{100 * self.left_out:.3g}% of the kernel's trace left out"
        elif self.approximate and np.isnan(largest):
            accuracy = "residuals not measured"
        else:
            accuracy = f"largest residual {largest:.1e}"
        if self.converged and largest > self.tolerance:
            accuracy += " (at the rounding limit of float64)"
        passes = f"{self.passes} pass{'' if self.passes == 1 else 'es'} over the data"
        return f"{self.solver}, {passes}, {accuracy}"

    def __str__(self) -> str:
        return f"{self.status}: {self.measurements}"
