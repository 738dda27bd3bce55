"""Nyström's approximation."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import Nystroem

import eigenlens as el
from eigenlens.methods.kernel import nystrom
from tests.methods.kernel.oracle import assert_close, centred, kernel_matrix, textbook
from tests.oracle import normal

DATA, NEW = np.split(normal(1240, [3, 2, 1.5, 1, 0.7, 0.5]) + 1, [1200])


@pytest.mark.parametrize("late", [0, np.inf])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly"])
def test_it_is_pca_within_the_landmarks_and_says_what_is_left_out(monkeypatch, kernel, late):
    monkeypatch.setattr(nystrom, "_LATE_WHITENING", late)
    model = el.KernelPCA(5, kernel=kernel, gamma=0.05, n_landmarks=50).fit(DATA)
    landmarks = model.X_fit_
    assert landmarks.shape == (50, 6)

    def about_the_first(rows):
        matrix = kernel_matrix(kernel, np.vstack([landmarks[0], rows]), landmarks, 0.05)
        return (matrix[1:, 1:] - matrix[1:, :1] - matrix[0, 1:] + matrix[0, 0]).astype(float)

    whitening = np.linalg.inv(np.linalg.cholesky(about_the_first(landmarks[1:]))).T
    pca = PCA(5, svd_solver="full").fit(about_the_first(DATA) @ whitening)
    assert_allclose(model.explained_variance_, pca.explained_variance_, rtol=1e-8)
    assert_close(
        abs(model.transform(NEW)), abs(pca.transform(about_the_first(NEW) @ whitening)), 1e-7
    )

    values, trace, _ = textbook(kernel, DATA, 5, gamma=0.05)
    certificate = model.certificate_
    missing = 1 - (about_the_first(DATA) @ whitening).var(axis=0).sum() * len(DATA) / trace
    assert missing <= certificate.left_out <= 1.5 * missing
    assert (model.eigenvalues_ <= values).all()
    assert (values / model.eigenvalues_ - 1 <= certificate.errors).all()
    assert not certificate.converged
    assert "trace left out" in str(certificate)


@pytest.mark.parametrize(("kernel", "rank"), [("poly", 27), ("cosine", 6)])
def test_a_kernel_of_low_rank_needs_few_and_is_exact(kernel, rank):
    model = el.KernelPCA(5, kernel=kernel, degree=2, n_landmarks=200).fit(DATA)
    values, _, expected = textbook(kernel, DATA, 5, NEW, degree=2)
    assert rank < len(model.X_fit_) < 2 * rank
    assert model.certificate_.converged
    assert_allclose(model.eigenvalues_, values, rtol=1e-8)
    assert_close(abs(model.transform(NEW)), abs(expected), 1e-7)


@pytest.mark.filterwarnings("ignore::eigenlens.KernelWarning")
@pytest.mark.parametrize("gamma", [1e-12, 1e-3, 0.1])
def test_a_smooth_kernel_far_from_zero(gamma):
    data = DATA[:, :2] + 1e9
    model = el.KernelPCA(2, kernel="rbf", gamma=gamma, n_landmarks=600).fit(data)
    assert_allclose(model.eigenvalues_, textbook("rbf", data, 2, gamma=gamma)[0], rtol=1e-8)


@pytest.mark.filterwarnings("ignore::eigenlens.KernelWarning")
@pytest.mark.parametrize("offset", [1e4, 1e5, 1e6])
def test_the_certificate_counts_the_kernels_rounding(offset):
    model = el.KernelPCA(3, kernel="poly", degree=1, n_landmarks=50).fit(DATA + offset)
    errors = np.abs(textbook("linear", DATA, 3)[0] / 6 / model.eigenvalues_ - 1)
    assert (errors <= model.certificate_.errors).all()


def test_it_is_closer_than_uniform_landmarks():
    exact = textbook("rbf", DATA, 5, gamma=0.05)[0]
    for seed in range(3):
        ours = el.KernelPCA(5, kernel="rbf", gamma=0.05, n_landmarks=100, random_state=seed)
        features = Nystroem(gamma=0.05, n_components=100, random_state=seed).fit_transform(DATA)
        theirs = PCA(5).fit(features).singular_values_ ** 2
        assert (exact - ours.fit(DATA).eigenvalues_).sum() < (exact - theirs).sum()


@pytest.mark.parametrize("landmarks", [None, 40])
@pytest.mark.parametrize("place", ["streamed", "dask", "sparse", "sparse dask"])
def test_the_result_does_not_depend_on_where_the_rows_are(tmp_path, place, landmarks):
    data = normal(1000 if landmarks is None else 12_000, [3, 2, 1])
    np.save(tmp_path / "data.npy", data)
    given = {
        "streamed": lambda: el.read(tmp_path / "data.npy", memory="50kB"),
        "dask": lambda: da.from_array(data, chunks=(700, 2)),
        "sparse": lambda: sp.csr_array(data),
        "sparse dask": lambda: da.from_array(data, chunks=(700, 3)).map_blocks(sp.csr_array),
    }[place]()
    model = el.KernelPCA(3, kernel="rbf", gamma="median", scale=True, n_landmarks=landmarks)
    expected = model.fit_transform(data)
    assert_close(np.asarray(model.fit_transform(given)), expected, 1e-6)


def test_a_share():
    model = el.KernelPCA(0.8, kernel="rbf", gamma=0.05, n_landmarks=150).fit(DATA)
    shares = model.explained_variance_ratio_
    assert shares[:-1].sum() <= 0.8 < shares.sum()
    matrix = kernel_matrix("rbf", DATA, DATA, 0.05)
    assert_allclose(model.eigenvalues_ / shares, centred(matrix, matrix).trace(), rtol=1e-3)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_components": 0.99, "kernel": "rbf"}, "landmarks hold .* Raise n_landmarks"),
        ({"n_components": 10, "kernel": "rbf"}, "at most 9 components"),
        ({"kernel": "sigmoid"}, "negative eigenvalues"),
        ({"kernel": "poly", "coef0": -1}, "negative eigenvalues"),
        ({"kernel": lambda x, y: np.tanh(x @ y)}, "negative eigenvalues"),
    ],
)
def test_what_landmarks_cannot_give(parameters, message):
    with pytest.raises(el.InputError, match=message):
        el.KernelPCA(n_landmarks=10, **parameters).fit(DATA[:200])
