"""Gross values, extreme units, and whole numbers with more digits than float64."""

import array_api_strict as strict
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import eigenlens as el
from eigenlens.cli import main
from eigenlens.data import digits
from tests.oracle import (
    CONTAINERS,
    ROUTES,
    assert_certified,
    assert_contract,
    centred,
    exact,
    normal,
    planted,
    precise,
)


def assert_right(model, data):
    variances, doubts = precise(data, model.scale)
    assert_contract(model, data, variances)
    assert_certified(model, variances, doubts)


@pytest.mark.parametrize("cells", [3, slice(None)], ids=["cell", "row"])
@pytest.mark.parametrize("contain", [np.asarray, sp.csr_array])
def test_a_gross_value_in_wide_data(cells, contain):
    data = np.random.default_rng(0).standard_normal((30, 1000))
    data[15, cells] = 99999999
    assert_right(el.PCA(5).fit(contain(data)), data)


@pytest.mark.parametrize("shape", [(3000, 400), (300, 3000)])
@pytest.mark.parametrize("contain", [np.asarray, strict.asarray])
def test_a_gross_cell_does_not_swallow_the_float32_terms_after_it(shape, contain):
    data = np.random.default_rng(0).choice([-0.7, 0.7], shape).astype(np.float32)
    for gross in (900, 1300, 1800, 3700):
        data[1, 3] = gross
        model, matrix = el.PCA(1).fit(contain(data)), centred(data)
        matrix = matrix if shape[0] > shape[1] else matrix.T
        variances = np.linalg.eigvalsh(matrix.T @ matrix)[::-1] / (shape[0] - 1)
        assert abs(model.explained_variance_[0] / variances[0] - 1) <= model.certificate_.errors[0]
        assert_allclose(model.noise_variance_, variances[1:].sum() / (shape[1] - 1), rtol=1e-3)


def with_gross_rows(data, count=1):
    data = data.astype(np.float32)
    data[:count] = 999999999
    return data


@pytest.mark.parametrize("solver", ["auto", *ROUTES])
@pytest.mark.parametrize("rows", [1, 10])
def test_gross_float32_rows_hide_no_component(solver, rows):
    data = with_gross_rows(normal(300, [3, 2, 1, 0.5, 0.2, 0.1]), rows)
    assert_right(el.PCA(4, svd_solver=solver).fit(data), data)


@pytest.mark.parametrize("height", [1, 7, 300])
@pytest.mark.parametrize("order", [1, -1])
def test_nor_in_a_stream(height, order):
    data, model = with_gross_rows(normal(300, [3, 2, 1, 0.5]))[::order], el.IncrementalPCA(4)
    for start in range(0, len(data), height):
        model.partial_fit(data[start : start + height])
    assert_right(model, data)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_nor_around_gaps(dtype):
    data = with_gross_rows(planted(1000, 6, [9, 4, 1, 0.2, 0.1, 0.1])).astype(dtype)
    gappy, variances = data.copy(), exact(data)[0]
    gappy[5::200, 2] = np.nan
    model = el.ProbabilisticPCA(3).fit(gappy)
    assert_allclose(model.explained_variance_, variances[:3], rtol=0.02)
    assert_allclose(model.noise_variance_, variances[3:].mean(), rtol=0.02)


def test_null_directions_stay_null_beside_a_gross_row_and_in_probabilities():
    data = planted(500, 8, [9, 4, 1]).astype(np.float32)
    data[0] *= 1e8
    assert np.count_nonzero(el.PCA().fit(data).explained_variance_) == 3
    odds = np.exp(normal(500, np.full(10, 30))).astype(float)
    odds = (odds / odds.sum(axis=1, keepdims=True)).astype(np.float32)
    for model in (el.PCA(), el.IncrementalPCA()):
        assert np.count_nonzero(model.fit(odds).explained_variance_) == 9


@pytest.mark.parametrize("solver", ["auto", "full", "gram", "krylov"])
def test_standardising_wide_data_in_units_from_one_limit_to_the_other(solver):
    data = normal(60, np.ones(5000))
    model = el.PCA(3, scale=True, svd_solver=solver).fit(data * np.logspace(-100, 100, 5000))
    assert_allclose(model.explained_variance_, exact(data, scale=True)[0][:3], rtol=1e-8)


EPOCH = 1_700_000_000_123_456_789
SMALL = (normal(400, [1000, 300, 3]) @ [[1, 0.5, 0], [0, 1, 0], [0, 0, 1]]).astype(np.int64)
TIMES = SMALL + np.array([EPOCH, 0, -EPOCH])
MIXED = pd.DataFrame(TIMES, columns=list("abc")).astype({"b": float})
needs_long_doubles = pytest.mark.skipif(
    np.finfo(np.longdouble).nmant < 63, reason="NumPy's long double is float64 here"
)


def assert_as_without_the_epoch(model, given):
    assert_right(model.fit(given), SMALL)
    scores = centred(SMALL, model.scale) @ model.components_.T
    assert_allclose(np.asarray(model.transform(given)), scores, atol=1e-8)


@pytest.mark.parametrize("solver", ["auto", *ROUTES])
@pytest.mark.parametrize("scale", [False, True])
def test_int64_times_on_every_route(solver, scale):
    assert_as_without_the_epoch(el.PCA(3, scale=scale, svd_solver=solver), TIMES)


@pytest.mark.parametrize(
    "contain",
    [
        *CONTAINERS.values(),
        strict.asarray,
        lambda data: (data - data.min() + 2**62).astype(np.uint64) + np.uint64(2**63),
        lambda data: dd.from_pandas(pd.DataFrame(data), npartitions=2),
    ],
)
def test_int64_times_in_every_container(contain):
    assert_as_without_the_epoch(el.PCA(3), contain(TIMES))


@needs_long_doubles
@pytest.mark.parametrize(
    "form",
    ["pandas", "nullable", "polars", "csv", "parquet", "streamed", "lists", "objects", "int128"],
)
def test_int64_times_beside_floats(form, tmp_path):
    MIXED.to_csv(tmp_path / "times.csv", index=False)
    MIXED.to_parquet(tmp_path / "times.parquet")
    given = {
        "pandas": lambda: MIXED,
        "nullable": lambda: MIXED.astype({"a": "Int64"}),
        "polars": lambda: pl.from_pandas(MIXED),
        "csv": lambda: el.read(tmp_path / "times.csv"),
        "parquet": lambda: el.read(tmp_path / "times.parquet"),
        "streamed": lambda: el.read(tmp_path / "times.parquet", memory="20kB"),
        "lists": lambda: MIXED.astype(object).values.tolist(),
        "objects": lambda: MIXED.astype(object),
        "int128": lambda: pl.from_pandas(MIXED).cast({"a": pl.Int128}),
    }[form]()
    assert_as_without_the_epoch(el.PCA(3), given)


@needs_long_doubles
@pytest.mark.parametrize(
    "model",
    [
        el.IncrementalPCA(2),
        el.ProbabilisticPCA(2, solver="em"),
        el.KernelPCA(2),
        el.KernelPCA(2, kernel="rbf", gamma="median"),
        el.KernelPCA(2, kernel="poly", scale=True),
        el.KernelPCA(2, kernel="cosine", scale=True, n_landmarks=400),
        el.FastICA(1),
        el.HebbianPCA(2),
        el.PCAKMeans(2, n_init=1),
    ],
    ids=repr,
)
def test_every_estimator_and_its_file_keep_the_last_digits(model, tmp_path):
    expected = model.fit_transform(pd.DataFrame(SMALL, columns=MIXED.columns))
    el.save(model.fit(MIXED), tmp_path / "model.npz")
    scores = el.load(tmp_path / "model.npz").transform(MIXED)
    assert_allclose(scores, expected, atol=1e-5 * expected.std())


@needs_long_doubles
def test_so_do_gaps_and_the_questions(tmp_path, capsys):
    def answers(frame):
        model, gappy = el.PCA(2).fit(frame), frame.astype({"a": "Int64"})
        gappy.loc[::9, "a"] = None
        watch, found = (
            el.monitor(model, frame),
            el.describe(model, frame, supplementary_variables="c"),
        )
        return (
            *watch.check(frame).spe,
            watch.check(frame).spe_limit,
            *found.supplementary_variables.correlations.values.ravel(),
            el.PCAKMeans(2, n_init=1).fit(frame).score(frame),
            *model.score_samples(frame),
            *found.correlations.values.ravel(),
            *el.stability(model, frame, n_draws=10).eigenvalues.values.ravel(),
            *el.ProbabilisticPCA(1).fit_transform(gappy).ravel(),
        )

    assert_allclose(answers(MIXED), answers(pd.DataFrame(SMALL, columns=MIXED.columns)), 1e-5, 1e-6)
    MIXED.to_csv(path := tmp_path / "times.csv", index=False)
    assert main(["fit", str(path), "--json", "--report", str(tmp_path / "report.html")]) == 0
    assert f"{exact(SMALL, scale=True)[0][0]:.12f}"[:10] in capsys.readouterr().out


@needs_long_doubles
@pytest.mark.parametrize("source", ["times.csv", "times.parquet"])
@pytest.mark.parametrize("kind", ["Int64", "UInt64"])
def test_filling_gaps_keeps_every_digit_of_the_other_cells(tmp_path, source, kind):
    gappy = MIXED.astype({"a": kind})
    gappy["a"] += 2**63 if kind == "UInt64" else 0
    gappy.loc[::9, "a"] = None
    gappy.to_csv(tmp_path / "times.csv", index=False)
    gappy.to_parquet(tmp_path / "times.parquet")
    assert main(["impute", str(tmp_path / source), "-o", str(tmp_path / "out.parquet")]) == 0
    observed = gappy.dropna()
    for filled in (
        pd.read_parquet(tmp_path / "out.parquet"),
        el.ProbabilisticPCA(1).fit(gappy).impute(gappy),
    ):
        assert filled.notna().all(axis=None)
        for name in "ac":
            assert filled[name][observed.index].tolist() == observed[name].tolist()


def test_where_floats_cannot_hold_them_a_fit_says_so(monkeypatch):
    monkeypatch.setattr(digits, "EXTENDED", np.dtype(float))
    with pytest.raises(el.InputError, match=rf'Column "a" .* Subtract {TIMES[:, 0].min()} '):
        el.PCA().fit(MIXED)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, bool])
@pytest.mark.parametrize("rows", [50, 20_000])
def test_duplicate_entries_of_small_integers_do_not_overflow(dtype, rows, tmp_path):
    rng = np.random.default_rng(0)
    places = rng.integers(50, size=2000), rng.integers(4, size=2000)
    values = rng.integers(100, size=2000).astype(dtype)
    np.add.at(data := np.zeros((rows, 4)), places, values)
    matrix = sp.coo_array((values, places), data.shape)
    assert_contract(el.PCA().fit(matrix), data)
    for name in "01":
        sp.save_npz(tmp_path / name, matrix)
    assert_contract(el.PCA().fit(el.read(tmp_path)), np.vstack([data, data]))
