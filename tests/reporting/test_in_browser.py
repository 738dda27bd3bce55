import base64
import io
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.datasets import load_digits, load_wine

import eigenlens as el

WINE = load_wine(as_frame=True).frame.rename(columns={"target": "cultivar"})
WINE["cultivar"] = WINE["cultivar"].map({0: "A", 1: "B", 2: "C"})
WINE.index = [f"wine{number}" for number in range(len(WINE))]
VALUES = WINE.drop(columns="cultivar")
MODEL = el.PCA(3, scale=True).fit(VALUES)
SCORES, BY_GROUP = MODEL.transform(VALUES), np.argsort(WINE["cultivar"].to_numpy(), kind="stable")
TITLES = [f"PC{at} ({share:.1%})" for at, share in enumerate(MODEL.explained_variance_ratio_, 1)]
POINTS = "data.filter(t => t.mode == 'markers').flatMap(t => t.{})"


@pytest.fixture(scope="module")
def wine(view):
    return view(el.report(MODEL, WINE))


@pytest.fixture
def page(wine):
    """The same page for each test, with its main controls put back."""
    yield wine
    for control, label in (("across", TITLES[0]), ("up", TITLES[1]), ("colour", "cultivar")):
        if wine.page.eval_on_selector(f"#{control}", "s => s.selectedOptions[0].text") != label:
            wine.choose(control, label)
    assert wine.faults == []


def points(viewer, chart, side):
    return np.array(viewer.read(chart, POINTS.format(side)))


def label_boxes(viewer, chart):
    return viewer.page.eval_on_selector_all(
        f"#{chart} .annotation-text",
        "all => all.filter(t => t.textContent).map(t => t.getBoundingClientRect().toJSON())",
    )


def collisions(boxes):
    return sum(
        a["left"] < b["right"]
        and b["left"] < a["right"]
        and a["top"] < b["bottom"] > b["top"] < a["bottom"]
        for a, b in combinations(boxes, 2)
    )


def test_the_axes_follow_the_controls_in_every_chart(page):
    assert_allclose(points(page, "scores", "y"), SCORES[BY_GROUP, 1], atol=1e-5)
    page.choose("up", TITLES[2])
    third = SCORES[BY_GROUP, 2]
    assert_allclose(points(page, "scores", "y"), third, atol=1e-5)
    assert_allclose(points(page, "biplot", "y"), third / third.std(ddof=1), atol=1e-5)
    assert_allclose(points(page, "solid", "z"), SCORES[BY_GROUP, 1], atol=1e-5)
    correlations = VALUES.corrwith(pd.Series(SCORES[:, 2], VALUES.index))
    assert_allclose(np.sort(points(page, "circle", "y")), np.sort(correlations), atol=1e-6)
    assert page.text("#scores .ytitle") == TITLES[2]
    page.choose("across", TITLES[2])
    assert (page.text("#scores .xtitle"), page.text("#scores .ytitle")) == (TITLES[2], TITLES[0])


def test_the_third_axis_can_be_one_that_the_model_left_out(page):
    fourth = el.PCA(4, scale=True).fit(VALUES)
    page.choose("depth", f"PC4 ({fourth.explained_variance_ratio_[3]:.1%}), left out")
    assert_allclose(points(page, "solid", "z"), fourth.transform(VALUES)[BY_GROUP, 3], atol=1e-4)


def test_the_colour_can_be_a_label_a_number_or_nothing(page):
    assert len(set(page.read("scores", POINTS.format("marker.color")))) == 3
    assert page.text("#legend") == "ABC"
    page.choose("colour", "proline")
    assert_allclose(page.read("scores", "data[0].marker.color"), WINE["proline"])
    page.choose("colour", "None")
    assert page.read("scores", "data.map(t => t.x.length)") == [len(WINE)]


def test_the_legend_hides_a_group(page):
    page.click("#legend button")
    assert len(points(page, "scores", "x")) == np.sum(WINE["cultivar"] != "A")
    page.click("#legend button")
    assert len(points(page, "biplot", "x")) == len(WINE)


def test_an_ellipse_lies_at_the_normal_95_percent_distance(page):
    ring = np.transpose(page.read("scores", "[data[3].x, data[3].y]"))
    group = SCORES[WINE["cultivar"] == "A", :2]
    steps = ring - group.mean(axis=0)
    assert_allclose(np.sum(steps @ np.linalg.inv(np.cov(group.T)) * steps, axis=1), 5.99146, 1e-5)
    page.click("#ellipses")
    assert page.read("scores", "data.length") == 3
    page.click("#ellipses")


def test_names_can_be_shown_and_never_collide(page):
    assert label_boxes(page, "scores") == []
    page.click("#names")
    for chart, least in (("scores", 30), ("biplot", 13), ("circle", 13)):
        assert len(boxes := label_boxes(page, chart)) >= least
        assert not collisions(boxes)
    page.click("#names")


def test_the_biplot_states_its_scaling(page):
    page.choose("scaling", "Distance")
    assert_allclose(points(page, "biplot", "x"), SCORES[BY_GROUP, 0], atol=1e-5)
    said = page.text("#biplot-note")
    tips = page.read("biplot", "layout.annotations.filter(a => a.axref == 'x').map(a => a.x)")
    stretch = float(said.split("times ")[1].strip(". "))
    assert said.startswith("Distance biplot")
    assert_allclose(np.sort(tips), stretch * np.sort(MODEL.components_[0]), atol=1e-6)
    page.choose("scaling", "Covariance")


def test_hovering_names_the_row(page):
    page.page.locator("#scores").scroll_into_view_if_needed()
    mark = page.page.locator("#scores .point").nth(18).bounding_box()
    page.page.mouse.move(mark["x"] + mark["width"] / 2, mark["y"] + mark["height"] / 2)
    assert page.text("#scores .hovertext") == "wine18cultivar: A"


def test_the_solid_view_turns(page):
    chart, eye = page.page.locator("#solid"), "layout.scene.camera.eye"
    chart.scroll_into_view_if_needed()
    before, box, mouse = page.read("solid", eye), chart.bounding_box(), page.page.mouse
    page.page.wait_for_timeout(700)  # plotly ignores drags for half a second after it draws.
    mouse.move(box["x"] + 200, box["y"] + 250)
    mouse.down()
    mouse.move(box["x"] + 240, box["y"] + 250, steps=4)
    moved = f"Math.hypot(eye.x - {before['x']}, eye.y - {before['y']}) > 0.1"
    page.page.wait_for_function(f"(eye => {moved})(solid._fullLayout.scene._scene.getCamera().eye)")
    mouse.up()
    assert page.page.evaluate("solid._fullLayout.scene._scene.getCamera().eye") != before


def test_loadings_come_as_bars_and_as_a_heat_map(page):
    loadings = el.describe(MODEL, VALUES).loadings.values
    page.choose("loaded", TITLES[1])
    assert_allclose(page.read("loadings", "data[0].x"), -np.sort(-loadings[:, 1]))
    page.choose("view", "Heat map")
    assert_allclose(np.array(page.read("loadings", "data[0].z"))[:, :3], loadings)


@pytest.mark.parametrize("count", [1, 3, 8])
def test_the_sliders_error_is_the_librarys(page, count):
    model = el.PCA(count, scale=True).fit(VALUES)
    rebuilt = model.inverse_transform(model.transform(VALUES))
    page.choose("example", "wine7")
    page.slide(count)
    error = np.sqrt(np.mean(((VALUES - rebuilt) / model.scale_).to_numpy() ** 2))
    assert (page.text("#count"), float(page.text("#error"))) == (str(count), float(f"{error:.4g}"))
    assert page.text("#lost") == f"{1 - model.explained_variance_ratio_.sum():.1%}"
    profile = (rebuilt[7] - model.mean_) / model.scale_
    assert_allclose(page.read("slider", "data[1].y"), profile, atol=1e-4)


def test_no_button_sends_the_chart_away(page):
    titles = page.page.eval_on_selector_all(".modebar-btn", "all => all.map(b => b.dataset.title)")
    assert {title.split()[0] for title in titles} == {"Download", "Reset"}


def test_the_slider_shows_the_librarys_pictures_on_a_phone(view):
    digits = load_digits().data[:300]
    report = el.report(el.PCA(6).fit(digits), digits, shape=(8, 8))
    viewer = view(report, viewport={"width": 360, "height": 700}, is_mobile=True, has_touch=True)
    viewer.slide(2)
    source = viewer.page.locator("#slider img").nth(1).get_attribute("src")
    shown = np.asarray(Image.open(io.BytesIO(base64.b64decode(source.split(",")[1]))))
    model = el.PCA(2).fit(digits)
    rebuilt = model.inverse_transform(model.transform(digits))
    assert_allclose(shown.ravel(), rebuilt[0].clip(0, 16) * 255 / 16, atol=0.51)
    assert viewer.text("#error") == f"{np.sqrt(np.mean((digits - rebuilt) ** 2)):.4g}"
    assert viewer.page.locator("#gallery img").count() > 6
    assert viewer.page.evaluate("document.documentElement.scrollWidth") == 360
    assert viewer.faults == []


def test_markup_in_names_stays_text(view):
    names = ["<script>alert(1)</script>", "<b>bold</b>", '<a href="x">a</a>', "&amp; %{x} $x$"]
    frame = pd.DataFrame(VALUES.to_numpy()[::4, :4], columns=names)
    frame.index = [f"<i>{number}</i>" for number in range(len(frame))]
    frame["<u>"] = np.resize(["<img src=x onerror=alert(2)>", "</script><!--"], len(frame))
    report = el.report(el.PCA(2, scale=True).fit(frame[names]), frame, title="<h2>{{ 7 * 7 }}")
    viewer = view(report)
    for selector in ("#biplot .annotation-text", "#loadings .ytick", "#slider .xtick"):
        assert set(viewer.page.locator(selector).all_text_contents()) - {""} == set(names)
    assert "<i>" in viewer.text("#scores .annotation-text")
    assert viewer.text("#legend") == "</script><!--<img src=x onerror=alert(2)>"
    assert (viewer.text("h1"), names[0] in viewer.text("#findings")) == ("<h2>{{ 7 * 7 }}", True)
    assert viewer.page.locator("main :is(script, a:not(.modebar-btn), img, i, u)").count() == 0
    assert viewer.faults == []


def test_a_long_recording_is_sampled_and_its_stretches_can_be_chosen(view):
    rng = np.random.default_rng(0)
    sources = rng.laplace(size=(12_000, 2))
    sources[7000, 0] = 60
    mixed = sources @ [[2, 1], [1, 2]]
    viewer = view(el.report(el.FastICA().fit(mixed), mixed))
    assert "10,000 of the 12,000 rows" in viewer.text("#scores-note")
    assert "<b>row index 7000</b>" in viewer.read("scores", "data[0].text")
    viewer.choose("stretch", "Around the most extreme row")
    assert viewer.read("traces", "data[0].x0") == 6000
    assert viewer.faults == []


def test_a_single_smooth_component_of_a_network_draws(view):
    rng = np.random.default_rng(0)
    curves = np.outer(rng.normal(size=80), np.sin(np.arange(50) / 8)) + rng.normal(
        0, 0.01, (80, 50)
    )
    viewer = view(el.report(el.HebbianPCA(1).fit(curves), curves))
    assert viewer.text("#scores .xtitle") == "Row index"
    assert viewer.read("loadings", "data[0].y.length") == 50
    assert viewer.read("curve", "data[0].y.at(-1)") > 99
    assert viewer.faults == []


def test_it_works_inline_in_a_notebook(wine, tmp_path):
    (path := tmp_path / "notebook.html").write_text(el.report(MODEL, WINE)._repr_html_(), "utf-8")
    notebook = type(wine)(wine.page.context.browser, path)
    frame = notebook.page.frame_locator("iframe")
    frame.locator("body[data-busy=false]").wait_for()
    assert frame.locator("#scores .point").count() == len(WINE)
    assert notebook.faults == []
