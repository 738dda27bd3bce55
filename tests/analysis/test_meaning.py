"""`describe`, `rotate` and `project`, against R and against direct calculation."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import eigenlens as el
from tests.datasets import orl_faces
from tests.methods.ppca.oracle import conditioned, with_gaps
from tests.oracle import normal

DATA = normal(300, [3, 2, 1, 0.5, 0.2]) @ np.random.default_rng(1).normal(size=(5, 5)) + 2
GROUPS = np.array(list("abc"))[np.digitize(DATA[:, 0], [0, 4])]


def signs_between(ours, theirs):
    return np.sign(np.sum(np.asarray(ours) * theirs, axis=0))


@pytest.mark.parametrize("variant", ["", "_suprows", "_weighted"])
def test_factominer(shared, variant):
    answer = json.loads((shared / f"reference/factominer_decathlon{variant}.json").read_text())
    table = pd.read_csv(shared / "data/decathlon.csv", index_col=0)
    active, weights = table.loc[answer["ind"]["names"]], answer.get("row_weights")
    weights = weights and el.Frequencies(weights)  # As FactoMineR's v-test takes them.
    model = el.PCA(5, scale=True, ddof=0).fit(active.iloc[:, :10], sample_weight=weights)
    found = el.describe(
        model,
        active,
        weights,
        supplementary_rows=table[37:],
        supplementary_variables=["Rank", "Points"],
        supplementary_categories="Competition",
    )
    signs, groups = (
        signs_between(found.loadings, answer["var"]["coord"]),
        found.supplementary_categories,
    )
    expected = {
        "var": {
            "coord": found.loadings * signs,
            "cor": found.correlations * signs,
            "cos2": found.cos2,
            "contrib": found.contributions,
        },
        "ind": {
            "coord": found.scores * signs,
            "cos2": found.row_cos2,
            "contrib": found.row_contributions,
            "dist": found.row_distances[:, 0],
        },
        "quanti_sup": {
            "cor": found.supplementary_variables.correlations * signs,
            "cos2": found.supplementary_variables.cos2,
        },
        "quali_sup": {
            "coord": groups.scores * signs,
            "cos2": groups.cos2,
            "v_test": groups.v_test * signs,
            "dist": groups.distances[:, 0],
            "eta2": groups.eta2,
        },
    }
    if variant == "_suprows":
        rows = found.supplementary_rows
        expected["ind_sup"] = {
            "coord": rows.scores * signs,
            "cos2": rows.cos2,
            "dist": rows.distances[:, 0],
        }
    for section, tables in expected.items():
        for key, ours in tables.items():
            assert_allclose(ours, answer[section][key], 1e-8, 1e-12, err_msg=f"{section}.{key}")
    assert_allclose(found.variance.T, np.array(list(answer["eig"].values()))[:, :5], 1e-8)
    assert list(found.scores.index) == answer["ind"]["names"]
    assert groups.scores.index == answer["quali_sup"]["names"]


@pytest.mark.parametrize(
    "model",
    [
        el.PCA(3, whiten=True),
        el.IncrementalPCA(3),
        el.TruncatedSVD(3),
        el.HebbianPCA(3, n_passes=2),
    ],
    ids=repr,
)
def test_axes_loadings_and_correlations_are_three_tables(model):
    found = el.describe(model.fit(DATA), DATA)
    rows = DATA - getattr(model, "mean_", 0)
    scores = rows @ model.components_.T
    assert_allclose(found.scores, scores)
    assert_array_equal(found.axes, model.components_.T)
    assert_allclose(found.loadings, found.axes * np.sqrt(np.mean(scores**2, axis=0)), rtol=2e-3)
    assert_allclose(found.correlations, np.corrcoef(DATA.T, scores.T)[:5, 5:])
    assert_allclose(found.row_cos2, scores**2 / (rows**2).sum(axis=1)[:, None])
    assert_allclose([found.contributions.sum(axis=0), found.row_contributions.sum(axis=0)], 100)


def test_every_container(contain):
    model = el.PCA(2, scale=True).fit(DATA)
    ours, plain = (
        el.describe(model, data, supplementary_categories=GROUPS) for data in (contain(DATA), DATA)
    )
    for name in ("correlations", "row_cos2", "row_contributions"):
        assert_allclose(getattr(ours, name), getattr(plain, name), atol=1e-11)
    assert_allclose(ours.supplementary_categories.cos2, plain.supplementary_categories.cos2)
    basis = DATA[:2]
    assert_allclose(
        el.project(contain(DATA), basis).residuals, el.project(DATA, basis).residuals, atol=1e-10
    )


def completed_correlations(model, data):
    """From the covariance of the rows with each gap at its expectation, plus their uncertainty."""
    covariance = model.get_covariance()
    expected = np.cov(conditioned(model.mean_, covariance, data)[0].T, ddof=0)
    for gaps in np.isnan(data):
        expected[np.ix_(gaps, gaps)] += np.linalg.inv(
            np.linalg.inv(covariance)[np.ix_(gaps, gaps)]
        ) / len(data)
    axes = model.components_.T
    variances = expected.diagonal()[:, None] * (axes.T @ expected @ axes).diagonal()
    return expected @ axes / np.sqrt(variances)


def test_the_shares_of_a_variable_that_few_rows_have_add_up_to_no_more_than_one(shared):
    late = el.read(shared / "cases/late_column.csv")
    found = el.describe(el.ProbabilisticPCA(3, scale=True, ddof=0).fit(late), late)
    assert (found.cos2.values.sum(axis=1) <= 1).all()
    assert_allclose(found.correlations, found.loadings, atol=1e-4)


@pytest.mark.parametrize("sparse", [False, True])
def test_gaps_give_nearly_the_complete_tables(sparse):
    gappy = with_gaps(DATA, 0.05)
    data = sp.csr_array(np.nan_to_num(gappy)) if sparse else gappy
    model = el.ProbabilisticPCA(3, unstored="missing").fit(data)
    found = el.describe(model, data, supplementary_categories=GROUPS)
    whole = el.describe(el.PCA(3).fit(DATA), DATA, supplementary_categories=GROUPS)
    assert_allclose(found.scores, model.transform(data), atol=1e-9)
    assert_allclose(found.correlations, completed_correlations(model, gappy), atol=1e-10)
    assert_allclose(found.correlations, whole.correlations, atol=0.03)
    assert_allclose(
        found.supplementary_categories.eta2, whole.supplementary_categories.eta2, atol=0.03
    )
    assert (found.row_cos2.sum(axis=1) <= 1 + 1e-12).all()


def test_null_components_constant_columns_and_a_row_at_the_centre_give_zeros():
    data = [[1, 2, 7], [-1, -2, 7], [0, 0, 7]]
    found = el.describe(el.PCA(scale=True).fit(data), data)
    assert_allclose(found.correlations, [[1, 0, 0], [1, 0, 0], [0, 0, 0]])
    assert_allclose(found.row_cos2, [[1, 0, 0], [1, 0, 0], [0, 0, 0]])
    assert not el.describe(el.PCA().fit(np.ones((3, 2))), np.ones((3, 2))).row_contributions.any()


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_supplementary_gaps_are_passed_over_and_tables_come_back_in_kind(library):
    extra = [None if index % 7 == 0 else value for index, value in enumerate(DATA[:, 0] ** 2)]
    groups = [None if index < 9 else str(group) for index, group in enumerate(GROUPS)]
    columns = dict(zip("vwxyz", DATA.T, strict=True))
    model, frame = el.PCA(2).fit(library(columns)), library(columns | {"e": extra, "g": groups})
    found = el.describe(model, frame, supplementary_variables="e", supplementary_categories=["g"])
    scores, known = found.scores["PC1"], np.arange(300) % 7 > 0
    expected = np.corrcoef(scores[known], DATA[known, 0] ** 2)[0, 1]
    assert_allclose(found.supplementary_variables.correlations["e", "PC1"], expected)
    means = found.supplementary_categories.scores
    assert_allclose(means["PC1"], pd.Series(scores[9:]).groupby(GROUPS[9:]).mean())
    assert type(found.loadings.to_frame()) is type(frame)
    assert len(found.row_cos2.to_frame()) == 300


def test_tables_print_a_screenful_and_keep_names_as_text():
    frame = pd.DataFrame(normal(50, [1] * 40)).add_prefix("c").rename(columns={"c0": "<b>\x1b[2J"})
    found = el.describe(el.PCA().fit(frame), frame)
    assert "\x1b" not in str(found)
    assert len(str(found.loadings).splitlines()) == 33
    assert "(40 x 40)" in str(found.loadings)
    assert "<b>" not in found._repr_html_()
    assert "&lt;b&gt;" in found._repr_html_()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: el.describe(el.KernelPCA(1).fit(DATA), DATA), "given eigenlens's KernelPCA"),
        (lambda model: el.describe(model, DATA[:, :3]), "X has 3 columns"),
        (lambda model: el.describe(model, DATA * [1, np.inf, 1, 1, 1]), "Column 1 holds infinity"),
        (lambda model: el.describe(model, DATA, supplementary_variables=GROUPS), "not numeric"),
        (lambda model: el.describe(model, DATA, supplementary_categories=GROUPS[1:]), "299 values"),
        (lambda model: el.rotate(model, "oblimin"), "'varimax' or 'promax'"),
        (lambda model: el.project(DATA, model.components_.T), "Transpose it"),
        (lambda _: el.project(DATA, [[1, 2, np.nan, 4, 5]]), "basis: Column 2"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(el.InputError, match=message):
        call(el.PCA(2).fit(DATA))


@pytest.mark.parametrize("name", ["usarrests", "wine"])
@pytest.mark.parametrize(
    ("key", "given"),
    [("varimax", {}), ("varimax_raw", {"normalize": False}), ("promax", {"method": "promax"})],
)
def test_rotations_match_r(shared, name, key, given):
    answer = json.loads((shared / f"reference/rotation_{name}.json").read_text())
    data = pd.read_csv(shared / "data" / answer["data"])[answer["columns"]]
    model, theirs = el.PCA(answer["k"], scale=True).fit(data), answer[f"{key}_converged"]
    found = el.rotate(model, **given)
    order = np.round(np.linalg.lstsq(np.array(theirs["loadings"]), found.loadings.values)[0])
    assert_allclose(found.loadings, theirs["loadings"] @ order, atol=1e-6)
    assert_allclose(
        found.correlations, order.T @ theirs.get("phi", np.eye(answer["k"])) @ order, atol=1e-6
    )
    assert_allclose(el.describe(model, data).loadings @ found.rotation, found.loadings)
    scores = found.scores(data).values
    assert_allclose(np.cov(scores.T), found.correlations, atol=1e-12)
    assert_allclose(
        scores @ found.loadings.T, model.transform(data) @ model.components_, atol=1e-11
    )
    assert_allclose(found.variance["variance"].sum(), model.explained_variance_.sum())
    assert (np.diff(found.variance["variance"]) < 0).all()


def test_varimax_leaves_a_minimum_and_passes_over_constant_columns():
    data = np.column_stack([DATA[:, :2], np.ones(300)])
    found = el.rotate(el.PCA(scale=True).fit(data)).loadings.values
    half = np.arcsin(abs(np.corrcoef(data[:, :2].T)[0, 1])) / 2
    assert_allclose(np.sort(np.abs(found[:2])), [[np.sin(half), np.cos(half)]] * 2)
    assert not found[2].any()


def test_varimax_finds_planted_blocks():
    loadings = np.kron(np.eye(12), np.ones((1, 5)))
    data = normal(2000, [1] * 12) @ loadings + normal(2000, [0.3] * 60, seed=1)
    found = el.rotate(el.PCA(12).fit(data)).loadings
    assert np.abs(np.corrcoef(loadings, found.T)[:12, 12:]).max(axis=1).min() > 0.99


@pytest.mark.parametrize("rows", [[0, 1], [0, 1, 1], range(9)], ids=["oblique", "repeat", "many"])
def test_project_is_least_squares(rows):
    basis, mean = normal(9, [1] * 5, seed=2)[list(rows)], DATA.mean(axis=0)
    found, expected = el.project(DATA, basis, mean), np.linalg.lstsq(basis.T, (DATA - mean).T)[0].T
    assert found.rank == np.linalg.matrix_rank(basis)
    assert_allclose(found.coefficients, expected, atol=1e-11)
    assert_allclose(found.reconstruction, expected @ basis + mean)
    assert_allclose(found.residuals, ((DATA - found.reconstruction) ** 2).sum(axis=1), atol=1e-11)


def test_a_short_vector_counts_and_a_zero_one_does_not():
    found = el.project([[2, 3, 4]], [[1e20, 0, 0], [0, 1e-20, 0], [0, 0, 0]])
    assert_allclose(found.coefficients, [[2e-20, 3e20, 0]])
    assert_allclose(el.project([[2, 3, 4]], [0, 0, 0]).residuals, 29)


def test_fifty_principal_axes_rebuild_faces_better_than_random_bases(shared):
    faces, rng = orl_faces(), np.random.default_rng(0)
    model = el.PCA(50).fit(faces)
    best = el.project(faces, model.components_, model.mean_).residuals.sum()
    assert_allclose(best / 399, model.noise_variance_ * (faces.shape[1] - 50))
    for trial in range(20):  # Random faces are a far better basis than random pixels.
        chosen = faces[rng.choice(400, 50, replace=False)] - model.mean_
        basis = chosen if trial % 2 else rng.standard_normal(chosen.shape)
        assert el.project(faces, basis, model.mean_).residuals.sum() > 1.2 * best


def test_one_gap_changes_the_correlations_little():
    model, gappy = el.PCA(2, scale=True).fit(DATA), DATA.copy()
    gappy[0, 0] = np.nan
    assert_allclose(*(el.describe(model, data).correlations for data in (gappy, DATA)), atol=0.005)


def test_pandas_objects_are_matched_by_their_labels():
    frame = pd.DataFrame(DATA, np.arange(300) + 1, list("vwxyz"))
    model, shuffled = el.PCA(2).fit(frame), frame["v"].sort_values()
    found = el.describe(model, frame, supplementary_variables=shuffled)
    assert_allclose(found.supplementary_variables.correlations["v"], found.correlations["v"])
    assert_array_equal(found.scores[1, ["PC2", "PC1"]], found.scores.values[0, ::-1])
    with pytest.raises(el.InputError, match="does not match"):
        el.describe(model, frame, supplementary_variables=shuffled.reset_index(drop=True))
    ordered, turned = (
        el.project(frame, frame[:2], mean) for mean in (frame.mean(), frame.mean()[::-1])
    )
    assert_array_equal(ordered.residuals, turned.residuals)


def test_promax_says_when_its_components_collapse():
    with pytest.warns(el.AccuracyWarning, match="scale=True"):
        el.rotate(el.PCA(2).fit(DATA * [100, 1, 1, 1, 1]), "promax")
    with pytest.raises(el.InputError, match="scale=True"):
        el.rotate(el.PCA(2).fit(DATA * [1e8, 1, 1, 1, 1]), "promax")


def test_weights_equal_repeats_without_centring_too(tmp_path):
    data = np.random.default_rng(0).normal(2, [3, 2, 1], (30, 3))
    el.save(el.TruncatedSVD(2).fit(data, sample_weight=np.full(30, 3)), tmp_path / "model.npz")
    found = el.describe(el.load(tmp_path / "model.npz"), data, np.full(30, 3)).variance["variance"]
    assert_allclose(found, np.linalg.svd(data, compute_uv=False)[:2] ** 2 / 30)
