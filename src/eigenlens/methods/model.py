"""Everything that is kept of a fit."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from eigenlens.arrays import Array, result_dtype
from eigenlens.data.affine import Affine
from eigenlens.data.names import column_numbers, score_names, variable_names
from eigenlens.data.profile import Profile
from eigenlens.data.rowmap import Chained, RowMap
from eigenlens.data.source import Source
from eigenlens.data.standardize import Scaling
from eigenlens.linalg.certificate import Certificate
from eigenlens.methods.counting.floor import Advice
from eigenlens.methods.pca import Fit
from eigenlens.methods.subspace import Subspace

WEIGHTS = "weight in the component"
Description = tuple[tuple[str, ...], tuple[int, ...] | None, Sequence[float] | None]


@dataclass(slots=True, kw_only=True)  # Never changed, but freezing would slow small fits.
class Fitted(ABC):
    """The state that an estimator, the command line and the model file hand to each other."""

    n_samples: int
    certificate: Certificate
    columns: tuple[str, ...] | None = None
    labels: tuple[str, ...] = ()
    """The columns that were carried along, and so are in new data too."""
    item_shape: tuple[int, ...] | None = None
    numbers: Sequence[float] | None = None
    """The labels of a frame whose columns had numbers for names."""

    @abstractmethod
    def variances(self) -> tuple[Array, Array]:
        """Each component's variance, and its share of the total."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The numbers of components and of variables."""

    @abstractmethod
    def projection(self, profile: Profile, whiten: bool = False) -> RowMap:
        """From rows of this profile to their scores."""

    @abstractmethod
    def reconstruction(self, profile: Profile, whiten: bool = False) -> RowMap:
        """From scores of this profile to rows in the original units."""

    @abstractmethod
    def patterns(self) -> tuple[Array, str]:
        """A row for each component that says how much each variable has to do with it, and how."""

    def variable_names(self) -> list[str]:
        return variable_names(self.columns, self.shape[1])

    def score_names(self) -> list[str]:
        return score_names(self.shape[0])

    def rebuilding(
        self, first: RowMap | None, profile: Profile, dropped: Sequence[int], whiten: bool = False
    ) -> RowMap:
        """From rows whose scores `first` gives, or from scores, to rows without some components."""
        function = self.reconstruction(profile, whiten)
        if dropped:
            mask = np.eye(self.shape[0])
            mask[dropped] = 0
            function = Chained(Affine.of(profile, mask), function, function.dtype)
        return function if first is None else Chained(first, function, function.dtype)

    @staticmethod
    def description_of(data: object) -> Description:
        """The labels and the item shape of data from a file, and a frame's column numbers."""
        if type(data) is Source:
            return data.label_names, data.item_shape, None
        return (), None, None if type(data) is np.ndarray else column_numbers(data)

    @property
    def description(self) -> Description:
        return self.labels, self.item_shape, self.numbers

    def described(self, description: Description) -> Self:
        labels, item_shape, numbers = description
        if not any(description):
            return self
        return replace(self, labels=labels, item_shape=item_shape, numbers=numbers)

    def describing(self, data: object) -> Self:
        return self.described(self.description_of(data))

    def described_as(self, earlier: Fitted) -> Self:
        """With the names of the model that this one continues."""
        return replace(self.described(earlier.description), columns=earlier.columns)


@dataclass(frozen=True, slots=True)
class Gaps:
    """What was missing from the training data."""

    cells: int
    empty_rows: int


@dataclass(frozen=True, slots=True)
class Limits:
    """What T² and the squared residual each exceed in a share `alpha` of ordinary rows."""

    alpha: float
    t2: float
    spe: float

    def exceeded_by(self, t2: Array, spe: Array) -> Array:
        return np.asarray((t2 > self.t2) | (spe > self.spe))


@dataclass(slots=True)
class Model(Fitted):
    """A linear fit."""

    components: Array
    explained_variance: Array
    explained_variance_ratio: Array
    singular_values: Array
    mean: Array | None
    scale: Array | None
    noise_variance: float
    gaps: Gaps | None = None
    likelihoods: Array | None = None
    """Only of a probabilistic fit, like `gaps`: the log-likelihood from step to step."""
    bounds: Array | None = None
    """Of the same: each column's least and greatest observed value, as two rows."""
    advice: Advice | None = None
    """What a rule said of the count. It is not saved, but the certificate's reason repeats it."""
    limits: Limits | None = None
    weight: float | None = None
    """The total weight of the rows, where it is not their number."""
    mean_remainder: Array | None = None

    @classmethod
    def of(cls, fit: Fit) -> Model:
        data = fit.data
        model = cls.of_subspace(fit.subspace, data.rows.profile, data.divisor, fit.certificate)
        model.advice = fit.advice
        if data.moments.weight != model.n_samples:
            model.weight = data.moments.weight
        return model

    @classmethod
    def of_subspace(
        cls, subspace: Subspace, profile: Profile, divisor: float, certificate: Certificate
    ) -> Model:
        return cls(
            subspace.axes.astype(result_dtype(profile.dtype), copy=False),
            subspace.variances,
            subspace.shares,
            np.sqrt(subspace.variances * divisor),
            subspace.mean,
            subspace.scale,
            subspace.noise_variance,
            mean_remainder=subspace.mean_remainder,
            n_samples=profile.n_given,
            certificate=certificate,
            columns=profile.names,
        )

    def variances(self) -> tuple[Array, Array]:
        return self.explained_variance, self.explained_variance_ratio

    @property
    def shape(self) -> tuple[int, int]:
        count, columns = self.components.shape
        return count, columns

    def patterns(self) -> tuple[Array, str]:
        return self.components, WEIGHTS

    def projection(self, profile: Profile, whiten: bool = False) -> RowMap:
        return self.subspace.projection(profile, whiten)

    def reconstruction(self, profile: Profile, whiten: bool = False) -> RowMap:
        return self.subspace.reconstruction(profile, whiten)

    @property
    def total_weight(self) -> float:
        return self.weight or self.n_samples

    @property
    def scaling(self) -> Scaling:
        """How the data was prepared. A `ddof` that weights have hidden is taken as 0."""
        centred, ddof = self.mean is not None, 0.0
        if centred and self.explained_variance[:1].any():
            divisor = self.singular_values[0] ** 2 / self.explained_variance[0]
            ddof = round(self.total_weight - divisor, 3)
        return Scaling(centred, self.scale is not None, float(ddof) if 0 <= ddof <= 1 else 0.0)

    @property
    def gaussian(self) -> Subspace:
        """The subspace with the variances of a Gaussian model: mean squares, if not centred."""
        if self.mean is not None:
            return self.subspace
        shares, variances = self.explained_variance_ratio.sum(), self.explained_variance.sum()
        left = max(variances / shares - variances, 0) if shares else 0.0
        squares = self.singular_values**2 / self.total_weight
        return replace(self.subspace, variances=squares, discarded_variance=float(left))

    @property
    def subspace(self) -> Subspace:
        count, columns = self.components.shape
        discarded = self.noise_variance * (columns - count)
        return Subspace(
            self.mean,
            self.scale,
            self.components,
            self.explained_variance,
            discarded,
            self.columns,
            self.mean_remainder,
        )
