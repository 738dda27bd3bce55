"""What a model remembers of its training rows, by which it knows them again."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from eigenlens.arrays import EPS, SINGLE, Array, epsilon
from eigenlens.data.blocks import Block
from eigenlens.data.blocks.observed import CellReader, observed_sums
from eigenlens.data.faults import raise_for_nonfinite, without_gaps
from eigenlens.data.moments import Moments, moments_of
from eigenlens.data.rowmap import RowMap
from eigenlens.data.rows import Rows

# Another sample's means differ by about one over the root of its size, in standard deviations.
# A copy that was rounded, as by saving it as text, differs far less.
_ROUNDED, _SAMPLING_SHARE = 1e-3, 0.1
# Scores with so many times the variance that was fitted are of other data.
_MOST_VARIANCE = 3


@dataclass(slots=True)
class Fingerprint:
    """The size of the training data, and each column's mean and variance over its observed cells.

    None of it depends on the order of the rows, or on their container.
    """

    n_samples: int
    weight: float
    """The total weight of the rows that have any value."""
    means: Array | None = None
    variances: Array | None = None
    weighted: bool = False
    open_ended: bool = False
    """Whether the rows were a stream, in which some may have come many times."""

    @classmethod
    def of(cls, n_samples: int, moments: Moments) -> Fingerprint:
        return cls(n_samples, moments.weight, moments.mean, moments.squares / moments.weight)

    def lacks_weights(self, rows: Rows) -> bool:
        """Whether these could be the training rows, but for the weights that the fit had."""
        profile = rows.profile
        unweighted = not profile.weighted and profile.taken is None
        return self.weighted and unweighted and profile.n_rows == self.n_samples

    @property
    def is_telling(self) -> bool:
        """False if the moments are not all known, or are those of a table that was centred."""
        if self.means is None or self.variances is None:
            return False
        live = self.variances > 0
        centred = self.means[live] ** 2 < _ROUNDED**2 * self.variances[live]
        return not centred.all()

    def mismatch(self, rows: Rows, unstored_missing: bool) -> str | None:
        """What shows that these are not the training rows, if anything does."""
        count = rows.profile.n_given
        if count != self.n_samples and not self.open_ended:
            return f"X has {count:,} rows, and the model was fitted on {self.n_samples:,}"
        if self.lacks_weights(rows):
            return "The model was fitted with a sample_weight, and X comes without one"
        if self.means is None:
            return None
        weighed = rows.without_zero_weights()
        shifts, variances = _moments_about(self.means, weighed, unstored_missing)
        known = variances if self.variances is None else self.variances
        # The fit may have seen a constant column in float32.
        resolution = np.maximum(rows.profile.resolution, np.where(known > 0, EPS, epsilon(SINGLE)))
        units = np.maximum(variances, known) + (resolution * self.means / _ROUNDED) ** 2
        units[units == 0] = np.inf
        misses = shifts**2 / units + ((variances - known) / units / 2) ** 2
        if _beyond_rounding(misses, count):
            return "The means and variances of X are not those that the model was fitted on"
        return None


def _beyond_rounding(squared_misses: Array, count: int) -> bool:
    return bool(np.sqrt(squared_misses.mean()) > _ROUNDED + _SAMPLING_SHARE / count**0.5)


def score_mismatch(rows: Rows, scoring: RowMap, spreads: Array, centred: bool) -> str | None:
    """The same by the rows' scores, whose `spreads` are known, and whose mean is 0 if `centred`."""
    real = np.flatnonzero(spreads > 0)

    def sums(block: Block) -> Array:
        total = np.zeros((3, len(real)))
        for place, scores in scoring.in_chunks(block):
            weights = np.ones(len(scores)) if block.weights is None else block.weights[place]
            standard = scores[:, real] / spreads[real]
            total += [np.full(len(real), weights.sum()), weights @ standard, weights @ standard**2]
        return total

    if not len(real):
        return None
    weight, first, second = rows.without_zero_weights().sum(sums)
    if not np.isfinite(first).all():
        scoring.refuse(rows)
    if (ratio := np.mean(second / weight)) > _MOST_VARIANCE:
        return f"The scores of X have {ratio:.3g} times the variance that the model found"
    if centred and _beyond_rounding((first / weight) ** 2, rows.profile.n_rows):
        return "The scores of X do not have the mean of 0 that the training rows' have"
    return None


def _moments_about(means: Array, rows: Rows, unstored_missing: bool) -> tuple[Array, Array]:
    """How far each column's observed mean lies from `means`, and its variance."""
    if not (unstored_missing and rows.profile.sparse):
        moments = moments_of(rows)
        if np.isfinite(moments.squares).all():
            return moments.origin - means + moments.offset, moments.squares / moments.weight
    with np.errstate(all="ignore"):
        reading = CellReader(means, np.ones(len(means)), unstored_missing)
        counts, sums, squares = observed_sums(rows, reading)[0]
    if not np.isfinite(squares).all():
        raise_for_nonfinite(without_gaps(rows))
    counts = np.where(counts > 0, counts, np.inf)
    return sums / counts, np.maximum(squares / counts - (sums / counts) ** 2, 0)
