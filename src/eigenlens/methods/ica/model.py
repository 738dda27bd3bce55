"""The result of an independent component analysis."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from eigenlens.arrays import Array
from eigenlens.data.affine import Affine
from eigenlens.data.names import source_names
from eigenlens.data.profile import Profile
from eigenlens.methods.model import Fitted


@dataclass(slots=True)
class Separation(Fitted):
    """Sources `(x - mean) @ unmixing.T`, which `mixing` takes back to the original units."""

    unmixing: Array
    mixing: Array
    whitening: Array | None
    mean: Array | None
    """None, like `whitening`, for rows that were taken to be white already."""
    scale: Array | None
    """Only a record: the three matrices include it."""
    spread: float
    """Every source's standard deviation."""
    explained_variance: Array
    explained_variance_ratio: Array
    kurtosis: Array
    gaussian: tuple[int, ...]
    """The sources that the contrast cannot tell from Gaussian noise."""
    steps: int
    mean_remainder: Array | None = None

    def variances(self) -> tuple[Array, Array]:
        return self.explained_variance, self.explained_variance_ratio

    @property
    def shape(self) -> tuple[int, int]:
        count, columns = self.unmixing.shape
        return count, columns

    def score_names(self) -> list[str]:
        return source_names(len(self.unmixing))

    def patterns(self) -> tuple[Array, str]:
        patterns = self.mixing.T / (1 if self.scale is None else self.scale)
        lengths = np.linalg.norm(patterns, axis=1, keepdims=True)
        return patterns / lengths, "how the source shows in each"

    def projection(self, profile: Profile, whiten: bool = False) -> Affine:
        spreads = np.full(len(self.unmixing), self.spread)
        offset = None if self.mean_remainder is None else -self.unmixing @ self.mean_remainder
        return Affine.of(profile, self.unmixing.T, centre=self.mean, spreads=spreads, offset=offset)

    def reconstruction(self, profile: Profile, whiten: bool = False) -> Affine:
        return Affine.of(profile, self.mixing.T, offset=self.mean)

    def doubt(self) -> str | None:
        """What to say when the sources are not all told apart."""
        if len(self.gaussian) < 2:
            return None
        shown = ", ".join(map(str, self.gaussian[:12])) + ", ..." * (len(self.gaussian) > 12)
        return (
            f"{len(self.gaussian):,} sources ({shown}) look Gaussian to the contrast, so it cannot "
            "tell them apart, and they may still be mixed. More rows or fewer components may help."
        )
