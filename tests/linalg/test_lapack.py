"""A LAPACK driver that does not converge."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import eigenlens as el
from tests.oracle import ROUTES, assert_contract, normal

DATA = np.random.default_rng(0).laplace(0, [5, 3, 2, 1, 0.5], (300, 5))


def break_down(monkeypatch, module, *names):
    def fail(*_, **__):
        raise np.linalg.LinAlgError("did not converge")

    for name in names:
        monkeypatch.setattr(module, name, fail)


@pytest.mark.parametrize("solver", ROUTES)
def test_every_route_takes_another_driver(solver):
    with pytest.MonkeyPatch.context() as patch:
        break_down(patch, np.linalg, "eigh", "svd")
        model = el.PCA(3, svd_solver=solver).fit(DATA)
    assert model.certificate_.solver == solver
    assert_contract(model, DATA)


def test_so_do_the_other_methods_and_the_questions(monkeypatch):
    def answers():
        model = el.PCA(2).fit(DATA)
        return (
            *el.ProbabilisticPCA(2, solver="em").fit(DATA).explained_variance_,
            *el.FastICA(2).fit(DATA).explained_variance_,
            *el.HebbianPCA(2).fit(DATA).explained_variance_,
            *el.KernelPCA(2, kernel="sigmoid").fit(DATA).explained_variance_ratio_,
            *el.rotate(model, "promax").loadings.values.ravel(),
            *el.project(DATA, DATA[:2]).residuals[2:],
            el.stability(model, DATA, n_draws=10).subspace_angle,
            el.choose_k(DATA).k,
        )

    expected = answers()
    break_down(monkeypatch, np.linalg, "eigh", "eigvalsh", "svd", "lstsq")
    assert_allclose(answers(), expected, rtol=1e-4)


def test_another_route_is_taken_if_both_drivers_fail_and_the_last_gives_our_error(monkeypatch):
    data = normal(2000, np.arange(1.0, 21))
    for module in (np.linalg, scipy.linalg):
        break_down(monkeypatch, module, "eigh")
    model = el.PCA(3).fit(data)
    assert "LAPACK did not converge in covariance_eigh" in model.certificate_.reason
    assert_contract(model, data)
    for module in (np.linalg, scipy.linalg):
        break_down(monkeypatch, module, "svd")
    with pytest.raises(el.EigenlensError, match="Neither of LAPACK's drivers"):
        el.PCA(3).fit(data)
