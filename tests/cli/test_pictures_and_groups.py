"""The commands that make reports, images, clusters and matches."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_equal
from PIL import Image

import eigenlens as el

PENGUINS = Path(__file__).parents[2] / "examples/penguins.csv"
PEOPLE = ("ann", "bo", "=cy")


@pytest.fixture
def faces(run):
    """Four photographs each of three patterns in photos/, and a new one of each in new/."""
    rng = np.random.default_rng(0)
    for name, pattern in zip(PEOPLE, rng.uniform(40, 215, (3, 12, 10)), strict=True):
        paths = [Path(f"photos/{name}/{number}.png") for number in range(4)] + [
            Path(f"new/{name}.bmp")
        ]
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray((pattern + rng.normal(0, 8, pattern.shape)).astype(np.uint8)).save(path)
    Path("photos/.DS_Store").write_text("")
    Path("photos/notes.txt").write_text("")


@pytest.mark.parametrize("method", ["pca", "incremental", "kernel", "ppca", "ica", "hebbian"])
def test_every_method_writes_a_report_that_names_no_folder(run, method, tmp_path):
    pd.read_csv(PENGUINS).dropna().to_csv("whole.csv", index=False)
    said = run(f"fit --method {method} --report out.html --exclude island", tmp_path / "whole.csv")
    page = Path("out.html").read_text("utf-8")
    assert "Wrote the report to out.html" in said
    assert "<h1>whole.csv</h1>" in page
    assert "Gentoo" in page
    assert tmp_path.name not in page
    assert "Torgersen" not in page


def test_a_report_that_cannot_be_made_leaves_no_file(run):
    Path("flat.csv").write_text("a,b\n1,2\n1,2\n1,2\n")
    assert "nothing to show" in run("fit flat.csv --model m.npz --report out.html", status=1)
    assert "end in .html" in run("fit table.csv --report table.csv", status=2)
    assert "of their own" in run("fit table.csv --report a.html --model a.html", status=1)
    assert sorted(path.name for path in Path().iterdir()) == ["flat.csv", "table.csv"]


def test_an_npz_file_names_its_variables_and_labels_its_rows(run):
    np.savez("data.npz", X=np.arange(8.0).reshape(4, 2) ** 2, names=["u", "v"], y=[5, 6, 5, 6])
    assert run("fit data.npz --label y --scores s.csv --json")["columns"] == ["u", "v"]
    assert pd.read_csv("s.csv")["y"].tolist() == [5, 6, 5, 6]
    assert "each of the 4 rows" in run("fit data.npz --label names", status=1)


def test_cluster_writes_labels_and_centres_around_empty_rows(run):
    found = run("cluster --clusters 3 -o c.csv --centres m.csv --model k.npz --json", PENGUINS)
    values, labels = pd.read_csv(PENGUINS).filter(regex="_(mm|g)$"), pd.read_csv("c.csv")["cluster"]
    assert labels.isna().tolist() == values.isna().all(axis=1).tolist()
    assert_allclose(pd.read_csv("m.csv", index_col=0), values.groupby(labels).mean())
    steps = (values - values.groupby(labels).transform("mean")) / values.std()
    assert_allclose(found["cost"], (steps**2).sum().sum())
    assert run("cluster k.npz --json", PENGUINS)["labels"] == found["labels"]
    assert_equal(el.load("k.npz").predict(values.dropna()), labels.dropna().to_numpy())


def test_cluster_agrees_with_the_estimator(run):
    np.save("data.npy", data := np.random.default_rng(0).normal(size=(200, 30)))
    said = run("cluster data.npy --clusters 4 -o labels.npy --report out.html")
    assert_equal(np.load("labels.npy"), el.PCAKMeans(4).fit_predict(data))
    assert "4 clusters on 19 components" in said
    assert "Grouping by cluster" in Path("out.html").read_text("utf-8")


def test_cluster_refuses_what_it_cannot_do(run):
    run("fit table.csv --model m.npz")
    assert "--clusters 3" in run("cluster table.csv", status=1)
    assert "n_samples=4" in run("cluster table.csv --clusters 5", status=1)
    assert "no clusters" in run("cluster m.npz table.csv", status=1)
    assert "change an input" in run("cluster table.csv --clusters 2 --centres table.csv", status=1)


def test_faces_are_learned_drawn_and_matched(run, faces):
    said = run("faces fit photos --model f.npz --pictures f.png --report f.html")
    assert "12 photographs of 3 people" in said
    assert "passing over 1 other file" in said
    with Image.open("f.png") as drawn:
        assert np.asarray(drawn).std() > 10
    Image.new("RGB", (30, 30), "red").save("wall.jpg")
    matches = run("faces match f.npz new wall.jpg --top 2 --json")["matches"]
    assert [each["answer"] for each in matches] == [*sorted(PEOPLE), "not a face"]
    assert_allclose(
        [[near["distance"] for near in each["nearest"]] for each in matches[:3]],
        el.load("f.npz").match("new", 2).distances,
    )
    assert "new/ann.bmp: unknown (nearest: ann 0." in run("faces match f.npz new --limit 0")
    run("faces match f.npz new -o m.csv")
    assert pd.read_csv("m.csv")["answer"].tolist() == ["'=cy", "ann", "bo"]


def test_faces_in_one_folder_go_by_their_files_names(run, faces):
    Path("flat").mkdir()
    for path in Path("photos").glob("[ab]*/*.png"):
        path.rename(f"flat/{path.parent.name}_{path.name}")
    Path("flat/ann_3.png").rename("flat/ann_3 copy (2).png")
    Path("flat/bo_3.png").rename("flat/bO.png")
    assert list(run("faces fit flat --json")["people"].values()) == [4, 4]


def test_a_persons_folder_may_have_folders_but_an_image_needs_a_person(run, faces):
    Path("photos/ann/2020").mkdir()
    Path("photos/ann/0.png").rename("photos/ann/2020/0.png")
    assert run("faces fit photos --json")["people"]["ann"] == 4
    Path("photos/ann/1.png").rename("photos/cover.png")
    assert '"cover.png" is in nobody' in run("faces fit photos", status=1)


def test_an_unreadable_photograph_is_named(run, faces):
    Path("photos/bo/2.png").write_bytes(Path("photos/bo/2.png").read_bytes()[:60])
    assert '"bo/2.png" cannot be read' in run("faces fit photos --model f.npz", status=1)
    assert "not an image" in run("faces fit table.csv", status=1)
    assert not Path("f.npz").exists()


def test_reconstruct_writes_images(run, faces):
    run("fit photos -k 2 --model m.npz --scores s.csv")
    run("reconstruct m.npz photos -o rebuilt.npy")
    for command in ("photos -o out", "photos -o out.zip", "s.csv --from-scores -o again"):
        assert "Wrote 12 images" in run(f"reconstruct m.npz {command}")
        found = el.read(command.split()[-1])
        assert_equal(found.values.reshape(12, 12, 10), np.load("rebuilt.npy").round())
        assert found.labels[4:].equals(el.read("photos").labels[4:])
    run("reconstruct m.npz photos/ann/0.png -o one.png")
    assert Path("one.png").read_bytes() == Path("out/ann/0.png").read_bytes()


@pytest.mark.parametrize(("top", "dtype", "factor"), [(1, float, 255), (60_000, np.uint16, 1)])
def test_images_keep_their_depth(run, top, dtype, factor):
    np.save("x.npy", pictures := (top * np.random.default_rng(0).random((3, 4, 5))).astype(dtype))
    run("fit x.npy -k all --model m.npz")
    run("reconstruct m.npz x.npy -o out")
    assert_equal(el.read("out").values, (factor * pictures).round().reshape(3, -1))


@pytest.mark.parametrize("white", [1, 255])
def test_noise_beyond_black_and_white_does_not_change_the_depth(run, white):
    pictures = np.tile([0, 1.0], (20, 4, 2)) + np.random.default_rng(0).normal(0, 0.05, (20, 4, 4))
    np.save("x.npy", white * pictures)
    run("fit x.npy -k all --model m.npz")
    run("reconstruct m.npz x.npy -o out")
    assert_equal(el.read("out").values, (255 * pictures).round().clip(0, 255).reshape(20, -1))


def test_images_harm_nothing(run, faces):
    run("fit photos -k 2 --model m.npz")
    assert "exists already" in run("reconstruct m.npz new -o photos", status=1)
    assert "change an input" in run("reconstruct m.npz photos -o photos/more", status=1)
    assert "Name a folder" in run("reconstruct m.npz new -o one.png", status=1)
    with zipfile.ZipFile("odd.zip", "w") as archive:
        for name in ("/a.png", "a.bmp", "b\\..\\..\\c.png"):
            archive.writestr(name, Path("new/ann.bmp").read_bytes())
    run("reconstruct m.npz odd.zip -o out")
    assert sorted(map(str, Path("out").rglob("*.png"))) == [
        "out/a (2).png",
        "out/a.png",
        "out/b/c.png",
    ]
    run("fit table.csv --model t.npz")
    assert "not pictures" in run("reconstruct t.npz table.csv -o none", status=1)
    assert not Path("none").exists()
