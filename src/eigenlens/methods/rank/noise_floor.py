"""The recommended number of components: those that stand above a floor of noise.

docs/analysis.md gives the rule, and `python -m benchmarks choose-k` the evidence for it.
"""

from __future__ import annotations

import numpy as np

from eigenlens.arrays import Array, column_squares
from eigenlens.linalg import lapack
from eigenlens.methods.rank.spectrum import Spectrum, noise_edge, noise_quantiles
from eigenlens.model.linear import Recommendation
from eigenlens.model.options import EXTRA_COMPONENTS

# A component so many times the next one ends the signal whatever else is in doubt, or may end it.
_CLEAR_GAP, _FAIR_GAP, _LEAST_GAP = 2.0, 1.35, 1.1
# A floor that takes more than this share of the components to reach may be no floor at all.
_SURE_SHARE = 1 / 3
_SURE_HEIGHT = 1.2
_MOST_FACTORS, _FACTOR_STEPS = 50, 60
_LEAST_NOISE, _LEAST_EDGE = 1e-9, 1.05


def _standing(values: Array, rests: Array, freedom: float, width: int) -> Array:
    """Each eigenvalue over the edge of even noise that has the variance left before it."""
    taken = np.arange(len(values))
    levels = rests[: len(values)] / (width - taken)
    return np.asarray(values / (levels * noise_edge(freedom - taken, width - taken)))


def above_even_noise(spectrum: Spectrum) -> int | None:
    """The fewest components that leave what looks like noise of one size in every direction.

    Kritchman and Nadler (2008), "Determining the number of components in a factor model from
    limited noisy data".
    """
    testable = spectrum.shares[: min(spectrum.size, spectrum.width) - 1]
    level = _standing(testable, spectrum.rests, spectrum.freedom, spectrum.width) <= 1
    return int(level.argmax()) if level.any() else None


def above_uneven_noise(spectrum: Spectrum, most: int) -> int | None:
    """The same, after dividing each column by its own noise, as a factor analysis estimates it.

    With too few factors the noise is overstated, so every component that stands out of it is
    real, and the count can rise by all of them at once.
    """
    loadings = (spectrum.axes * np.sqrt(spectrum.shares))[:, : 2 * _MOST_FACTORS]
    loadings = loadings / np.sqrt(spectrum.columns)[:, None]
    freedom, width, count = spectrum.freedom, spectrum.width, 0
    noise = np.ones(len(loadings))
    # Beyond Ledermann's bound, factors could fit any covariance.
    while (width - count) ** 2 > width + count and count <= min(loadings.shape[1] - 1, most):
        for _ in range(_FACTOR_STEPS):
            scaled = loadings / np.sqrt(noise)[:, None]
            values, turn = lapack.eigh(scaled.T @ scaled)
            values, turn = values[::-1], turn[:, ::-1]
            rest = max(float((1 / noise).sum() - values[:count].sum()), 1e-300)
            edge = max(float(noise_edge(freedom - count, width - count)), _LEAST_EDGE)
            if values[count] <= edge * rest / (width - count):
                return count
            common = loadings @ (turn[:, :count] * np.sqrt(1 - 1 / np.maximum(values[:count], 1)))
            before, noise = noise, np.maximum(1 - column_squares(common.T), _LEAST_NOISE)
            change = float(np.abs(np.log(noise / before)).max())
            if change < 0.02 * (values[count] * (width - count) / (edge * rest) - 1):
                break
        sure = np.count_nonzero(values > _SURE_HEIGHT * edge * max(1, rest / (width - count)))
        count = max(count + 1, int(sure))
    return None


def above_all_noise(spectrum: Spectrum) -> int:
    """The components that exceed their like in noise of the data's whole variance: Horn's rule."""
    size, shares = spectrum.size, spectrum.shares
    ratio = size / max(spectrum.freedom, len(spectrum.columns))
    expected = noise_quantiles(ratio, (np.arange(len(shares)) + 0.5) / size) / size
    return int(np.logical_and.accumulate(shares > expected).sum())


def recommend(spectrum: Spectrum) -> Recommendation:
    shares = spectrum.shares
    if not len(shares):
        return Recommendation(0, "there is no structure: every column is constant")
    if not spectrum.left and (2 * len(shares) <= spectrum.size or spectrum.size == 1):
        return Recommendation(len(shares), "the data has that rank, and no noise")

    clear = set((np.flatnonzero(shares[:-1] > _CLEAR_GAP * shares[1:]) + 1).tolist())
    width = min(spectrum.size, spectrum.width)
    sure = _SURE_SHARE * width
    # A lesser step will do if a long floor follows it.
    steps = np.flatnonzero(shares[:-1] > _FAIR_GAP * shares[1:]) + 1
    credible = clear | set(steps[steps <= width - max(sure, 4)].tolist())
    even = above_even_noise(spectrum)
    uneven = above_uneven_noise(spectrum, min(max([int(sure), *credible]), _MOST_FACTORS))
    count = min((found for found in (even, uneven) if found is not None), default=None)
    # A large column that goes with no other is no factor, but it is a component. So is one more
    # than few columns can show as factors.
    lone = spectrum.columns.max() > _CLEAR_GAP * spectrum.columns.min()
    if even and even in clear and ((lone and 2 * even <= width) or even <= (uneven or 0) + 1):
        count = even
    if count == 0:
        sizes = ", though the columns differ in size" if even != 0 else ""
        return Recommendation(
            0, f"there is no structure: no component stands out from noise{sizes}"
        )
    plain, most = max(above_all_noise(spectrum), 1), len(shares) - EXTRA_COMPONENTS
    if count is not None and (count <= sure or count in credible):
        # Many faint factors can take a floor down step by step, with no edge to it.
        if count <= plain or shares[count - 1] > _LEAST_GAP * shares[count]:
            kind = "" if count == even else ", with a level of its own in each column"
            return Recommendation(count, f"the rest looks like noise{kind}")
    elif spectrum.left and plain > most > 0:
        return Recommendation(
            most, "at least that many stand out from noise, and no more were examined"
        )
    examined = f" among the first {most:,}" if spectrum.left and count is None else ""
    return Recommendation(
        plain,
        f"that many have more variance than unrelated columns would give, though there is no "
        f"sharp drop to noise{examined}",
    )


def elbow(spectrum: Spectrum) -> int:
    """The components before the point of the scree that lies farthest below its chord."""
    shares = spectrum.shares
    if not spectrum.left and len(shares) < spectrum.size:
        shares = np.append(shares, np.zeros(min(spectrum.size - len(shares), len(shares))))
    if len(shares) < 3:
        return min(len(shares), 1)
    return max(int(np.argmax(np.linspace(shares[0], shares[-1], len(shares)) - shares)), 1)


def apply_rule(spectrum: Spectrum, rule: str) -> Recommendation:
    return (
        recommend(spectrum)
        if rule == "auto"
        else Recommendation(elbow(spectrum), "the scree bends there")
    )
