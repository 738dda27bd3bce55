"""A model of principal axes."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from eigenlens.arrays import DOUBLE, Array
from eigenlens.data.affine import Affine
from eigenlens.data.profile import Profile
from eigenlens.data.rowmap import RowMap
from eigenlens.model import WEIGHTS, Model
from eigenlens.model.inference import AroundGaps
from eigenlens.model.record import Record, require


@dataclass(frozen=True)
class Recommendation:
    """The number of components that a rule recommends."""

    count: int
    reason: str

    def kept(self, least: int, available: int) -> int:
        return max(self.count, min(least, available), 1)

    @property
    def clause(self) -> str:
        return f"the recommended count is {self.count:,}, since {self.reason}"

    def __str__(self) -> str:
        return f"Recommended number of components: {self.count:,}, since {self.reason}."


@dataclass(frozen=True, slots=True)
class Limits:
    """Control limits for Hotelling's T² and for SPE, each with a false alarm rate of `alpha`."""

    alpha: float
    t2: float
    spe: float

    def exceeded_by(self, t2: Array, spe: Array) -> Array:
        return np.asarray((t2 > self.t2) | (spe > self.spe))


@dataclass(frozen=True, slots=True)
class Likelihood:
    """What a probabilistic fit knows beside its axes."""

    history: Array
    """The log-likelihood from step to step."""
    n_missing: int
    n_empty_rows: int
    bounds: Array | None = None
    """Each column's least and greatest observed value, as two rows."""


@dataclass(kw_only=True)
class LinearModel(Model):
    """Orthonormal axes in the scaled units. Without centring, variances are mean squares."""

    axes: Array
    """As rows, of shape (k, d)."""
    likelihood: Likelihood | None = None
    advice: Recommendation | None = None
    limits: Limits | None = None

    has_principal_axes: ClassVar[bool] = True

    @property
    def as_linear_model(self) -> Self:
        return self

    @property
    def fitted_around_gaps(self) -> bool:
        return self.likelihood is not None

    @property
    def shape(self) -> tuple[int, int]:
        count, width = self.axes.shape
        return count, width

    @property
    def noise_variance(self) -> float:
        """The mean variance of the d - k directions that were left out."""
        count, width = self.axes.shape
        return self.discarded_variance / (width - count) if count < width else 0.0

    @property
    def divisor(self) -> float:
        """What turns a sum of squares into a variance."""
        return self.fingerprint.weight - self.preprocessing.ddof

    @property
    def singular_values(self) -> Array:
        return np.sqrt(self.variances * self.divisor)

    @property
    def loadings(self) -> Array:
        """The axes as columns, times the components' standard deviations."""
        return np.asarray(self.axes.T * np.sqrt(self.variances))

    def patterns(self) -> tuple[Array, str]:
        return self.axes, WEIGHTS

    def without_nulls(self) -> Self:
        """Only the components that have any variance, with their axes in float64."""
        real = int(np.count_nonzero(self.variances))
        axes = self.axes[:real].astype(DOUBLE, copy=False)
        return replace(self, axes=axes, variances=self.variances[:real])

    def leading(self, count: int) -> Self:
        """The model of the first `count` components."""
        residuals, errors = self.certificate.residuals[:count], self.certificate.errors[:count]
        return replace(
            self,
            axes=self.axes[:count],
            variances=self.variances[:count],
            discarded_variance=self.discarded_variance + float(self.variances[count:].sum()),
            certificate=replace(self.certificate, residuals=residuals, errors=errors),
        )

    def projection(self, profile: Profile, whiten: bool = False, double: bool = False) -> Affine:
        """To scores, in the rows' precision unless `double`. Null components whiten to 0."""
        directions, spreads = self.axes, np.sqrt(self.variances)
        if whiten:
            directions = directions / np.where(spreads > 0, spreads, np.inf)[:, None]
            spreads = np.sign(spreads)
        return self.preprocessing.projection(profile, directions, spreads, double)

    def reconstruction(self, profile: Profile, whiten: bool = False) -> Affine:
        directions = self.axes * np.sqrt(self.variances)[:, None] if whiten else self.axes
        return self.preprocessing.reconstruction(profile, directions)

    def output_projection(self, profile: Profile) -> RowMap:
        return AroundGaps.scores(self, profile, self.options.whitens)

    def output_reconstruction(self, profile: Profile) -> RowMap:
        return self.reconstruction(profile, self.options.whitens)

    def notes(self) -> list[str]:
        if self.likelihood is None:
            return []
        cells, empty = self.likelihood.n_missing, self.likelihood.n_empty_rows
        if not cells:
            return ["No cell is missing, so probabilistic PCA equals PCA."]
        share = 100 * cells / (self.n_samples * self.shape[1])
        found = f"{cells:,} cell{' is' if cells == 1 else 's are'} missing ({share:.3g}%)"
        lines = [f"{found}, so probabilistic PCA was fitted around the gaps."]
        if empty:
            rows = "row has no value, and gets" if empty == 1 else "rows have no value, and get"
            lines.append(f"{empty:,} {rows} the mean.")
        return lines

    def json_fields(self) -> dict[str, object]:
        found = super().json_fields()
        if (likelihood := self.likelihood) is not None:
            last = float(likelihood.history[-1])
            found |= {
                "n_missing": likelihood.n_missing,
                "n_empty_rows": likelihood.n_empty_rows,
                "noise_variance": self.noise_variance,
                "log_likelihood": last if last < math.inf else None,
            }
        decisions = {"recommended": self.advice, "limits": self.limits}
        return found | {key: asdict(value) for key, value in decisions.items() if value is not None}

    def write(self, record: Record) -> None:
        record.put(components=self.axes, singular_values=self.singular_values)
        record.put(noise_variance=self.noise_variance)
        if (likelihood := self.likelihood) is not None:
            record.put(log_likelihoods=likelihood.history, bounds=likelihood.bounds)
            record.section("gaps").put(
                cells=likelihood.n_missing, empty_rows=likelihood.n_empty_rows
            )
        for name, value in (("recommended", self.advice), ("limits", self.limits)):
            if value is not None:
                record.section(name).put(**asdict(value))

    @classmethod
    def read(cls, record: Record, **fields: Any) -> Self:
        count, width = record.shape
        require(
            fields["fingerprint"].weight > fields["preprocessing"].ddof,
            "its total weight does not exceed ddof",
        )
        if "gaps" in record or "log_likelihoods" in record:
            gaps, bounds = record.section("gaps"), record.optional("bounds", 2, width)
            history = record.array("log_likelihoods", None, finite=False)
            require(len(history), "its log-likelihoods are invalid")
            require(bounds is None or (bounds[0] <= bounds[1]).all(), "its bounds cross")
            missing = gaps.integer("cells"), gaps.integer("empty_rows")
            fields["likelihood"] = Likelihood(history, *missing, bounds)
        if "recommended" in record:
            advice = record.section("recommended")
            fields["advice"] = Recommendation(advice.integer("count"), advice.typed("reason", str))
        if "limits" in record:
            limits = record.section("limits")
            require((alpha := limits.positive("alpha")) < 1, "its limits are invalid")
            fields["limits"] = Limits(alpha, limits.positive("t2"), limits.number("spe"))
        return cls(axes=record.array("components", count, width), **fields)
