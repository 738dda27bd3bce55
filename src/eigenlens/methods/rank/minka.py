"""The number of components with the greatest Bayesian evidence.

Minka (2000), "Automatic choice of dimensionality for PCA", equation 30.
"""

import math

import numpy as np

from eigenlens.arrays import Array


def log_evidence(spectrum: Array, samples: float, most: int | None = None) -> Array:
    """The Laplace approximation for 1 to `most` or d - 1 components, from d falling eigenvalues.

    Each term of the Hessian's determinant is added once, so this takes O(d²) time, not O(d³).
    """
    dim = len(spectrum)
    spectrum = spectrum / spectrum[0]
    logs = np.log(spectrum)
    ranks = np.arange(1, dim)[:most]
    noise = np.cumsum(spectrum[::-1])[::-1][ranks] / (dim - ranks)
    halves = (dim - ranks + 1) / 2
    prior = np.cumsum([math.lgamma(h) - h * math.log(math.pi) - math.log(2) for h in halves])
    likelihood = -samples / 2 * (np.cumsum(logs)[ranks - 1] + (dim - ranks) * np.log(noise))
    parameters = dim * ranks - ranks * (ranks + 1) / 2

    hessian = parameters * math.log(samples)
    settled = 0.0
    with np.errstate(divide="ignore", invalid="ignore"):
        for last, rank in enumerate(ranks):
            kept, value = spectrum[:rank], spectrum[last]
            settled += np.log(value - spectrum[rank:]).sum()
            settled += np.log(1 / value - 1 / kept[:-1]).sum()
            hessian[last] += settled + (dim - rank) * np.log(1 / noise[last] - 1 / kept).sum()
        evidence = (
            prior
            + likelihood
            + (parameters + ranks) / 2 * math.log(2 * math.pi)
            - hessian / 2
            - ranks / 2 * math.log(samples)
        )
    # Tied eigenvalues make the Hessian singular, and the approximation void.
    return np.where(np.isfinite(evidence), evidence, -np.inf)


def most_likely_count(spectrum: Array, samples: float, columns: int) -> int:
    """Minka's choice, from every eigenvalue that `samples` rows of `columns` columns can have."""
    rank = int(np.count_nonzero(spectrum))
    # A model with no noise at all has infinite evidence. But wide data loses a rank to each
    # repeated row, which says nothing about noise.
    if rank < 2 or rank < len(spectrum) * (1 if len(spectrum) == columns else 0.4):
        return max(rank, 1)
    spectrum = spectrum[:rank]
    if rank < columns:  # Wide data: the noise is the same in the transposed problem, which is tall.
        samples = columns
    return int(np.argmax(log_evidence(spectrum, max(samples, rank)))) + 1
