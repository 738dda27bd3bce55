"""How good a result is, as the tests and the benchmarks both measure it."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, eigsh

import eigenlens

SEED = 2027  # The rule was designed on seed 0.


def exact_variances(data, count):
    """The leading eigenvalues of the covariance, in float64, by LAPACK or ARPACK alone."""
    rows, columns = data.shape
    if not sp.issparse(data):
        centred = data - data.mean(axis=0, dtype=float)
        if count > min(rows, columns) / 4:  # Squaring would lose the smallest ones.
            return np.linalg.svd(centred, compute_uv=False)[:count] ** 2 / (rows - 1)
        square = centred.T @ centred if rows > columns else centred @ centred.T
        return np.linalg.eigvalsh(square)[::-1][:count] / (rows - 1)
    data = data.astype(float)
    mean = np.asarray(data.mean(axis=0)).ravel()

    def multiply(vector):
        scores = data @ vector - mean @ vector
        return (data.T @ scores - mean * scores.sum()) / (rows - 1)

    operator = LinearOperator((columns, columns), multiply, dtype=float)
    return np.sort(eigsh(operator, count, v0=np.ones(columns), return_eigenvectors=False))[::-1]


def gradient(sources, g=np.tanh, slope=lambda y: 1 - np.tanh(y) ** 2):
    """The contrast's largest derivative by the angle of a pair of sources, in float64."""
    sources = np.asarray(sources, float)
    sources = (sources - sources.mean(axis=0)) / sources.std(axis=0)
    products = g(sources).T @ sources / len(sources)
    half = np.sign(slope(sources).mean(axis=0) - products.diagonal())[:, None] * products
    return np.abs(half - half.T).max()


def error(filled, truth, known):
    return np.sqrt(np.nanmean((filled - truth)[np.isnan(known)] ** 2))


def false_alarms(rows, variances, count, trials, alpha=0.01, seed=SEED):
    """The rates of T² and SPE on new Gaussian rows, and then on the training rows."""
    rng, rates = np.random.default_rng(seed), []
    for _ in range(trials):
        known, new = (rng.normal(0, np.sqrt(variances), (n, len(variances))) for n in (rows, 5000))
        watch = eigenlens.monitor(eigenlens.PCA(count).fit(known), known, alpha)
        checks = watch.check(new), watch.training
        rates.append([[np.mean(c.t2 > c.t2_limit), np.mean(c.spe > c.spe_limit)] for c in checks])
    return np.mean(rates, axis=0).ravel()


def coverage(rows, variances, count, trials, draw=None, n_draws=200, scale=False, seed=SEED):
    """How often the 95% bounds on eigenvalues, on loadings and on angles hold the truth."""
    rng, width = np.random.default_rng(seed), len(variances)
    factor = np.sqrt(variances)[:, None] * np.linalg.qr(rng.standard_normal((width, width)))[0]
    _, singular, axes = np.linalg.svd(factor / (np.linalg.norm(factor, axis=0) if scale else 1))
    values, axes, hits = singular[:count] ** 2, axes[:count], []
    for _ in range(trials):
        data = (draw or np.random.Generator.standard_normal)(rng, (rows, width)) @ factor
        model = eigenlens.PCA(count, scale=scale).fit(data)
        found = eigenlens.stability(model, data, n_draws=n_draws)
        cosines = np.sum(axes * model.components_, axis=1)
        loadings = axes.T * np.sqrt(values) * np.sign(cosines)
        hits.append(
            [
                np.mean((found.eigenvalues["low"] < values) & (values < found.eigenvalues["high"])),
                np.mean((found.loadings_low < loadings) & (loadings < found.loadings_high)),
                np.mean(np.degrees(np.arccos(np.abs(cosines))) < found.angles["axis"]),
            ]
        )
    return np.mean(hits, axis=0)
