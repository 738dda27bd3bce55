"""Hand calculations, R's prcomp, and real data sets."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from eigenlens import PCA
from tests import datasets
from tests.oracle import ROUTES, assert_contract, centred
from tests.scoring import exact_variances

CROSS = np.array([[4, 0], [0, 1], [-4, 0], [0, -1]])
TILTED = np.array([[4, 2], [-4, 0], [2, 0], [-2, -2]])


@pytest.mark.parametrize("solver", ["auto", *ROUTES])
def test_hand_calculations(solver):
    cross = PCA(ddof=0, svd_solver=solver).fit(CROSS)
    assert_allclose(cross.explained_variance_, [8, 0.5], rtol=1e-12)
    assert_allclose(100 * cross.explained_variance_ratio_, [94.1, 5.9], atol=0.05)
    tilted = PCA(ddof=0, svd_solver=solver).fit(TILTED)
    assert_allclose(tilted.explained_variance_, [11, 1], rtol=1e-12)
    assert_allclose(tilted.components_[0], np.array([3, 1]) / 10**0.5, rtol=1e-12)


def test_the_power_methods_error_shrinks_elevenfold_a_step():
    models = [PCA(1, ddof=0, svd_solver="power", iterated_power=n).fit(TILTED) for n in range(7)]
    axes = np.array([model.components_[0] for model in models])
    tangents = np.abs(axes @ [-1, 3] / (axes @ [3, 1]))
    assert_allclose(tangents[:-1] / tangents[1:], 11, rtol=1e-6)


@pytest.mark.parametrize("name", ["usarrests", "iris", "wine", "gasoline_nir"])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("solver", ["auto", "full", "covariance_eigh", "gram"])
def test_prcomp(shared, name, scale, solver):
    reference = json.loads((shared / f"reference/prcomp_{name}.json").read_text())
    answer = reference["scaled" if scale else "unscaled"]
    table = pd.read_csv(shared / f"data/{name}.csv")[reference["columns"]]
    model = PCA(scale=scale, svd_solver=solver).fit(table)
    rotation = np.array(answer["rotation"])
    count, real = rotation.shape[1], min(len(table) - 1, table.shape[1])
    signs = np.sign(np.sum(model.components_[:count].T * rotation, axis=0))
    assert_allclose(model.explained_variance_[:real] ** 0.5, answer["sdev"][:real], rtol=1e-9)
    assert_allclose(model.components_[:count].T * signs, rotation, atol=1e-9)
    assert_allclose(model.mean_, answer["center"], rtol=1e-9)
    scores = model.transform(table[:10])[:, :count] * signs
    assert_allclose(scores, answer["scores_head"], atol=1e-9 * answer["sdev"][0])
    if scale:
        assert_allclose(model.scale_, answer["scale"], rtol=1e-9)


def test_weights_as_in_factominer(shared):
    reference = json.loads((shared / "reference/factominer_decathlon_weighted.json").read_text())
    table = pd.read_csv(shared / "data/decathlon.csv", index_col=0).iloc[:, :10]
    model = PCA(scale=True, ddof=0).fit(table, sample_weight=reference["row_weights"])
    expected = reference["eig"]["eigenvalue"]
    assert_allclose(model.explained_variance_[: len(expected)], expected, rtol=1e-9)


@pytest.fixture(scope="module")
def digits(shared):
    images = datasets.mnist()[:60_000]
    return images, np.linalg.svd(centred(images), compute_uv=False) ** 2 / (len(images) - 1)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
@pytest.mark.parametrize(("n_components", "count"), [(0.95, 154), (50, 50), (None, 784)])
def test_mnist(digits, dtype, n_components, count):
    images, variances = digits
    data = images.astype(dtype)
    model = PCA(n_components).fit(data)
    assert model.n_components_ == count
    assert_contract(model, data, variances)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
def test_orl_faces(shared, dtype):
    faces = datasets.orl_faces().astype(dtype)
    assert_contract(PCA(50).fit(faces), faces)


@pytest.mark.parametrize("name", ["newsgroups", "pbmc3k"])
def test_sparse_counts(shared, name):
    data = datasets.log_counts(name)
    model = PCA(50).fit(data)
    assert model.certificate_.converged
    assert_allclose(model.explained_variance_, exact_variances(data, 50), rtol=1e-8)
    mean, axes = np.asarray(data.mean(axis=0)).ravel(), model.components_.T
    scores = data @ axes - mean @ axes
    assert_allclose(model.transform(data), scores, atol=1e-10)
    images = data.T @ scores / (data.shape[0] - 1)
    residuals = np.linalg.norm(images / model.explained_variance_ - axes, axis=0)
    assert residuals.max() <= 1e-6
    assert (residuals <= 1.01 * model.certificate_.residuals).all()


def test_average_referenced_eeg_loses_one_rank(shared):
    signals = np.load(shared / "data/eeg_eeglab.npz")["X"]
    for stored in (signals, np.asfortranarray(signals)):  # Their means round differently.
        model = PCA().fit(stored - stored.mean(axis=1, keepdims=True))
        assert np.count_nonzero(model.explained_variance_) == 31
    assert np.count_nonzero(PCA().fit(signals).explained_variance_) == 32
