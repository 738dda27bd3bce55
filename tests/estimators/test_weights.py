"""Rows of weight 0, survey weights and frequencies."""

import array_api_strict as strict
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score

import eigenlens as el
from eigenlens.runtime import memory
from tests.oracle import ROUTES, assert_contract, exact, normal

DATA = normal(1000, [5, 3, 2, 1, 0.5])
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, len(DATA))


def with_weightless(data, value, weights=None):
    weights = np.ones(len(data)) if weights is None else weights
    places = [0, len(data) // 2, len(data)]
    return np.insert(data, places, value, axis=0), np.insert(weights, places, 0)


@pytest.mark.parametrize("solver", ["auto", *ROUTES])
@pytest.mark.parametrize("value", [1e30, 1e300, np.nan])
def test_rows_of_weight_zero_do_not_matter_on_any_route(solver, value):
    data, weights = with_weightless(DATA[:300], value)
    model = el.PCA(3, svd_solver=solver).fit(data, sample_weight=weights)
    assert_contract(model, DATA[:300])
    assert model.n_samples_ == 303


@pytest.mark.parametrize("place", ["sparse", "memmap", "streamed", "dask", "device"])
@pytest.mark.parametrize("shape", [(1000, 5), (20, 250)])
def test_nor_in_any_container(place, shape, tmp_path, monkeypatch):
    clean = DATA.reshape(shape)
    data, weights = with_weightless(clean, 1e300, WEIGHTS[: len(clean)])
    np.save(path := tmp_path / "data.npy", data)
    given = {
        "sparse": lambda: sp.csc_array(data),
        "memmap": lambda: np.load(path, mmap_mode="r"),
        "streamed": lambda: el.read(path, memory="20kB"),
        "dask": lambda: da.from_array(data, chunks=((1, len(data) - 1), -1)),
        "device": lambda: strict.asarray(data, device=strict.Device("device1")),
    }[place]()
    if place == "memmap":  # Too large to copy.
        monkeypatch.setattr(memory, "holds", lambda size: False)
    model = el.PCA(3).fit(given, sample_weight=weights)
    assert_contract(model, clean, weights=WEIGHTS[: len(clean)])


@pytest.mark.parametrize(
    "model",
    [
        el.IncrementalPCA(2),
        el.TruncatedSVD(2),
        el.ProbabilisticPCA(2, scale=True, solver="em"),
        el.ProbabilisticPCA(),
        el.PCAKMeans(3, n_init=1),
    ],
    ids=repr,
)
def test_nor_to_any_estimator(model):
    expected = dict(vars(model.fit(DATA)))
    data, weights = with_weightless(DATA, 1e30)
    model.fit(data, sample_weight=weights)
    for name in ("explained_variance_", "components_", "cluster_centers_"):
        assert_allclose(vars(model).get(name, 0), expected.get(name, 0), atol=1e-12)


def test_nor_to_any_question():
    def answers(data, weights=None):
        model = el.PCA(2).fit(data, sample_weight=weights)
        groups = np.sign(data[:, 0])
        found = el.describe(model, data, weights, supplementary_categories=groups)
        watch = el.monitor(model, data, sample_weight=weights)
        return (
            el.choose_k(data, sample_weight=weights).k,
            *found.correlations.values.ravel(),
            *found.supplementary_categories.v_test.values.ravel(),
            *found.supplementary_categories.distances.values.ravel(),
            *el.stability(model, data, weights, n_draws=10).eigenvalues.values.ravel(),
            *(watch.t2_limit, watch.spe_limit, model.score(data, sample_weight=weights)),
        )

    assert_allclose(answers(*with_weightless(DATA, 1e30)), answers(DATA), rtol=1e-9)


@pytest.mark.parametrize("value", [1e30, np.nan])
def test_nor_to_the_report(value):
    def findings(frame, weights=None):
        model = el.PCA(2).fit(frame[list("abcde")], sample_weight=weights)
        return el.report(model, frame, sample_weight=weights).findings

    frame = pd.DataFrame(DATA, columns=list("abcde")).rename(index="s{}".format)
    frame["side"] = np.where(frame.a > 0, "right", "left")
    extra = pd.DataFrame(value, ["wild"], list("abcde")).assign(side="neither")
    weights = np.append(0, np.ones(len(frame)))
    assert findings(pd.concat([extra, frame]), weights) == findings(frame)


def test_nor_do_their_masked_cells():
    data, weights = with_weightless(DATA, np.nan)
    assert_contract(el.PCA(3).fit(np.ma.masked_invalid(data), sample_weight=weights), DATA)


def test_a_fault_is_named_by_its_place_among_all_rows():
    data, weights = with_weightless(DATA, np.nan)
    data[700, 2] = np.nan
    with pytest.raises(el.InputError, match=r"Column 2 has 1 missing .* row index 700\."):
        el.PCA().fit(data, sample_weight=weights)


@pytest.mark.parametrize("rows", [1000, 20_000])
def test_a_wild_row_of_next_to_no_weight(rows):
    data, weights = normal(rows), np.ones(rows)
    data[0], weights[0] = 1e30, 1e-70
    assert_contract(el.PCA().fit(data, sample_weight=weights), data, weights=weights)


def test_a_series_of_weights_is_matched_by_its_index():
    frame = pd.DataFrame(DATA, np.arange(len(DATA))[::-1])
    weights = pd.Series(WEIGHTS, frame.index).sort_index()
    expected = exact(DATA, weights=WEIGHTS)[0]
    for model in (el.PCA(), el.IncrementalPCA(), el.ProbabilisticPCA(None)):
        assert_allclose(model.fit(frame, sample_weight=weights).explained_variance_, expected)
    with pytest.raises(el.InputError, match=r"index of sample_weight .* to_numpy"):
        el.PCA().fit(frame, sample_weight=weights.set_axis(frame.index + 1))


def test_rounding_survey_weights_changes_nothing(shared):
    items = pd.read_csv(shared / "data/bfi.csv").loc[:, "A1":"O5"].dropna()
    weights = np.random.default_rng(0).uniform(20_000, 60_000, len(items))

    def answers(weights):
        model = el.PCA("auto", scale=True).fit(items, sample_weight=weights)
        found = el.stability(model, items, weights, n_draws=30)
        return model.n_components_, *found.angles["axis"]

    assert_allclose(answers(weights.round()), answers(weights), rtol=1e-3)
    assert answers(weights.round())[0] == 5


@pytest.mark.parametrize(
    "model",
    [
        el.PCA("auto"),
        el.PCA("mle"),
        el.IncrementalPCA("auto"),
        el.ProbabilisticPCA(),
        el.ProbabilisticPCA(solver="em"),
        el.ProbabilisticPCA("auto", solver="em"),
    ],
    ids=repr,
)
def test_the_count_does_not_depend_on_the_unit_of_the_weights(model):
    data = normal(200, np.r_[6, 4, np.ones(10)])
    assert model.fit(data, sample_weight=np.full(200, 40_000)).n_components_ == 2


def test_tests_and_limits_count_rows_unless_the_weights_are_frequencies():
    data = DATA[:60]

    def answers(data, weights=None):
        model = el.PCA(2, ddof=0).fit(data, sample_weight=weights)
        found = el.describe(model, data, weights, supplementary_categories=data[:, 2] > 0)
        limit = el.monitor(model, data, sample_weight=weights).t2_limit
        return *found.supplementary_categories.v_test.values.ravel(), limit

    assert_allclose(answers(data, np.full(60, 40_000)), answers(data))
    counts = np.random.default_rng(0).integers(1, 5, 60)
    assert_allclose(answers(data, el.Frequencies(counts)), answers(data.repeat(counts, axis=0)))


def test_frequencies_survive_cross_validation_and_a_saved_stream(tmp_path):
    data, counts = normal(40, np.r_[6, 4, np.linspace(1, 0.5, 6)]), np.full(40, 500)
    expected = el.PCA("mle").fit(data.repeat(counts, axis=0)).n_components_
    assert expected > el.PCA("mle").fit(data).n_components_
    first = el.IncrementalPCA("mle").fit(data[:20], sample_weight=el.Frequencies(counts[:20]))
    el.save(first, tmp_path / "model.npz")
    whole = el.load(tmp_path / "model.npz")
    whole.partial_fit(data[20:], sample_weight=el.Frequencies(counts[20:]))
    assert whole.n_components_ == expected
    kept = cross_val_score(
        el.PCA("mle"),
        data,
        scoring=lambda model, _: model.n_components_,
        params={"sample_weight": el.Frequencies(counts)},
    )
    assert_array_equal(kept, expected)
    with pytest.raises(el.InputError, match="Frequencies are whole numbers"):
        el.PCA().fit(data, sample_weight=el.Frequencies(counts / 7))
