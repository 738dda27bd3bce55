"""Inputs on which kernel PCA commonly goes wrong in silence."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import eigenlens as el
from eigenlens.methods.kernel import exact as exact_kernel
from tests.methods.kernel.oracle import assert_close, kernel_matrix, textbook
from tests.oracle import normal

Y = normal(1000)
sizes = pytest.mark.parametrize("size", [100, 1000])


def assert_exact(data, count=4, limit=1e-8, **kernel):
    model = el.KernelPCA(count, **kernel).fit(data)
    assert_allclose(
        model.eigenvalues_, textbook(kernel.pop("kernel"), data, count, **kernel)[0], rtol=limit
    )
    assert model.certificate_.converged
    return model


@sizes
@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("kind", [np.array, sp.csr_array])
def test_a_large_offset(kernel, kind, size, stay_sparse):
    data = Y[:size] + np.array([1.7e9, 0, 0])
    model = assert_exact(kind(data), kernel=kernel)
    assert_close(
        model.transform(data[:9] + 0.5), textbook(kernel, data, 4, data[:9] + 0.5)[2], 1e-5
    )


@pytest.mark.parametrize("far", [slice(1), slice(400)])
@pytest.mark.parametrize("distance", [1e3, 1e6, 1e9])
def test_an_outlier_or_a_distant_cluster(far, distance, tiles):
    data = Y.copy()
    data[far, 0] += distance
    assert_exact(data, kernel="rbf", gamma=0.5)


def test_a_polynomial_of_offset_data(tiles):
    assert_exact(Y + 30, 3, kernel="poly")


@sizes
def test_the_rank_of_a_float32_linear_kernel(size):
    data = (Y[:size] + 100).astype(np.float32)
    model = el.KernelPCA().fit(data)
    assert model.n_components_ == 3
    assert model.transform(data).dtype == np.float32
    assert el.KernelPCA(kernel="precomputed").fit(data @ data.T).n_components_ == 3


@pytest.mark.filterwarnings("ignore::eigenlens.KernelWarning")
@sizes
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "sigmoid"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_tiny_gamma(kernel, dtype, size, tiles):
    assert_exact(
        Y[:size].astype(dtype), 3, 1e-5 if dtype == np.float32 else 1e-8, kernel=kernel, gamma=1e-9
    )


@sizes
def test_a_sigmoid_kernel_keeps_its_positive_part(size):
    values = textbook("sigmoid", Y[:size], size)[0]
    assert values[-1] < -0.1 * values[0]
    model = el.KernelPCA(kernel="sigmoid").fit(Y[:size])
    assert_allclose(model.eigenvalues_, values[: model.n_components_], rtol=1e-8, atol=1e-12)
    assert values[model.n_components_] < 1e-11
    assert model.explained_variance_ratio_.sum() <= 1 + 1e-12
    assert_exact(Y[:size], 10, kernel="sigmoid")


@pytest.mark.parametrize(
    ("size", "gamma", "limit"), [(300, 1, 1e-8), (1300, 1, 1e-8), (1300, 0.005, 1e-8)]
)
def test_shares_of_an_indefinite_kernel_are_of_its_positive_part(size, gamma, limit):
    data = normal(size, [1] * 4)
    values, positive, _ = textbook("sigmoid", data, 3, gamma=gamma)
    for count in (1, 3):
        model = el.KernelPCA(count, kernel="sigmoid", gamma=gamma).fit(data)
        assert_allclose(model.explained_variance_ratio_, values[:count] / positive, rtol=limit)


@pytest.mark.parametrize("width", [4, 100])
def test_on_many_rows_that_part_is_estimated_within_a_percent(width, monkeypatch):
    monkeypatch.setattr(exact_kernel, "_WHOLE_SPECTRUM", 1200)
    data = normal(1500, [3] * width)
    values, positive, _ = textbook("sigmoid", data, 1, gamma=1 / width)
    model = el.KernelPCA(1, kernel="sigmoid").fit(data)
    assert_allclose(model.explained_variance_ratio_, values / positive, rtol=0.01)


def test_a_timestamp_makes_the_cosine_kernel_constant():
    with pytest.warns(el.KernelWarning, match="constant.*scale=True"):
        el.KernelPCA(3, kernel="cosine").fit(np.column_stack([Y, 1.7e9 + np.arange(1000)]))


def test_a_kernel_with_no_positive_trace():
    matrix = -kernel_matrix("linear", Y[:400], Y[:400]) + np.outer(Y[400:800, 2], Y[400:800, 2])
    model = el.KernelPCA(0.9, kernel="precomputed").fit(matrix)
    assert_allclose(model.explained_variance_ratio_, [1])
    assert np.count_nonzero(model.set_params(n_components=4).fit(matrix).eigenvalues_) == 1


@sizes
@pytest.mark.parametrize("gamma", [3e3, 1e9])
def test_nearly_the_identity(size, gamma, tiles):
    with pytest.warns(el.KernelWarning, match="gamma=.* identity.*scale=True"):
        assert_exact(Y[:size], kernel="rbf", gamma=gamma)


def test_more_repeated_eigenvalues_than_a_block_is_wide(tiles):
    with pytest.warns(el.KernelWarning, match="identity"):
        model = el.KernelPCA(45, kernel="rbf", gamma=1e9).fit(np.vstack([Y, Y[:40]]))
    assert_allclose(model.eigenvalues_[:39], 2)


@sizes
def test_nearly_constant(size):
    with pytest.warns(el.KernelWarning, match="gamma=.* constant"):
        assert_exact(Y[:size], 3, kernel="rbf", gamma=1e-20)
    with pytest.warns(el.KernelWarning, match="constant"):
        model = el.KernelPCA(2, kernel="sigmoid").fit(Y[:size] + 100)
    assert not model.transform(Y).any()


@pytest.mark.filterwarnings("ignore::eigenlens.KernelWarning")
@pytest.mark.parametrize("rows", [1, 5, 700])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "cosine"])
@pytest.mark.parametrize("landmarks", [None, 4])
def test_identical_rows(rows, kernel, landmarks):
    data = np.tile([0.1, 7.0], (rows, 1))
    model = el.KernelPCA(1, kernel=kernel, gamma="median", n_landmarks=landmarks)
    scores = model.fit_transform(data)
    assert not scores.any()
    assert not model.explained_variance_ratio_.any()
    assert_allclose(model.inverse_transform(scores), data)
    assert model.set_params(n_components=None).fit_transform(data).shape == (rows, 0)
