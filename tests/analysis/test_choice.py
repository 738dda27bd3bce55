"""The number of components, on planted ranks and against each rule written out by hand."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.decomposition
from numpy.testing import assert_allclose

import eigenlens as el
from eigenlens.analysis.cross_validation import cell_errors
from eigenlens.model import options
from tests.methods.ppca.oracle import with_gaps
from tests.oracle import assert_contract, exact, normal, planted
from tests.planted import SHAPES, planted_case, planted_cases

DATA = planted_case(np.random.default_rng(4), (600, 24), "unequal", rank=4).data
DATA = DATA / DATA.std(axis=0) * np.linspace(1, 1.5, 24)


def test_the_recommendation_is_right_and_no_rule_does_better():
    right, cases = Counter(), list(planted_cases(3, seed=1, shapes=SHAPES[:5] + SHAPES[6:7]))
    for case in cases:
        choice = el.choose_k(case.data, case.scale)
        right.update(r for r, k in (choice.rules | {"ours": choice.k}).items() if k == case.rank)
        assert el.PCA("auto", scale=case.scale).fit(case.data).n_components_ == max(choice.k, 1)
    assert right["ours"] == max(right.values()) >= 0.9 * len(cases)


def test_noise_has_no_structure():
    for case in planted_cases(1, seed=1, rank=0, shapes=SHAPES[:7]):
        choice = el.choose_k(case.data, case.scale)
        assert choice.k == 0
        assert "no structure" in str(choice)
    assert el.PCA("auto").fit(case.data).n_components_ == 1


@pytest.mark.parametrize(
    ("data", "count"),
    [
        (planted(200, 12, [5, 2, 1e-6]) + 100, 3),
        (normal(500, [9, 7, 5, 1, 1, 1, 1, 1]), 3),
        (np.column_stack([DATA, np.full(600, 0.1)]), 4),
        (DATA * 1e-80, 4),
        ((DATA + 1000).astype(np.float32), 4),
        (np.ones((5, 3)), 0),
        (normal(9, [2]), 1),
        (normal(2, [1] * 5), 1),
    ],
    ids=[
        "no noise",
        "large columns",
        "constant",
        "tiny",
        "single",
        "all constant",
        "column",
        "pair",
    ],
)
def test_edge_cases(data, count):
    assert el.choose_k(data).k == count


def test_the_rules_on_the_wine_table(shared):
    data = pd.read_csv(shared / "data/wine.csv").drop(columns="cultivar")
    choice, variances = el.choose_k(data, scale=True), exact(data.to_numpy(), scale=True)[0]
    for share in (0.9, 0.95, 0.99):
        assert choice.rules[f"{share:.0%}"] == np.argmax(variances.cumsum() > 13 * share) + 1
    standard = ((data - data.mean()) / data.std()).to_numpy()
    assert choice.rules["minka"] == sklearn.decomposition.PCA("mle").fit(standard).n_components_
    ratio = 13 / 177  # Gavish and Donoho's own approximation of their coefficient.
    omega = 0.56 * ratio**3 - 0.95 * ratio**2 + 1.82 * ratio + 1.43
    assert choice.rules["gavish-donoho"] == np.sum(variances > omega**2 * np.median(variances))
    rng = np.random.default_rng(0)
    shuffled = [exact(rng.permuted(standard, axis=0), scale=True)[0] for _ in range(100)]
    assert choice.rules["parallel"] == np.sum(variances > np.quantile(shuffled, 0.95, axis=0))
    assert choice.k == choice.rules["kaiser"] == np.sum(variances > 1) == 3
    assert choice.table.to_frame().loc["elbow", "k"] == 3


def test_a_held_out_cell_is_predicted_from_the_rest_of_its_row():
    model, held = el.PCA(5).fit(DATA[:500]), DATA[500:510]
    errors = np.zeros(6)
    for count in range(6):
        for column in range(24):
            axes, rows = model.components_[:count], held - model.mean_
            others = np.arange(24) != column
            scores = np.linalg.lstsq(axes[:, others].T, rows[:, others].T)[0]
            errors[count] += np.sum((axes[:, column] @ scores - rows[:, column]) ** 2)
    assert_allclose(cell_errors(model._model(), held, np.ones(10)), errors)


def test_every_container(contain):
    assert el.choose_k(contain(DATA)).rules == el.choose_k(DATA).rules


@pytest.mark.parametrize("kind", [el.PCA, el.IncrementalPCA, el.ProbabilisticPCA])
@pytest.mark.parametrize("rule", ["auto", "elbow"])
def test_estimators_take_the_rules(kind, rule):
    model, choice = kind(rule).fit(DATA), el.choose_k(DATA)
    assert model.n_components_ == (choice.k if rule == "auto" else choice.rules["elbow"])
    assert f"recommended count is {model.n_components_}" in model.certificate_.reason
    assert_contract(model, DATA)


def test_whole_weights_equal_repeated_rows_and_shares_are_not_counts():
    weights = np.arange(600) % 3
    assert el.choose_k(DATA, sample_weight=weights).k == el.choose_k(DATA.repeat(weights, 0)).k
    assert el.choose_k(DATA, sample_weight=np.full(600, 1 / 600)).k == 4


def test_large_data_is_examined_only_so_far(monkeypatch):
    monkeypatch.setattr(options, "_WHOLE_SIDE", 10)
    rng = np.random.default_rng(0)
    data = rng.normal(size=(400, 300)) + rng.normal(size=(400, 6)) @ rng.normal(size=(6, 300))
    choice = el.choose_k(sp.csr_array(data))
    assert (choice.k, choice.examined, choice.rules["99%"]) == (6, 52, None)
    assert {choice.rules[rule] for rule in ("minka", "gavish-donoho", "cross-validation")} == {6}
    assert "> 52" in str(choice)
    many = rng.normal(size=(900, 80)) @ rng.normal(size=(80, 300)) + rng.normal(size=(900, 300))
    assert "at least that many" in el.PCA("auto").fit(many).certificate_.reason


@pytest.mark.parametrize("share", [0.05, 0.6])
def test_gaps(share):
    data = with_gaps(planted(600, 24, [60, 40, 20]) + normal(600, [1] * 24, seed=1), share)
    choice = el.choose_k(data)
    assert choice.k == el.ProbabilisticPCA("auto").fit(data).n_components_ == 3
    assert bool(choice.rules) == (share < 0.5)
    assert el.choose_k(with_gaps(normal(600, [1] * 24), 0.3)).k == 0


def test_repeating_wide_rows_does_not_pass_for_a_low_rank():
    wide = planted(40, 300, [900, 600, 400]) + normal(40, [1] * 300, seed=1)
    assert el.choose_k(np.vstack([wide, wide])).k == 3
    assert el.PCA("auto").fit(wide, sample_weight=np.full(40, 20)).n_components_ == 3


def test_a_long_floor_needs_only_a_small_step():
    data = planted(5000, 50, np.geomspace(300, 1, 20)) + normal(5000, [1] * 50, seed=1)
    assert el.choose_k(data).k == 20


def test_gaps_in_a_file_are_counted_within_its_budget(tmp_path):
    data = np.tile(DATA, (200, 1)) + normal(120_000, [1] * 24)
    data[5, 5] = np.nan
    np.save(tmp_path / "data.npy", data)
    assert el.choose_k(el.read(tmp_path / "data.npy", memory="20MB")).k >= 4
