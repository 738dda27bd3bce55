"""`transform` and `reconstruct`, and the files that all commands write."""

import io
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn.decomposition
from numpy.testing import assert_allclose
from PIL import Image

import eigenlens as el
from tests.oracle import normal

DATA = normal(12, [5, 3, 1]) + 10
FRAME = pd.DataFrame(DATA, columns=list("abc")).assign(
    id=[f"{i:03}" for i in range(12)], batch=[1, 2] * 6
)
READERS = {"csv": lambda path: pd.read_csv(path, dtype={"id": str}), "parquet": pd.read_parquet}


@pytest.fixture
def scores(run):
    """Fits data.csv to m.npz, and returns scikit-learn's scores for it."""
    FRAME.to_csv("data.csv", index=False)
    run("fit data.csv -k 2 --no-scale --label batch --model m.npz --scores fitted.csv")
    return sklearn.decomposition.PCA(2).fit_transform(DATA)


@pytest.mark.parametrize("suffix", READERS)
def test_scores_come_with_ids_and_labels(run, scores, suffix):
    run(f"transform m.npz data.csv -o out.{suffix}")
    for table in (READERS[suffix](f"out.{suffix}"), READERS["csv"]("fitted.csv")):
        assert list(table) == ["id", "batch", "PC1", "PC2"]
        assert table[["id", "batch"]].equals(FRAME[["id", "batch"]])
        assert_allclose(table[["PC1", "PC2"]], scores)


def test_columns_are_matched_by_name(run, scores):
    extra = FRAME.assign(gappy=[np.nan, 1] * 6, dirty=[*range(11), "x"]).iloc[:, ::-1]
    extra.rename(columns=str.upper).to_excel("new.xlsx", index=False)
    assert "DIRTY (not asked for)" in run("transform m.npz new.xlsx -o out.npy")
    assert_allclose(np.load("out.npy"), scores)
    FRAME[:1].to_csv("one.csv", sep=";", decimal=",")
    assert_allclose(
        pd.read_csv(io.StringIO(run("transform m.npz one.csv -o -")))["PC1"], scores[0, 0]
    )
    FRAME.drop(columns="b").to_csv("new.csv")
    assert 'needs the column "b"' in run("transform m.npz new.csv -o out.csv", status=1)


def test_without_names_columns_go_by_position(run, scores):
    np.savetxt("plain.txt", DATA)
    assert "by position" in run("transform m.npz plain.txt -o out.npy")
    assert_allclose(np.load("out.npy"), scores)
    np.save("narrow.npy", DATA[:, :2])
    assert "needs 3" in run("transform m.npz narrow.npy -o out.npy", status=1)


@pytest.mark.parametrize("stored", ["csv", "parquet", "npy"])
def test_reconstruct(run, scores, stored):
    peer = sklearn.decomposition.PCA(2).fit(DATA)
    run(f"transform m.npz data.csv -o scores.{stored}")
    for command in ("data.csv", f"scores.{stored} --from-scores"):
        run(f"reconstruct m.npz {command} -o out.csv")
        table = READERS["csv"]("out.csv")
        assert_allclose(table[list("abc")], peer.inverse_transform(scores))
        assert "npy" in command or table["id"].equals(FRAME["id"])


def test_all_components_restore_standardised_data(run, scores):
    run("fit data.csv -k all --exclude batch --model all.npz")
    run("reconstruct all.npz data.csv -o out.npy")
    assert_allclose(np.load("out.npy"), DATA)


@pytest.mark.parametrize(
    "model", [el.PCA(2, whiten=True, scale=True), el.TruncatedSVD(2)], ids=repr
)
def test_a_model_from_python(run, scores, model):
    expected = model.fit_transform(FRAME[list("abc")])
    el.save(model, "python.npz")
    run("transform python.npz data.csv -o scores.npy")
    run("reconstruct python.npz scores.npy --from-scores -o out.npy")
    assert_allclose(np.load("scores.npy"), expected)
    assert_allclose(np.load("out.npy"), model.inverse_transform(expected))
    assert_allclose(el.load("m.npz").transform(FRAME), scores)


def test_images_and_recordings_get_their_shape_back(run):
    cube = np.random.default_rng(0).integers(0, 255, (4, 2, 3), np.uint8)
    np.save("cube.npy", cube)
    Path("faces").mkdir()
    for index, pixels in enumerate(cube):
        Image.fromarray(pixels).save(f"faces/{index}.png")
    for data in ("cube.npy --feature-axis 1", "faces"):
        run(f"fit {data} -k all --model m.npz")
        run(f"reconstruct m.npz {data} -o out.npy")
        assert_allclose(np.load("out.npy"), cube, atol=1e-9)
    np.save("turned.npy", cube.transpose(0, 2, 1))
    assert "shape (3, 2)" in run("transform m.npz turned.npy -o out.npy", status=1)


def test_labels_that_look_like_formulas_stay_text(run):
    Path("odd.csv").write_text('@tag,=a,PC1\n=1+1,1,2\n"+A1,",3,1\n-5,0,4\n-x,2,2\n')
    run("fit odd.csv -k 1 --label PC1 --model m.npz --scores out.csv")
    table = pd.read_csv("out.csv")
    assert list(table) == ["'@tag", "PC1 (2)", "PC1"]
    assert list(table["'@tag"]) == ["'=1+1", "'+A1,", "-5", "'-x"]
    run("reconstruct m.npz odd.csv -o rebuilt.csv")
    assert "'=a" in pd.read_csv("rebuilt.csv")
    run("transform m.npz rebuilt.csv -o again.parquet")
    assert_allclose(pd.read_parquet("again.parquet")["PC1"], table["PC1"])


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit data.csv --scores ./data.csv", "an input"),
        ("fit data.csv --model data.csv", "an input"),
        ("transform m.npz data.csv -o symbolic.csv", "an input"),
        ("reconstruct m.npz data.csv -o hard.csv", "an input"),
        ("fit . --model other.npz", "an input"),
        ("fit data.csv --model same.csv --scores same.csv", "of their own"),
        ("fit data.csv --model new.npz --scores out.xlsx", "must end in"),
        ("fit data.csv --model absent/m.npz", "folder does not exist"),
        ("fit data.csv -k 9 --model m.npz --scores fitted.csv", "at most 4"),
        ("transform data.csv m.npz -o fitted.csv", "not a whole eigenlens model"),
    ],
)
def test_a_refused_run_changes_no_file(run, scores, command, message):
    Path("symbolic.csv").symlink_to("data.csv")
    os.link("data.csv", "hard.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run(command, status=1)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_failed_write_keeps_both_old_outputs(run, scores, monkeypatch):
    def full_disk(file, **_):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    before = {path: path.read_bytes() for path in Path().iterdir()}
    monkeypatch.setattr(sys.modules["eigenlens.cli.delivery"], "write_result", full_disk)
    assert "No space" in run("fit data.csv -k 1 --model m.npz --scores fitted.csv", status=1)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_linked_member_of_a_folder_is_an_input(run):
    FRAME.to_parquet("store.parquet")
    Path("view").mkdir()
    Path("view/part.parquet").symlink_to("../store.parquet")
    for output in ("store.parquet", "view/part.parquet"):
        assert "an input" in run("fit view --scores", output, status=1)
    run("fit view --scores view/scores.csv")


@pytest.mark.parametrize("stem", ["pca", "incrementalpca"])
def test_scores_are_known_by_either_name(run, scores, stem):
    model = el.load("m.npz")
    rebuilt = model.inverse_transform(scores)
    pd.DataFrame(scores, columns=[f"{stem}0", f"{stem}1"]).iloc[:, ::-1].to_csv("python.csv")
    assert run("reconstruct m.npz python.csv --from-scores -o out.npy --json")["n_samples"] == 12
    assert_allclose(np.load("out.npy"), rebuilt)
    assert_allclose(model.inverse_transform(pd.read_csv("fitted.csv").iloc[:, ::-1]), rebuilt)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "npy"])
def test_results_stream_to_the_output(run, suffix):
    table = pd.DataFrame(normal(9000, [5, 3, 1]), columns=list("abc"))
    table.assign(id=[f"r{i}" for i in range(9000)]).to_csv("long.csv", index=False)
    assert "Streamed" in run("fit long.csv -k all --memory 200kB --model m.npz")
    run(f"reconstruct m.npz long.csv --memory 200kB -o out.{suffix}")
    if suffix == "npy":
        assert_allclose(np.load("out.npy"), table, atol=1e-12)
    else:
        rebuilt = READERS[suffix](f"out.{suffix}")
        assert_allclose(rebuilt[list("abc")], table, atol=1e-12)
        assert list(rebuilt["id"]) == [f"r{i}" for i in range(9000)]


def test_a_late_infinity_leaves_no_output(run):
    np.save("x.npy", data := normal(9000))
    run("fit x.npy --model m.npz")
    data[8000, 1] = np.inf
    np.save("x.npy", data)
    assert "row index 8000" in run("transform m.npz x.npy --memory 200kB -o out.csv", status=1)
    assert not Path("out.csv").exists()


def test_ratings_are_scored_on_the_models_items(run):
    Path("old.csv").write_text("u,i,r\nann,x,5\nbob,y,3\ncy,x,1\ncy,z,4\n")
    Path("new.csv").write_text("u,i,r\ndee,z,4\ndee,unseen,2\ndee,x,1\n")
    run("fit old.csv --triplets u i r -k 2 --model m.npz --scores old.npy")
    assert "1 values for items" in run("transform m.npz new.csv --triplets u i r -o out.csv")
    assert_allclose(pd.read_csv("out.csv", index_col="u").loc["dee"], np.load("old.npy")[2])


def test_an_incremental_model_is_resumed(run, scores):
    FRAME[:5].to_csv("first.csv", index=False)
    FRAME[5:].iloc[:, ::-1].to_csv("second.csv", index=False)
    run("fit first.csv -k 2 --no-scale --label batch --method incremental --model 1.npz")
    assert "earlier rows: 12" in run("fit second.csv --resume 1.npz --model 2.npz --scores s.npy")
    assert_allclose(np.load("s.npy"), scores[5:])
    assert el.load("2.npz").n_samples_seen_ == 12
    assert "cannot be continued" in run("fit second.csv --resume m.npz", status=1)
    assert "an input" in run("fit second.csv --resume 1.npz --model 1.npz", status=1)
