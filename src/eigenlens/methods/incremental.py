"""PCA of batches: a `ScatterSummary` takes them in, and the ordinary fit solves its factor."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from eigenlens.arrays import DOUBLE, EPS, SINGLE, Array
from eigenlens.data.profile import Profile
from eigenlens.data.rows import ResidentRows, Rows
from eigenlens.data.standardize import Scaling, Standardized
from eigenlens.data.summary import ScatterSummary
from eigenlens.errors import AccuracyWarning
from eigenlens.linalg.certificate import Certificate, Eigenpairs, Tolerance
from eigenlens.linalg.direct import has_pivots, pivot_variances
from eigenlens.linalg.product import Product
from eigenlens.methods.pca.fit import decompose, fit_linear_model
from eigenlens.methods.pca.settings import SolverSettings
from eigenlens.model import parameters
from eigenlens.model.fingerprint import Fingerprint
from eigenlens.model.linear import LinearModel
from eigenlens.model.options import ComponentSelection, Options, check_count
from eigenlens.model.record import Record, require
from eigenlens.preprocessing import Preprocessing
from eigenlens.runtime import memory

# A formed scatter is trusted if the wanted pivots exceed this share of its largest. Its rounding
# needs eigenvalues above 1.4e-6 of that, and a pivot can overstate an eigenvalue.
_CLEAR = 1e-4


@dataclass(frozen=True)
class IncrementalOptions(Options):
    whiten: bool = False
    copy: bool = True
    batch_size: int | None = None
    scale: bool = False
    ddof: float = 1

    help: ClassVar = "is pca in a model that can be continued"

    def __post_init__(self) -> None:
        parameters.flags(self, "copy", "whiten", "scale")
        parameters.not_negative("ddof", self.ddof)
        if self.batch_size is not None:
            parameters.whole("batch_size", self.batch_size, 1, "None or ")

    @cached_property
    def settings(self) -> SolverSettings:
        return SolverSettings(Scaling(True, bool(self.scale), float(self.ddof)))

    def keep(self, n_rows: int, width: int) -> ComponentSelection:
        """A count may exceed the rows seen so far; the components beyond them are then null."""
        count = self.n_components
        if isinstance(count, int | np.integer) and not isinstance(count, bool):
            check_count(int(count), width)
            n_rows = width
        return ComponentSelection.of(count, Profile(n_rows, width, DOUBLE, 0), self.min_components)

    def trusts(self, scatter: Array) -> bool:
        """Whether the wanted components, and the variance that they leave, clear its rounding."""
        squares = scatter.diagonal()
        live = int(np.count_nonzero(squares > 0))
        if not live:
            return True
        if self.scale:
            scales = np.sqrt(np.where(squares > 0, squares, np.inf))
            scatter = scatter / scales / scales[:, None]
        keep, top = self.keep(len(scatter), len(scatter)), scatter.diagonal().max()
        if keep.share:  # It takes fewer components than pivots, and one more must be left.
            taken = pivot_variances(scatter, _CLEAR * top)
            return len(taken) == live or bool(taken[:-1].sum() > keep.share * scatter.trace())
        return has_pivots(scatter, min(keep.count + 1, live), _CLEAR * top)


@dataclass(kw_only=True)
class IncrementalModel(LinearModel):
    summary: ScatterSummary | None
    """None where neither the rows nor their cross products had room."""

    @property
    def family(self) -> str:
        return "pca"

    @property
    def can_resume(self) -> bool:
        return self.summary is not None

    def write(self, record: Record) -> None:
        super().write(record)
        if (summary := self.summary) is None:
            return
        state = record.section("state")
        state.put_moments(summary.moments)
        state.put(
            n_weighted=summary.n_weighted,
            n_independent=summary.n_independent,
            single=summary.single,
            resolutions=summary.resolutions,
            factor=np.vstack([np.empty((0, summary.width)), *summary.factors]),
            formed=summary.formed,
            formed_sums=summary.formed_sums,
        )

    @classmethod
    def read(cls, record: Record, **fields: Any) -> Self:
        if "state" not in record:
            return super().read(record, summary=None, **fields)
        state, width, count = record.section("state"), record.shape[1], record.integer("n_samples")
        summary = ScatterSummary(
            state.moments(width),
            count,
            state.integer("n_weighted", 1),
            state.positive("n_independent"),
            state.array("resolutions", width),
            state.typed("single", bool),
            (state.array("factor", None, width),),
            state.optional("formed", width, width),
            state.array("formed_sums", width),
        )
        require(summary.n_weighted <= count, "its weight is invalid")
        return super().read(record, summary=summary, **fields)


def extended(
    summary: ScatterSummary | None, rows: Rows, options: IncrementalOptions
) -> ScatterSummary:
    """A new summary with one more batch. Nothing is changed if the batch is refused."""
    profile = rows.profile
    options.keep(profile.n_rows, profile.n_columns)
    _require_room(profile.n_rows, profile.n_columns, summary)
    batch = ScatterSummary.of(rows, options.trusts)
    return (batch if summary is None else summary + batch).folded(options.trusts)


def merged(
    first: ScatterSummary | None, second: ScatterSummary, options: IncrementalOptions
) -> ScatterSummary:
    options.keep(second.n_rows, second.width)
    _require_room(second.n_rows, second.width, first)
    return (second if first is None else first + second).folded(options.trusts)


def fit_incremental(rows: Rows, options: IncrementalOptions) -> IncrementalModel:
    """Rows that can be read again: by a summary if there is room, and else in more passes."""
    profile, summary = rows.profile, None
    keep = options.selection(profile)
    if memory.fits(_peak_bytes(profile.n_rows, profile.n_columns)):
        model = solve(summary := extended(None, rows, options), options)
        if model.certificate.converged and summary.moments.weight > options.ddof:
            return model
    return IncrementalModel(**vars(fit_linear_model(rows, keep, options.settings)), summary=summary)


def resume_incremental(
    earlier: IncrementalModel, rows: Rows, options: IncrementalOptions
) -> IncrementalModel:
    return solve(extended(earlier.summary, rows, options), options)


def solve(summary: ScatterSummary, options: IncrementalOptions) -> IncrementalModel:
    """The model of all rows so far."""
    moments, width, scaling = summary.moments, summary.width, options.settings.scaling
    keep = options.keep(summary.n_rows, width)
    factor = summary.factor(max(keep.count, 1))
    profile = Profile(len(factor), width, DOUBLE, factor.size, resolutions=summary.resolutions)
    rows = ResidentRows(factor, profile)
    # Until there are enough rows for a variance with this ddof, theirs is taken without it.
    if moments.weight <= scaling.ddof:
        scaling = replace(scaling, ddof=0)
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
    model, decomposed = decompose(rows, keep, SolverSettings(scaling, known=known))
    model.certificate = _certificate(model, decomposed, summary, data.value_rounding)
    model.axes = model.axes.astype(SINGLE if summary.single else DOUBLE, copy=False)
    model.preprocessing = Preprocessing.of(data, scaling)
    model.fingerprint = Fingerprint.of(summary.n_rows, moments)
    model.fingerprint.weighted = summary.weighted
    if not model.certificate.converged:
        message = (
            f"The fit did not reach its tolerance ({model.certificate}): a component lies "
            "within the rounding of earlier batches. Ask for fewer, or feed the batches again."
        )
        model.warnings = (AccuracyWarning(message),)
    return IncrementalModel(**vars(model), summary=summary)


def _certificate(
    model: LinearModel, data: Standardized, summary: ScatterSummary, rounding: float
) -> Certificate:
    """The factor's certificate, with the `rounding` of the batches' sums and of any formed part."""
    kept = "rows and factors" if summary.formed is None else "a formed scatter matrix"
    certificate = replace(
        model.certificate,
        passes=1,
        residuals=model.certificate.residuals + rounding,
        errors=model.certificate.errors + rounding,
        reasons=(f"the batches were kept as {kept}", *model.certificate.reasons),
    )
    values, factors = model.shares, data.factors
    if summary.formed is None or not values.any():
        return certificate
    units = np.where(values > 0, values, values[0])
    pairs = Eigenpairs(
        values, model.axes.T, certificate.residuals * units, certificate.errors * units
    )
    matrix = summary.formed * factors * factors[:, None]
    pairs = Product(matrix, np.sqrt(summary.formed_sums) * factors, EPS).rounded(pairs)
    tolerance = replace(Tolerance.of(SINGLE if summary.single else DOUBLE), null=data.null_level)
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


def _require_room(n_rows: int, width: int, summary: ScatterSummary | None) -> None:
    total = n_rows + (0 if summary is None else summary.n_rows)
    memory.require(
        _peak_bytes(total, width) - (0 if summary is None else summary.nbytes),
        f"Keeping {total:,} rows of {width:,} columns, as rows or as cross products,",
        "Give fit all the data at once, as a file or a Dask array: it then makes several passes.",
    )
