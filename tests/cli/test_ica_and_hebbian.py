"""`--method ica`, `--drop` and `--method hebbian`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import eigenlens as el
from tests.planted import mixture

FRAME = pd.DataFrame(mixture(3000, "luqs")[1] + 5, columns=list("abcd"))


@pytest.fixture
def signals(run):
    FRAME.assign(state="rest").to_csv("signals.csv", index=False)


def test_sources_are_fitted_written_and_dropped(run, signals):
    record = run("fit signals.csv --method ica --model m.npz --scores s.csv --json")
    model = el.FastICA(scale=True).fit(FRAME)
    assert (record["method"], record["n_components"], record["gaussian_sources"]) == ("ica", 4, [])
    assert_allclose(record["components"], model.components_, atol=1e-5)
    assert_allclose(record["kurtosis"], model.kurtosis_, atol=1e-4)
    run("transform m.npz signals.csv -o t.csv")
    assert Path("t.csv").read_text() == Path("s.csv").read_text()
    sources = pd.read_csv("s.csv")
    assert list(sources) == ["state", "IC0", "IC1", "IC2", "IC3"]
    kept = sources[["IC1", "IC2"]].to_numpy() @ np.array(record["mixing"]).T[1:3] + record["mean"]
    for words in ("signals.csv --drop 0,3", "s.csv --from-scores --drop ic3,IC0"):
        run(f"reconstruct m.npz {words} -o clean.csv")
        assert_allclose(pd.read_csv("clean.csv")[list("abcd")], kept)


def test_the_summary_tells_of_gaussian_sources_and_a_lost_rank(run):
    data = mixture(3000, "lugg")[1]
    np.save("x.npy", np.column_stack([data, data.sum(axis=1)]))
    text = run("fit x.npy --method ica --contrast exp --algorithm picard --tol 1e-7")
    for words in ("Kurtosis", "IC3", "2 sources (", "look Gaussian", "rank 4", "converged: picard"):
        assert words in text


def test_components_are_dropped_by_name_only(run):
    run("fit table.csv -k 2 --no-scale --model m.npz")
    run("reconstruct m.npz table.csv --drop PC2 -o one.npy")
    data = pd.read_csv("table.csv")[["a", "b"]]
    first = el.PCA(1).fit(data)
    assert_allclose(np.load("one.npy"), first.inverse_transform(first.transform(data)), atol=1e-12)
    assert 'names from "PC1"' in run("reconstruct m.npz table.csv --drop 1 -o x.npy", status=1)


def test_a_network_is_trained_and_continued(run, signals):
    record = run("fit signals.csv --method hebbian -k 2 --passes 2 --model m.npz --json")
    model = el.HebbianPCA(2, scale=True, n_passes=2).fit(FRAME)
    assert record["method"] == "hebbian"
    assert_allclose(record["components"], model.components_, atol=1e-9)
    record = run("fit signals.csv --resume m.npz --model n.npz --json")
    assert (record["n_samples"], record["certificate"]["residuals"]) == (6000, None)
    assert_allclose(el.load("n.npz").components_, model.partial_fit(FRAME).components_, atol=1e-9)
    assert "own --method, hebbian" in run("fit signals.csv --resume m.npz --method pca", status=1)
    assert "only the new" in run("fit signals.csv --resume m.npz --passes 2", status=1)
    assert "units that it began" in run("fit signals.csv --resume m.npz --no-scale", status=1)
    assert "approximate: hebbian" in run("fit signals.csv --method hebbian --forgetting 0.99")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--contrast exp", "--contrast needs --method ica"),
        ("--learning-rate 1", "--learning-rate needs --method hebbian"),
        ("--method ica --tol nan", "--tol must be"),
        ("--method hebbian -k 0.9", "Give -k a count"),
        ("--method hebbian --forgetting 2", "at most 1"),
        ("--method hebbian --learning-rate 50", "diverged"),
    ],
)
def test_refusals(run, words, message):
    assert message in run(f"fit table.csv {words}", status=1)
