"""A Gaussian with gaps, row by row from its full covariance."""

import numpy as np
from scipy.stats import multivariate_normal


def drawn(rows, columns, count, noise=0.5, seed=0):
    """Rows from the model, and its loadings."""
    rng = np.random.default_rng(seed)
    loadings = rng.standard_normal((columns, count)) * np.linspace(2, 1, count)
    data = rng.standard_normal((rows, count)) @ loadings.T + rng.normal(0, noise, (rows, columns))
    return data + rng.normal(0, 3, columns), loadings


def with_gaps(data, share, seed=1):
    return np.where(np.random.default_rng(seed).random(data.shape) < share, np.nan, data)


def log_densities(mean, covariance, data):
    def of(row):
        seen = ~np.isnan(row)
        if not seen.any():
            return 0.0
        return multivariate_normal.logpdf(row[seen], mean[seen], covariance[np.ix_(seen, seen)])

    return np.array([of(row) for row in data])


def conditioned(mean, covariance, data):
    """Each cell's mean and standard deviation given the observed cells of its row."""
    filled, deviations = data.copy(), np.zeros_like(data)
    for row, spread in zip(filled, deviations, strict=True):
        gaps = np.isnan(row)
        cross = covariance[np.ix_(gaps, ~gaps)]
        slopes = np.linalg.solve(covariance[np.ix_(~gaps, ~gaps)], cross.T).T
        row[gaps] = mean[gaps] + slopes @ (row - mean)[~gaps]
        spread[gaps] = np.sqrt((covariance[np.ix_(gaps, gaps)] - slopes @ cross.T).diagonal())
    return filled, deviations
