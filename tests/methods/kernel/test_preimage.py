"""From scores back to rows."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn import decomposition

import eigenlens as el
from tests.datasets import mnist
from tests.methods.kernel.oracle import NAMED, assert_close
from tests.oracle import normal

DATA, NEW = np.split(normal(340) + 1, [300])


def rebuilt(model, rows):
    return model.inverse_transform(model.transform(rows))


def test_the_linear_kernel_is_inverted_exactly():
    assert_allclose(rebuilt(el.KernelPCA().fit(DATA + 1000), NEW + 1000), NEW + 1000, rtol=1e-14)
    assert_allclose(rebuilt(el.KernelPCA(2).fit(DATA), NEW), rebuilt(el.PCA(2).fit(DATA), NEW))


@pytest.mark.parametrize("shift", [1000, 1e9])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "laplacian"])
def test_it_shifts_along(kernel, shift):
    model = el.KernelPCA(8, kernel=kernel, gamma=0.05)
    plain = rebuilt(model.fit(DATA), NEW)
    assert_close(rebuilt(model.fit(DATA + shift), NEW + shift) - shift, plain, 1e-4)


@pytest.mark.parametrize("kind", [np.array, sp.csr_array])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("landmarks", [None, 250])
def test_every_rbf_component_gives_the_rows_back(kind, scale, landmarks, stay_sparse):
    model = el.KernelPCA(kernel="rbf", gamma=0.02, scale=scale, n_landmarks=landmarks)
    assert_close(rebuilt(model.fit(kind(DATA)), kind(NEW)), NEW, 1e-4)


@pytest.mark.parametrize("gamma", [1e-5, 0.05, 1])
def test_an_rbf_preimage_is_nearer_its_aim_than_the_points_around_it(gamma):
    model = el.KernelPCA(2, kernel="rbf", gamma=gamma).fit(DATA)
    scores = model.transform(NEW)
    weights = scores @ (model.eigenvectors_ / np.sqrt(model.eigenvalues_)).T + 1 / len(DATA)

    def nearness(points):
        return (weights * np.expm1(-gamma * ((points[:, None] - DATA) ** 2).sum(axis=2))).sum(
            axis=1
        )

    found = model.inverse_transform(scores)
    for step in (*np.eye(3) / 1000, *np.eye(3) / -1000):
        assert (nearness(found + step) < nearness(found)).all()
    assert all((nearness(np.tile(row, (40, 1))) <= nearness(found)).all() for row in DATA)


@pytest.mark.filterwarnings("ignore::eigenlens.KernelWarning")
@pytest.mark.parametrize("gamma", [0.05, 5, 1e6])
def test_a_vanishing_denominator_is_safe(gamma):
    model = el.KernelPCA(5, kernel="rbf", gamma=gamma).fit(DATA)
    scores = np.vstack([model.transform(NEW + 1e6), np.zeros(5), normal(9, [1e6] * 5)])
    assert np.abs(model.inverse_transform(scores)).max() < 30


@pytest.mark.parametrize("kernel", sorted(set(NAMED) - {"linear", "rbf"}))
@pytest.mark.parametrize("kind", [np.array, sp.csr_array])
def test_the_learned_map_rebuilds_new_rows(kernel, kind):
    data, new = DATA + 5, NEW + 5
    given = {"n_components": 5, "kernel": kernel, "gamma": 0.005}
    error = np.mean((rebuilt(el.KernelPCA(**given).fit(kind(data)), new) - new) ** 2)
    assert error < 0.2 * new.var(axis=0).mean() or kernel == "cosine"  # It forgets lengths.
    if kernel in ("poly", "cosine"):
        theirs = decomposition.KernelPCA(**given, fit_inverse_transform=True).fit(data)
        assert error < np.mean((rebuilt(theirs, new) - new) ** 2)


@pytest.mark.parametrize("noise", [0.25, 0.5])
def test_denoising_digits_beats_a_tuned_ridge(shared, noise):
    digits = mnist()[59_000:60_100] / 255
    training, clean = digits[:1000], digits[1000:]
    noisy = clean + noise * np.random.default_rng(0).standard_normal(clean.shape)
    ours = el.KernelPCA(128, kernel="rbf", gamma="median").fit(training)
    given = {"kernel": "rbf", "gamma": ours.gamma_, "fit_inverse_transform": True}
    others = [decomposition.KernelPCA(128, alpha=alpha, **given) for alpha in (1e-6, 1e-2, 1)]
    error = np.mean((rebuilt(ours, noisy) - clean) ** 2)
    for other in others:
        assert error < np.mean((rebuilt(other.fit(training), noisy) - clean) ** 2)


def test_the_learned_map_passes_over_empty_columns():
    narrow = sp.csr_array(DATA)
    wide = sp.csr_array((narrow.data, narrow.indices * 10**5, narrow.indptr), (300, 10**6))
    found = rebuilt(el.KernelPCA(3, kernel="cosine").fit(wide), wide[:2])
    assert np.count_nonzero(found) == 6
    assert_close(
        found[:, :: 10**5][:, :3],
        rebuilt(el.KernelPCA(3, kernel="cosine").fit(DATA), DATA[:2]),
        1e-4,
    )


def test_a_precomputed_kernel_has_no_way_back():
    with pytest.raises(el.InputError, match="no rows"):
        rebuilt(el.KernelPCA(2, kernel="precomputed").fit(DATA @ DATA.T), NEW @ DATA.T)
