from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_equal
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator

import eigenlens as el

DIGITS = load_digits().data
RANDOM_STARTS = "k-means draws its starts from rows, so weights and repeats start differently"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_check_estimator():
    weights = "check_sample_weight_equivalence_on_{}_data".format
    excused = {weights(kind): RANDOM_STARTS for kind in ("dense", "sparse")}
    results = check_estimator(el.PCAKMeans(2, n_init=2), expected_failed_checks=excused)
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.parametrize(
    ("data", "scale"),
    [(DIGITS + 1e9, False), (DIGITS.astype(np.uint8), False), (sp.csr_array(DIGITS), True)],
    ids=["offset", "uint8", "sparse"],
)
@pytest.mark.parametrize("weights", [None, np.arange(len(DIGITS)) % 3], ids=["plain", "weighted"])
def test_the_centres_and_the_cost_are_in_the_original_space(data, scale, weights):
    model = el.PCAKMeans(10, 8, scale=scale, n_init=2).fit(data, sample_weight=weights)
    labels, each = model.labels_, np.ones(len(DIGITS)) if weights is None else weights
    centres = np.array(
        [np.average(DIGITS[labels == at], 0, each[labels == at]) for at in range(10)]
    )
    cost = each @ np.sum(((DIGITS - centres[labels]) / (model.scale_ if scale else 1)) ** 2, axis=1)
    assert_allclose(model.cluster_centers_, centres + data.min(), rtol=1e-15, atol=1e-9)
    assert_allclose([model.inertia_, -model.score(data, sample_weight=weights)], cost, 1e-9)
    assert_equal(model.predict(data), labels)
    assert (np.diff(np.bincount(labels, each)) <= 0).all()


def test_it_costs_under_one_percent_more_than_k_means_on_every_column():
    assert (
        el.PCAKMeans(10).fit(DIGITS).inertia_
        < 1.01 * KMeans(10, n_init=10, random_state=0).fit(DIGITS).inertia_
    )


@pytest.mark.parametrize(
    ("sizes", "centres"),
    [
        ([20_000, 20_000, 20_000], [0, 20, 40]),
        ([50_000, 50_000, 2], [0, 20, 3000]),  # A sample would miss the last.
        ([20_000, 20_000, 20_000], [0, 20, 1e6]),  # float32 would merge the first two.
    ],
)
def test_planted_clusters_are_found_among_many_rows(sizes, centres):
    data, truth = make_blobs(sizes, centers=np.outer(centres, [1, 0.5, 0]), random_state=0)
    assert adjusted_rand_score(el.PCAKMeans(3, n_init=2).fit_predict(data), truth) == 1


def test_there_are_no_more_clusters_than_points():
    with pytest.warns(UserWarning, match="only 2 different points"):
        assert el.PCAKMeans(3).fit([[0, 0], [1, 1]] * 5).cluster_centers_.shape == (2, 2)
    with pytest.raises(el.InputError, match="n_samples=2"):
        el.PCAKMeans(3).fit([[0, 0], [1, 1]])


def test_a_saved_model_assigns_alike(tmp_path):
    el.save(model := el.PCAKMeans(4, n_init=1).fit(DIGITS), tmp_path / "model.npz")
    loaded = el.load(tmp_path / "model.npz")
    assert (loaded.get_params(), loaded.inertia_) == (model.get_params(), model.inertia_)
    assert_equal(loaded.predict(DIGITS), model.labels_)


def test_clusters_of_format_1_still_open():
    """Fitted on (0, 1), (0, -1), (0, 0), (10, 1) and (10, -1)."""
    model = el.load(Path(__file__).parents[1] / "modelfile/format-1-clusters.npz")
    assert_allclose(model.cluster_centers_, [[0, 0], [10, 0]])
    assert (model.predict([[9, 5], [1, 5]]).tolist(), model.inertia_) == ([1, 0], 4)
