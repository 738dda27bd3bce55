"""Rows with the same gaps are replaced by a few, and share their factorisation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

import eigenlens as el
from eigenlens.data.inputs.containers import as_rows
from eigenlens.data.standardize import Scaling
from eigenlens.methods.ppca import condense
from eigenlens.methods.ppca.moments import ObservedMoments
from tests.oracle import planted


def gappy(rows, columns, offset=0.0):
    data = planted(rows, columns, 0.7 ** np.arange(columns)) + offset
    data[np.random.default_rng(1).random(data.shape) < 0.5 / columns] = np.nan
    data[:40], data[40:90, 1:] = np.nan, np.nan
    return data


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("columns", "offset"), [(5, 1.7e9), (19, 0.0)])
def test_the_fit_is_that_of_all_rows(columns, offset, weighted, monkeypatch):
    data = gappy(6000, columns, offset)
    weights = np.random.default_rng(2).uniform(0.2, 3, len(data)) if weighted else None
    rows = as_rows(data, weights)
    assert condense.condensed(rows, ObservedMoments.of(rows, Scaling()))[0].profile.n_rows < 2000
    model = el.ProbabilisticPCA(3, scale=True).fit(data, sample_weight=weights)
    monkeypatch.setattr(condense, "_LEAST_ROWS", np.inf)
    plain = el.ProbabilisticPCA(3, scale=True).fit(data, sample_weight=weights)
    assert_allclose(model.get_covariance(), plain.get_covariance(), atol=1e-10)
    assert_allclose(model.mean_, plain.mean_, rtol=1e-15, atol=1e-10)


def test_shared_factors_give_each_rows_own_answer():
    data = gappy(1500, 12)
    model = el.ProbabilisticPCA(9).fit(data)
    covariance, filled = model.get_covariance(), model.impute(data, clip=False)
    densities = model.score_samples(data)
    for at in range(90, len(data), 29):
        seen = ~np.isnan(data[at])
        own, mean = covariance[seen][:, seen], model.mean_[seen]
        expected = model.mean_ + covariance[:, seen] @ np.linalg.solve(own, data[at, seen] - mean)
        assert_allclose(filled[at], expected, atol=1e-10)
        assert_allclose(densities[at], multivariate_normal(mean, own).logpdf(data[at, seen]))
