"""`choose_k`: one recommendation, and the classical rules beside it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenlens.analysis.cross_validation import cross_validated
from eigenlens.analysis.inputs import given_rows, library_of
from eigenlens.analysis.refit import Refit
from eigenlens.analysis.table import Answer, Table
from eigenlens.data.blocks.observed import has_gaps
from eigenlens.data.inputs.containers import budget_of
from eigenlens.data.rows import Rows
from eigenlens.data.standardize import Scaling
from eigenlens.errors import InputError
from eigenlens.methods.pca.fit import spectrum_of
from eigenlens.methods.pca.settings import SolverSettings
from eigenlens.methods.ppca import MOST_STEPS
from eigenlens.methods.ppca.fitter import EMFitter
from eigenlens.methods.ppca.moments import ObservedMoments
from eigenlens.methods.ppca.rules import rule_around_gaps
from eigenlens.methods.rank import rules
from eigenlens.methods.rank.noise_floor import elbow, recommend
from eigenlens.model.linear import LinearModel, Recommendation
from eigenlens.model.options import ComponentSelection, most_examined, whole_spectrum_is_cheap
from eigenlens.model.parameters import seed_of
from eigenlens.runtime.blas import serial_blas


@dataclass(frozen=True, repr=False)
class Choice(Answer):
    """What `choose_k` gives.

    Attributes
    ----------
    k : int
        The recommended number of components; 0 where there is no structure.
    reason : str
    rules : dict of str to int or None
        Each rule's count, or None if that is more than `examined`. Empty if most cells are gaps.
    examined : int
        How many components were computed.
    table : Table
        The rules' counts.
    """

    k: int
    reason: str
    rules: dict[str, int | None]
    examined: int
    table: Table

    def _parts(self) -> list[str | Table]:
        return [str(Recommendation(self.k, self.reason)), *([self.table] if self.rules else [])]


def _of_complete(
    rows: Rows, settings: SolverSettings
) -> tuple[Recommendation, dict[str, int | None], int]:
    profile, rng = rows.profile, np.random.default_rng(settings.seed)
    some = most_examined(profile)
    count = min(profile.n_rows, profile.n_columns) if whole_spectrum_is_cheap(profile) else some
    spectrum = spectrum_of(rows, count, settings)
    # A fold's model lacks some rows, and a cell cannot be told from the rest with every component.
    most = min(some, len(spectrum.shares), spectrum.size - 1, int(0.75 * spectrum.freedom))
    validated = cross_validated(Refit(rows, settings.scaling), most, rng) if most > 0 else 0
    found = {f"{share:.0%}": rules.holding(spectrum, share) for share in (0.9, 0.95, 0.99)}
    found["elbow"] = elbow(spectrum.leading(some))
    if len(spectrum.shares):
        found |= {
            "kaiser": rules.kaiser(spectrum),
            "parallel": rules.parallel(spectrum, settings.scaling.scale, rng),
            "gavish-donoho": rules.gavish_donoho(spectrum),
            "minka": rules.minka(spectrum),
            "cross-validation": None if validated == some else validated,
        }
    return recommend(spectrum.leading(some)), found, count


def recommended(model: LinearModel, rows: Rows) -> Recommendation | None:
    """The count that "auto" gives for the model's training rows, where it applies."""
    if not model.preprocessing.centres or model.certificate.approximate:
        return None
    return Refit.of(model, rows).fit(rows, "auto", tol=0).advice


def choose_k(
    X: Any,
    scale: bool = False,
    *,
    sample_weight: Any = None,
    unstored: str = "zero",
    random_state: int | None = None,
) -> Choice:
    """How many components to keep. ``n_components="auto"`` gives the same count at less cost.

    Parameters
    ----------
    X : array-like, sparse matrix, dataframe or Source of shape (n_samples, n_features)
        It may have gaps.
    scale : bool, default=False
        Standardise the columns, as the model will.
    sample_weight : array-like of shape (n_samples,), optional
    unstored : {"zero", "missing"}, default="zero"
        What the cells that a sparse matrix does not store are.
    random_state : int, optional
        Seeds parallel analysis, the folds and the filling of gaps. None is a fixed seed.

    Returns
    -------
    Choice

    Examples
    --------
    >>> import numpy as np
    >>> from eigenlens import choose_k
    >>> rng = np.random.default_rng(0)
    >>> noise = rng.normal(size=(500, 20))
    >>> choose_k(noise).k, choose_k(noise + rng.normal(size=(500, 3)) @ rng.normal(size=(3, 20))).k
    (0, 3)
    """
    if not isinstance(scale, bool | np.bool_):
        raise InputError("choose_k takes the data alone, with no model, and scale=True or False.")
    if unstored not in ("zero", "missing"):
        raise InputError(f"unstored must be 'zero' or 'missing', not {unstored!r}.")
    settings = SolverSettings(
        Scaling(True, bool(scale), 0, unstored == "missing"), seed=seed_of(random_state)
    )
    with budget_of(X), serial_blas(), np.errstate(all="ignore"):
        rows = given_rows(X, sample_weight).without_zero_weights()
        if rows.profile.n_rows < 2:
            raise InputError("The data has 1 sample, and a variance takes at least two.")
        complete, advice = rows if not has_gaps(rows, unstored == "missing") else None, None
        if complete is None:
            observed = ObservedMoments.of(rows, settings.scaling)
            complete = observed.only_whole_rows(rows)
        if complete is None:
            fitter = EMFitter(rows, observed, settings, MOST_STEPS)
            advice, complete = rule_around_gaps(fitter, ComponentSelection.of("auto", rows.profile))
        found, count = dict[str, int | None](), 0
        if complete is not None:
            own, found, count = _of_complete(complete, settings)
            advice = advice or own
    assert advice is not None
    shown = np.array(
        [[f"> {count:,}" if k is None else k] for k in found.values()], object
    ).reshape(-1, 1)
    table = Table(shown, list(found), ["k"], "Other rules", "rule", library_of(X))
    return Choice(advice.count, advice.reason, found, count, table)
