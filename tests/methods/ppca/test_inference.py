"""What a fitted model says of rows with gaps."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import eigenlens as el
from tests.methods.ppca.oracle import conditioned, drawn, with_gaps
from tests.oracle import state

FULL = drawn(200, 6, 3)[0] * [1, 10, 1, 0.1, 1, 1]
DATA = with_gaps(FULL, 0.3)
models = pytest.mark.parametrize(
    "given", [{"n_components": k, "scale": s} for k in (2, 6) for s in (False, True)], ids=str
)


@models
def test_gaps_get_their_conditional_means_and_deviations(given):
    model, seen = el.ProbabilisticPCA(**given).fit(DATA), ~np.isnan(DATA)
    means, deviations = conditioned(model.mean_, model.get_covariance(), DATA)
    filled, spreads = model.impute(DATA, return_std=True, clip=False)
    assert_array_equal(filled[seen], DATA[seen])
    assert_allclose(filled, means, atol=1e-9)
    assert_allclose(spreads, deviations, atol=1e-9)
    rows, columns = np.random.default_rng(0).permutation(np.argwhere(~seen)).T
    cells = model.predict_cells(DATA, rows, columns, return_std=True, clip=False)
    assert_allclose(cells, [means[rows, columns], deviations[rows, columns]], atol=1e-9)


@models
@pytest.mark.parametrize("whiten", [False, True])
def test_scores_are_the_expected_projection(given, whiten):
    model = el.ProbabilisticPCA(**given, whiten=whiten).fit(DATA)
    filled = conditioned(model.mean_, model.get_covariance(), DATA)[0]
    expected = (filled - model.mean_) / (model.scale_ if model.scale else 1) @ model.components_.T
    expected /= np.sqrt(model.explained_variance_) if whiten else 1
    assert_allclose(model.transform(DATA), expected, atol=1e-9)
    assert_allclose(model.transform(filled), expected, atol=1e-9)
    if model.n_components_ == 6:
        assert_allclose(model.inverse_transform(expected), filled, atol=1e-9)


@models
def test_the_latent_posterior(given):
    model = el.ProbabilisticPCA(**given).fit(DATA)
    loadings = model.components_.T * np.sqrt(model.explained_variance_ - model.noise_variance_)
    loadings *= model.scale_[:, None] if model.scale else 1
    covariance = model.get_covariance()
    for row, mean, spread in zip(DATA, *model.posterior(DATA), strict=True):
        seen = ~np.isnan(row)
        slopes = np.linalg.solve(covariance[np.ix_(seen, seen)], loadings[seen]).T
        assert_allclose(mean, slopes @ (row - model.mean_)[seen], atol=1e-7)
        assert_allclose(spread, np.eye(len(mean)) - slopes @ loadings[seen], atol=1e-7)


def test_intervals_cover_95_percent():
    full = drawn(4000, 12, 3)[0]
    data = with_gaps(full, 0.3)
    filled, deviations = el.ProbabilisticPCA(3).fit(data).impute(data, return_std=True)
    assert 0.94 < (np.abs(filled - full) < 1.96 * deviations)[np.isnan(data)].mean() < 0.96


def test_a_row_off_the_model_is_the_least_likely():
    data = with_gaps(drawn(300, 12, 2)[0], 0.1)
    model = el.ProbabilisticPCA(2).fit(data)
    data[17] = model.mean_ + 2 * (-1) ** np.arange(12)
    data[17, :3] = np.nan
    assert model.score_samples(data).argmin() == 17


def test_without_noise_a_rows_density_does_not_depend_on_the_others():
    data = np.column_stack([FULL[:, :3], FULL[:, 0] + FULL[:, 2]])
    model, rows = el.ProbabilisticPCA(None).fit(data), data[:3].copy()
    alone = model.score_samples(rows)
    rows[2, 0] = np.nan
    assert_allclose(model.score_samples(rows)[:2], alone[:2], rtol=1e-6)


def test_repeated_labels_that_are_not_names():
    frame = pd.DataFrame(DATA[:, :3], columns=[0, 0, 1])
    filled = el.ProbabilisticPCA(1).fit(frame).impute(frame)
    assert (list(filled), filled.isna().any(axis=None)) == ([0, 0, 1], False)


@models
def test_samples_follow_the_model(given):
    model = el.ProbabilisticPCA(**given).fit(DATA)
    rows, covariance = model.sample(40_000, random_state=0), model.get_covariance()
    spreads = np.sqrt(covariance.diagonal())
    assert np.abs((rows.mean(axis=0) - model.mean_) / spreads).max() < 0.03
    assert np.abs((np.cov(rows.T) - covariance) / np.outer(spreads, spreads)).max() < 0.03
    assert_array_equal(model.sample(3, 5), model.sample(3, 5))
    assert (model.sample() != model.sample()).all()


def test_a_pandas_frame_comes_back_as_it_was_but_for_its_gaps():
    frame = pd.DataFrame(DATA[:, :3], columns=["a", "b", "c"], index=np.arange(200)[::-1] // 2)
    frame = frame.assign(whole=np.arange(200) % 7, counts=frame["a"].round().astype("Int64"))
    frame["c"] = frame["c"].astype(np.float32)
    model = el.ProbabilisticPCA(2).fit(frame)
    given = frame.iloc[:, ::-1].assign(name="x")
    before = given.copy()
    filled, deviations = model.impute(given, return_std=True)
    pd.testing.assert_frame_equal(given, before)
    pd.testing.assert_frame_equal(filled[["whole", "name"]], given[["whole", "name"]])
    assert list(filled) == list(deviations) == list(given)
    assert filled["c"].dtype == np.float32
    expected = conditioned(
        model.mean_, model.get_covariance(), frame.to_numpy(float, na_value=np.nan)
    )
    assert_allclose([filled[list(frame)], deviations[list(frame)]], expected, atol=1e-5)
    assert_allclose(model.predict_cells(given, [0], ["b"]), model.predict_cells(given, [0], [1]))


@pytest.mark.parametrize("kind", [pl.DataFrame, pa.table])
def test_other_frames_keep_their_kind(kind):
    frame = kind({"a": [1, 2, None, 4, 5], "b": [2.0, 4, 6, None, 10]})
    filled = el.ProbabilisticPCA(1).fit(frame).impute(frame)
    assert type(filled) is type(frame)
    assert_allclose([filled["a"], filled["b"]], np.outer([1, 2], range(1, 6)), atol=1e-5)


def test_cells_broadcast_and_are_checked():
    model = el.ProbabilisticPCA(2).fit(DATA)
    assert model.predict_cells(DATA, [[3], [1]], range(6)).shape == (2, 6)
    assert model.predict_cells(DATA, [], []).shape == (0,)
    for rows, columns in ([200], [0]), ([0], [-1]), ([0.5], [0]), ([0, 1], [0, 1, 2]):
        with pytest.raises(el.InputError, match=r"rows|columns"):
            model.predict_cells(DATA, rows, columns)


@pytest.mark.parametrize(
    "data", [DATA, FULL, FULL[:, [0, 0, 1]]], ids=["gaps", "complete", "singular"]
)
def test_the_model_file(tmp_path, data):
    model = el.ProbabilisticPCA(2, scale=True, unstored="missing").fit(data)
    el.save(model, tmp_path / "model.npz")
    loaded = el.load(tmp_path / "model.npz")
    assert_equal(state(loaded), state(model))
    assert_allclose(loaded.impute(data), model.impute(data))


@pytest.mark.parametrize("form", ["complete", "dense", "fortran", "sparse", "ratings"])
def test_fills_stay_within_each_columns_observed_range(form, tmp_path):
    whole = np.maximum(drawn(700, 6, 2)[0] - drawn(700, 6, 2)[0].mean(axis=0), 0)
    data = with_gaps(whole, 0.3)
    seen = ~np.isnan(data)
    given = {
        "complete": whole,
        "dense": data,
        "fortran": np.asfortranarray(data),
        "sparse": sp.csr_array(data),
        "ratings": sp.csr_array((data[seen], seen.nonzero()), data.shape),
    }[form]
    model = el.ProbabilisticPCA(2, unstored="missing" if form == "ratings" else "zero").fit(given)
    el.save(model, tmp_path / "model.npz")
    model, known = el.load(tmp_path / "model.npz"), whole if form == "complete" else data
    new = np.vstack([data, 100 * data[:50]])
    raw = conditioned(model.mean_, model.get_covariance(), new)[0]
    held = np.where(np.isnan(new), raw.clip(0, np.nanmax(known, axis=0)), new)
    assert raw.min() < 0
    assert_allclose(model.impute(new), held, atol=1e-8)
    assert_allclose(model.impute(new, clip=False), raw, atol=1e-8)
    gaps = np.isnan(new).nonzero()
    assert_allclose(model.predict_cells(new, *gaps), held[gaps], atol=1e-8)
    assert_allclose(model.predict_cells(new, *gaps, clip=False), raw[gaps], atol=1e-8)
