"""A model with some data: the rows that the charts show, and what is measured on all of them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from eigenlens.analysis.choice import recommended
from eigenlens.analysis.description import correlations_of, correlations_with
from eigenlens.analysis.inputs import model_of, rows_for
from eigenlens.analysis.monitoring import Check
from eigenlens.analysis.monitoring.limits import Calibration
from eigenlens.analysis.stability import Stability, quick_stability
from eigenlens.analysis.widening import widened
from eigenlens.arrays import DOUBLE, Array, column_squares
from eigenlens.charts.components import Components, check_positive
from eigenlens.data.affine import Affine
from eigenlens.data.blocks import Block
from eigenlens.data.blocks.observed import has_gaps
from eigenlens.data.inputs.source import Source
from eigenlens.data.rowmap import RowMap
from eigenlens.data.rows import Rows
from eigenlens.data.rows.derived import gathered
from eigenlens.errors import InputError
from eigenlens.model.linear import LinearModel, Recommendation
from eigenlens.model.residuals import ScoresAndResiduals
from eigenlens.runtime.blas import serial_blas

MOST_ROWS, ALPHA = 10_000, 0.01
_WORST_SHARE = 0.02
_FEW_VARIABLES, _MORE_COMPONENTS, _WIDEST = 30, 8, 200
_MOST_RESAMPLED, _LEAST_RESAMPLED_ROWS = 10, 10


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
class ReportData:
    own: Components
    rows: Rows
    data: Any
    """As the user gave it, with its labels."""
    wide: bool = False
    """Whether to show some components that the model left out."""
    most_rows: int = MOST_ROWS
    just_fitted: bool = False
    """Whether the rows are known to be among those fitted."""

    def __post_init__(self) -> None:
        check_positive("max_rows", self.most_rows)

    @classmethod
    def of(
        cls,
        estimator: Any,
        data: Any,
        weights: Any = None,
        shape: Any = None,
        variables: Any = None,
        **options: Any,
    ) -> ReportData:
        model = model_of(estimator, data)
        data = estimator._chart_input(data)
        rows = rows_for(model, data, weights).without_zero_weights()
        if type(data) is Source and model.schema.item_shape is None:
            model = replace(model, schema=replace(model.schema, item_shape=data.item_shape))
        if variables is None and model.schema.columns is None:
            variables = rows.profile.names
        return cls(Components.of(model, shape, variables), rows, data, **options)

    @property
    def linear(self) -> LinearModel | None:
        """The model, if it is one of principal axes."""
        return self.own.model.as_linear_model

    @cached_property
    def trained_on(self) -> bool:
        """Whether these are the rows that the model was fitted on, in any order."""
        if self.just_fitted:
            return self.rows.profile.n_given == self.own.model.n_samples
        return self.own.model.mismatch(self.rows) is None

    @cached_property
    def _own_scoring(self) -> RowMap:
        if self.linear is None:
            return self.own.model.projection(self.rows.profile)
        return ScoresAndResiduals.of(self.linear, self.rows.profile)

    @cached_property
    def has_gaps(self) -> bool:
        unstored_missing = self.own.preprocessing.unstored_missing
        return self.linear is not None and has_gaps(self.rows, unstored_missing)

    @cached_property
    def advice(self) -> Recommendation | None:
        """The recommended number of components, where there is a rule for it."""
        if (model := self.linear) is None:
            return None
        return model.advice or (recommended(model, self.rows) if self.trained_on else None)

    @cached_property
    def components(self) -> Components:
        own, width = self.own, len(self.own.variables)
        if not (self.wide and self.linear and self.trained_on):
            return own
        count = max(own.kept + _MORE_COMPONENTS, 2 * own.kept if own.picture else 0)
        count = width if width <= _FEW_VARIABLES else min(count, _WIDEST)
        return replace(own, model=widened(self.linear, self.rows, count, self.has_gaps))

    @cached_property
    def scoring(self) -> RowMap:
        """To a row's scores, which for principal axes are followed by its SPE and its gaps."""
        model, profile = self.components.model, self.rows.profile
        if model is self.own.model:
            return self._own_scoring
        # Gaps are filled by the model itself, so that its own scores stay as they are.
        projector = ScoresAndResiduals.of(cast(LinearModel, model), profile)
        return replace(projector, inference=cast(ScoresAndResiduals, self._own_scoring).inference)

    def scores_at(self, indices: Array) -> Array:
        return np.asarray(self.scoring.held(self.rows, indices)[:, : len(self.components)], DOUBLE)

    def values_at(self, indices: Array) -> Array:
        """The rows at sorted indices, with NaN for gaps."""
        matrix = gathered(self.rows, "Show fewer rows.", indices)
        return self.own.preprocessing.cell_reader(matrix.shape[1]).raw(matrix).astype(DOUBLE)

    @cached_property
    def checked(self) -> Check | str:
        """Every row's T² and SPE, or why there are none."""
        if (model := self.linear) is None:
            return "Limits for odd rows need principal axes, which this method does not give."
        if (limits := model.limits) is None:
            if not self.trained_on:
                return (
                    "These are not the rows that the model was fitted on, and it has no limits "
                    "for new ones. A monitor has."
                )
            try:
                with serial_blas():
                    limits = Calibration(model, self.rows, ALPHA).own()
            except InputError as error:
                return str(error)
        return replace(Check.of(model, self.rows, limits), variables=self.own.variables)

    @cached_property
    def oddness(self) -> Array:
        """Of every row: how far it exceeds a limit, or else its scores' standardised length."""
        if isinstance(self.checked, Check):
            return self.checked.excess
        scoring, count = self.scoring, self.own.kept
        units = self.own.score_spreads[:count]

        def fill(block: Block, out: Array) -> None:
            for place, scores in scoring.in_chunks(block):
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
        if self.linear is not None:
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
        if self.linear is None:
            matrix = cast(Affine, self.scoring).matrix
            return correlations_with(self.rows, matrix.astype(DOUBLE)).T[: len(components)]
        return correlations_of(self.linear, self.rows, model.as_linear_model).T[: len(components)]

    @cached_property
    def resampled(self) -> tuple[Stability, int] | str:
        """The stability of the first components and the number of draws, or why there is none."""
        if self.linear is None:
            return "Resampling is for principal axes, and was not done for this method."
        if self.linear.certificate.approximate:
            return "The axes are approximate, so they were not tested by resampling."
        if not self.trained_on or self.rows.profile.n_rows < _LEAST_RESAMPLED_ROWS:
            return "Resampling takes the rows that the model was fitted on, and at least ten."
        return quick_stability(self.linear, self.rows, _MOST_RESAMPLED)
