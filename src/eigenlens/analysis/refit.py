"""Refitting a model with other row weights, for a fold or a bootstrap draw."""

from __future__ import annotations

from dataclasses import dataclass

from eigenlens.arrays import Array
from eigenlens.data.blocks.observed import has_gaps
from eigenlens.data.rows import Rows
from eigenlens.data.standardize import Scaling
from eigenlens.errors import InputError
from eigenlens.methods.pca.fit import fit_linear_model
from eigenlens.methods.pca.settings import SolverSettings
from eigenlens.methods.ppca import PPCAOptions
from eigenlens.methods.ppca.fit import fit_ppca
from eigenlens.model.linear import LinearModel
from eigenlens.model.options import ComponentSelection, Count

# Far below what resampling changes.
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Refit:
    rows: Rows
    scaling: Scaling
    gaps: bool = False

    @classmethod
    def of(cls, model: LinearModel, rows: Rows) -> Refit:
        scaling = model.preprocessing.scaling
        return cls(rows, scaling, has_gaps(rows, scaling.unstored_missing))

    def __call__(self, weights: Array, count: int) -> LinearModel:
        if not weights.any():
            raise InputError("No row is left to fit.")
        profile = self.rows.profile
        return self.fit(self.rows.weighted(weights), min(count, profile.n_rows, profile.n_columns))

    def fit(self, rows: Rows, count: Count, tol: float = _TOLERANCE) -> LinearModel:
        """Of any rows. EM need not converge, since its error is far below that of sampling."""
        scaling = self.scaling
        if not self.gaps:
            return fit_linear_model(
                rows, ComponentSelection.of(count, rows.profile), SolverSettings(scaling, tol=tol)
            ).warn()
        unstored = "missing" if scaling.unstored_missing else "zero"
        options = PPCAOptions(count, scaling.scale, ddof=scaling.ddof, unstored=unstored, tol=tol)
        return fit_ppca(rows, options)
