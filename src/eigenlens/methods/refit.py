"""Fitting a model's like again, on the same rows under other weights."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

from eigenlens.arrays import Array
from eigenlens.data.rows import Rows
from eigenlens.data.standardize import Scaling
from eigenlens.errors import AccuracyWarning, InputError
from eigenlens.methods.model import Model
from eigenlens.methods.pca import fit_pca
from eigenlens.methods.ppca.fit import Manner, fit_ppca
from eigenlens.methods.settings import Keep, Settings

# Far below what resampling changes.
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Refit:
    rows: Rows
    scaling: Scaling
    gaps: bool = False
    unstored_missing: bool = False

    def __call__(self, weights: Array, count: int) -> Model:
        profile, rows = self.rows.profile, self.rows.weighted(weights)
        if not weights.any():
            raise InputError("No row is left to fit.")
        keep = Keep(min(count, profile.n_rows, profile.n_columns))
        settings = Settings(self.scaling, tol=_TOLERANCE)
        if not self.gaps:
            return Model.of(fit_pca(rows, keep, settings))
        with warnings.catch_warnings(action="ignore", category=AccuracyWarning):
            return fit_ppca(rows, keep, settings, Manner(self.unstored_missing))
