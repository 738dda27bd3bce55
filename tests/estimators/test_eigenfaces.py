from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from PIL import Image
from sklearn.model_selection import cross_val_score

import eigenlens as el
from tests.datasets import orl, scenes


@pytest.fixture(scope="module")
def photographs(shared):
    return orl()


@pytest.fixture(scope="module")
def model(photographs):
    images, people, numbers = photographs
    return el.Eigenfaces().fit(images[numbers <= 5], people[numbers <= 5])


@pytest.mark.parametrize(("count", "least"), [(15, 0.83), (50, 0.88)])
def test_recognition_on_orl_with_the_limits_on(photographs, count, least):
    images, people, numbers = photographs
    model = el.Eigenfaces(count).fit(images[numbers <= 5], people[numbers <= 5])
    assert model.scores_.shape == (200, count)
    assert np.mean(model.predict(images[numbers > 5]) == people[numbers > 5]) >= least


def test_about_half_of_all_strangers_are_unknown(photographs):
    images, people, numbers = photographs
    answers = []
    for fold in range(4):
        known = (numbers <= 5) & (people % 4 != fold)
        model = el.Eigenfaces().fit(images[known], people[known])
        answers += list(model.predict(images[people % 4 == fold]))
    assert 0.4 < answers.count("unknown") / 400 < 0.6
    assert answers.count("not a face") < 20


def test_other_pictures_are_seldom_taken_for_anyone(model):
    noise = np.random.default_rng(0).integers(256, size=(5, 112, 92))
    assert set(model.predict([*noise, np.full((50, 50), 128), np.zeros((9, 9))])) == {"not a face"}
    assert np.isin(model.predict(scenes(100)).astype(str), ["unknown", "not a face"]).mean() > 0.8


def test_the_eigenfaces_are_those_of_an_svd(photographs, model):
    known = photographs[0][photographs[2] <= 5].reshape(200, -1).astype(float)
    axes = np.linalg.svd(known - known.mean(axis=0), full_matrices=False)[2][:50]
    assert_allclose(model.mean_face_, known.mean(axis=0).reshape(112, 92))
    assert_allclose(np.abs(np.sum(model.eigenfaces_.reshape(50, -1) * axes, axis=1)), 1)


def test_a_photograph_matches_in_any_size_mode_orientation_and_exposure(
    photographs, model, tmp_path
):
    pixels = photographs[0][62]
    image, sideways = Image.fromarray(pixels), Image.Exif()
    sideways[0x0112] = 6
    large = image.resize((920, 1120)).convert("RGB")
    large.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.jpg", exif=sideways)
    large.convert("CMYK").save(tmp_path / "print.JPG")
    image.convert("RGBA").resize((46, 56)).save(tmp_path / "small.png")
    image.convert("P").save(tmp_path / "palette.gif")
    Image.fromarray(pixels.astype(np.uint16) * 200).save(tmp_path / "deep.png")
    Image.fromarray(np.pad(pixels, [(0, 0), (30, 30)])).save(tmp_path / "wide.bmp")
    (tmp_path / ".DS_Store").write_bytes(b"\0")
    (tmp_path / "Thumbs.db").write_bytes(b"\0")
    for given, count in (
        (tmp_path, 6),
        (tmp_path / "turned.jpg", 1),
        ([str(tmp_path / "deep.png"), large, np.asarray(large), pixels / 255], 4),
        (pixels // 2 + 20, 1),
        (pixels[..., None], 1),
        (np.asarray(large), 1),
        (pixels.reshape(1, -1), 1),
    ):
        found = model.match(given)
        assert found.answers.tolist() == [7] * count
        assert found.distances[:, 0].max() < 0.02
        assert (np.diff(found.distances) > 0).all()


def test_a_saved_model_answers_alike_and_keeps_a_changed_limit(photographs, model, tmp_path):
    el.save(model, path := tmp_path / "faces.npz")
    loaded, some = el.load(path), photographs[0][::9]
    assert_equal(loaded.match(some).table.values, model.match(some).table.values)
    loaded.distance_limit_ = 0.0
    el.save(loaded, path)
    assert el.load(path).predict(photographs[0][9])[0] == "unknown"


def test_it_cross_validates(photographs):
    images, people, _ = photographs
    assert cross_val_score(el.Eigenfaces(20), images[:60], people[:60], cv=2).mean() > 0.85


def test_faces_of_format_1_still_open():
    """Fitted on two noisy copies each of a bright left half, "left", and a bright top, "top"."""
    model, left = (
        el.load(Path(__file__).parents[1] / "modelfile/format-1-faces.npz"),
        np.zeros((4, 4)),
    )
    left[:, :2] = 200
    assert model.match([left, left.T]).names[:, 0].tolist() == ["left", "top"]


NOISE = np.random.default_rng(0).integers(256, size=(4, 6, 5))


@pytest.mark.parametrize(
    ("images", "names", "message"),
    [
        (NOISE, "aabb", "one name for each"),
        (NOISE, list("aab"), "4 images and 3 names"),
        (NOISE, list("aaaa"), "at least two"),
        (NOISE, ["a", None, "b", "b"], "index 1 has no name"),
        (NOISE, None, "whose face"),
        ([*NOISE[:3], np.zeros((6, 5))], list("aabb"), "index 3 is blank"),
        ([], [], "no images"),
        (NOISE * np.array([1, np.nan, 1, 1])[:, None, None], list("aabb"), "missing"),
    ],
)
def test_bad_input_is_named(images, names, message):
    with pytest.raises(el.InputError, match=message):
        el.Eigenfaces().fit(images, names)


@pytest.mark.parametrize(
    ("count", "each", "copies"), [(3, 1, 0), (2, 2, 0), (10, 1, 1), (10, 3, 30)]
)
def test_few_photographs_or_near_copies_do_not_turn_everyone_away(photographs, count, each, copies):
    images, people, numbers = photographs
    known, new = ((people <= count) & some for some in (numbers <= each, numbers > 5))
    again = images[known][:copies] + np.random.default_rng(0).normal(0, 2, (copies, 112, 92))
    model = el.Eigenfaces().fit([*images[known], *again], [*people[known], *people[known][:copies]])
    assert model.score(images[new], people[new]) > 0.6
