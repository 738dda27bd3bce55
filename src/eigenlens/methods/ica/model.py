"""The result of an independent component analysis."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from eigenlens.arrays import Array
from eigenlens.data.affine import Affine
from eigenlens.data.inputs.names import joined_words
from eigenlens.data.profile import Profile
from eigenlens.model import Model
from eigenlens.model.record import Record, require

# A source with more excess kurtosis than this is worth a mention.
_SPIKY = 5


@dataclass(kw_only=True)
class ICAModel(Model):
    """Sources `(x - mean) @ unmixing.T`, which `mixing` takes back to the original units.

    The matrices include any scale. A source's variance is what it adds to those of the columns.
    """

    unmixing: Array
    mixing: Array
    whitening: Array | None
    """None, like the mean, for rows that were taken to be white already."""
    spread: float
    """Every source's standard deviation."""
    kurtosis: Array
    gaussian: tuple[int, ...]
    """The sources that the contrast cannot tell from Gaussian noise."""
    steps: int

    noun: ClassVar[str] = "source"
    scores_run_in_time: ClassVar[bool] = True

    @property
    def shape(self) -> tuple[int, int]:
        count, columns = self.unmixing.shape
        return count, columns

    @property
    def score_spreads(self) -> Array:
        return np.full(len(self.unmixing), self.spread)

    def score_names(self) -> list[str]:
        """Counted from 0, so that a source's name and its index agree."""
        return [f"IC{index}" for index in range(len(self.unmixing))]

    def patterns(self) -> tuple[Array, str]:
        patterns = self.preprocessing.scale_differences(self.mixing.T)
        lengths = np.linalg.norm(patterns, axis=1, keepdims=True)
        return patterns / lengths, "how the source shows in each"

    def projection(self, profile: Profile) -> Affine:
        return self.preprocessing.without_scale.projection(
            profile, self.unmixing, self.score_spreads
        )

    def reconstruction(self, profile: Profile) -> Affine:
        return self.preprocessing.without_scale.reconstruction(profile, self.mixing.T)

    def notes(self) -> list[str]:
        count, width = self.shape
        lines = [
            "Independent components, counted from 0. Kurtosis is 0 for noise, and high for spikes."
        ]
        if count < width and self.shares.sum() > 1 - 1e-9:
            lines.append(f"The data has rank {count:,}, and so no more sources than that.")
        return lines

    def caveat(self) -> str | None:
        if len(self.gaussian) < 2:
            return None
        shown = ", ".join(map(str, self.gaussian[:12])) + (
            ", ..." if len(self.gaussian) > 12 else ""
        )
        return (
            f"{len(self.gaussian):,} sources ({shown}) look Gaussian to the contrast, so it cannot "
            "tell them apart, and they may still be mixed. More rows or fewer components may help."
        )

    def reliability_notes(self) -> list[str]:
        lines = [self.caveat() or "At most one source looks Gaussian, so they can be told apart."]
        if spiky := [at for at in np.argsort(-self.kurtosis)[:4] if self.kurtosis[at] > _SPIKY]:
            named = [f"{self.score_names()[at]} ({self.kurtosis[at]:.0f})" for at in spiky]
            lines.append(
                f"By kurtosis the spikiest, as artefacts often are: {joined_words(named)}."
            )
        return lines

    def component_statistic(self) -> tuple[str, Array]:
        return "Kurtosis", self.kurtosis

    def json_fields(self) -> dict[str, object]:
        return {
            "kurtosis": self.kurtosis,
            "gaussian_sources": self.gaussian,
            "components": self.unmixing,
            "mixing": self.mixing,
        }

    def write(self, record: Record) -> None:
        record.put(components=self.unmixing, mixing=self.mixing, whitening=self.whitening)
        record.put(spread=self.spread, kurtosis=self.kurtosis)
        record.put(gaussian=list(self.gaussian), steps=self.steps)

    @classmethod
    def read(cls, record: Record, **fields: Any) -> Self:
        (count, width), gaussian = record.shape, record.items("gaussian", int) or ()
        require(all(0 <= index < count for index in gaussian), "gaussian names no source")
        require(("mean" in record) == ("whitening" in record), "its mean is out of place")
        return cls(
            unmixing=record.array("components", count, width),
            mixing=record.array("mixing", width, count),
            whitening=record.optional("whitening", count, width),
            spread=record.positive("spread"),
            kurtosis=record.array("kurtosis", count),
            gaussian=gaussian,
            steps=record.integer("steps"),
            **fields,
        )
