"""Cross products from 16-bit integers, and fits that take them, on data that could upset them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import eigenlens as el
from eigenlens.arrays import INT16
from eigenlens.data.blocks.dense import DenseBlock
from eigenlens.methods.pca import plan
from tests.oracle import assert_contract, centred, orthonormal, planted

SOLVERS = {False: "covariance_eigh", True: "gram"}


@pytest.fixture
def _always(monkeypatch):
    """Take integers on problems far too small for them to pay."""
    monkeypatch.setattr(plan, "_forming", lambda costs, count: (INT16, 0.0))


def decaying(rng, rows, columns):
    spreads = np.arange(1, columns + 1) ** -rng.choice([0, 0.5, 1])
    return rng.standard_normal((rows, columns)) * spreads @ orthonormal(columns, columns, rng)


def with_gross_cells(rng, rows, columns):
    data = decaying(rng, rows, columns)
    data[rng.integers(rows, size=3), rng.integers(columns, size=3)] = 10 ** rng.uniform(1, 5)
    return data


KINDS = {
    "decaying": decaying,
    "gross cells": with_gross_cells,
    "two values": lambda rng, n, d: (rng.random((n, d)) < 0.5 * 0.9 ** np.arange(d)) * 0.7 + 0.1,
    "repeated rows": lambda rng, n, d: np.resize(decaying(rng, 64, d), (n, d)),
    "copied columns": lambda rng, n, d: np.tile(np.sign(decaying(rng, n, 8)), (1, d // 8 + 1)),
    "whitened": lambda rng, n, d: planted(n, d, np.ones(d), rng.integers(99)),
    "drifting": lambda rng, n, d: decaying(rng, n, d).cumsum(axis=0),
    "far from 0": lambda rng, n, d: decaying(rng, n, d) + 300 * rng.standard_normal(d),
    "mixed units": lambda rng, n, d: decaying(rng, n, d) * 10 ** rng.uniform(-1.5, 1.5, d),
    "constant columns": lambda rng, n, d: decaying(rng, n, d) * (np.arange(d) % 3 > 0) + 0.1,
    "heavy tails": lambda rng, n, d: decaying(rng, n, d) * rng.standard_t(2, (n, 1)),
    "extreme unit": lambda rng, n, d: decaying(rng, n, d) * 10.0 ** rng.choice([-22, -9, 11, 19]),
}


def check(kind, rng):
    """Fit one random problem, and return whether the integers gave the answer."""
    data = KINDS[kind](rng, int(rng.integers(3000, 30_000)), int(rng.integers(24, 70)))
    wide, scale, count = rng.random() < 0.3, bool(rng.random() < 0.3), int(rng.integers(1, 6))
    data = np.asarray(data.T if wide else data, rng.choice(["f4", "f8"]), rng.choice(["C", "F"]))
    weights = rng.uniform(0.5, 5, len(data)) if wide and rng.random() < 0.5 else None
    model = el.PCA(count, scale=scale, svd_solver=SOLVERS[wide]).fit(data, sample_weight=weights)
    matrix = centred(data, scale, weights)
    divisor = (len(data) if weights is None else weights.sum()) - 1
    variances = np.linalg.svd(matrix.T if wide else matrix, compute_uv=False) ** 2 / divisor
    assert_contract(model, data, variances, weights)
    errors = np.abs(model.explained_variance_ / variances[:count] - 1)
    assert (errors <= model.certificate_.errors + 1e-13).all()
    return model.certificate_.reason.endswith("int16")


@pytest.mark.usefixtures("_always")
@pytest.mark.parametrize("kind", KINDS)
def test_fits_keep_the_contract_and_certify_their_errors(kind, rounds):
    served = [check(kind, np.random.default_rng([len(kind), seed])) for seed in range(3 * rounds)]
    assert any(served) or kind in ("whitened", "extreme unit")


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["u1", "i1", "?"])
def test_bytes_are_multiplied_exactly(order, dtype):
    data = np.random.default_rng(0).integers(-128, 128, (2700, 37))
    data[:, :2] = -128, 0
    data = np.asarray(data > 0 if dtype == "?" else data, order=order).astype(dtype)
    sums = DenseBlock(data, None, slice(0, len(data))).sums(np.zeros(37), INT16)
    shifted = data.astype(int) - sums.origin.astype(int)
    assert_array_equal(sums.products.matrix, shifted.T @ shifted)
    assert sums.products.steps is None


def test_the_rounding_has_no_bias_and_is_within_its_bound():
    data = np.resize(np.sign(decaying(np.random.default_rng(0), 256, 40)), (256_000, 40)) * 0.3
    found = DenseBlock(data, None, slice(0, len(data))).products(INT16)
    true = data.T @ data
    variances = np.outer(true.diagonal(), found.steps**2 / 4)
    scores = (found.matrix - true) / np.sqrt(variances + variances.T)
    assert 0.5 < scores.std() < 1
    assert np.abs(scores).max() < 5


@pytest.mark.usefixtures("_always")
def test_float64_is_finished_in_one_more_pass_and_results_repeat():
    data = planted(20_000, 100, 1 / np.arange(1, 101))
    model, again = (el.PCA(20, svd_solver="covariance_eigh").fit(data) for _ in range(2))
    assert model.certificate_.reason.endswith("in int16")
    assert model.certificate_.passes == 2
    assert_allclose(model.explained_variance_, 1 / np.arange(1, 21), rtol=1e-11)
    assert_array_equal(model.components_, again.components_)


@pytest.mark.usefixtures("_always")
@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_without_centring(wide, dtype):
    data = (decaying(np.random.default_rng(1), 9000, 40) * 30 + 128).clip(0, 255).astype(dtype)
    found = el.TruncatedSVD(3).fit(data.T if wide else data).singular_values_
    true = np.linalg.svd(data.astype(float), compute_uv=False)[:3]
    assert_allclose(found**2, true**2, rtol=1e-5 if dtype == "f4" else 1e-8)


@pytest.mark.usefixtures("_always")
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_cell_is_named(bad):
    data = decaying(np.random.default_rng(0), 3000, 30).astype("f4")
    data[700, 17] = bad
    with pytest.raises(el.InputError, match=r"Column 17.*700"):
        el.PCA(2, svd_solver="covariance_eigh").fit(data)


@pytest.mark.usefixtures("_always")
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_rounding_does_not_pass_for_components(dtype):
    data = planted(20_000, 60, [3, 2, 1]).astype(dtype)
    variances = el.PCA(6, svd_solver="covariance_eigh").fit(data).explained_variance_
    assert_allclose(variances, [3, 2, 1, 0, 0, 0], rtol=1e-5)


def test_the_planner_takes_them_only_where_they_pay(monkeypatch):
    def precision(rows, columns, count, dtype="f4"):
        data = np.broadcast_to(np.zeros(1, dtype), (rows, columns))
        return el.PCA(count).plan(data).precision

    monkeypatch.setattr("eigenlens.data.profile._X86", True)
    assert precision(200_000, 500, 50) == precision(90_000, 600, None, "u1") == INT16
    assert INT16 not in (precision(5000, 300, 50), precision(200_000, 500, None))
    monkeypatch.setattr("eigenlens.runtime.costs.one_fit", True)
    assert precision(200_000, 500, 50) != INT16
    monkeypatch.setattr("eigenlens.data.profile._X86", False)
    assert precision(5_000_000, 500, 50) != INT16
