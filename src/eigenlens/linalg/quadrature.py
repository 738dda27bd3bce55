"""The sum of an operator's negative eigenvalues, by block Lanczos quadrature.

Ubaru, Chen and Saad (2017), "Fast estimation of tr(f(A)) via stochastic Lanczos quadrature".
"""

import numpy as np

from eigenlens.arrays import column_squares
from eigenlens.linalg import lapack
from eigenlens.linalg.krylov import krylov
from eigenlens.linalg.operator import SymmetricOperator

_PROBES, _STEPS = 32, 24
_CONVERGED = 1e-2


def negative_trace(operator: SymmetricOperator, null: float, rng: np.random.Generator) -> float:
    """An estimate, in which eigenvalues above `-null` count as 0."""
    basis = next(krylov(operator, _PROBES * _STEPS // 2 - 1, rng, width=_PROBES))
    values, rotation = lapack.eigh(basis.projected, "U")
    # A Ritz value stands for as many eigenvalues as its part in the random start suggests, unless
    # it has converged to just one.
    counts = operator.dim / _PROBES * column_squares(rotation[:_PROBES])
    residuals = np.sqrt(column_squares(basis.remainder @ rotation))
    gaps = np.minimum(np.diff(values, prepend=-np.inf), np.diff(values, append=np.inf))
    counts[(residuals < _CONVERGED * np.abs(values)) & (residuals < gaps) & (counts < 4)] = 1
    return float(-(values * counts)[values < -null].sum())
