"""EM against direct Gaussian calculations, a general optimiser, planted models and R."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import subspace_angles
from scipy.optimize import minimize
from sklearn.datasets import load_breast_cancer
from sklearn.utils.estimator_checks import check_estimator

import eigenlens as el
from tests.datasets import held_out_jester, masked_references
from tests.methods.ppca.oracle import conditioned, drawn, log_densities, with_gaps
from tests.oracle import exact
from tests.scoring import error

FULL = drawn(150, 7, 3)[0]
DATA = with_gaps(FULL, 0.2)


def stored(data):
    """The observed cells as a sparse matrix."""
    seen = np.nonzero(~np.isnan(data))
    return sp.csr_array((data[seen], seen), data.shape)


def assert_same_model(found, expected, share=1e-5):
    covariance = expected.get_covariance()
    assert_allclose(found.get_covariance(), covariance, atol=share * covariance.max())
    assert_allclose(found.mean_, expected.mean_, atol=share * covariance.max() ** 0.5)


@pytest.mark.parametrize("count", [0, 1, 3, 6, 7])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("share", [0.05, 0.4])
def test_the_likelihood_rises_to_that_of_a_direct_calculation(count, scale, share):
    data = with_gaps(FULL, share)
    model = el.ProbabilisticPCA(count, scale=scale, ddof=0).fit(data)
    direct = log_densities(model.mean_, model.get_covariance(), data)
    assert model.certificate_.converged
    # Standardising moves the columns' units, which no likelihood decides.
    assert scale or (np.diff(model.log_likelihoods_) > 0).all()
    assert_allclose(model.log_likelihoods_[-1], direct.sum(), rtol=1e-12)
    assert_allclose(model.score_samples(data), direct, rtol=1e-10)
    axes = model.components_
    assert_allclose(axes @ axes.T, np.eye(count), atol=1e-14)
    assert (np.diff(model.explained_variance_) <= 0).all()
    assert (axes.max(axis=1) == np.abs(axes).max(axis=1)).all()


def test_a_general_optimiser_finds_the_same_maximum_and_mean():
    data = drawn(40, 3, 1)[0]
    data[data[:, 0] > np.median(data[:, 0]), 1] = np.nan  # So the observed mean is biased.
    patterns = [data[np.isnan(data[:, 1])][:, [0, 2]], data[~np.isnan(data[:, 1])]]

    def loss(point):
        covariance = np.outer(point[:3], point[:3]) + np.exp(point[6]) * np.eye(3)
        total = 0
        for rows, seen in zip(patterns, ([0, 2], [0, 1, 2]), strict=True):
            inner, centred = covariance[np.ix_(seen, seen)], rows - point[3:6][seen]
            total += len(rows) * np.linalg.slogdet(2 * np.pi * inner)[1]
            total += np.vdot(centred.T, np.linalg.solve(inner, centred.T))
        return total / 2

    best = minimize(loss, np.ones(7))
    model = el.ProbabilisticPCA(1, ddof=0).fit(data)
    assert_allclose(model.log_likelihoods_[-1], -best.fun, rtol=1e-9)
    assert_allclose(model.mean_, best.x[3:6], atol=1e-4)
    assert abs(model.mean_[1] - np.nanmean(data[:, 1])) > 0.1


@pytest.mark.parametrize("count", [1, 3, 7, 0.9])
@pytest.mark.parametrize("scale", [False, True])
def test_complete_data_gives_pca_by_either_solver(count, scale):
    data = drawn(200, 40, 5)[0]
    pca = el.PCA(count, scale=scale).fit(data)
    closed, em = (
        el.ProbabilisticPCA(count, scale=scale, solver=s).fit(data) for s in ("auto", "em")
    )
    assert_array_equal(closed.transform(data), pca.transform(data))
    assert_array_equal(closed.score_samples(data), pca.score_samples(data))
    assert (closed.n_iter_, em.certificate_.solver) == (1, "em")
    assert_allclose(em.explained_variance_, exact(data, scale)[0][: pca.n_components_], rtol=1e-5)
    assert_allclose(em.singular_values_, pca.singular_values_, rtol=1e-5)
    assert_allclose(em.log_likelihoods_[-1], closed.log_likelihoods_[-1], rtol=1e-10)
    assert_same_model(em, pca)


@pytest.mark.parametrize(("rows", "columns"), [(3000, 30), (300, 2000)])
def test_a_planted_subspace_with_half_the_cells_missing(rows, columns):
    data, loadings = drawn(rows, columns, 4, noise=0.3)
    model = el.ProbabilisticPCA(4).fit(with_gaps(data, 0.5))
    assert np.degrees(subspace_angles(model.components_.T, loadings)).max() < 2
    assert model.noise_variance_ == pytest.approx(0.09, rel=0.05)
    assert model.certificate_.passes < 60


def test_the_certificate_estimates_the_distance_that_is_left():
    data = with_gaps(drawn(400, 25, 3)[0], 0.4)
    best = el.ProbabilisticPCA(6, tol=1e-9).fit(data).explained_variance_
    assert_allclose(el.ProbabilisticPCA(6).fit(data).explained_variance_, best, rtol=1e-4)
    with pytest.warns(el.AccuracyWarning, match="max_iter"):
        assert not el.ProbabilisticPCA(6, max_iter=2).fit(data).certificate_.converged


def test_pcamethods(shared):
    for _, truth, known, count, errors in masked_references():
        filled = el.ProbabilisticPCA(count).fit(known).impute(known, clip=False)
        assert error(filled, truth, known) <= 1.02 * errors["ppca"]


def test_jester(shared):
    truth, known = held_out_jester()
    assert error(el.ProbabilisticPCA(10).fit(known).impute(known), truth, known) <= 4.02


@pytest.mark.parametrize("share", [0.5, 0.9, 0.99])
def test_a_share_takes_the_fewest_components_whose_model_holds_it(share):
    data = with_gaps(drawn(300, 30, 20)[0], 0.3)
    count = el.ProbabilisticPCA(share).fit(data).n_components_
    held = [
        el.ProbabilisticPCA(k).fit(data).explained_variance_ratio_.sum() for k in (count - 1, count)
    ]
    assert held[0] <= share < held[1]


@pytest.mark.parametrize(
    ("rows", "columns", "share"),
    [
        (20, 300, 0.05),
        (100, 40, 0.3),
        (300, 200, 0.9),
        (2000, 30, 0.2),
        (40_000, 8, 0.2),
        (20, 300, 0),
        (500, 9, 0),
    ],
)
def test_the_default_count_is_the_planted_one(rows, columns, share):
    assert (
        el.ProbabilisticPCA()
        .fit(with_gaps(drawn(rows, columns, 3, noise=1)[0], share))
        .n_components_
        == 3
    )


def test_columns_that_are_never_observed_together():
    data = drawn(600, 10, 2, noise=0.3)[0]
    data[:300, :5] = data[300:, 5:] = np.nan
    assert el.ProbabilisticPCA(2).fit(data).noise_variance_ == pytest.approx(0.09, rel=0.1)


def test_filling_gives_large_columns_no_false_components():
    full = load_breast_cancer().data
    model = el.ProbabilisticPCA(5).fit(with_gaps(full, 0.3, seed=0))
    assert_allclose(model.explained_variance_, exact(full)[0][:5], rtol=0.5)


def test_a_coarse_column_does_not_turn_the_others_into_rounding():
    large = np.random.default_rng(2).normal(1.7e9, 1e7, (150, 1))
    data = np.hstack([large, FULL]).astype(np.float32)
    expected = exact(data)[0][:3]
    data[0, 1] = np.nan
    assert_allclose(el.ProbabilisticPCA(3).fit(data).explained_variance_, expected, rtol=0.02)


CONTAINERS = {
    "fortran": np.asfortranarray,
    "big-endian": lambda data: data.astype(">f8"),
    "masked": lambda data: np.ma.masked_equal(np.nan_to_num(data, nan=-9999), -9999),
    "nullable": lambda data: pd.DataFrame(data).astype("Float64"),
    "polars": lambda data: pl.DataFrame(data).fill_nan(None),
    "stored NaN": sp.csr_array,
    "dask": lambda data: da.from_array(data, chunks=(40, 4)),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_containers(container):
    data, expected = DATA.copy(), el.ProbabilisticPCA(3).fit(DATA)
    given = CONTAINERS[container](data)
    model = el.ProbabilisticPCA(3)
    assert_allclose(np.asarray(model.fit_transform(given)), expected.transform(DATA), atol=1e-5)
    assert_allclose(np.asarray(model.impute(given), float), expected.impute(DATA), atol=1e-5)
    assert_array_equal(data, DATA)


@pytest.mark.parametrize("kind", ["csr", "csc", "coo", "stored NaN", "dask", "streamed"])
def test_unstored_cells_can_be_missing_while_stored_zeros_are_values(tmp_path, kind):
    data = with_gaps(drawn(600, 12, 3)[0].round(), 0.6)
    assert (data == 0).any()
    sp.save_npz(tmp_path / "shard.npz", matrix := stored(data))
    given = {
        "stored NaN": lambda: sp.csr_array(
            (data.ravel(), np.tile(range(12), 600), range(0, 7201, 12))
        ),
        "dask": lambda: da.from_array(matrix, chunks=(250, 12), asarray=False),
        "streamed": lambda: el.read(tmp_path, memory="50kB"),
    }.get(kind, lambda: matrix.asformat(kind))()
    expected = el.ProbabilisticPCA(3, scale=True).fit(data)
    model = el.ProbabilisticPCA(3, scale=True, unstored="missing").fit(given)
    assert_same_model(model, expected)
    assert model.n_missing_ == np.isnan(data).sum()
    for method in ("transform", "impute", "score_samples"):
        assert_allclose(
            np.asarray(getattr(model, method)(given)), getattr(model, method)(data), atol=1e-9
        )


def test_the_cost_follows_the_stored_entries():
    """As a dense matrix this would take 80 GB."""
    size, rng = 100_000, np.random.default_rng(0)
    rows = np.repeat(np.arange(size), 6)
    columns = (rows + np.tile([0, 1, 7, 50, 900, 31_000], size)) % size
    matrix = sp.csr_array((rng.standard_normal(len(rows)), (rows, columns)))
    with pytest.warns(el.AccuracyWarning):
        model = el.ProbabilisticPCA(2, unstored="missing", max_iter=2).fit(matrix)
    assert np.isfinite(model.predict_cells(matrix, [0, size - 1], [5, 5])).all()


def test_a_streamed_file(tmp_path):
    np.save(tmp_path / "data.npy", data := with_gaps(drawn(2000, 7, 3)[0], 0.2))
    source = el.read(tmp_path / "data.npy", memory="200kB")
    assert source.streamed
    assert_same_model(el.ProbabilisticPCA(3).fit(source), el.ProbabilisticPCA(3).fit(data))


def test_whole_weights_equal_repeated_rows():
    weights = np.arange(150) % 4
    weighted = el.ProbabilisticPCA(3, scale=True).fit(DATA, sample_weight=weights)
    assert_same_model(
        weighted, el.ProbabilisticPCA(3, scale=True).fit(DATA.repeat(weights, axis=0))
    )


@pytest.mark.parametrize("data", [FULL, DATA], ids=["otherwise complete", "gaps"])
def test_a_row_with_no_values_changes_nothing_and_gets_the_mean(data):
    longer = np.insert(data, [0, 9, 9], np.nan, axis=0)
    model = el.ProbabilisticPCA(3, scale=True).fit(longer)
    assert_same_model(model, el.ProbabilisticPCA(3, scale=True).fit(data), 1e-9)
    assert (model.n_samples_, model.n_empty_rows_) == (153, 3)
    assert_allclose(model.impute(longer)[10], model.mean_)
    assert not model.transform(longer)[10].any()
    assert model.score_samples(longer)[10] == 0


@pytest.mark.parametrize(("factor", "offset"), [(1e-60, 0), (1e60, 0), (1, 1.7e9)])
def test_units_and_offsets(factor, offset):
    expected = el.ProbabilisticPCA(3).fit(DATA)
    model = el.ProbabilisticPCA(3).fit(data := DATA * factor + offset)
    assert_allclose(model.explained_variance_ / factor**2, expected.explained_variance_, rtol=1e-5)
    assert_allclose((model.impute(data) - offset) / factor, expected.impute(DATA), atol=1e-4)


def test_one_column_in_far_larger_units():
    large = with_gaps(np.random.default_rng(2).normal(1.7e9, 1e7, (150, 1)), 0.2)
    model = el.ProbabilisticPCA(4).fit(data := np.hstack([large, DATA]))
    assert model.certificate_.converged
    assert_allclose(
        model.impute(data)[:, 1:], el.ProbabilisticPCA(3).fit(DATA).impute(DATA), atol=0.7
    )


@pytest.mark.parametrize("count", [3, 5, 0.999, "likelihood", "auto"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_noise_that_reaches_zero(count, dtype):
    full = drawn(200, 20, 3, noise=0)[0].astype(dtype)
    model = el.ProbabilisticPCA(count).fit(data := with_gaps(full, 0.3))
    assert (model.noise_variance_, np.count_nonzero(model.explained_variance_)) == (0, 3)
    assert model.certificate_.converged
    assert "noise variance is 0" in model.certificate_.reason
    assert_allclose(model.impute(data, clip=False), full, atol=1e-4)
    data[0, 1:] = np.nan  # Fewer values than components.
    for result in (*model.impute(data, True), *model.posterior(data), model.score_samples(data)):
        assert np.isfinite(result).all()


@pytest.mark.parametrize("scale", [False, True])
def test_constant_columns(scale):
    data = with_gaps(np.tile([0.1, 7.0, 1e9], (30, 1)), 0.2)
    model = el.ProbabilisticPCA(2, scale=scale).fit(data)
    assert not model.explained_variance_ratio_.any()
    assert_allclose(model.impute(data), np.tile([0.1, 7.0, 1e9], (30, 1)))


def test_bad_input_is_named():
    frame = pd.DataFrame(DATA).add_prefix("c")
    with pytest.raises(el.InputError, match='Column "c2" has no values'):
        el.ProbabilisticPCA(2).fit(frame.assign(c2=np.nan))
    model, broken = el.ProbabilisticPCA(2).fit(frame), frame.copy()
    broken.iloc[4, 5] = np.inf
    for method in (model.transform, model.impute, model.score_samples, model.posterior, model.fit):
        with pytest.raises(el.InputError, match=r'"c5" holds infinity.* 4'):
            method(broken)
    with pytest.raises(el.InputError, match="no gaps"):
        el.ProbabilisticPCA("mle").fit(DATA)


def test_hours_of_work_are_refused():
    matrix = sp.eye_array(20_000, format="csr")
    with pytest.raises(el.TooLargeError, match="hours"):
        el.ProbabilisticPCA(None, unstored="missing").fit(matrix)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.filterwarnings("ignore:Can't check dok sparse matrix")
@pytest.mark.parametrize(
    "model", [el.ProbabilisticPCA(), el.ProbabilisticPCA(1, scale=True, whiten=True)], ids=repr
)
def test_check_estimator(model):
    assert sum(result["status"] == "passed" for result in check_estimator(model)) > 45


def completed_deviations(model, data):
    """Each column's deviation with its gaps at their expectations, plus their uncertainty."""
    filled, deviations = conditioned(model.mean_, model.get_covariance(), data)
    return np.sqrt(filled.var(axis=0) + np.mean(deviations**2, axis=0))


def listed_late():
    """Prices that rise together, of which one has only the last tenth."""
    rng = np.random.default_rng(0)
    prices = np.exp((rng.normal(0.01, 0.01, (200, 1)) + rng.normal(0, 0.01, (200, 12))).cumsum(0))
    prices[:180, 3] = np.nan
    return prices


@pytest.mark.parametrize("count", [0, 1, 3, None])
@pytest.mark.parametrize("data", [DATA, listed_late()], ids=["random", "late"])
def test_columns_are_standardised_under_the_model(data, count):
    model = el.ProbabilisticPCA(count, scale=True, ddof=0).fit(data)
    assert_allclose(model.scale_, completed_deviations(model, data), rtol=1e-4)
    assert_allclose((model.get_covariance().diagonal() / model.scale_**2).mean(), 1, rtol=1e-5)
    assert (model.explained_variance_ @ model.components_**2 < 1 + 1e-5).all()
    direct = log_densities(model.mean_, model.get_covariance(), data).sum()
    assert_allclose(model.log_likelihoods_[-1], direct, rtol=1e-9)
    # In those units, it is the fit of greatest likelihood.
    plain = el.ProbabilisticPCA(count, ddof=0).fit(data / model.scale_)
    assert_allclose(model.explained_variance_, plain.explained_variance_, rtol=1e-3)


def test_a_late_column_weighs_as_much_as_the_others(shared):
    model = el.ProbabilisticPCA(2, scale=True).fit(el.read(shared / "cases/late_column.csv"))
    assert_allclose(model.explained_variance_[0], 5, atol=0.005)
    assert_allclose(model.components_[0], 5**-0.5, atol=0.001)


def test_no_loading_of_a_health_survey_passes_one(shared):
    em_step = el.read(shared / "data/nhanes.csv")
    found = el.describe(el.ProbabilisticPCA(6, scale=True).fit(em_step), em_step)
    assert (np.sum(found.loadings.values**2, axis=1) < 1).all()
    assert (found.cos2.values.sum(axis=1) < 1).all()


@pytest.mark.parametrize("seed", range(6))
def test_a_column_with_too_few_cells_to_fix_its_scale_does_not_run_away(seed):
    rng = np.random.default_rng(seed)
    data = rng.normal(size=(300, 3)) @ rng.normal(size=(3, 6)) + rng.normal(0, 0.3, (300, 6))
    spread, data[3:, 5] = data[:, 5].std(), np.nan
    with pytest.warns(el.AccuracyWarning, match="fewer components"):
        model = el.ProbabilisticPCA(5, scale=True).fit(data)
    assert model.n_iter_ < 500
    assert model.scale_[5] < 1e4 * spread
