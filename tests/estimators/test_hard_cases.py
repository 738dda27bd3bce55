"""Ordinary inputs on which other tools go wrong in silence, on every route."""

from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal

import eigenlens as el
from eigenlens import PCA, InputError
from tests.oracle import ROUTES, assert_contract, centred, exact, normal, planted

Y = normal(500)


@pytest.fixture(params=["auto", "no-shortcut", *ROUTES])
def pca(request):
    """PCA as it comes, with the small-problem shortcut off, and held to each route."""
    if request.param == "no-shortcut":
        request.getfixturevalue("no_shortcut")
    return partial(PCA, svd_solver=request.param.replace("no-shortcut", "auto"))


@pytest.fixture(params=[np.asarray, sp.csr_array], ids=["dense", "sparse"])
def contain(request):
    return request.param


def test_timestamp_offset(pca, contain):
    data = Y + np.array([1.7e9, 0, 0])
    model = pca().fit(contain(data))
    assert_contract(model, data)
    assert_allclose(model.transform(contain(data)), centred(data) @ model.components_.T, atol=1e-6)


def test_float32_coordinates(pca, contain):
    data = (normal(1000, [0.02, 0.01]) + np.array([48.85, 122.35])).astype(np.float32)
    model = pca().fit(contain(data))
    assert_contract(model, data)
    assert_allclose(model.transform(contain(data)), centred(data) @ model.components_.T, atol=2e-8)


@pytest.mark.parametrize("solver", ["auto", "full", "covariance_eigh", "krylov", "randomized"])
def test_float32_with_millions_of_rows(solver):
    data = (normal(4_000_000) + 100).astype(np.float32)
    model = PCA(svd_solver=solver).fit(data)
    assert_allclose(model.mean_, data.mean(axis=0, dtype=float), rtol=1e-9)
    assert_contract(model, data)


@pytest.mark.parametrize(("dtype", "mean"), [(np.float32, 1e6), (np.float64, 1e9)])
@pytest.mark.parametrize("shape", [(400, 30), (30, 400), (1500, 400)])
def test_sparse_with_one_full_column_far_from_zero(pca, dtype, mean, shape):
    rng = np.random.default_rng(0)
    data = (
        rng.standard_normal(shape)
        * (rng.random(shape) < 0.1)
        * (1 + 30 * 0.5 ** np.arange(shape[1]))
    )
    data[:, 3] = mean + 6 * rng.standard_normal(shape[0])
    data = sp.csr_array(data.astype(dtype))
    model = pca(3).fit(data)
    assert_contract(model, data)
    expected = centred(data) @ model.components_.T
    assert_allclose(model.transform(data), expected, atol=1e-5 if dtype == np.float32 else 1e-6)


@pytest.mark.parametrize("shape", [(300, 9), (20_000, 9), (12, 300)])
def test_condition_number_1e8(pca, contain, shape):
    if shape[0] > 1000 and pca().svd_solver == "gram":
        shape = 1000, 9
    variances = np.logspace(0, -16, 9)
    model = pca(9).fit(contain(planted(*shape, variances)))
    assert_allclose(model.explained_variance_, variances, rtol=1e-5)


@pytest.mark.parametrize("column", [0, 2])
def test_one_column_in_far_larger_units(pca, contain, column):
    data = Y.copy()
    data[:, column] *= 1e9
    # The inverse has the small eigenvalues as its large ones, and scaling commutes with inverting.
    deviations = data.std(axis=0, ddof=1)
    inverse = np.linalg.inv(np.corrcoef(data.T)) / deviations / deviations[:, None]
    expected = [exact(data)[0][0], *(1 / np.linalg.eigvalsh(inverse)[1:])]
    assert_allclose(pca().fit(contain(data)).explained_variance_, expected, rtol=1e-5)


def test_whitening_tiny_values(pca, contain):
    scores = pca(whiten=True).fit_transform(contain(Y * 1e-9))
    assert_allclose(np.cov(scores.T), np.eye(3), atol=1e-8)


@pytest.mark.parametrize(("shape", "rank"), [((10, 40), 9), ((200, 12), 4), ((30, 90), 4)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_null_directions_whiten_to_zero(pca, contain, shape, rank, dtype):
    data = (planted(*shape, 0.5 ** np.arange(rank)) + 10).astype(dtype)
    model = pca(whiten=True).fit(contain(data))
    scores = model.transform(contain(normal(5, np.ones(shape[1]))))
    assert np.count_nonzero(model.explained_variance_) == rank
    assert_array_equal(scores[:, rank:], 0)
    assert_allclose(model.components_ @ model.components_.T, np.eye(min(shape)), atol=1e-6)


def test_a_real_column_in_tiny_units_stays_ahead_of_rounding_noise(pca):
    base = normal(400, [1, 1]).astype(np.float32) + 1000
    tiny = normal(400, [1e-7], seed=1).astype(np.float32)
    data = np.column_stack([base, base.sum(axis=1), tiny])
    for count in (3, 4):
        model = pca(count).fit(data)
        assert np.count_nonzero(model.explained_variance_) == 3
        assert_allclose(model.explained_variance_[2], 1e-14, rtol=0.2)
        assert model.components_[2, 3] > 0.999


@pytest.mark.parametrize("decay", [0, 0.1])
def test_flat_spectrum(pca, decay):
    data = normal(1000, np.arange(1.0, 301) ** -decay)
    first, second = (pca(10 if pca().svd_solver != "power" else 2).fit(data) for _ in range(2))
    assert_contract(first, data)
    assert_array_equal(first.components_, second.components_)


@pytest.mark.parametrize("copies", [3, 40])
def test_repeated_eigenvalues(pca, contain, copies):
    variances = np.concatenate([[9], np.full(copies, 4), [2, 1.5], 0.5 * 0.99 ** np.arange(300)])
    data = planted(600, 400, variances)
    model = pca(copies + 3).fit(contain(data))
    assert_contract(model, data)
    inside = model.components_[1:-2] @ exact(data)[1][1 : copies + 1].T
    assert_allclose(np.linalg.svd(inside, compute_uv=False), 1, atol=1e-9)


@pytest.mark.parametrize("n_components", [0.9, None, "mle"])
def test_sparse_takes_every_kind_of_n_components(pca, n_components):
    data = normal(120, 0.6 ** np.arange(12) + 0.05) * (normal(120, np.ones(12), seed=1) > 0)
    dense = PCA(n_components, svd_solver="full").fit(data)
    model = pca(n_components).fit(sp.csr_array(data))
    assert model.n_components_ == dense.n_components_
    assert_contract(model, data)
    assert_allclose(model.score_samples(sp.csr_array(data)), dense.score_samples(data), rtol=1e-5)


@pytest.mark.parametrize("form", ["csr", "coo"])
@pytest.mark.parametrize("entries", [1500, 120_000])
def test_duplicate_entries_add(pca, form, entries):
    rng = np.random.default_rng(0)
    rows, values = np.sort(rng.integers(0, 100, entries)), rng.integers(1, 5, entries)
    columns = rng.geometric(0.2, entries) % 20
    dense = np.zeros((100, 20))
    np.add.at(dense, (rows, columns), values)
    data = sp.coo_array((values, (rows, columns)), dense.shape)
    if form == "csr":
        data = sp.csr_array((values, columns, np.searchsorted(rows, np.arange(101))), dense.shape)
    before = data.data.copy()
    model = pca(3).fit(data)
    variances = exact(dense)[0]
    assert_contract(model, dense)
    assert_allclose(model.explained_variance_ratio_, variances[:3] / variances.sum(), rtol=1e-8)
    assert_array_equal(data.data, before)


def test_masked_means_missing(pca):
    data = Y.copy()
    data[7, 1] = -9999
    with pytest.raises(InputError, match=r"Column 1 has 1 missing .*masked.* 7.*ProbabilisticPCA"):
        pca().fit(np.ma.masked_equal(data, -9999))
    assert_contract(pca().fit(np.ma.masked_equal(Y, -9999)), Y)


@pytest.mark.parametrize("rows", [500, 3000])
def test_constant_column_with_standardising(pca, contain, rows):
    rows = 500 if pca().svd_solver == "gram" else rows
    data = np.column_stack([normal(rows), np.full(rows, 0.1)])
    data[::2, 3] = np.nextafter(0.1, 1) if rows > 500 else 0.1
    model = pca(scale=True).fit(contain(data))
    assert model.scale_[3] == 1
    assert_array_equal(model.components_[:3, 3], 0)
    assert_allclose(model.explained_variance_, [*exact(data[:, :3], scale=True)[0], 0], rtol=1e-8)


@pytest.mark.parametrize("scale", [False, True])
def test_whitening_changes_scores_only(pca, contain, scale):
    data = normal(300, [5, 3, 1, 1, 0.5]) @ normal(5, np.ones(5), seed=1) + 7
    plain, white = (pca(2, whiten=whiten, scale=scale).fit(data) for whiten in (False, True))
    variances, axes = exact(data, scale)
    variances[2:] = variances[2:].mean()
    units = data.std(axis=0, ddof=1) if scale else np.ones(5)
    covariance = (axes.T * variances) @ axes * units * units[:, None]
    density = multivariate_normal(data.mean(axis=0), covariance).logpdf(data)
    for model in (plain, white):
        assert_allclose(model.get_covariance(), covariance, rtol=1e-6)
        assert_allclose(model.get_precision() @ model.get_covariance(), np.eye(5), atol=1e-10)
        assert_allclose(model.score_samples(contain(data)), density, rtol=1e-6)
        assert_allclose(model.score(data), density.mean(), rtol=1e-8)
    restored = [model.inverse_transform(model.transform(data)) for model in (plain, white)]
    assert_allclose(*restored, rtol=1e-10)


def test_noise_variance_of_wide_data(pca, contain):
    data = normal(20, np.r_[30, 20, 10, np.ones(497)])
    assert_allclose(
        pca(3).fit(contain(data)).noise_variance_, exact(data)[0][3:].sum() / 497, rtol=1e-7
    )


@pytest.mark.parametrize("count", [1, 2])
def test_noise_variance_and_score_beside_a_huge_column(pca, contain, count):
    data = normal(500, [1e9, 4, 2, 1, 0.5]) + np.array([0, 0, 0, 1e9, 0])
    model = pca(count).fit(contain(data))
    variances, axes = exact(data)
    variances[count:] = variances[count:].mean()
    assert_allclose(model.noise_variance_, variances[-1], rtol=1e-5)
    squares = ((centred(data) @ axes.T) ** 2 / variances).sum(axis=1)
    density = -(squares + np.log(2 * np.pi * variances).sum()) / 2
    assert_allclose(model.score_samples(contain(data)), density, rtol=1e-5)


@pytest.mark.parametrize("shape", [(20_000, 200), (300, 6000), (1500, 1200)])
def test_noise_variance_of_nearly_low_rank_float32(shape):
    data = planted(*shape, [300, 250, 200, 150, 100]) + normal(shape[0], np.full(shape[1], 3e-3))
    data = data.astype(np.float32)
    expected = exact(data)[0][5:].sum() / (shape[1] - 5)
    assert_allclose(PCA(5).fit(data).noise_variance_, expected, rtol=1e-5)


@pytest.mark.parametrize("variant", ["plain", "tiny", "constant column", "wide"])
def test_mle_finds_rank_three(pca, contain, variant):
    rows, columns = (16, 200) if variant == "wide" else (300, 10)
    data = planted(rows, columns, [90, 40, 20]) + normal(rows, np.full(columns, 0.1), seed=3)
    if variant == "tiny":
        data *= 1e-9
    if variant == "constant column":
        data = np.column_stack([data, np.full(rows, 0.1)])
    assert pca("mle").fit(contain(data)).n_components_ == 3


LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda data: data.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "reversed": lambda data: data[::-1, ::-1].copy()[::-1, ::-1],
    "big-endian": lambda data: data.astype(">f8"),
    "big-endian int": lambda data: data.astype(">i2"),
    "unaligned": lambda data: np.frombuffer(b"." + data.tobytes(), offset=1).reshape(data.shape),
    "long double": lambda data: data.astype(np.longdouble),
    "object": lambda data: data.astype(object),
    "lists": lambda data: data.tolist(),
    "nullable": lambda data: pd.DataFrame(data).astype({0: "Int64", 1: "Float64", 2: "boolean"}),
    "categories and numerals": lambda data: pd.DataFrame(data).astype({0: "category", 1: str}),
    "sparse frame": lambda data: pd.DataFrame(data).astype(pd.SparseDtype(float, 0)),
    "repeated labels": lambda data: pd.DataFrame(data).astype({0: int}).set_axis([0] * 8, axis=1),
    "arrow-backed": lambda data: pd.DataFrame(data).astype("float64[pyarrow]"),
    **{
        np.dtype(dtype).name: lambda data, dtype=dtype: data.astype(dtype)
        for dtype in (bool, np.uint8, np.int8, np.uint64, np.float16, np.float32)
    },
    **{
        form: lambda data, form=form: sp.coo_array(data).asformat(form)
        for form in ("lil", "dok", "bsr")
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_and_dtype(pca, layout):
    data = (np.random.default_rng(0).random((700, 8)) < 0.5 ** np.arange(1, 9)).astype(float)
    given = LAYOUTS[layout](data)
    model = pca(3).fit(given)
    single = layout in ("float16", "float32")
    assert_contract(model, given if single else data)
    scores = model.transform(given)
    assert scores.dtype == (np.float32 if single else np.float64)
    assert_allclose(scores, centred(data) @ model.components_.T, atol=1e-6 if single else 1e-12)


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize(
    ("dtype", "unit"), [(float, 1e120), (float, 1e-120), ("f4", 1e30), ("f4", 1e-30)]
)
def test_extreme_values_whose_variances_exist(pca, contain, dtype, unit, scale):
    model = pca(scale=scale).fit(contain((Y * unit).astype(dtype)))
    expected = exact(Y, scale)[0] * (1 if scale else unit**2)
    assert_allclose(model.explained_variance_, expected, rtol=1e-8 if dtype is float else 1e-5)


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize(("unit", "cause"), [(1e200, "overflows"), (1e-200, "underflow")])
def test_values_whose_squares_do_not_exist(pca, contain, unit, cause, scale):
    with pytest.raises(InputError, match=f"Column 0 .*{cause}.* by a constant"):
        pca(scale=scale).fit(contain(Y * unit))


def test_one_row(pca, contain):
    with pytest.raises(InputError, match=r"1 sample.*ddof=0"):
        pca().fit(contain(Y[:1]))
    assert_array_equal(pca(ddof=0).fit(contain(Y[:1])).explained_variance_, [0])


@pytest.mark.parametrize("n_components", [2, 0.9, None, "mle"])
@pytest.mark.parametrize("shape", [(20, 3), (3, 20)])
def test_all_constant(pca, contain, n_components, shape):
    data = contain(np.full(shape, 0.1))
    model = pca(n_components, whiten=True, scale=True).fit(data)
    assert_array_equal(model.explained_variance_ratio_, 0)
    assert_array_equal(model.transform(data), 0)
    assert_array_equal(model.components_, np.eye(model.n_components_, shape[1]))


@pytest.mark.parametrize(
    ("value", "message"),
    [(np.nan, "has 2 missing values.* 5.*ProbabilisticPCA"), (-np.inf, "holds infinity.* 5")],
)
def test_nan_and_infinity_name_the_column(pca, contain, value, message):
    data = Y.copy()
    data[[5, 9], 1] = value
    for call in (pca().fit, pca().fit(Y).transform, pca().fit(Y).score_samples):
        with pytest.raises(InputError, match=f"Column 1 {message}"):
            call(contain(data))
    with pytest.raises(InputError, match=f'Column "b" {message}'):
        pca().fit(pd.DataFrame(data, columns=list("abc")))


@pytest.mark.parametrize("library", [pd, pl])
def test_text_and_nulls_in_a_frame_name_the_column(pca, library):
    with pytest.raises(InputError, match=r'Column "city" .*Drop it'):
        pca().fit(library.DataFrame({"size": [1.0, 2, 4], "city": ["Oslo", "Rome", "Lima"]}))
    with pytest.raises(InputError, match='Column "age" has 1 missing value'):
        pca().fit(library.DataFrame({"size": [1.0, 2, 4], "age": [1, None, 3]}))


def test_frame_columns_are_matched_by_name(pca):
    table = pd.DataFrame(Y, columns=list("abc"))
    model = pca().fit(table)
    shuffled = table[["c", "a", "b"]].assign(note="text")
    assert_allclose(model.transform(shuffled), model.transform(table), atol=1e-13)
    assert_allclose(model.transform(pl.from_pandas(shuffled)), model.transform(table), atol=1e-13)
    with pytest.raises(InputError, match="now missing:\n- b\n"):
        model.transform(table[["a", "c"]])


@pytest.mark.parametrize("labels", [range(3), [900, 902, 904], [0.5, 1.5, 2.5]])
@pytest.mark.parametrize("kind", [PCA, el.IncrementalPCA, el.KernelPCA, el.ProbabilisticPCA])
def test_so_are_columns_that_have_numbers_for_names(labels, kind, tmp_path):
    table = pd.DataFrame(Y, columns=labels)
    el.save(kind(2).fit(table), tmp_path / "model.npz")
    model, shuffled = el.load(tmp_path / "model.npz"), table.iloc[:, [2, 0, 1]]
    expected = np.abs(centred(Y) @ exact(Y)[1][:2].T)
    assert_allclose(np.abs(model.transform(shuffled)), expected, atol=1e-9)
    if kind is el.ProbabilisticPCA:
        gappy = table.mask(table > 5)
        assert_allclose(model.impute(gappy.iloc[:, ::-1]), model.impute(gappy).iloc[:, ::-1])
        assert_allclose(np.abs(el.describe(model, shuffled).scores), expected, atol=1e-9)


def test_numbered_columns_in_other_frames():
    table = pd.DataFrame(Y, columns=pd.Index([2001, 2002, 2003], object))
    model, expected = el.PCA(2).fit(table), np.abs(centred(Y) @ exact(Y)[1][:2].T)
    shuffled = table[[2003, 2001, 2002]]
    for given in shuffled.assign(site="a"), dd.from_pandas(shuffled, 2), pd.DataFrame(Y):
        assert_allclose(np.abs(np.asarray(model.transform(given))), expected, atol=1e-9)
    with pytest.raises(el.InputError, match='lacks the columns "2001"'):
        model.transform(table.set_axis([2002, 2003, 2004], axis=1))
    gappy = table.mask(table > 5)
    model = el.ProbabilisticPCA(1).fit(gappy)
    floats = gappy.set_axis([2001.0, 2002.0, 2003.0], axis=1).iloc[:, ::-1]
    assert_allclose(model.impute(floats).iloc[:, ::-1], model.impute(gappy))
