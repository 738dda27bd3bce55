"""PCA of batches: a `Summary` takes them in, and the ordinary fit solves its factor."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace

import numpy as np

from eigenlens import memory
from eigenlens.arrays import DOUBLE, EPS, SINGLE, Array
from eigenlens.data.profile import Profile
from eigenlens.data.rows import ResidentRows, Rows
from eigenlens.data.standardize import Scaling, Standardized
from eigenlens.data.summary import Summary
from eigenlens.errors import AccuracyWarning
from eigenlens.linalg.certificate import Certificate, Eigenpairs, Tolerance
from eigenlens.linalg.direct import Product, has_pivots, pivot_variances
from eigenlens.methods.model import Model
from eigenlens.methods.pca import Fit, fit_pca
from eigenlens.methods.settings import Keep, Settings, check_count

# A formed scatter is trusted if the wanted pivots exceed this share of its largest. Its rounding
# needs eigenvalues above 1.4e-6 of that, and a pivot can overstate an eigenvalue.
_CLEAR = 1e-4


@dataclass(frozen=True, slots=True)
class Incremental:
    """What an incremental fit is asked for."""

    n_components: object
    scaling: Scaling
    least: int = 1

    def keep(self, n_rows: int, width: int) -> Keep:
        """A count may exceed the rows seen so far; the components beyond them are then null."""
        count = self.n_components
        if isinstance(count, int | np.integer) and not isinstance(count, bool):
            check_count(int(count), width)
            n_rows = width
        return Keep.of(count, Profile(n_rows, width, DOUBLE, 0), self.least)

    def trusts(self, scatter: Array) -> bool:
        """Whether the wanted components, and the variance that they leave, clear its rounding."""
        squares = scatter.diagonal()
        live = int(np.count_nonzero(squares > 0))
        if not live:
            return True
        if self.scaling.scale:
            scales = np.sqrt(np.where(squares > 0, squares, np.inf))
            scatter = scatter / scales / scales[:, None]
        keep, top = self.keep(len(scatter), len(scatter)), scatter.diagonal().max()
        if keep.share:  # It takes fewer components than pivots, and one more must be left.
            taken = pivot_variances(scatter, _CLEAR * top)
            return len(taken) == live or bool(taken[:-1].sum() > keep.share * scatter.trace())
        return has_pivots(scatter, min(keep.count + 1, live), _CLEAR * top)

    def extended(self, summary: Summary | None, rows: Rows) -> Summary:
        """A new summary with one more batch. Nothing is changed if the batch is refused."""
        profile = rows.profile
        self.keep(profile.n_rows, profile.n_columns)
        _require_room(profile.n_rows, profile.n_columns, summary)
        batch = Summary.of(rows, self.trusts)
        return (batch if summary is None else summary + batch).folded(self.trusts)

    def merged(self, first: Summary | None, second: Summary) -> Summary:
        self.keep(second.n_rows, second.width)
        _require_room(second.n_rows, second.width, first)
        return (second if first is None else first + second).folded(self.trusts)

    def solve(self, summary: Summary, columns: tuple[str, ...] | None) -> Model:
        """The model of all rows so far. Warns if a component lies within the state's rounding."""
        model = self._solved(summary, columns)
        if not model.certificate.converged:
            warnings.warn(
                f"The fit did not reach its tolerance ({model.certificate}): a component lies "
                "within the rounding of earlier batches. Ask for fewer, or feed the batches again.",
                AccuracyWarning,
                stacklevel=4,
            )
        return model

    def fit(self, rows: Rows) -> tuple[Model, Summary | None]:
        """Rows that can be read again: by a summary if there is room, and else in more passes."""
        profile, summary = rows.profile, None
        keep = Keep.of(self.n_components, profile, self.least)
        if memory.fits(_peak_bytes(profile.n_rows, profile.n_columns)):
            summary = self.extended(None, rows)
            model = self._solved(summary, profile.names)
            if model.certificate.converged and summary.moments.weight > self.scaling.ddof:
                return model, summary
        return Model.of(fit_pca(rows, keep, Settings(self.scaling))), summary

    def _solved(self, summary: Summary, columns: tuple[str, ...] | None) -> Model:
        moments, width = summary.moments, summary.width
        keep = self.keep(summary.n_rows, width)
        factor = summary.factor(max(keep.count, 1))
        profile = Profile(
            len(factor), width, DOUBLE, factor.size, names=columns, resolutions=summary.resolutions
        )
        rows = ResidentRows(factor, profile)
        # Until there are enough rows for a variance with this ddof, theirs is taken without it.
        scaling = (
            self.scaling if moments.weight > self.scaling.ddof else replace(self.scaling, ddof=0)
        )
        data = Standardized.of(rows, moments, scaling)
        factor[:, data.factors == 0] = 0
        zeros = np.zeros(width)
        known = replace(
            data,
            moments=replace(moments, origin=zeros, offset=zeros, summed=moments.squares),
            centred=False,
            n_observed=summary.n_weighted,
            n_independent=summary.n_independent,
            rank_limit=min(summary.n_weighted - 1, len(data.live), len(factor)),
        )
        fit = fit_pca(rows, keep, Settings(scaling, known=known))
        model = Model.of(fit)
        return replace(
            model,
            components=model.components.astype(SINGLE if summary.single else DOUBLE, copy=False),
            mean=moments.mean,
            mean_remainder=data.mean_remainder,
            n_samples=summary.n_rows,
            weight=None if moments.weight == summary.n_rows else moments.weight,
            certificate=_certificate(fit, summary, data.value_rounding),
        )


def _certificate(fit: Fit, summary: Summary, rounding: float) -> Certificate:
    """The factor's certificate, with the `rounding` of the batches' sums and of any formed part."""
    kept = "rows and factors" if summary.formed is None else "a formed scatter matrix"
    certificate = replace(
        fit.certificate,
        passes=1,
        residuals=fit.certificate.residuals + rounding,
        errors=fit.certificate.errors + rounding,
        reason=f"the batches were kept as {kept}; {fit.certificate.reason}",
    )
    values, factors = fit.subspace.shares, fit.data.factors
    if summary.formed is None or not values.any():
        return certificate
    units = np.where(values > 0, values, values[0])
    pairs = Eigenpairs(
        values, fit.subspace.axes.T, certificate.residuals * units, certificate.errors * units
    )
    matrix = summary.formed * factors * factors[:, None]
    pairs = Product(matrix, np.sqrt(summary.formed_sums) * factors, EPS).rounded(pairs)
    tolerance = replace(
        Tolerance.of(SINGLE if summary.single else DOUBLE), null=fit.data.null_level
    )
    return replace(
        certificate,
        residuals=pairs.residuals / units,
        errors=pairs.errors / units,
        tolerance=tolerance.residual,
        converged=certificate.converged and tolerance.met(pairs, len(values)),
    )


def _peak_bytes(n_rows: int, width: int) -> float:
    """The state, and the copies that adding to it and solving it take."""
    side = min(n_rows, width)
    return 8 * (3 * min(n_rows, 2 * width) * width + 4 * side * side)


def _require_room(n_rows: int, width: int, summary: Summary | None) -> None:
    total = n_rows + (0 if summary is None else summary.n_rows)
    memory.require(
        _peak_bytes(total, width) - (0 if summary is None else summary.nbytes),
        f"Keeping {total:,} rows of {width:,} columns, as rows or as cross products,",
        "Give fit all the data at once, as a file or a Dask array: it then makes several passes.",
    )
