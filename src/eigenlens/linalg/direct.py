"""Eigenpairs of a matrix that has been formed or factored."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from eigenlens.arrays import EPS, Array, column_squares
from eigenlens.linalg import lapack
from eigenlens.linalg.budget import Budget
from eigenlens.linalg.certificate import EIGH_ROUNDING, Eigenpairs, Tolerance
from eigenlens.linalg.driver import Driver
from eigenlens.linalg.krylov import krylov, may_hide_copies
from eigenlens.linalg.operator import Formed, SymmetricOperator
from eigenlens.linalg.orthogonal import orthonormalize
from eigenlens.linalg.product import TYPICAL_ENTRY
from eigenlens.linalg.skinny import combine, overlaps, remove
from eigenlens.runtime import costs
from eigenlens.runtime.blas import threaded_blas

R = TypeVar("R")

_WIDTH = 8
_MOST_RESIDUAL = 100 * EPS
# From this size on, a few pairs are faster than all. The second also repays loading SciPy.
_SUBSET_FROM, _SUBSET_FROM_IN_ONE_FIT = 30, 1200
# After a threaded call BLAS's workers spin, which costs the next pass more than a short call gains.
_THREADED_WORK = 600**3


def _lapack(call: Callable[[], R], work: float) -> R:
    """Make a call of about `work` multiplications, on BLAS's threads if it is long enough."""
    if work < _THREADED_WORK:
        return call()
    with threaded_blas():
        return call()


def _from_lapack(values: Array, vectors: Array) -> Eigenpairs:
    rounding = np.full(len(values), EIGH_ROUNDING * abs(values[-1]))
    return Eigenpairs(values[::-1], np.asfortranarray(vectors[:, ::-1]), rounding, rounding)


def all_pairs(matrix: Array) -> Eigenpairs:
    """Every eigenpair of a symmetric matrix."""
    return _from_lapack(*_lapack(partial(lapack.eigh, matrix), len(matrix) ** 3))


def krylov_pays(dim: int, count: int) -> bool:
    """Whether so few pairs are wanted that iterating on a formed matrix beats reducing it."""
    return dim >= min(16 * count + 550, max(8 * count, 3000))


def leading_pairs(
    matrix: Array, count: int, rng: np.random.Generator, residual: float = 1e-12
) -> Eigenpairs:
    """At least the leading `count` eigenpairs of a symmetric matrix of trace 1."""
    dim = len(matrix)
    if krylov_pays(dim, count):
        tolerance = Tolerance(residual, 1e-9)
        # LAPACK's time grows faster with the dimension than a product's does.
        driver = Driver(tolerance, rng, Budget(dim * (0.3 if dim <= 3000 else dim / 4000)))
        pairs = driver.solve(partial(krylov, width=_WIDTH, stride=5), Formed(matrix), count)
        if tolerance.met(pairs, count) and not may_hide_copies(pairs.values, _WIDTH, residual):
            return pairs
    return lapack_pairs(matrix, count)


def subset_pays(dim: int, count: int) -> bool:
    """Whether it saves time to compute no more than `count` pairs, which takes loading SciPy."""
    # SciPy's LAPACK holds the interpreter's lock, and with it Ctrl-C.
    least = _SUBSET_FROM_IN_ONE_FIT if costs.one_fit else _SUBSET_FROM
    return least <= dim <= 3000 and count <= dim / 5


def _subset(matrix: Array, count: int) -> Eigenpairs | None:
    """Reduce to a tridiagonal matrix, and take its leading pairs by MRRR; None if that falls short.

    LAPACK's own driver for a subset takes inverse iteration, which is a third slower.
    """
    from scipy.linalg.lapack import dormqr, dstemr, dsytrd

    dim = len(matrix)
    reflectors, diagonal, beside, scales, _ = dsytrd(matrix.T, lower=1, lwork=64 * dim)
    found, values, vectors, failed = dstemr(
        diagonal, np.append(beside, 0), 2, 0, 0, dim - count + 1, dim
    )
    if failed or found != count:
        return None
    values, vectors = values[:count], vectors[:, :count]
    # MRRR's vectors are orthogonal only to dim times the rounding, which one Newton step mends.
    skew = vectors.T @ vectors - np.eye(count)
    vectors = vectors - vectors @ (skew / 2)
    misses = (diagonal[:, None] - values) * vectors
    misses[1:] += beside[:, None] * vectors[:-1]
    misses[:-1] += beside[:, None] * vectors[1:]
    residuals = np.sqrt(column_squares(misses))
    # MRRR's values err by as much as these residuals, and Rayleigh quotients by their squares.
    values = np.maximum.accumulate(values + np.einsum("ij,ij->j", vectors, misses))
    allowed = np.maximum(_MOST_RESIDUAL * abs(values[-1]), 1e-10 * values)
    if not (np.abs(skew).max() < 1e-9 and (residuals <= allowed).all()):
        return None
    vectors[1:] = dormqr("L", "N", reflectors[1:, :-1], scales, vectors[1:], 64 * count + 4160)[0]
    pairs = _from_lapack(values, vectors)
    return replace(pairs, residuals=pairs.residuals + residuals[::-1])


def lapack_pairs(matrix: Array, count: int) -> Eigenpairs:
    """At least the leading `count` eigenpairs of a symmetric matrix, without iterating."""
    dim = len(matrix)
    if subset_pays(dim, count) and (pairs := _lapack(partial(_subset, matrix, count), dim**3 / 5)):
        return pairs
    return all_pairs(matrix)


def refine(
    operator: SymmetricOperator,
    pairs: Eigenpairs,
    count: int,
    tolerance: Tolerance,
    rounded: Callable[[Eigenpairs], Eigenpairs] | None = None,
) -> Eigenpairs:
    """Solve again for the trailing pairs, until the first `count` have accurate eigenvalues.

    `pairs` is a full set. Projected on just its trailing vectors, the operator has a small norm
    and so small rounding error. What those vectors hold of the leading ones is taken out by the
    Schur complement. `rounded` adds any error that the operator itself carries, which sets how
    far it is worth going.
    """
    previous = 0
    while True:
        allowed = tolerance.allowed_errors(pairs.values[:count])
        doubtful = np.flatnonzero(pairs.errors[:count] > allowed)
        if not len(doubtful) or doubtful[0] <= previous:
            return pairs
        split = previous = int(doubtful[0])
        if (
            rounded
            and ((rounded(pairs).errors - pairs.errors)[:count] > allowed)[: split + 1].any()
        ):
            return pairs
        leading, trailing = pairs.vectors[:, :split], pairs.vectors[:, split:]
        images = operator @ trailing
        coupling = overlaps(leading, images)
        tilt = coupling / np.maximum(pairs.values[:split, None], tolerance.noise**2)
        projected = overlaps(trailing, images) - overlaps(coupling, tilt)
        small = all_pairs(projected)
        # The Schur complement is taken at 0, which is no good guess beside a close leading pair.
        links, above = np.abs(coupling @ small.vectors), pairs.values[:split, None]
        gaps = np.maximum(np.abs(above - small.values), links) + tolerance.noise**4
        errors = small.errors + np.abs(small.values) * np.sum(links**2 / gaps / above, axis=0)
        if not rounded:
            # A pass over the data rounds in proportion to each multiplied vector's singular value,
            # so a small pair that was mixed out of larger vectors inherits their error.
            mixed = np.sqrt(np.abs(projected.diagonal()) @ small.vectors**2)
            errors = errors + tolerance.noise / 2 * mixed
        vectors = np.hstack(
            [
                leading + combine(trailing, tilt.T),
                combine(remove(leading, tilt, trailing), small.vectors),
            ]
        )
        pairs = Eigenpairs(
            np.append(pairs.values[:split], small.values),
            vectors if np.abs(tilt).max() < 1e-8 else orthonormalize(vectors),
            pairs.residuals,
            np.append(pairs.errors[:split], errors),
        )


def singular_pairs(factor: Array) -> Eigenpairs:
    """Every eigenpair of `R'R` of trace 1, from the SVD of the factor R."""
    call = partial(lapack.svd, factor)
    _, singular, axes = _lapack(call, factor.size * min(factor.shape))
    residuals = np.empty_like(singular)
    residuals.fill(16 * EPS * singular[0])
    return Eigenpairs(singular * singular, axes.T, residuals, 16 * EPS * singular)


def triangular_factor(matrix: Array) -> Array:
    """R of the QR factorisation, or the matrix itself where shrinking it is not worth a call."""
    if len(matrix) <= matrix.shape[1] or matrix.size <= 1024:
        return matrix
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _pivoted_cholesky(matrix: Array, least: float) -> tuple[Array, Array, int]:
    from scipy.linalg.lapack import dpstrf

    factor, pivots, rank, _ = dpstrf(matrix.T, tol=least)
    return factor, pivots - 1, rank


def has_pivots(matrix: Array, count: int, least: float) -> bool:
    """Whether `count` pivots of a semidefinite matrix, and so about as many eigenvalues, pass."""
    if 8 * count < len(matrix):  # Its largest columns alone usually show so.
        largest = np.argsort(matrix.diagonal())[-4 * count :]
        if has_pivots(matrix[np.ix_(largest, largest)], count, least):
            return True
    return _pivoted_cholesky(matrix, least)[2] >= count


def pivot_variances(matrix: Array, least: float) -> Array:
    """The part of the trace that each pivot above `least` takes. No k take more than k axes do."""
    factor, _, rank = _pivoted_cholesky(matrix, least)
    return column_squares(np.triu(factor[:rank]).T)


def semidefinite_factor(matrix: Array) -> Array:
    """R with `R'R` equal to a formed product, to within each column's own rounding."""
    lengths = np.sqrt(np.maximum(matrix.diagonal(), 0))
    scales = np.where(lengths > 0, lengths, np.inf)
    factor, pivots, rank = _pivoted_cholesky(matrix / scales / scales[:, None], TYPICAL_ENTRY * EPS)
    rows: Array = np.triu(factor[:rank])[:, np.argsort(pivots)] * lengths
    return rows
