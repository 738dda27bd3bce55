"""Large sparse input where Numba is switched off or missing."""

import sys

import numba
import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.decomposition
from numpy.testing import assert_allclose
from sklearn.metrics import pairwise_kernels

import eigenlens as el
from eigenlens.data.profile import compiled_loops
from tests.oracle import assert_contract, centred


@pytest.fixture(autouse=True, params=["switched off", "missing"])
def _without_numba(request, monkeypatch):
    if request.param == "missing":
        monkeypatch.setitem(sys.modules, "numba", None)
    else:
        monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    monkeypatch.setitem(sys.modules, "eigenlens.data.blocks.compiled", None)
    monkeypatch.delattr("eigenlens.data.blocks.compiled", raising=False)
    compiled_loops.cache_clear()
    yield
    compiled_loops.cache_clear()


def test_a_fit_and_its_scores():
    data = sp.random_array((4000, 100), density=0.3, rng=0) @ sp.diags_array(0.9 ** np.arange(100))
    model = el.PCA(3, svd_solver="krylov").fit(data)
    assert_contract(model, data)
    assert_allclose(model.transform(data), centred(data) @ model.components_.T, atol=1e-12)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
def test_a_kernel(kernel):
    data = sp.random_array((150, 20_000), density=0.01, rng=0, format="csr")
    matrix = pairwise_kernels(data.toarray(), metric=kernel, gamma=0.01)
    theirs = sklearn.decomposition.KernelPCA(3, kernel="precomputed").fit(matrix).eigenvalues_
    assert_allclose(el.KernelPCA(3, kernel=kernel, gamma=0.01).fit(data).eigenvalues_, theirs, 1e-8)
