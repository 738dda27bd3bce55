from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits, load_wine

import eigenlens as el

WINE = load_wine(as_frame=True).frame
VALUES, DIGITS = WINE.drop(columns="target"), load_digits().data[:300]
MODEL = el.PCA(4, scale=True).fit(VALUES)
STANDARD = ((VALUES - VALUES.mean()) / VALUES.std()).to_numpy()
_, SINGULAR, AXES = np.linalg.svd(STANDARD, full_matrices=False)
AXES = AXES[:4] * np.sign(np.sum(AXES[:4] * MODEL.components_, axis=1))[:, None]
SCORES, SHARES = STANDARD @ AXES.T, 100 * SINGULAR**2 / np.sum(SINGULAR**2)
LOADINGS = AXES.T * SCORES.std(axis=0, ddof=1)


def names(ax):
    """Each visible name, with its mark."""
    ax.figure.canvas.draw()
    return {text.get_text(): text for text in ax.texts if text.get_visible()}


def test_the_scree_has_the_shares_the_total_and_the_threshold():
    ax = el.plot.scree(MODEL, VALUES, threshold=0.8)
    assert_allclose([bar.get_height() for bar in ax.patches], SHARES, 1e-5)
    assert_allclose(ax.lines[0].get_ydata(), SHARES.cumsum(), 1e-5)
    assert (ax.lines[1].get_ydata()[0], ax.lines[1].get_label()) == (80, "80% takes 5")
    assert len(el.plot.scree(MODEL).patches) == 4


def test_scores_are_drawn_by_group_on_the_given_axes():
    _, given = plt.subplots()
    ax = el.plot.scores(MODEL, WINE, ("PC3", 1), color="target", ax=given)
    assert ax is given
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("PC3 (11.1%)", "PC1 (36.2%)")
    for label, (marks, ellipse) in enumerate(zip(ax.collections, ax.patches, strict=True)):
        group = SCORES[WINE["target"] == label][:, [2, 0]]
        assert_allclose(marks.get_offsets(), group, atol=1e-9)
        steps = ellipse.get_xy() - group.mean(axis=0)
        assert_allclose(np.sum(steps @ np.linalg.inv(np.cov(group.T)) * steps, 1), 5.99146, 1e-5)


def test_scores_take_a_number_and_three_dimensions():
    ax = el.plot.scores(MODEL, WINE, (1, 2, 3), color="proline")
    assert (ax.name, ax.get_zlabel()) == ("3d", "PC3 (11.1%)")
    assert_allclose(ax.collections[0].get_array(), WINE["proline"])


def test_many_rows_are_sampled_with_the_worst_among_them():
    data = np.random.default_rng(0).normal(0, [3, 2, 1], (5000, 3))
    data[4321, 0] = 40
    ax = el.plot.scores(el.PCA(2).fit(data), data, max_rows=100)
    assert len(marks := ax.collections[0].get_offsets()) == 100
    assert np.abs(marks).max() > 39
    assert "100 of the 5,000 rows" in ax.get_title(loc="left")


@pytest.mark.parametrize("scaling", ["covariance", "distance"])
def test_a_biplots_points_times_its_arrows_rebuild_the_data(scaling):
    ax = el.plot.biplot(MODEL, VALUES, (1, 3), scaling=scaling)
    stretch = float(ax.get_title(loc="left").split("times ")[1].rstrip("."))
    tips = np.array([names(ax)[name].xy for name in VALUES.columns])
    rebuilt = SCORES[:, [0, 2]] @ AXES[[0, 2]]
    assert_allclose(
        np.asarray(ax.collections[0].get_offsets()) @ tips.T / stretch, rebuilt, atol=1e-9
    )


@pytest.mark.parametrize("size", [(4, 4), (9, 6)])
def test_names_do_not_collide_at_any_size(size):
    rng = np.random.default_rng(0)
    data = rng.normal(size=(60, 1)) + rng.normal(0, 0.3, (60, 12))
    ax = el.plot.biplot(el.PCA(2).fit(data), data, variables=[f"name{i}" for i in range(12)])
    ax.figure.set_size_inches(size)
    boxes = [Text.get_window_extent(text) for text in names(ax).values()]
    assert len(boxes) == 12
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_the_circle_shows_correlations_without_standardising():
    model = el.PCA(2).fit(VALUES)
    found = names(el.plot.correlation_circle(model, VALUES))
    expected = np.corrcoef(VALUES.T, model.transform(VALUES).T)[:13, 13:]
    assert_allclose([found[name].xy for name in VALUES.columns], expected, atol=1e-9)


def test_loadings_come_as_bars_a_heat_map_and_spectra():
    assert_allclose([bar.get_width() for bar in el.plot.loadings(MODEL, 2).patches], LOADINGS[:, 1])
    assert_allclose(el.plot.loadings(MODEL, kind="heatmap").images[0].get_array(), LOADINGS)
    waves = np.arange(900, 1000, 2)
    peak = np.exp(-(((waves - 950) / 15) ** 2))
    spectra = pd.DataFrame(np.outer([1, 2, 4], peak), columns=[f"nm{wave}" for wave in waves])
    line = el.plot.loadings(el.PCA(1).fit(spectra)).lines[-1]
    assert_allclose(line.get_xydata(), np.column_stack([waves, peak / np.linalg.norm(peak)]))


def test_the_outlier_map_has_the_monitors_numbers():
    check, ax = el.monitor(MODEL, VALUES).training, el.plot.outliers(MODEL, VALUES)
    expected = np.column_stack([check.t2, check.spe])
    assert_allclose(ax.collections[1].get_offsets(), expected[check.flagged])
    assert_allclose(
        [ax.lines[0].get_ydata()[0], ax.lines[1].get_xdata()[0]], [check.spe_limit, check.t2_limit]
    )
    assert f"index {check.causes.index[0]}" in names(ax)


def test_the_intervals_are_those_of_stability():
    found = el.stability(MODEL, VALUES, n_draws=20)
    ends = np.array(el.plot.stability(MODEL, found).collections[0].get_segments())[..., 1]
    assert_allclose(ends, found.eigenvalues.values[:, 1:])
    ends = np.array(el.plot.stability(MODEL, found, "PC2").collections[0].get_segments())[..., 0]
    assert_allclose(ends[:, 0], found.loadings_low["PC2"])


def test_pictures_show_the_components_and_what_they_rebuild():
    model = el.PCA(5).fit(DIGITS)
    shown, axis = el.plot.gallery(model, shape=(8, 8)).images, model.components_[0]
    assert len(shown) == 6
    assert_allclose(
        shown[1].get_array().ravel(), 127.5 * (1 + axis / np.abs(axis).max()), atol=0.51
    )
    shown = el.plot.reconstructions(model, DIGITS, 5, rows=[9, 3], shape=(8, 8)).images
    rebuilt = model.inverse_transform(model.transform(DIGITS[[9, 3]])).clip(0, 16)
    pictures = [image.get_array().ravel() for image in shown]
    assert_allclose(pictures, np.vstack([DIGITS[[9, 3]], rebuilt]) * 255 / 16, atol=0.51)


def test_a_table_is_rebuilt_as_a_profile():
    lines = el.plot.reconstructions(MODEL, VALUES, 2, rows=5).lines
    assert_allclose(
        [line.get_ydata() for line in lines[1:]], [STANDARD[5], SCORES[5, :2] @ AXES[:2]]
    )


def test_sources_run_in_seconds():
    mixed = np.random.default_rng(0).laplace(size=(3000, 2)) @ [[2, 1], [1, 3]]
    model = el.FastICA().fit(mixed)
    line = el.plot.sources(model, mixed, 1, start=100, length=50, rate=100).lines[0]
    assert_allclose(line.get_xdata(), np.arange(100, 150) / 100)
    assert_allclose(np.corrcoef(line.get_ydata(), model.transform(mixed)[100:150, 1])[0, 1], 1)


def test_the_learning_curve_starts_low_and_ends_at_the_share_captured():
    model = el.HebbianPCA(10).fit(DIGITS)
    shares = el.plot.learning_curve(model).lines[0].get_ydata()
    assert shares[0] < 40
    assert_allclose(shares[-1], 100 * model.explained_variance_ratio_.sum(), 0.02)


def test_names_are_not_set_as_mathematics_or_hidden():
    frame = pd.DataFrame(STANDARD[:, :2], columns=[r"$\nonsense$", "b"])
    ax = el.plot.biplot(el.PCA().fit(frame), frame, color=np.resize(["_a", "$^$"], len(frame)))
    assert r"\$\nonsense\$" in names(ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [r"\$^\$", "_a"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: el.plot.scores(MODEL, VALUES, (0, 1)), "PC1 to PC4, or their numbers 1 to 4"),
        (lambda: el.plot.scores(MODEL, VALUES, (1, 1)), "different"),
        (lambda: el.plot.scores(MODEL, WINE, color="kind"), '"kind", which the data lacks'),
        (lambda: el.plot.scores(el.PCA(1).fit(VALUES), VALUES), "has one"),
        (lambda: el.plot.biplot(MODEL, VALUES, scaling="x"), "'covariance' or 'distance'"),
        (lambda: el.plot.gallery(MODEL), "Pass shape"),
        (lambda: el.plot.learning_curve(MODEL), "no learning curve"),
        (lambda: el.plot.outliers(MODEL, VALUES[:50]), "A monitor has"),
        (lambda: el.plot.reconstructions(MODEL, VALUES, 9), "from 0 to 4"),
    ],
)
def test_a_bad_request_is_refused_before_a_figure_is_made(call, message):
    with pytest.raises(el.InputError, match=message):
        call()
    assert not plt.get_fignums()
