"""`eigenlens fit`, from files to what it prints."""

import gzip
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from eigenlens.cli import progress
from tests.datasets import mnist, orl_faces
from tests.oracle import exact


def test_mnist_keeps_154_components(shared, run):
    np.save("digits.npy", mnist()[:60_000])
    result = run("fit digits.npy -k 0.95 --json")
    assert (result["n_samples"], result["n_features"], result["n_components"]) == (60_000, 784, 154)
    assert result["certificate"]["converged"]


def test_a_table_is_standardised_like_prcomp(shared, run):
    answer = json.loads((shared / "reference/prcomp_usarrests.json").read_text())
    for flags, key in [("", "scaled"), ("--no-scale -k all", "unscaled")]:
        result = run(f"fit --json {flags}", shared / "data/usarrests.csv")
        assert (result["columns"], result["set_aside"]) == (answer["columns"], ["state"])
        count = 4 if flags else 2
        assert_allclose(np.sqrt(result["explained_variance"]), answer[key]["sdev"][:count], 1e-9)
        axes = np.transpose(answer[key]["rotation"])[:count]
        assert_allclose(np.abs(result["components"]), np.abs(axes), atol=1e-9)


def test_the_faces(shared, run):
    result = run("fit -k 50 --json", shared / "data/orl_faces.zip")
    assert (result["item_shape"], result["scaled"]) == ([112, 92], False)
    assert_allclose(result["explained_variance"], exact(orl_faces())[0][:50], 1e-8)


@pytest.mark.parametrize("name", ["newsgroups_counts.npz", "pbmc3k_counts.npz"])
def test_the_sparse_files(shared, run, name):
    summary = run("fit -k 3 --scores scores.npy", shared / "data" / name)
    assert "sparse" in summary
    assert "Certificate: converged" in summary
    variance = float(summary.split("PC1")[1].split()[0])
    assert np.load("scores.npy")[:, 0].var(ddof=1) == pytest.approx(variance, 1e-5)


def test_the_summary(run):
    lines = run("fit table.csv -k 2 --no-scale").splitlines()
    assert lines[:3] == [
        "table.csv: 4 rows, 2 variables",
        "Read as: comma-separated",
        "Set aside: name (text)",
    ]
    assert ["PC1", "14.6667", "91.67%", "91.67%"] in [line.split() for line in lines]
    assert "PC1   a +0.95" in lines
    assert lines[-1].startswith("Certificate: converged")


@pytest.mark.parametrize(("k", "count"), [("1", 1), ("0.5", 1), ("99%", 2), ("ALL", 2)])
def test_how_many(run, k, count):
    assert run("fit table.csv --json -k", k)["n_components"] == count


@pytest.mark.parametrize(
    ("command", "message", "status"),
    [
        ("fit table.csv -k 3 --json", "at most 2", 1),
        ("fit table.csv -k 1.5", "-k must be", 1),
        ("fit table.csv --last-row 2", "only one row", 1),
        ("fit absent.csv", "absent.csv: There is no such file", 1),
        ("fit table.csv --json --scores -", "cannot share", 1),
        ("fit table.csv --colour", "--colour", 2),
    ],
)
def test_an_error_is_one_line(run, command, message, status):
    assert message in run(command, status=status)


def test_names_stay_text_on_the_terminal(run):
    Path("odd.csv").write_text("\x1b[31m[bold],a\x1b[2J,b\nx,1,2\ny,3,1\nz,oops,4\n")
    assert 'Column "a\\x1b[2J"' in run("fit odd.csv", status=1)
    summary = run("fit odd.csv --last-row 3")
    assert "Set aside: \\x1b[31m[bold]" in summary
    assert "\x1b" not in summary


def test_a_small_fit_from_a_pipe_imports_neither_scikit_learn_nor_numba(run):
    command = [sys.executable, "-X", "importtime", "-m", "eigenlens", "fit", "-"]
    process = subprocess.run(
        [*command, "--model", "m.npz", "--scores", "s.csv"],
        input=gzip.compress(Path("table.csv").read_bytes()),
        capture_output=True,
        check=True,
    )
    assert b"standard input: 4 rows" in process.stdout
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.decode().splitlines()}
    assert "numpy" in imported
    assert not imported & {"sklearn", "numba", "scipy"}


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_long_work_shows_on_a_terminal(monkeypatch):
    screen, line = os.openpty()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    with open(line, "w") as terminal, open(screen, "rb", buffering=0) as shown:
        monkeypatch.setattr(sys, "stderr", terminal)
        with progress.working("Reading [bold].csv"):
            time.sleep(0.1)
        terminal.write("end\n")
        terminal.flush()
        seen = b""
        while b"end" not in seen:
            seen += shown.read(4096)
    assert b"Reading [bold].csv" in seen
