"""The Gaussian model that principal axes stand for, in the data's original units.

Tipping and Bishop (1999), "Probabilistic principal component analysis".
"""

import math
from dataclasses import replace

import numpy as np

from eigenlens.arrays import DOUBLE, EPS, Array
from eigenlens.data.affine import Residuals
from eigenlens.data.blocks import Block
from eigenlens.data.faults import largest_values, raise_for_nonfinite
from eigenlens.data.profile import Profile
from eigenlens.data.rows import Rows
from eigenlens.model.linear import LinearModel
from eigenlens.runtime import memory

# Distances cancel in a column where the axes hold this many times the noise variance.
_CLOSE = 1e4


def _invertible(model: LinearModel) -> tuple[Array, float]:
    """The variances on and off the axes, with 0 raised to rounding level to give a density."""
    variances = model.variances
    real = variances[variances > 0]
    floor = min(EPS * model.total_variance, real.min(initial=np.inf)) or 1e-150
    return np.where(variances > 0, variances, floor), model.noise_variance or floor


def with_density(model: LinearModel) -> LinearModel:
    """The model with the variances that `log_density` takes it to have."""
    (variances, noise), (count, columns) = _invertible(model), model.axes.shape
    return replace(model, variances=variances, discarded_variance=noise * (columns - count))


def _matrix(model: LinearModel, along: Array, across: float, power: int) -> Array:
    """The matrix with eigenvalues `along` the axes and `across` them, times `scale ** power`."""
    axes = model.axes.astype(DOUBLE, copy=False)
    count, columns = axes.shape
    memory.require(
        8 * columns**2,
        f"A {columns:,} x {columns:,} matrix",
        "components_, explained_variance_ and noise_variance_ describe it in full.",
    )
    across = across if count < columns else 0.0
    matrix: Array = (axes.T * (along - across)) @ axes
    matrix.flat[:: columns + 1] += across
    if model.preprocessing.scales:
        units = model.preprocessing.unscale_differences(np.ones(columns)) ** power
        matrix *= units
        matrix *= units[:, None]
    return matrix


def covariance(model: LinearModel) -> Array:
    """The model's covariance matrix."""
    return _matrix(model, model.variances, model.noise_variance, 1)


def precision(model: LinearModel) -> Array:
    """The inverse of the model's covariance matrix."""
    variances, noise = _invertible(model)
    return _matrix(model, 1 / variances, 1 / noise, -1)


def sample(model: LinearModel, count: int, rng: np.random.Generator) -> Array:
    """Rows drawn from the model."""
    noise, width = model.noise_variance, model.axes.shape[1]
    memory.require(24 * count * width, f"Drawing {count:,} rows", "Draw fewer at a time.")
    strengths = np.sqrt(np.maximum(model.variances - noise, 0))
    rows: Array = rng.normal(0, noise**0.5, (count, width))
    rows += (rng.standard_normal((count, len(strengths))) * strengths) @ model.axes
    return model.preprocessing.invert(rows)


def residuals_of(model: LinearModel, profile: Profile) -> Residuals:
    """For rows of this profile, in float64."""
    variances, noise = _invertible(model)
    close = np.einsum("i,ij,ij->j", variances, model.axes, model.axes) > _CLOSE * noise
    projection = model.projection(profile, double=True)
    return model.preprocessing.residuals(projection, model.axes, close)


def log_density(model: LinearModel, rows: Rows) -> Array:
    """Each row's log-likelihood, without any d x d matrix."""
    count, columns = model.axes.shape
    variances, noise = _invertible(model)
    residuals = residuals_of(model, rows.profile)

    def measure(block: Block, out: Array) -> None:
        if count < columns:
            scores, distances = residuals.of_block(block)
        else:
            scores, distances = residuals.projection.of_block(block), np.zeros(len(out))
        out[:, 0] = np.einsum("ij,ij,j->i", scores, scores, 1 / variances) + distances / noise

    squares = rows.stack(measure, 1, DOUBLE)[:, 0]
    if np.isnan(squares).any() or (
        np.isinf(squares).any() and np.isinf(largest_values(rows)).any()
    ):
        raise_for_nonfinite(rows)
    log_determinant = np.log(variances).sum() + (columns - count) * math.log(noise)
    constant = (
        columns * math.log(2 * math.pi) + log_determinant - 2 * np.log(residuals.factors).sum()
    )
    density: Array = -(squares + constant) / 2
    return density
