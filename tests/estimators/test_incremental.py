"""`IncrementalPCA` against LAPACK's SVD of all the rows."""

import pickle

import dask.array
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.decomposition
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.utils.estimator_checks import check_estimator

import eigenlens as el
from eigenlens.methods import incremental
from eigenlens.runtime import memory
from tests.oracle import assert_contract, exact, normal, planted

DIGITS, DIGIT = load_digits(return_X_y=True)


def fed(data, size, *arguments, convert=np.asarray, **options):
    model = el.IncrementalPCA(*arguments, **options)
    for start in range(0, len(data), size):
        model.partial_fit(convert(data[start : start + size]))
    return model


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks():
    results = check_estimator(el.IncrementalPCA(2))
    assert sum(result["status"] == "passed" for result in results) > 45


@pytest.mark.parametrize("size", [1, 7, 100, 2000])
@pytest.mark.parametrize("order", [slice(None), np.argsort(DIGIT)], ids=["mixed", "sorted"])
@pytest.mark.parametrize("convert", [np.asarray, sp.csr_matrix, np.uint8])
def test_digits_in_any_order_and_batch_size(size, order, convert):
    data = DIGITS[order][: 300 if size == 1 else None]
    model = fed(data, size, 10, convert=convert)
    assert_contract(model, data)
    assert_allclose(model.transform(data), el.PCA(10).fit_transform(data), atol=1e-8)


@settings(max_examples=40)
@given(
    st.integers(0, 999),
    st.sampled_from([(30, 4), (700, 12), (40, 90), (9000, 60)]),
    st.sampled_from([None, 2, 0.9]),
    st.sampled_from([0, 1e9]),
    st.sampled_from([1, 1e4, 1e8]),
    st.booleans(),
)
def test_any_split_meets_the_contract(seed, shape, count, offset, condition, scale):
    rng = np.random.default_rng(seed)
    rank = min(shape[0] - 1, shape[1])
    variances = np.geomspace(1, 1 / (1 if offset else condition) ** 2 / 2, rank)
    data = planted(*shape, variances, seed) + offset * rng.integers(0, 2, shape[1])
    model = el.IncrementalPCA(count, scale=scale)
    for batch in np.split(data, np.unique(rng.integers(1, len(data), 3))):
        model.partial_fit(batch)
    assert_contract(model, data)
    assert model.n_components_ == el.PCA(count, scale=scale).fit(data).n_components_


@pytest.mark.parametrize("count", [3, 0.8, "mle", None])
@pytest.mark.parametrize("scale", [False, True])
def test_every_attribute_and_method_is_pcas(count, scale):
    data = normal(9000, np.r_[9, 7, 5, np.ones(47)]) + 3
    weights = np.random.default_rng(0).integers(0, 3, len(data))
    ours = el.IncrementalPCA(count, scale=scale, whiten=True)
    for part in (slice(5000), slice(5000, 5001), slice(5002, None), slice(5001, 5002)):
        ours.partial_fit(data[part], sample_weight=el.Frequencies(weights[part]))
    whole = el.PCA(count, scale=scale, whiten=True).fit(np.repeat(data, weights, axis=0))
    for name in ("explained_variance_", "singular_values_", "mean_", "noise_variance_"):
        assert_allclose(getattr(ours, name), getattr(whole, name), rtol=1e-8)
    assert_allclose(ours.score_samples(data[:9]), whole.score_samples(data[:9]), rtol=1e-7)


def test_it_has_scikit_learns_attributes():
    theirs = sklearn.decomposition.IncrementalPCA(batch_size=2000).fit(DIGITS)
    ours = el.IncrementalPCA(batch_size=2000).fit(DIGITS)
    assert set(theirs.get_params()) <= set(ours.get_params())
    assert {name for name in vars(theirs) if name.endswith("_")} <= set(vars(ours))
    assert_allclose(ours.var_, theirs.var_)
    assert (ours.n_samples_seen_, ours.batch_size_) == (1797, 2000)
    assert_contract(ours.partial_fit(DIGITS[:50]), np.vstack([DIGITS, DIGITS[:50]]))


def test_the_first_rows_give_null_components_until_more_come():
    model = el.IncrementalPCA(3).partial_fit(DIGITS[:1])
    assert_array_equal(model.explained_variance_, [0, 0, 0])
    model.partial_fit(DIGITS[1:2])
    assert_allclose(model.explained_variance_, [exact(DIGITS[:2])[0][0], 0, 0])


def test_it_is_solved_only_when_read(monkeypatch):
    calls, solve = [], incremental.decompose
    monkeypatch.setattr(incremental, "decompose", lambda *a: calls.append(1) or solve(*a))
    model = fed(DIGITS, 100, 5)
    assert (model.n_samples_seen_, calls) == (1797, [])
    model.transform(DIGITS), model.components_, model.certificate_
    assert calls == [1]


def test_shards_merge_by_name():
    frame = pd.DataFrame(normal(9000, np.linspace(1, 5, 50))).add_prefix("c")
    first = el.IncrementalPCA(4).fit(frame[:10] + 5)
    second = el.IncrementalPCA(4).partial_fit(frame[10:].iloc[:, ::-1])
    before = second.explained_variance_.copy()
    merged = el.IncrementalPCA(4).merge(pickle.loads(pickle.dumps(first))).merge(second)
    assert_contract(merged, np.vstack([frame[:10] + 5, frame[10:]]))
    assert_array_equal(second.explained_variance_, before)
    with pytest.raises(el.InputError, match="64 features"):
        merged.merge(el.IncrementalPCA(1).fit(DIGITS))
    assert merged.merge(el.IncrementalPCA()).n_samples_seen_ == 9000


@pytest.mark.parametrize("first", [1, 30, 5000])
def test_a_saved_model_goes_on(tmp_path, first):
    data = normal(6000, np.linspace(1, 5, 50)) + 1e6
    el.save(el.IncrementalPCA(4, scale=True).partial_fit(data[:first]), tmp_path / "m.npz")
    assert_contract(el.load(tmp_path / "m.npz").partial_fit(data[first:]), data)


def test_a_refused_batch_changes_nothing():
    model = el.IncrementalPCA(3)
    with pytest.raises(el.InputError):
        model.partial_fit([[np.nan, 1, 2]])
    assert vars(model) == vars(el.IncrementalPCA(3))
    model.partial_fit(DIGITS[:900])
    for bad in (np.full((2, 64), np.nan), np.full((3000, 64), np.inf), DIGITS[:5, :9]):
        with pytest.raises(el.InputError):
            model.partial_fit(bad)
    assert_contract(model.partial_fit(DIGITS[900:]), DIGITS)


def test_a_batch_may_be_reused_by_its_caller():
    model, buffer = el.IncrementalPCA(3), np.empty((20, 64))
    for start in range(0, 60, 20):
        buffer[:] = DIGITS[start : start + 20]
        model.partial_fit(buffer)
    assert_contract(model, DIGITS[:60])


def test_colour_images_are_kept_as_rows():
    images = np.random.default_rng(0).integers(0, 256, (60, 100 * 100 * 3), np.uint8)
    model = fed(images, 20, 5)
    assert len(pickle.dumps(model)) < 1.2 * 8 * images.size
    assert_contract(model, images)


def test_what_fits_neither_way(monkeypatch):
    data = sp.random_array((3000, 4000), density=0.002, rng=0, format="csr")
    data = data @ sp.diags_array(1 / np.arange(1, 4001))
    monkeypatch.setattr(memory, "available", lambda: 10**8)
    with pytest.raises(el.TooLargeError, match="Give fit all the data"):
        el.IncrementalPCA(3).partial_fit(data)
    model = el.IncrementalPCA(3).fit(data)
    assert model.certificate_.solver == "krylov"
    assert_allclose(model.explained_variance_, el.PCA(3).fit(data).explained_variance_)
    with pytest.raises(el.InputError, match="cannot be continued"):
        model.partial_fit(data[:1])


def test_a_component_within_the_states_rounding_is_not_certified():
    data = planted(9000, 50, np.r_[np.ones(10), np.full(40, 1e-14)])
    model = el.IncrementalPCA(3).partial_fit(data).set_params(n_components=20)
    with pytest.warns(el.AccuracyWarning, match="rounding of earlier batches"):
        assert not model.certificate_.converged
    assert_contract(el.IncrementalPCA(20).partial_fit(data), data)


def test_float32_null_directions_whiten_to_zero():
    data = (planted(500, 8, [3, 2, 1]) + 5).astype(np.float32)
    model = fed(data, 100, whiten=True)
    assert model.components_.dtype == np.float32
    assert_array_equal(model.transform(data)[:, 3:], 0)


def test_rounding_is_judged_as_pca_judges_it():
    data = normal(5000, [10, 1, 0.5]) + np.array([0, 3000, 0])
    coarse = data[:1].astype(np.float16)
    assert_contract(el.IncrementalPCA().partial_fit(data).partial_fit(coarse), np.r_[data, coarse])
    halves = (normal(5000, np.full(20, 0.8)) + 1000).astype(np.float16)
    assert_contract(el.IncrementalPCA().fit(halves), halves)


def test_a_share_leaves_an_accurate_remainder():
    data = planted(20_000, 100, [5, 4, 3, 2, 1]) + normal(20_000, np.full(100, 1e-8))
    model = el.IncrementalPCA(0.95).partial_fit(data)
    assert_allclose(model.noise_variance_, exact(data)[0][5:].mean(), rtol=1e-6)


def test_constant_columns_do_not_spoil_a_formed_scatter():
    rng = np.random.default_rng(15)
    data = rng.standard_normal((1200, 100)) + rng.standard_normal((1200, 1))
    data[:, :5], weights = rng.random(5), rng.random(1200) + 1
    chunks = dask.array.from_array(data, (300, -1)).map_blocks(sp.csr_array)
    ours = el.IncrementalPCA(5).fit(chunks, sample_weight=weights)
    exact = np.linalg.eigvalsh(np.cov(data.T, aweights=weights, ddof=0))[:-6:-1]
    assert_allclose(ours.explained_variance_, exact * weights.sum() / (weights.sum() - 1), 1e-8)
