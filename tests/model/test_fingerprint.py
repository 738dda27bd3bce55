"""A model knows how it was fitted, and on what."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy import stats

import eigenlens as el
from tests.oracle import normal

DATA, OTHER = (normal(300, [5, 3, 2, 1], seed) + 40 for seed in (0, 1))
NOT_THESE = "not on these"


@pytest.mark.parametrize(
    "model",
    [
        el.PCA(2, scale=True),
        el.TruncatedSVD(2),
        el.IncrementalPCA(2),
        el.ProbabilisticPCA(2, solver="em"),
        el.KernelPCA(2, kernel="rbf", gamma="median"),
        el.FastICA(1),
        el.HebbianPCA(2),
    ],
    ids=repr,
)
def test_it_tells_its_rows_from_others_like_them(model):
    model.fit(DATA)
    assert NOT_THESE not in el.report(model, DATA[::-1].round(3).astype(np.float32)).findings
    assert NOT_THESE in el.report(model, OTHER).findings


@pytest.mark.parametrize("unstored", ["zero", "missing"])
def test_and_so_around_gaps(unstored):
    own, other = (np.where(normal(300, np.ones(4), 2) > 1, np.nan, each) for each in (DATA, OTHER))
    if unstored == "missing":
        own, other = (sp.csr_array(np.nan_to_num(each)) for each in (own, other))
    model = el.ProbabilisticPCA(2, scale=True, unstored=unstored).fit(own)
    assert el.monitor(model, own).t2_limit > 0
    with pytest.raises(el.InputError, match="means and variances"):
        el.monitor(model, other)


@pytest.mark.parametrize("kind", [el.PCA, el.IncrementalPCA, el.ProbabilisticPCA])
@pytest.mark.parametrize("weights", [np.linspace(0.5, 1.5, 300), np.arange(300) > 0])
def test_a_weighted_fit_is_described_only_with_its_weights(kind, weights):
    model = kind(2).fit(DATA, sample_weight=weights)
    for ask in el.describe, el.stability, el.monitor:
        with pytest.raises(el.InputError, match="sample_weight"):
            ask(model, DATA)
    assert el.describe(model, DATA, weights).scores.shape == (300, 2)
    assert el.describe(model, OTHER[:50]).scores.shape == (50, 2)
    assert el.describe(kind(2).fit(DATA, sample_weight=np.ones(300)), DATA)


@pytest.mark.parametrize("ddof", [0, 1, 2, 30])
def test_ddof_feeds_the_limits(ddof, tmp_path):
    el.save(el.PCA(2, ddof=ddof).fit(DATA), tmp_path / "model.npz")
    limit = 2 * 301 * (300 - ddof) / (300 * 298) * stats.f.ppf(0.99, 2, 298)
    assert_allclose(el.monitor(el.load(tmp_path / "model.npz"), DATA).t2_limit, limit)


def test_a_network_takes_limits_from_a_part_of_its_stream():
    network = el.HebbianPCA(2, forgetting_factor=0.999).partial_fit(DATA).partial_fit(OTHER)
    assert el.monitor(network, OTHER).t2_limit > 0
    with pytest.raises(el.InputError, match="training data"):
        el.monitor(network, (OTHER - 40) * 3 + 40)


def test_standardised_tables_are_told_apart_by_their_scores():
    linked, free = (stats.zscore(each) for each in (DATA.cumsum(axis=1), OTHER))
    model = el.PCA(4).fit(linked)
    assert el.monitor(model, linked).t2_limit > 0
    with pytest.raises(el.InputError, match="times the variance"):
        el.monitor(model, free)


def test_a_constant_column_may_come_in_the_other_precision():
    data = np.column_stack([DATA, np.full(300, 0.1)])
    assert el.monitor(el.PCA(2).fit(data.astype(np.float32)), data).t2_limit > 0


def test_edited_names_are_used_and_saved(tmp_path):
    model, frame = el.PCA(2).fit(DATA), pd.DataFrame(DATA, columns=list("wxyz"))
    model.feature_names_in_ = np.array(list("wxyz"), object)
    el.save(model, tmp_path / "model.npz")
    scores = el.load(tmp_path / "model.npz").transform(frame.iloc[:, ::-1])
    assert_allclose(scores, (DATA - model.mean_) @ model.components_.T)


@pytest.mark.parametrize("kind", [el.PCA, el.KernelPCA, el.ProbabilisticPCA])
def test_a_warning_points_at_the_callers_line(kind):
    model = kind(2).fit(pd.DataFrame(DATA, columns=list("wxyz")))
    with pytest.warns(UserWarning, match="valid feature names") as caught:
        model.transform(DATA)
    assert caught[0].filename == __file__


def test_an_uncentred_fit_is_described_by_shares_of_its_sum_of_squares():
    squares = np.linalg.svd(DATA - 39, compute_uv=False) ** 2
    found = el.describe(el.TruncatedSVD(2).fit(DATA - 39), DATA - 39).variance["percent"]
    assert_allclose(found, 100 * squares[:2] / squares.sum())


def test_a_model_of_an_array_takes_a_frames_labels():
    frame = pd.DataFrame(DATA, columns=list("abcd"))
    watch = el.monitor(el.PCA(2).fit(DATA), frame)
    assert_allclose(watch.check(frame.iloc[:, ::-1]).t2, watch.check(DATA).t2)
