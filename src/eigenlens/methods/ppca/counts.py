"""How many components to fit around gaps: for a share of variance, or as the data supports."""

from __future__ import annotations

import math

import numpy as np

from eigenlens.arrays import Array
from eigenlens.methods.ppca.fitter import EMFitter
from eigenlens.model.linear import LinearModel
from eigenlens.model.options import ComponentSelection

MOST_SUPPORTED = 50
_FIRST_GUESS = 16
# A component of pure noise gains about 1 in log-likelihood for each of its parameters.
_PRICE = 2
# The search tries no count that takes more multiplications in a step.
_SEARCH_WORK = 15 * 10**10


def _penalty(count: int, width: int, cells: float) -> float:
    """Akaike's, with Hurvich and Tsai's correction for few cells, at a higher price."""
    count = min(count, width - 1)
    parameters = width * (count + 1) - count * (count - 1) / 2 + 1
    return (
        _PRICE * parameters * cells / (cells - parameters - 1)
        if cells > parameters + 1
        else math.inf
    )


def supported_by_spectrum(variances: Array, left: float, size: float, width: int) -> int:
    """For `size` complete rows, given their leading variances and the sum of the rest."""
    rests = left + np.append(variances[::-1].cumsum()[::-1][1:], 0)
    scores = []
    for count in range(1, min(len(variances), width - 1) + 1):
        penalty = _penalty(count, width, size * width)
        if not rests[count - 1] > 0:  # The data has this rank, unless that is for want of rows.
            scores.append(math.inf if count + 2 < size else -math.inf)
            break
        logs = np.log(variances[:count]).sum() + (width - count) * math.log(
            rests[count - 1] / (width - count)
        )
        scores.append(-size / 2 * logs - penalty)
    return int(np.argmax(scores)) + 1 if scores else 1


def supported(fitter: EMFitter, most: int) -> int:
    """The count with the best penalised likelihood."""
    # The likelihood is that of a sample whose size is its total weight, and is rescaled.
    weights = fitter.rows.weights()
    worth = 1.0 if weights is None else fitter.rows.n_independent() / float(weights.sum())
    width, cells = len(fitter.observed.counts), worth * float(fitter.observed.counts.sum())
    scores = dict[int, float]()

    def tried(count: int) -> None:
        model = fitter.fit(count, rough=True)
        assert model.likelihood is not None
        scores[count] = worth * model.likelihood.history[-1] - _penalty(count, width, cells)

    def best() -> int:
        return max(sorted(scores), key=scores.__getitem__)

    count, most = 1, max(1, min(most, width - 1, MOST_SUPPORTED))
    while True:
        tried(count)
        beyond = sum(other > best() for other in scores)
        following = min(most, count + max(1, count // 2))
        if beyond == 2 or following == count or fitter.work(following) > _SEARCH_WORK:
            break
        count = following
    for _ in range(4):  # Halve the larger space beside the best.
        found = sorted(scores)
        at = found.index(best())
        sides = found[max(at - 1, 0)] - found[at], found[min(at + 1, len(found) - 1)] - found[at]
        if abs(space := max(sides, key=abs)) < 2:
            break
        tried(found[at] + space // 2)
    return best()


def _guessed(fitter: EMFitter, keep: ComponentSelection) -> int:
    """How many components hold the share, by the filled rows' spectrum."""
    total, count = fitter.observed.variances.sum() or 1.0, min(_FIRST_GUESS, keep.count)
    while True:
        variances = fitter.guess(count).variances
        needed = keep.count_for_share(variances / total)
        if count == keep.count or not variances[-1] or needed <= count:
            return min(keep.count, needed)
        fitter.check(count)
        count = min(2 * count, keep.count)


def reaching(fitter: EMFitter, sample: EMFitter, keep: ComponentSelection) -> LinearModel:
    """The model of the fewest components that hold the share. The `sample` says where to look."""
    assert keep.share is not None
    count = _guessed(fitter, keep) if sample is fitter else reaching(sample, sample, keep).shape[0]
    model, short = fitter.fit(count), 0
    while keep.count_for_share(shares := model.shares) > count and count < keep.count:
        if not shares[-1]:
            break
        # No further component holds more than the last one.
        more = max(1, math.ceil((keep.share - shares.sum()) / shares[-1]))
        short, count = count, min(keep.count, count + more)
        model = fitter.fit(count)
    while short < (fewer := keep.count_for_share(model.shares)) < count:
        smaller = fitter.fit(fewer)
        if keep.count_for_share(smaller.shares) > fewer:
            break
        model, count = smaller, fewer
    return model
