"""The base class of every fitted model. Its readers ask it, and never look at its class."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from eigenlens.arrays import Array
from eigenlens.data.affine import Affine
from eigenlens.data.inputs.names import column_numbers, is_counting, score_names, variable_names
from eigenlens.data.inputs.source import Source
from eigenlens.data.profile import Profile
from eigenlens.data.rowmap import Chained, RowMap
from eigenlens.data.rows import Rows
from eigenlens.errors import warn
from eigenlens.linalg.certificate import Certificate
from eigenlens.model.fingerprint import Fingerprint, score_mismatch
from eigenlens.model.options import Options
from eigenlens.model.record import Record
from eigenlens.preprocessing import Preprocessing

if TYPE_CHECKING:
    from eigenlens.model.linear import LinearModel

WEIGHTS = "weight in the component"
_MOST_VARIABLES = 4


def leading(weights: Array) -> tuple[Array, int]:
    """The first few variables with at least half the weight of the heaviest, and how many more."""
    sizes = np.abs(weights)
    heavy = np.flatnonzero(sizes >= sizes.max() / 2)
    order = heavy[np.argsort(-sizes[heavy], kind="stable")[:_MOST_VARIABLES]]
    return order, len(heavy) - len(order)


@dataclass(frozen=True, slots=True)
class Schema:
    """The names of the training data's variables, and of its other columns."""

    columns: tuple[str, ...] | None = None
    labels: tuple[str, ...] = ()
    """Columns such as ids and groups, which new data is expected to have too."""
    item_shape: tuple[int, ...] | None = None
    numbers: Sequence[Any] | None = None
    """The labels of a pandas frame that has no `columns` of text, such as years."""

    @classmethod
    def of(cls, data: object, profile: Profile) -> Schema:
        if type(data) is Source:
            return cls(profile.names, data.label_names, data.item_shape)
        return cls(
            profile.names, numbers=None if type(data) is np.ndarray else column_numbers(data)
        )


@dataclass(kw_only=True)  # Only the registry changes one, but freezing would slow small fits.
class Model(ABC):
    """A fit, as the estimators, the commands, the analyses and the model file hand it around."""

    preprocessing: Preprocessing
    variances: Array
    """Of each component, in the scaled units."""
    discarded_variance: float
    """What the components leave. Subtracting them from the total would cancel."""
    certificate: Certificate
    fingerprint: Fingerprint
    warnings: tuple[Warning, ...] = ()
    # The registry fills in these three, so that no method can forget them.
    method: str = ""
    options: Options = field(default=Options())
    schema: Schema = field(default=Schema())

    noun: ClassVar[str] = "component"
    has_principal_axes: ClassVar[bool] = False
    scores_run_in_time: ClassVar[bool] = False
    """Whether the rows are usually a recording, so that scores are drawn as traces."""
    reads_portraits: ClassVar[bool] = False
    """Whether images are brought to the model's own size and to grey when they are read."""

    # What every model must say.

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The numbers of components and of variables."""

    @abstractmethod
    def projection(self, profile: Profile) -> RowMap:
        """From rows of this profile to their scores."""

    @abstractmethod
    def reconstruction(self, profile: Profile) -> RowMap:
        """From scores of this profile to rows in the original units."""

    @abstractmethod
    def patterns(self) -> tuple[Array, str]:
        """A (k, d) matrix of weights or correlations, and the words that say which."""

    @abstractmethod
    def write(self, record: Record) -> None:
        """Put what is particular to this class of model into its file."""

    @classmethod
    @abstractmethod
    def read(cls, record: Record, **fields: Any) -> Self:
        """The inverse of `write`, given the `fields` that every model has."""

    # What it can do, and what its components mean.

    @property
    def as_linear_model(self) -> LinearModel | None:
        """The model itself, if it has orthonormal axes with uncorrelated scores."""
        return None

    @property
    def family(self) -> str:
        """The method that this one is a form of, under whose name `--json` reports it."""
        return self.method

    @property
    def is_linear(self) -> bool:
        """Whether the scores are a linear function of the variables."""
        return True

    @property
    def has_variables(self) -> bool:
        """False where the input's columns are not measurements, as in a precomputed kernel."""
        return True

    @property
    def fitted_around_gaps(self) -> bool:
        """Whether the fit allowed for missing values."""
        return False

    @property
    def can_resume(self) -> bool:
        """Whether it holds what `Method.resume` needs to take in more rows."""
        return False

    @property
    def score_spreads(self) -> Array:
        """The standard deviation of each column of `projection`."""
        return np.sqrt(self.variances)

    @property
    def learning_curve(self) -> Array | None:
        """Of a model that is trained: the rows presented, beside the share of variance captured."""
        return None

    def score_names(self) -> list[str]:
        return score_names(self.shape[0])

    def notes(self) -> list[str]:
        """What a summary or a report should say about the method."""
        return []

    def caveat(self) -> str | None:
        """A doubt about the result that the data raises, and that is no fault of the fit."""
        return None

    def reliability_notes(self) -> list[str]:
        """How far the components can be trusted, where that takes no resampling."""
        return []

    def component_statistic(self) -> tuple[str, Array] | None:
        """A titled number for each component, for a further column of the variance table."""
        return None

    def json_fields(self) -> dict[str, object]:
        """What `fit --json` prints beside the keys of every method."""
        return {"components": self.patterns()[0]}

    def output_projection(self, profile: Profile) -> RowMap:
        """`projection` as the commands write it: whitened if so fitted, and taking gaps."""
        return self.projection(profile)

    def output_reconstruction(self, profile: Profile) -> RowMap:
        """The inverse of `output_projection`."""
        return self.reconstruction(profile)

    # What follows from the above.

    @property
    def n_samples(self) -> int:
        return self.fingerprint.n_samples

    @property
    def total_variance(self) -> float:
        return float(self.variances.sum()) + self.discarded_variance

    @property
    def shares(self) -> Array:
        """Each component's share of the total variance; 0 where there is none to share."""
        return self.variances / (self.total_variance or 1.0)

    def explained(self) -> tuple[Array, Array]:
        """The variances and shares that users are shown."""
        return self.variances, self.shares

    def variable_names(self) -> list[str]:
        columns, numbers = self.schema.columns, self.schema.numbers
        if columns is None and numbers is not None and not is_counting(numbers):
            return list(map(str, numbers))
        return variable_names(columns, self.shape[1])

    def reconstruction_without(
        self, first: RowMap | None, profile: Profile, dropped: Sequence[int]
    ) -> RowMap:
        """From rows whose scores `first` gives, or from scores, to rows without some components."""
        function = self.output_reconstruction(profile)
        if dropped:
            mask = np.eye(self.shape[0])
            mask[dropped] = 0
            function = Chained(Affine.of(profile, mask), function, function.dtype)
        return function if first is None else Chained(first, function, function.dtype)

    def mismatch(self, rows: Rows, in_part: bool = False) -> str | None:
        """What shows that these are not the training rows, if anything does.

        With `in_part`, some rows of an open-ended stream will do.
        """
        fingerprint, learned = self.fingerprint, self.preprocessing
        if not (in_part and fingerprint.open_ended):
            found = fingerprint.mismatch(rows, learned.unstored_missing)
            if found or fingerprint.is_telling:
                return found
        centred = learned.centres or not self.is_linear
        if not (centred or self.as_linear_model):  # Nothing is known of its scores.
            return None
        whitened = self.as_linear_model is not None and self.options.whitens
        spreads = np.sign(self.score_spreads) if whitened else self.score_spreads
        scoring = self.output_projection(rows.profile)
        return score_mismatch(rows, scoring, spreads, centred and not fingerprint.open_ended)

    def warn(self) -> Self:
        """Issue the warnings that the fit recorded."""
        for warning in self.warnings:
            warn(warning)
        return self
