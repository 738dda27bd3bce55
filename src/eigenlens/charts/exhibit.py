"""A model with some data: the rows that the charts show, and what is measured on all of them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from eigenlens.analysis.description import correlations_of, correlations_with
from eigenlens.analysis.monitor import Check
from eigenlens.analysis.stability import Stability, resampled
from eigenlens.analysis.subject import Subject, numbered_columns, rows_for
from eigenlens.arrays import DOUBLE, Array, column_squares
from eigenlens.blas import serial_blas
from eigenlens.charts.components import Components, check_count, model_of
from eigenlens.charts.widening import widened
from eigenlens.data.affine import Affine
from eigenlens.data.block import Block
from eigenlens.data.derived import gathered
from eigenlens.data.matrices import dense
from eigenlens.data.names import by_numbers
from eigenlens.data.rowmap import RowMap
from eigenlens.data.rows import Rows
from eigenlens.data.source import Source
from eigenlens.errors import InputError
from eigenlens.methods.bootstrap import draw_seconds
from eigenlens.methods.counting.floor import Advice
from eigenlens.methods.counting.spectrum import SPARE
from eigenlens.methods.ica.model import Separation
from eigenlens.methods.model import Model
from eigenlens.methods.monitoring.limits import Calibration
from eigenlens.methods.pca import fit_pca
from eigenlens.methods.placement import Placement
from eigenlens.methods.ppca.fit import Manner, fit_ppca
from eigenlens.methods.settings import Keep, Settings

MOST_ROWS, ALPHA = 10_000, 0.01
_WORST_SHARE = 0.02
_FEW_VARIABLES, _MORE_COMPONENTS, _WIDEST = 30, 8, 200
# The bootstrap gets as many draws as fit the first time, and none if the fewest exceed the second.
_MOST_DRAWS, _LEAST_DRAWS, _DRAW_SECONDS, _MOST_DRAW_SECONDS = 200, 30, 1.0, 8.0
_MOST_RESAMPLED = 10
_OWN_MISS, _OWN_SHARE = 1e-3, 0.1


@dataclass(frozen=True)
class Sample:
    """The rows that are drawn."""

    indices: Array
    scores: Array
    typical: Array
    """Whether each is there by chance, rather than for being odd."""
    n_worst: int
    n_empty: int
    n_rows: int

    @property
    def note(self) -> str:
        shown, notes = len(self.indices), []
        if shown + self.n_empty < self.n_rows:
            notes.append(
                f"A sample of {shown:,} of the {self.n_rows:,} rows, which includes the "
                f"{self.n_worst:,} most extreme."
            )
        if self.n_empty:
            rows = "row has" if self.n_empty == 1 else "rows have"
            notes.append(f"Not drawn: {self.n_empty:,} {rows} no value.")
        return " ".join(notes)


@dataclass(frozen=True)
class Exhibit:
    own: Components
    rows: Rows
    data: Any
    """As the user gave it, with its labels."""
    unstored_missing: bool = False
    wide: bool = False
    """Whether to show some components that the model left out."""
    most_rows: int = MOST_ROWS
    just_fitted: bool = False
    """Whether the rows are known to be among those fitted."""

    def __post_init__(self) -> None:
        check_count("max_rows", self.most_rows)

    @classmethod
    def of(
        cls,
        estimator: Any,
        data: Any,
        weights: Any = None,
        shape: Any = None,
        variables: Any = None,
        **options: Any,
    ) -> Exhibit:
        model = model_of(estimator)
        data = getattr(estimator, "model", estimator)._prepared(data)
        numbered = None if model.columns else numbered_columns(by_numbers(data, model.numbers))
        rows = rows_for(model, data, weights, numbered).without_zero_weights()
        if type(data) is Source and model.item_shape is None:
            model = replace(model, item_shape=data.item_shape)
        if variables is None:
            variables = model.columns or numbered or rows.profile.names
        missing = getattr(estimator, "unstored", None) == "missing"
        return cls(Components.of(model, shape, variables), rows, data, missing, **options)

    @cached_property
    def subject(self) -> Subject | None:
        """For a model of principal axes."""
        model, names = self.own.model, tuple(self.own.variables)
        return Subject(model, self.unstored_missing, names) if isinstance(model, Model) else None

    @cached_property
    def trained_on(self) -> bool:
        """Whether these are the rows that the model was fitted on, in any order.

        Their scores have a mean of 0, or if not centred a mean square of 1, far more exactly than
        other rows like them would.
        """
        model, count = self.own.model, self.rows.profile.n_given
        # A network may have been shown the same rows many times.
        if count != model.n_samples and model.certificate.solver != "hebbian":
            return False
        if self.just_fitted or (self.own.mean is None and isinstance(model, Separation)):
            return count == model.n_samples
        scoring = self._own_scoring
        units = self.own.score_spreads[:_MOST_RESAMPLED]

        def sums(block: Block) -> Array:
            total = np.zeros((3, len(units)))
            for place, scores in scoring.in_runs(block):
                weights = np.ones(len(scores)) if block.weights is None else block.weights[place]
                standard = scores[:, : len(units)] / units
                total += [
                    np.full(len(units), weights.sum()),
                    weights @ standard,
                    weights @ standard**2,
                ]
            return total

        weight, first, second = self.rows.sum(sums)
        if not np.isfinite(first).all():
            scoring.refuse(self.rows)
        centred = self.own.mean is not None or not isinstance(model, Model)
        misses = first / weight if centred else second / weight - 1
        return bool(np.sqrt(np.mean(misses**2)) < _OWN_MISS + _OWN_SHARE / count**0.5)

    @cached_property
    def _own_scoring(self) -> RowMap:
        if self.subject is None:
            return self.own.model.projection(self.rows.profile)
        return self.subject.placement(self.rows)

    @cached_property
    def has_gaps(self) -> bool:
        return self.subject is not None and self.subject.has_gaps(self.rows)

    @cached_property
    def advice(self) -> Advice | None:
        """The recommended number of components, where there is a rule for it."""
        if self.subject is None or (model := self.subject.model).advice:
            return getattr(self.own.model, "advice", None)
        if model.mean is None or model.certificate.solver == "hebbian" or not self.trained_on:
            return None
        keep, settings = Keep.of("auto", self.rows.profile), Settings(model.scaling)
        if self.has_gaps:
            return fit_ppca(self.rows, keep, settings, Manner(self.unstored_missing)).advice
        return fit_pca(self.rows, keep, settings).advice

    @cached_property
    def components(self) -> Components:
        own, width = self.own, len(self.own.variables)
        if not (self.wide and self.subject and self.trained_on):
            return own
        count = max(own.kept + _MORE_COMPONENTS, 2 * own.kept * bool(own.picture))
        count = width if width <= _FEW_VARIABLES else min(count, _WIDEST)
        return replace(own, model=widened(self.subject, self.rows, count, self.has_gaps))

    @cached_property
    def scoring(self) -> RowMap:
        """To a row's scores, which for principal axes are followed by its SPE and its gaps."""
        model, profile = self.components.model, self.rows.profile
        if model is self.own.model:
            return self._own_scoring
        # Gaps are filled by the model itself, so that its own scores stay as they are.
        placement = Placement.of(cast(Model, model), profile, self.unstored_missing)
        return replace(placement, inference=cast(Placement, self._own_scoring).inference)

    def scores_at(self, indices: Array) -> Array:
        return np.asarray(self.scoring.held(self.rows, indices)[:, : len(self.components)], DOUBLE)

    def values_at(self, indices: Array) -> Array:
        """The rows at sorted indices, with NaN for gaps."""
        matrix = gathered(self.rows, "Show fewer rows.", indices)
        if self.unstored_missing and self.subject:
            return self.subject.placement(self.rows).inference.reading.raw(matrix)
        return dense(matrix).astype(DOUBLE)

    @cached_property
    def checked(self) -> Check | str:
        """Every row's T² and SPE, or why there are none."""
        if self.subject is None:
            return "Limits for odd rows need principal axes, which this method does not give."
        if (limits := self.subject.model.limits) is None:
            if not self.trained_on:
                return (
                    "These are not the rows that the model was fitted on, and it has no limits "
                    "for new ones. A monitor has."
                )
            try:
                with serial_blas():
                    model, missing = self.subject.model, self.unstored_missing
                    limits = Calibration(model, self.rows, ALPHA, missing).own()
            except InputError as error:
                return str(error)
        return Check.of(self.subject, self.rows, limits, None)

    @cached_property
    def oddness(self) -> Array:
        """Of every row: how far it exceeds a limit, or else its scores' standardised length."""
        if isinstance(self.checked, Check):
            return self.checked._excess()
        scoring, count = self.scoring, self.own.kept
        units = self.own.score_spreads[:count]

        def fill(block: Block, out: Array) -> None:
            for place, scores in scoring.in_runs(block):
                out[place, 0] = np.sqrt(column_squares((scores[:, :count] / units).T))

        if not np.isfinite(lengths := self.rows.stack(fill, 1, DOUBLE)[:, 0]).all():
            scoring.refuse(self.rows)
        return lengths

    def worst(self, count: int) -> Array:
        """The oddest rows, in that order."""
        oddness = self.oddness
        chosen = np.sort(np.argpartition(-oddness, min(count, len(oddness)) - 1)[:count])
        return chosen[np.argsort(-oddness[chosen], kind="stable")]

    @cached_property
    def sample(self) -> Sample:
        count, worst = self.rows.profile.n_rows, 0
        indices = drawn = np.arange(count)
        if count > self.most_rows:
            worst = max(1, int(_WORST_SHARE * self.most_rows))
            drawn = np.random.default_rng(0).choice(count, self.most_rows, replace=False)
            odd = self.worst(worst)
            indices = np.union1d(odd, drawn[~np.isin(drawn, odd)][: self.most_rows - worst])
        placed = self.scoring.held(self.rows, indices)
        filled = np.ones(len(indices), bool)
        if self.subject is not None:
            filled = placed[:, -1] < len(self.own.variables)
        if not filled.any():
            raise InputError("No row has any value, so there is nothing to show.")
        empty = int(np.sum(~filled)) if len(indices) == count else 0
        scores = np.asarray(placed[filled, : len(self.components)], DOUBLE)
        return Sample(indices[filled], scores, np.isin(indices, drawn)[filled], worst, empty, count)

    @cached_property
    def correlations(self) -> Array:
        """Of each variable with the scores: a row for each component."""
        components, model = self.components, self.components.model
        if components.curved:
            return components.patterns
        if self.subject is None or not isinstance(model, Model):
            matrix = cast(Affine, self.scoring).matrix
            return correlations_with(self.rows, matrix.astype(DOUBLE)).T[: len(components)]
        return correlations_of(self.subject, self.rows, model).T[: len(components)]

    @cached_property
    def resampled(self) -> tuple[Stability, int] | str:
        """The stability of the first components and the number of draws, or why there is none."""
        if self.subject is None:
            return "Resampling is for principal axes, and was not done for this method."
        if self.subject.model.certificate.solver == "hebbian":
            return "The network's axes are approximate, so they were not tested by resampling."
        if not self.trained_on or self.rows.profile.n_rows < _LEAST_DRAWS // 3:
            return "Resampling takes the rows that the model was fitted on, and at least ten."
        shares = self.own.shares[:_MOST_RESAMPLED]
        refit = self.subject.refit(self.rows)
        each = draw_seconds(refit, len(shares) + SPARE, shares[-1] / shares[0])
        if each * _LEAST_DRAWS > _MOST_DRAW_SECONDS:
            return "Resampling data of this size takes long. eigenlens.stability does it."
        draws = min(max(int(_DRAW_SECONDS / each) // 10 * 10, _LEAST_DRAWS), _MOST_DRAWS)
        try:
            return resampled(self.subject, self.rows, draws, most=_MOST_RESAMPLED), draws
        except InputError as error:
            return f"The rows could not be resampled. {error}"
