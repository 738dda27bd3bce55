"""The planner's choices, and how a fit moves from one route to the next."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from eigenlens import PCA, AccuracyWarning, TooLargeError, TruncatedSVD
from eigenlens.methods.pca import plan
from eigenlens.runtime import memory
from tests.datasets import decaying, ratings
from tests.oracle import assert_contract, centred, exact, normal, planted


def unread(rows, columns, dtype=float):
    """A matrix of NaN that takes no memory, and would fail if it were read."""
    return np.broadcast_to(np.array(np.nan).astype(dtype), (rows, columns))


@pytest.mark.parametrize(
    ("data", "n_components", "solver"),
    [
        (unread(150, 4), 2, "full"),
        (unread(2_000_000, 20), 2, "covariance_eigh"),
        (unread(70_000, 784), 0.95, "covariance_eigh"),
        (unread(400, 10_000), 50, "gram"),
        (unread(20_000, 8_000), 20, "krylov"),
        (unread(5_000, 2_000), None, "covariance_eigh"),
        (sp.eye_array(100_000, format="csr"), 10, "krylov"),
    ],
)
def test_the_plan_reads_no_data(data, n_components, solver):
    route = PCA(n_components).plan(data)
    assert route.solver == solver
    assert len(route.reason) > 20


def test_a_result_too_large_for_memory_is_refused_at_once():
    data = sp.eye_array(2_000_000, format="csr")
    with pytest.raises(TooLargeError, match=r"2,000,000 components.*GB.*n_components"):
        PCA().fit(data)
    with pytest.raises(TooLargeError, match=r"gram route needs.*auto"):
        PCA(2, svd_solver="gram").fit(data)
    model = PCA(1).fit(sp.csr_array(([1.0, 2.0], ([0, 1], [0, 1])), (3, 500_000)))
    with pytest.raises(TooLargeError, match="fewer rows"):
        model.inverse_transform(np.ones((2_000_000, 1)))
    with pytest.raises(TooLargeError, match="500,000 x 500,000"):
        model.get_covariance()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("scale", [False, True])
def test_a_matrix_formed_in_float32_meets_the_contract(dtype, transpose, scale):
    data = decaying(30_000, 450)
    data = (data.T if transpose else data).astype(dtype)
    model = PCA(6, scale=scale, svd_solver="gram" if transpose else "covariance_eigh").fit(data)
    assert model.certificate_.reason.endswith("in float32")
    assert_contract(model, data)


def test_float32_rounding_is_not_underestimated_on_columns_of_few_values():
    rng = np.random.default_rng(0)
    data = ((rng.random((40_000, 300)) < 0.3 * 0.97 ** np.arange(300)) * 0.7 + 0.1).astype("f4")
    model = PCA(40).fit(data)
    assert model.certificate_.passes == 1
    assert (
        np.abs(model.explained_variance_ / exact(data)[0][:40] - 1) < model.certificate_.errors
    ).all()


@pytest.mark.parametrize("unit", [1, 1e30, 1e-30])
def test_float32_moves_up_to_float64(unit):
    data = planted(20_000, 600, np.logspace(0, -9 if unit == 1 else -1, 6)) * unit
    model = PCA(6, svd_solver="covariance_eigh").fit(data)
    assert "float32" in model.certificate_.reason
    assert not model.certificate_.reason.endswith("float32")
    assert_contract(model, data)


def test_a_slow_krylov_run_changes_over_to_the_direct_route():
    data = planted(2500, 1800, 1 - 0.5 * np.linspace(0, 1, 1800) ** 2)
    model = PCA(3)
    assert model.plan(data).solver == "krylov"
    certificate = model.fit(data).certificate_
    assert certificate.solver == "covariance_eigh"
    assert certificate.reason.startswith("krylov had not converged")
    assert_contract(model, data)


def test_a_fit_that_has_nowhere_to_go_says_so(monkeypatch):
    data = sp.diags_array(np.linspace(1, 2, 4000)).tocsr()
    monkeypatch.setattr(memory, "available", lambda: 10**8)
    monkeypatch.setattr(plan, "_PATIENCE", 0.5)
    with pytest.warns(AccuracyWarning, match="NOT converged"):
        model = PCA(3).fit(data)
    assert model.certificate_.residuals.max() > 1e-6


@pytest.mark.parametrize("transpose", [False, True])
def test_krylov_resolves_a_huge_column_and_a_low_rank_with_no_direct_route(monkeypatch, transpose):
    monkeypatch.setattr(memory, "available", lambda: 10**8)
    core = normal(40, [1e9, 3, 2, 1]) @ np.eye(4, 30)
    core[:, 4:] = core[:, 1:4] @ normal(3, np.ones(26), seed=2)
    data = sp.block_diag([core, sp.csr_array((3000, 4000) if transpose else (4000, 3000))], "csr")
    model = PCA(7).fit(data)
    assert (model.certificate_.solver, model.certificate_.converged) == ("krylov", True)
    expected = exact(data.tocsc()[:, :30])[0][:4]
    assert_allclose(model.explained_variance_, [*expected, 0, 0, 0], rtol=1e-5)


@pytest.mark.parametrize(
    "parameters",
    [{"svd_solver": "randomized", "iterated_power": 1}, {"svd_solver": "krylov", "tol": 0.02}],
)
def test_an_approximation_says_how_far_off_it_is(parameters):
    data = normal(1000, np.ones(300))
    model = PCA(10, **parameters).fit(data)
    axes = model.components_
    images = axes @ np.cov(data.T) / model.explained_variance_[:, None]
    assert_allclose(model.certificate_.residuals, np.linalg.norm(images - axes, axis=1), rtol=1e-4)
    assert model.certificate_.residuals.max() > 1e-4
    assert model.certificate_.converged == ("tol" in parameters)


@pytest.mark.parametrize("solver", ["krylov", "randomized", "covariance_eigh"])
def test_a_tighter_tolerance_is_met(solver):
    data = decaying(8000, 500)
    model = PCA(5, svd_solver=solver, tol=1e-10).fit(data)
    assert model.certificate_.solver == solver
    images = model.components_ @ np.cov(data.T) / model.explained_variance_[:, None]
    assert np.linalg.norm(images - model.components_, axis=1).max() <= 1e-10


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, bool])
@pytest.mark.parametrize("transpose", [False, True])
def test_bytes_are_multiplied_without_rounding(dtype, transpose):
    rng = np.random.default_rng(0)
    data = np.where(rng.random((9000, 60)) < 0.8 ** np.arange(1, 61), 255, 0).astype(dtype)
    data = data.T if transpose else data
    model = PCA(20).fit(data)
    assert model.certificate_.reason.endswith("exactly in float32")
    assert_allclose(model.explained_variance_, exact(data)[0][:20], rtol=1e-11)
    assert_contract(PCA(5, scale=True).fit(data), data)
    singular = np.linalg.svd(data.astype(float), compute_uv=False)[:5]
    assert_allclose(TruncatedSVD(5).fit(data).singular_values_, singular, rtol=1e-9)


def peak_allocation(call):
    call()
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize("solver", ["auto", "full", "krylov", "randomized"])
@pytest.mark.parametrize("kind", ["memmap", "uint8"])
def test_a_memmap_and_bytes_are_never_copied_whole(tmp_path, solver, kind):
    data = np.clip(normal(400_000, 30 * 0.7 ** np.arange(32)) + 128, 0, 255)
    if kind == "memmap":
        np.save(tmp_path / "data.npy", data)
        data = np.load(tmp_path / "data.npy", mmap_mode="r")
    else:
        data = data.astype(np.uint8)
    model = PCA(1, svd_solver=solver)
    assert (
        peak_allocation(lambda: model.fit_transform(data)) < 2 * data.size
    )  # A copy takes 4 or 8.
    assert_contract(model, data)
    assert_allclose(model.transform(data), centred(data) @ model.components_.T, atol=1e-9)


def test_sparse_input_is_never_made_dense():
    data = ratings(20_000, 10_000, 300_000)
    model = PCA(5, scale=True)
    assert peak_allocation(lambda: model.fit(data).score_samples(data)) < 20_000 * 10_000
    assert model.certificate_.converged


def test_sparse_frame_columns_stay_sparse():
    table = pd.get_dummies(np.random.default_rng(0).geometric(0.002, 20_000), sparse=True)
    assert peak_allocation(lambda: PCA(2).fit_transform(table)) < table.size


def test_rounding_noise_beyond_the_rank_is_not_resolved():
    data = (normal(1500, np.ones(5)) @ normal(5, np.ones(1000), seed=1)).astype(np.float32)
    model = PCA(10).fit(data)
    assert_allclose(model.explained_variance_, [*exact(data)[0][:5], *[0] * 5], rtol=1e-5)
    assert model.certificate_.passes < 25


@pytest.mark.parametrize("solver", ["auto", "covariance_eigh"])
@pytest.mark.parametrize("noise", [1e-2, 3e-4])
def test_noise_far_below_a_few_dominant_directions(solver, noise):
    data = planted(1500, 900, [900, 500, 100]) + normal(1500, np.full(900, noise), seed=1)
    assert_contract(PCA(6, svd_solver=solver).fit(data), data)


def test_an_eigenvalue_that_float32_cannot_tell_from_the_rest_is_found():
    lengths = np.ones(3000)
    lengths[1500] = (1 + 1e-7) ** 0.5
    model = PCA(1, ddof=0).fit(sp.vstack([sp.diags_array(lengths), -sp.diags_array(lengths)]))
    assert_allclose(model.explained_variance_, (1 + 1e-7) / 3000, rtol=1e-8)


def test_a_huge_row_of_no_weight_does_not_overflow_float32():
    data = decaying(300, 6000).astype(np.float32)
    expected = exact(data[1:])[0][:3]
    data[0] = 1e20
    model = PCA(3).fit(data, sample_weight=np.r_[0, np.ones(299)])
    assert_allclose(model.explained_variance_, expected, rtol=1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_singular_values_far_below_a_large_offset_reach_the_svds_limit(seed):
    deviations = 10 ** np.random.default_rng(seed).uniform(-8, 0, 109)
    data = normal(1670, deviations, seed) + 2e5
    model = TruncatedSVD(None, algorithm="covariance_eigh").fit(data)
    expected = np.linalg.svd(data, compute_uv=False)
    limit = 8 * np.finfo(float).eps * expected[0]
    assert_allclose(model.singular_values_, expected, rtol=5e-9, atol=limit)
