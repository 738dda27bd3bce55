"""`stability` against simulation and large-sample theory."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import eigenlens as el
from eigenlens.analysis import bootstrap
from tests.methods.ppca.oracle import with_gaps
from tests.oracle import normal
from tests.scoring import coverage

DATA = normal(4000, [5, 3, 2, 1, 1]) @ np.linalg.qr(normal(5, [1] * 5, seed=1))[0] + 3


@pytest.mark.parametrize(
    ("rows", "scale", "trials"), [(150, False, 100), (150, True, 100), (2000, False, 60)]
)
def test_intervals_cover_at_about_their_nominal_rate(rows, scale, trials):
    shares = coverage(rows, [16, 6, 2, 0.5, 0.5, 0.5], 2, trials, n_draws=50, scale=scale)
    assert (shares > 0.9).all()
    assert (shares[:2] < 0.985).all()


@pytest.mark.parametrize("grouped", [True, False])
def test_widths_are_those_of_theory_even_for_sorted_rows(grouped, monkeypatch):
    """Anderson (1963): an eigenvalue's relative variance is 2/n."""
    monkeypatch.setattr(bootstrap, "_GROUP_ROWS", 4 if grouped else 10**9)
    data = DATA[np.argsort(DATA[:, 0])] + 1e8
    found = el.stability(el.PCA(2).fit(data), data)
    widths = np.log(found.eigenvalues["high"] / found.eigenvalues["variance"])
    assert_allclose(widths, 1.96 * np.sqrt(2 / 4000), rtol=0.15)
    assert found.groups == ((0,), (1,))
    assert "PC2 stands alone" in found.summary


@pytest.mark.parametrize("seed", range(8))
def test_a_near_tie_is_a_group_whose_subspace_stays_put(seed):
    data = normal(500, [9, 4.02, 4, 1, 0.3], seed)
    found = el.stability(el.PCA(4).fit(data), data, n_draws=100)
    assert found.groups == ((0,), (1, 2), (3,))
    assert "PC2 and PC3 hold only as a group" in str(found)
    assert found.angles["PC2", "axis"] > 20 > 6 > found.angles["PC2", "group"]
    assert not found.open_ended


def test_a_tie_with_what_was_left_out_is_named():
    found = el.stability(el.PCA(4).fit(DATA), DATA)
    assert found.open_ended
    assert "PC4 cannot be told from later components" in found.summary


def test_every_container(contain, monkeypatch):
    monkeypatch.setattr(bootstrap, "_MOST_GROUPS", 50)  # So few that their sums fit in the budget.
    model = el.PCA(2, scale=True).fit(DATA)
    ours, plain = (el.stability(model, data, n_draws=20) for data in (contain(DATA), DATA))
    assert_allclose(ours.loadings_high, plain.loadings_high, atol=1e-9)


def test_the_uncentred_the_weighted_the_wide_and_the_gappy():
    def width(model, data, weights=None, n_draws=60):
        found = el.stability(model.fit(data, sample_weight=weights), data, weights, n_draws=n_draws)
        return np.log(found.eigenvalues["PC1", "high"] / found.eigenvalues["PC1", "variance"])

    few, plain = DATA[:200], width(el.PCA(1), DATA[:200])
    assert_allclose(width(el.PCA(1), few, el.Frequencies(np.full(200, 4))), plain / 2, rtol=0.3)
    assert_allclose(width(el.PCA(1), few, np.full(200, 0.3)), plain, rtol=0.05)
    assert_allclose(width(el.PCA(1), np.tile(few, 50)), plain, rtol=1e-6)
    assert_allclose(
        width(el.ProbabilisticPCA(1), with_gaps(few, 0.05), n_draws=25), plain, rtol=0.4
    )
    centred = DATA - DATA.mean(axis=0)
    assert_allclose(width(el.TruncatedSVD(1), centred), width(el.PCA(1), DATA), rtol=0.02)


def test_only_the_training_data_will_do():
    with pytest.raises(el.InputError, match="Pass the training data"):
        el.stability(el.PCA(1).fit(DATA), DATA[:99])
