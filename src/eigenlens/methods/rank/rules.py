"""The classical rules. Each gives None where its answer lies beyond the components computed."""

from __future__ import annotations

import math

import numpy as np

from eigenlens.arrays import Array
from eigenlens.linalg import lapack
from eigenlens.methods.rank.minka import log_evidence, most_likely_count
from eigenlens.methods.rank.spectrum import Spectrum, noise_quantiles

_MOST_DRAWS, _LEAST_DRAWS, _DRAWING_WORK = 100, 5, 3e9


def _leading(spectrum: Spectrum, standing: Array) -> int | None:
    count = int(np.logical_and.accumulate(standing).sum())
    return None if spectrum.left and count == len(standing) else count


def holding(spectrum: Spectrum, share: float) -> int | None:
    """The fewest components that exceed a share of the variance."""
    short = _leading(spectrum, spectrum.shares.cumsum() <= share)
    return None if short is None else min(short + 1, len(spectrum.shares))


def kaiser(spectrum: Spectrum) -> int | None:
    """Those that exceed the mean variance of a column."""
    return _leading(spectrum, spectrum.shares * len(spectrum.columns) > 1 + 1e-12)


def _noise_spectrum(spectrum: Spectrum, scaled: bool, rng: np.random.Generator) -> Array:
    """Of independent Gaussian columns like the data's, by Bartlett's triangular factor."""
    size, width = spectrum.size, len(spectrum.columns)
    factor = np.triu(rng.standard_normal((size, width)))
    np.fill_diagonal(factor, np.sqrt(rng.chisquare(spectrum.freedom - np.arange(size))))
    lengths = np.linalg.norm(factor, axis=0) if scaled else spectrum.freedom**0.5
    factor *= np.sqrt(spectrum.columns) / lengths
    return lapack.eigenvalues(factor @ factor.T)[::-1]


def _noise_top(spectrum: Spectrum) -> float:
    """The limit of the largest of those: Dobriban and Owen's deterministic parallel analysis."""
    columns, top = spectrum.columns, spectrum.columns.max()
    edges = [
        pole + float(np.sum(columns * pole / (pole - columns))) / spectrum.freedom
        for pole in top * (1 + np.geomspace(1e-5, 1e3, 200))
    ]
    return float(min(edges))


def parallel(spectrum: Spectrum, scaled: bool, rng: np.random.Generator) -> int | None:
    """Those that exceed the 95th percentile of their like in noise (Horn, 1965)."""
    shares = spectrum.shares[: spectrum.size]
    work = spectrum.size * len(spectrum.columns) * (spectrum.size + 100) + 4 * spectrum.size**3
    draws = min(_MOST_DRAWS, int(_DRAWING_WORK / work))
    if draws < _LEAST_DRAWS:
        return _leading(spectrum, shares > _noise_top(spectrum))
    noise = [_noise_spectrum(spectrum, scaled, rng)[: len(shares)] for _ in range(draws)]
    return _leading(spectrum, shares > np.quantile(noise, 0.95, axis=0))


def gavish_donoho(spectrum: Spectrum) -> int | None:
    """Gavish and Donoho (2014), "The optimal hard threshold for singular values is 4/√3"."""
    shares, size = spectrum.shares, spectrum.size
    ratio = size / max(spectrum.freedom, len(spectrum.columns))
    threshold = 2 * (ratio + 1) + 8 * ratio / (ratio + 1 + math.sqrt(ratio**2 + 14 * ratio + 1))
    if spectrum.left:  # The median is not known, so the last eigenvalue computed stands in.
        level = float(shares[-1] / noise_quantiles(ratio, np.array([len(shares) / size]))[0])
        level = min(level, 1.5 * spectrum.left / max(size - len(shares), 1))  # It may be signal.
    else:
        median = np.median(np.append(shares, np.zeros(max(size - len(shares), 0))))
        level = float(median / noise_quantiles(ratio, np.array([0.5]))[0])
    return _leading(spectrum, shares > threshold * level)


def minka(spectrum: Spectrum) -> int | None:
    shares, size, width = spectrum.shares, spectrum.size, len(spectrum.columns)
    rest = max(size - len(shares), 0)
    whole = np.append(shares, np.full(rest, spectrum.left / max(rest, 1)))
    if not (spectrum.left and rest):
        return most_likely_count(whole, spectrum.freedom + 1, width)
    evidence = log_evidence(whole, max(spectrum.freedom + 1, width), len(shares))
    best = int(np.argmax(evidence)) + 1
    return None if best == len(shares) else best
