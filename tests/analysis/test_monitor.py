"""`monitor` against simulation, the Tennessee Eastman runs and planted slips."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import eigenlens as el
from tests.datasets import tennessee
from tests.methods.ppca.oracle import with_gaps
from tests.modelfile.test_model_file import rewrite
from tests.oracle import normal
from tests.scoring import false_alarms

MIXING = np.random.default_rng(1).normal(size=(2, 8))
DATA, NEW = np.split(normal(1000, [3, 2]) @ MIXING + normal(1000, [0.4] * 8, seed=2) + 20, [600])


def watching(data=DATA, model=None):
    return el.monitor((model or el.PCA(2, scale=True)).fit(data), data)


@pytest.mark.parametrize(
    ("rows", "alpha", "trials"), [(300, 0.01, 60), (300, 0.05, 30), (5000, 0.001, 30)]
)
def test_false_alarms_on_gaussian_data_match_alpha(rows, alpha, trials):
    rates = false_alarms(rows, [30, 20, 10, *np.linspace(2, 1, 9)], 3, trials, alpha)
    assert_allclose(rates, alpha, rtol=0.25)


def test_tennessee_eastman(shared):
    watch = el.monitor(el.PCA(11, scale=True).fit(tennessee("d00")), tennessee("d00"))
    normal_run = watch.check(tennessee("d00_te"))
    assert np.mean(normal_run.t2 > watch.t2_limit) < 0.04
    assert np.mean(normal_run.spe > watch.spe_limit) < 0.04
    for fault in (1, 2, 4, 6, 7):
        assert watch.check(tennessee(f"d0{fault}_te")).flagged[160:].mean() >= 0.95
    # Fault 4 warms the reactor's cooling water, and the plant answers with this valve.
    assert watch.check(tennessee("d04_te")).causes["column"][0] == "XMV10"


def test_the_statistics_are_the_textbooks_and_checking_changes_nothing():
    model = el.PCA(2, scale=True, whiten=True).fit(DATA)
    watch, far = el.monitor(model, DATA), NEW + 50 * np.eye(8)[3]
    white, left = model.transform(far), far - model.inverse_transform(model.transform(far))
    before, first = repr(watch), watch.check(far)
    assert_allclose(first.t2, (white**2).sum(axis=1))
    assert_allclose(first.spe, ((left / model.scale_) ** 2).sum(axis=1))
    model.fit(far)
    watch.model.components_ *= 2
    assert_array_equal(watch.check(far).spe, first.spe)
    assert repr(watch) == before


def test_a_contribution_is_what_mending_that_cell_would_gain():
    watch, row = watching(), NEW[0] + [0, 5, 0, 0, 0, 2, 0, 0]
    gains = []
    for step in np.eye(8):
        found = watch.check([row - step, row, row + step])
        low, middle, high = found.t2 / found.t2_limit + found.spe / found.spe_limit
        gains.append((high - low) ** 2 / 8 / (high + low - 2 * middle))
    assert_allclose(watch.check([row]).contributions[0], 100 * np.divide(gains, np.sum(gains)))


@pytest.mark.parametrize("factor", [10, 0.1])
@pytest.mark.parametrize("count", [1, 3, 13])
def test_a_decimal_slip_is_flagged_and_its_column_named(shared, factor, count):
    wine = pd.read_csv(shared / "data/wine.csv").drop(columns="cultivar").astype(float)
    for column in ("alcohol", "ash", "magnesium"):
        slipped = wine.copy()
        slipped.loc[40, column] *= factor
        for known in (wine, slipped):
            watch = watching(known, el.PCA(count, scale=True))
            found = watch.training if known is slipped else watch.check(slipped)
            assert found.causes.to_frame().loc[40, "column"] == column
            assert found.contributions.to_frame().loc[40].idxmax() == column


def test_many_outliers_do_not_hide_each_other():
    data, rows = np.vstack([DATA, NEW]), np.arange(0, 1000, 20)
    data[rows, rows // 20 % 8] += 5
    assert watching(data, el.PCA(2)).training.flagged[rows].all()


def test_every_container(contain):
    model, data = el.PCA(2, scale=True).fit(DATA), contain(DATA)
    ours, plain = el.monitor(model, data), el.monitor(model, DATA)
    assert_allclose(ours.spe_limit, plain.spe_limit)
    assert_allclose(ours.training.contributions, plain.training.contributions, atol=1e-7)
    assert_array_equal(ours.training.flagged, plain.training.flagged)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_rows_on_an_exact_plane_pass_and_one_off_it_does_not(dtype):
    known, new = np.split((normal(600, [3, 2]) @ MIXING + 20).astype(dtype), 2)
    watch = watching(known, el.PCA())
    assert not (watch.check(new).spe > watch.spe_limit).any()
    assert watch.check(new[:1] + np.eye(8, dtype=dtype)[5] / 50).causes["column"][0] == "x5"


@pytest.mark.parametrize("model", [el.ProbabilisticPCA(2), el.PCA(2), el.HebbianPCA(2)], ids=repr)
def test_rows_with_gaps(model):
    watch = watching(
        with_gaps(DATA, 0.1) if isinstance(model, el.ProbabilisticPCA) else DATA, model
    )
    new = with_gaps(NEW, 0.1)
    new[0], new[1, :3] = np.nan, [np.nan, 20, 200]
    found = watch.check(new)
    assert (found.t2[0], found.gaps[0], found.causes["column"][0]) == (0, 8, "x2")
    assert found.contributions[1, 0] == 0
    assert found.flagged.mean() < 0.05


def test_limits_are_saved_and_the_training_rows_are_not(tmp_path):
    watch, path = watching(), tmp_path / "monitor.npz"
    el.save(watch, path)
    for loaded in (el.load(path), pickle.loads(pickle.dumps(watch))):
        assert (repr(loaded), loaded.training) == (repr(watch), None)
        assert_array_equal(loaded.check(NEW).spe, watch.check(NEW).spe)
        assert_array_equal(loaded.transform(NEW), watch.model.transform(NEW))
    rewrite(path, {"model.json": {"limits": {"alpha": 0.01, "t2": -1.0, "spe": 1.0}}})
    with pytest.raises(el.InputError, match="t2 is out of range"):
        el.load(path)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: el.monitor(el.PCA(2).fit(DATA), DATA, 5), "alpha must be"),
        (lambda: watching(DATA[:6]), "at least 10 rows"),
        (lambda: watching(np.ones((20, 3))), "no component with any variance"),
        (lambda: watching().check(NEW * [np.inf, *[1] * 7]), "Column 0 holds infinity"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(el.InputError, match=message):
        call()


def test_the_expected_value_is_near_the_true_one():
    slipped = NEW[:1].copy()
    slipped[0, 4] *= 10
    causes = watching().check(slipped).causes
    assert (causes[0, "column"], causes[0, "value"]) == ("x4", slipped[0, 4])
    assert_allclose(causes[0, "expected"], NEW[0, 4], atol=1.2)


def test_a_large_float32_column_does_not_blunt_the_alarm():
    data = np.column_stack([DATA, 1.7e9 + 3600 * np.arange(600), np.full(600, 1e7)])
    single, double = (watching(data.astype(dtype), el.PCA(3)) for dtype in ("f4", "f8"))
    assert_allclose(single.spe_limit, double.spe_limit, rtol=0.01)


@pytest.mark.parametrize(("constant", "changed"), [(1, 0), (0.002, 0.02), (0, 1e-9)])
def test_any_change_in_a_column_that_never_varied_is_flagged(constant, changed):
    watch = watching(np.column_stack([DATA, np.full(600, constant)]))
    new = np.column_stack([NEW, np.where(np.arange(400) < 9, changed, constant)])
    found = watch.check(new)
    assert set(found.causes["column"][:9]) == {"x8"}
    assert found.causes[0, "expected"] == pytest.approx(constant)
    assert found.flagged[9:].mean() < 0.05


def test_limits_from_rows_with_gaps_suit_complete_rows():
    known, new = np.split(normal(9000, [3, 2]) @ MIXING + normal(9000, [0.4] * 8, seed=2), [3000])
    found = watching(with_gaps(known, 0.3), el.ProbabilisticPCA(2)).check(new)
    assert 0.005 < np.mean(found.spe > found.spe_limit) < 0.02


def test_scores_with_heavy_tails_get_a_limit_of_their_own():
    rng = np.random.default_rng(0)
    known, new = np.split(rng.standard_t(3, (20_000, 2)) @ MIXING + normal(20_000, [0.4] * 8), 2)
    found = watching(known * rng.laplace(size=(10_000, 1))).check(
        new * rng.laplace(size=(10_000, 1))
    )
    assert 0.005 < np.mean(found.t2 > found.t2_limit) < 0.015


@pytest.mark.parametrize(
    "index", [np.arange(600)[::-1], pd.MultiIndex.from_product([list("ab"), range(300)])]
)
def test_rows_and_numbered_columns_keep_their_labels(index):
    frame = pd.DataFrame(DATA, index, range(2000, 2008), copy=True)
    frame.iloc[7, 3] *= 10
    found = watching(frame).check(frame.iloc[:, ::-1])
    assert found.causes.to_frame().index[0] == frame.index[7]
    assert found.causes[frame.index[7], "column"] == "2003"
    assert found.contributions[frame.index[7], "2003"] == found.contributions[7].max()
    assert found.table.to_frame()["flagged"].sum() == len(found.causes) < 30


def test_other_data_than_the_training_rows_is_refused():
    for other in (NEW, DATA + 30):
        with pytest.raises(el.InputError, match="Pass the training data"):
            el.monitor(el.PCA(2).fit(DATA), other)


def test_rounding_beside_a_constant_column_and_a_network_s_roughness_raise_no_alarm():
    beside = np.column_stack([np.full(600, 1e6), DATA[:, :2] * [1e6, 1e-4]])
    plane = normal(2500, [3, 2]) @ MIXING
    for data, model in ((beside, el.PCA()), (plane, el.HebbianPCA(3, learning_rate=0.001))):
        found = watching(data, model).check(data)
        assert np.mean(found.spe > found.spe_limit) < 0.02
        assert np.isfinite(found.contributions).all()
