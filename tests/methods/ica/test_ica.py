"""FastICA against planted sources, R, scikit-learn and derivatives taken by hand."""

import json
from itertools import combinations

import array_api_strict
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import sklearn.decomposition
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes, load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

import eigenlens as el
from eigenlens.runtime import memory
from tests.oracle import CONTAINERS, exact
from tests.planted import mixture
from tests.scoring import gradient

ALGORITHMS = ("auto", "parallel", "deflation", "picard")
SOURCES, DATA = mixture(4000, "luqs", seed=3)
gaussian_is_fine = pytest.mark.filterwarnings("ignore::eigenlens.SeparationWarning")


def matches(true, found):
    """Each true source's best correlation."""
    count = true.shape[1]
    return np.abs(np.corrcoef(true.T, np.asarray(found).T)[:count, count:]).max(axis=1)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_planted_sources_come_back_from_every_seed_where_pca_fails(algorithm):
    assert matches(SOURCES, el.PCA().fit_transform(DATA)).min() < 0.9
    for seed in range(100):
        model = el.FastICA(algorithm=algorithm, random_state=seed)
        assert matches(SOURCES, model.fit_transform(DATA)).min() > 0.99
        assert model.certificate_.converged


def test_a_hundred_different_mixtures():
    for seed in range(100):
        sources, data = mixture(10_000, "luqs", seed)
        if np.abs(np.corrcoef(sources.T) - np.eye(4)).max() < 0.05:  # Two waves may beat together.
            assert matches(sources, el.FastICA().fit_transform(data)).min() > 0.99


CONTRASTS = {
    "logcosh": ({}, np.tanh, lambda y: 1 - np.tanh(y) ** 2),
    "alpha": (
        {"fun_args": {"alpha": 2}},
        lambda y: np.tanh(2 * y),
        lambda y: 2 / np.cosh(2 * y) ** 2,
    ),
    "exp": (
        {"fun": "exp"},
        lambda y: y * np.exp(-y * y / 2),
        lambda y: (1 - y * y) * np.exp(-y * y / 2),
    ),
    "cube": ({"fun": "cube"}, lambda y: y**3, lambda y: 3 * y * y),
    "callable": (
        {
            "fun": lambda y, a: (np.arctan(a * y), (a / (1 + (a * y) ** 2)).mean(-1)),
            "fun_args": {"a": 2},
        },
        lambda y: np.arctan(2 * y),
        lambda y: 2 / (1 + 4 * y * y),
    ),
}


@pytest.mark.parametrize("tol", [1e-4, 1e-6, 1e-10])
@pytest.mark.parametrize("algorithm", ["auto", "picard"])
@pytest.mark.parametrize("name", CONTRASTS)
def test_the_certificate_bounds_the_true_gradient(name, algorithm, tol):
    given, g, slope = CONTRASTS[name]
    model = el.FastICA(tol=tol, algorithm=algorithm, **given)
    found = model.fit_transform(DATA)
    assert gradient(found, g, slope) - 1e-14 <= model.certificate_.residuals.max() <= tol
    assert matches(SOURCES, found).min() > 0.99


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_start_on_a_saddle_is_left(algorithm):
    """The square is symmetric, so the gradient is exactly 0 on its diagonals."""
    levels = np.linspace(-1, 1, 30)
    square = np.stack(np.meshgrid(levels, levels), axis=-1).reshape(-1, 2) / levels.std()
    model = el.FastICA(whiten=False, algorithm=algorithm, w_init=[[1, 1], [-1, 1]])
    assert matches(square, model.fit_transform(square)).min() > 0.9999
    assert "left a saddle" in model.certificate_.reason


def test_two_uniform_sources_are_separated_from_every_seed():
    sources, data = mixture(1000, "uu")
    for seed in range(400):
        assert matches(sources, el.FastICA(random_state=seed).fit_transform(data)).min() > 0.99


@gaussian_is_fine
@pytest.mark.parametrize("seed", range(10))
def test_diabetes_converges_to_where_no_turn_of_a_pair_does_better(seed):
    found = el.FastICA(random_state=seed).fit_transform(load_diabetes().data)
    assert gradient(found) < 1e-4
    signs = np.sign((1 - np.tanh(found) ** 2 - found * np.tanh(found)).mean(axis=0))
    for pair in map(list, combinations(range(10), 2)):
        heights = [
            np.log(
                np.cosh(found[:, pair] @ [[np.cos(a), np.sin(a)], [-np.sin(a), np.cos(a)]])
            ).mean(axis=0)
            @ signs[pair]
            for a in (-0.03, 0, 0.03)
        ]
        assert heights[0] + heights[2] > 2 * heights[1]


def test_many_sub_gaussian_sources_do_not_settle_as_noise():
    restarted = 0
    for seed in range(12):
        sources, data = mixture(2500, "lu" * 25, seed)
        model = el.FastICA(algorithm="picard", random_state=seed)
        assert matches(sources, model.fit_transform(data)).min() > 0.9
        restarted += "new start" in model.certificate_.reason
    assert restarted


def test_long_data_is_rehearsed_on_a_sample_and_a_loose_tolerance_still_separates():
    sources, data = mixture(30_000, "lu" * 6)
    for tol, least in ((1e-4, 0.999), (0.01, 0.95)):
        assert matches(sources, el.FastICA(tol=tol).fit_transform(data)).min() > least


def test_another_seed_gives_the_same_order_and_signs():
    first, second = (el.FastICA(random_state=seed).fit(DATA) for seed in (1, 2))
    assert_allclose(first.transform(DATA), second.transform(DATA), atol=2e-3)
    assert (np.diff(first.explained_variance_) < 0).all()
    assert_array_equal(first.components_.max(axis=1), np.abs(first.components_).max(axis=1))
    assert_array_equal(el.FastICA().fit_transform(DATA), el.FastICA().fit(DATA).transform(DATA))


@pytest.mark.parametrize("scale", [False, True])
def test_variances_shares_and_kurtosis(scale):
    model = el.FastICA(scale=scale).fit(DATA + 7)
    found, units = model.transform(DATA + 7), DATA.std(axis=0, ddof=1) if scale else 1
    parts = [
        (np.outer(s, a) / units).var(axis=0, ddof=1).sum()
        for s, a in zip(found.T, model.mixing_.T, strict=True)
    ]
    assert_allclose(model.explained_variance_, parts)
    assert_allclose(model.explained_variance_ratio_, parts / exact(DATA, scale)[0].sum())
    assert_allclose(found.T @ found / len(found), np.eye(4), atol=1e-9)
    assert_allclose(model.kurtosis_, (found**4).mean(axis=0) - 3, atol=1e-4)
    assert_allclose(model.inverse_transform(found), DATA + 7)


@pytest.mark.parametrize("whiten", ["unit-variance", "arbitrary-variance"])
def test_the_attributes_are_scikit_learns(whiten):
    ours = el.FastICA(3, whiten=whiten, tol=1e-10).fit(DATA)
    theirs = sklearn.decomposition.FastICA(
        3, whiten=whiten, tol=1e-15, max_iter=999, random_state=0
    )
    theirs.fit(DATA)
    assert set(theirs.get_params()) <= set(ours.get_params())
    assert {name for name in vars(theirs) if name.endswith("_")} <= set(vars(ours))
    order = np.round(ours.components_ @ theirs.mixing_)
    assert_allclose(ours.components_, order @ theirs.components_, rtol=1e-4, atol=1e-8)
    assert_allclose(ours.mixing_, np.linalg.pinv(ours.components_), atol=1e-9)
    assert_allclose(np.abs(ours.whitening_), np.abs(theirs.whitening_), atol=1e-12)


def test_white_data_is_taken_as_it_is():
    white = el.PCA(whiten=True, ddof=0).fit_transform(DATA)
    with pytest.warns(UserWarning, match="Ignoring n_components"):
        model = el.FastICA(2, whiten=False).fit(white)
    assert not hasattr(model, "mean_")
    assert matches(SOURCES, model.transform(white)).min() > 0.99
    assert (np.diff(model.kurtosis_) < 0).all()


def test_digits_keep_rank_ten():
    found = el.FastICA(10).fit_transform(load_digits().data)
    assert_allclose(found.T @ found / len(found), np.eye(10), atol=1e-8)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_five_channels_of_three_sources_reduce_to_the_rank(dtype):
    data = (SOURCES[:, :3] @ np.random.default_rng(0).normal(size=(3, 5)) + 3).astype(dtype)
    model = el.FastICA().fit(data)
    assert model.components_.shape == (3, 5)
    assert np.abs(model.components_).max() < 100
    assert model.transform(data).dtype == dtype
    with pytest.warns(UserWarning, match="set to 3, the rank"):
        el.FastICA(5).fit(data)


@pytest.mark.parametrize(
    ("unit", "offset"), [(1e-30, 0), (1e30, 0), ([1e-6, 1, 1e3, 1], 0), (1, 1.7e9)]
)
def test_units_and_offsets_do_not_matter(unit, offset):
    assert matches(SOURCES, el.FastICA().fit_transform(DATA * unit + offset)).min() > 0.99


OTHERS = {"dask": lambda data: da.from_array(data, (900, -1)), "device": array_api_strict.asarray}


@pytest.mark.parametrize("kind", CONTAINERS | OTHERS)
def test_every_container(kind):
    model = el.FastICA(tol=1e-9).fit((CONTAINERS | OTHERS)[kind](DATA))
    assert_allclose(model.components_, el.FastICA(tol=1e-9).fit(DATA).components_, atol=1e-6)


def test_whitened_rows_that_cannot_be_held_are_computed_in_each_pass(monkeypatch):
    held = el.FastICA().fit(DATA)
    monkeypatch.setattr(memory, "holds", lambda _: False)
    assert_allclose(el.FastICA().fit(DATA).components_, held.components_, atol=1e-4)


def test_gaussian_sources_are_named_when_there_are_several():
    assert len(el.FastICA().fit(mixture(5000, "lug")[1]).gaussian_sources_) == 1
    sources, data = mixture(5000, "luggg")
    with pytest.warns(el.SeparationWarning, match="3 sources .* look Gaussian"):
        model = el.FastICA().fit(data)
    others = np.delete(model.transform(data), model.gaussian_sources_, axis=1)
    assert matches(sources[:, :2], others).min() > 0.99


def test_removing_sources_leaves_the_others():
    mixing = np.array([[9, 5, 1], [1, 2, 3], [0, 1, -1.0]])
    model = el.FastICA().fit(data := SOURCES[:, :3] @ mixing)
    rest = (SOURCES[:, 1:3] - SOURCES[:, 1:3].mean(axis=0)) @ mixing[1:] + data.mean(axis=0)
    assert np.sqrt(np.mean((model.reconstruct(data, drop=[0]) - rest) ** 2)) < 0.05 * data.std()
    assert_allclose(model.reconstruct(data), data, atol=1e-12)
    with pytest.raises(el.InputError, match='drop takes 0 to 2, not "3"'):
        model.reconstruct(data, drop=3)


def test_stopping_short_warns_in_both_libraries_terms():
    with pytest.warns(ConvergenceWarning) as caught:
        model = el.FastICA(max_iter=1).fit(DATA)
    assert issubclass(caught[0].category, el.AccuracyWarning)
    assert (model.n_iter_, model.certificate_.converged) == (1, False)


@pytest.mark.parametrize(
    ("given", "data", "message"),
    [
        ({}, np.ones((9, 2)), "Every column is constant"),
        ({}, pd.DataFrame({"a": [1, 2, np.nan], "b": [1, 5, 2]}), 'Column "a" has 1 missing'),
        ({"whiten": False}, [[1, np.inf], [2, 3]], "Column 1 holds infinity"),
        ({"fun": np.tanh}, DATA, "fun must return g"),
        ({"fun": lambda y: (np.log(y), y.mean(-1))}, DATA, "gives NaN"),
        ({"fun_args": {"alpha": 3}}, DATA, r"alpha must be in \[1,2\]"),
        ({"w_init": np.eye(2)}, DATA, "w_init has invalid shape"),
        ({"whiten": True}, DATA, "'whiten' parameter"),
        ({"whiten": False, "scale": True}, DATA, "needs whitening"),
    ],
)
def test_refusals(given, data, message):
    with pytest.raises(el.InputError, match=message):
        el.FastICA(**given).fit(data)


def period(signal):
    """The lag between 0.3 and 1 s at which a beat's energy repeats."""
    energy = signal**2 - np.mean(signal**2)
    return 80 + np.argmax([energy[:-lag] @ energy[lag:] for lag in range(80, 215)])


def test_the_foetal_ecg_matches_r_and_parts_the_two_hearts(shared):
    data = np.load(shared / "data/foetal_ecg.npz")["X"]
    answer = json.loads((shared / "reference/fastica_foetal_ecg.json").read_text())
    theirs = (data - np.array(answer["mean"])) @ np.array(answer["unmixing"]).T
    found = el.FastICA().fit_transform(data)
    assert matches(theirs, found).min() > 0.98
    periods = np.array([period(source) for source in found.T])
    assert (np.abs(periods - 112) <= 2).sum() == 2
    assert (np.abs(periods[:2] - 186) <= 4).all()


def test_the_eeg_reaches_1e_6_and_loses_a_rank_to_an_average_reference(shared):
    data = np.load(shared / "data/eeg_eeglab.npz")["X"]
    data = data - data.mean(axis=1, keepdims=True)
    model = el.FastICA(tol=1e-6).fit(data)
    assert model.n_components_ == 31
    assert gradient(model.transform(data.astype(float))) < 1e-6


@gaussian_is_fine
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("algorithm", ["auto", "deflation"])
def test_check_estimator(algorithm):
    results = check_estimator(el.FastICA(algorithm=algorithm))
    assert sum(result["status"] == "passed" for result in results) > 40
