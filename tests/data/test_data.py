"""Moments and operators against the matrices that they stand for."""

from functools import reduce
from operator import add

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from eigenlens import PCA
from eigenlens.arrays import DOUBLE
from eigenlens.data.inputs.containers import as_rows
from eigenlens.data.moments import moments_of
from eigenlens.data.operators import Covariance, Gram
from eigenlens.data.standardize import Scaling, Standardized
from tests.oracle import centred, normal


@pytest.mark.parametrize("contain", [np.asarray, sp.csr_array])
def test_moments_of_parts_add_to_those_of_the_whole(contain):
    data = normal(3000)
    data = data[data[:, 0].argsort()] + 1.7e9
    parts = [moments_of(as_rows(contain(part)), DOUBLE) for part in np.split(data, [1, 10, 1500])]
    for total in (reduce(add, parts), reduce(add, parts[::-1])):
        assert total.weight == 3000
        assert_allclose(total.scatter, centred(data).T @ centred(data), rtol=1e-11)
        assert_allclose(total.squares, total.scatter.diagonal(), rtol=1e-13)


@pytest.mark.parametrize("contain", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("rows", [100, 100_000])
def test_rows_of_no_weight_leave_no_trace(contain, rows):
    data, weights = normal(rows) + 5, np.ones(rows)
    data[: rows * 3 // 5], weights[: rows * 3 // 5] = 1e12, 0
    model = PCA().fit(contain(data), sample_weight=weights)
    assert_allclose(
        model.explained_variance_, PCA().fit(data[weights > 0]).explained_variance_, rtol=1e-10
    )


@pytest.mark.parametrize("side", [Covariance, Gram])
@pytest.mark.parametrize("contain", [np.asarray, np.asfortranarray, sp.csr_array, sp.csc_array])
@pytest.mark.parametrize("scaling", [Scaling(), Scaling(scale=True), Scaling(centre=False)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("density", [0.03, 0.5])
def test_operators(side, contain, scaling, weighted, density):
    rng = np.random.default_rng(0)
    values = rng.standard_normal((900, 610)) * (rng.random((900, 610)) < density)
    values[:, 0] += 1000
    weights = rng.random(900) * 3 if weighted else np.ones(900)
    matrix = values - np.average(values, axis=0, weights=weights) * scaling.centre
    matrix *= np.sqrt(weights)[:, None]
    if scaling.scale:
        matrix /= np.linalg.norm(matrix, axis=0)
    matrix /= np.linalg.norm(matrix)
    expected = matrix.T @ matrix if side is Covariance else matrix @ matrix.T

    rows = as_rows(contain(values), weights if weighted else None)
    operator = side.of(Standardized.of(rows, moments_of(rows, DOUBLE), scaling))
    vectors = rng.standard_normal((operator.dim, 19))
    images, size = expected @ vectors, np.abs(expected).max()
    assert_allclose(operator @ vectors, images, atol=1e-11 * size)
    assert_allclose(
        operator.in_single() @ vectors.astype("f4"), images, atol=1e-5 * np.abs(images).max()
    )
    assert_allclose(operator.product(DOUBLE).matrix, expected, atol=1e-12 * size)
    factor = operator.factor()
    assert_allclose(factor.T @ factor, expected, atol=1e-12 * size)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32])
@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_compiled_products_take_any_stored_type(dtype, index):
    dense = np.random.default_rng(0).poisson(0.99 ** np.arange(300), (1000, 300)).astype(dtype)
    data = sp.csr_array(dense)
    data.indices, data.indptr = data.indices.astype(index), data.indptr.astype(index)
    model = PCA(3, svd_solver="krylov").fit(data)
    assert_allclose(model.transform(data), centred(dense) @ model.components_.T, atol=1e-6)
    assert_allclose(model.explained_variance_, PCA(3).fit(dense).explained_variance_, rtol=1e-5)
