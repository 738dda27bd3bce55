"""The default count, `fit --monitor` and `outliers`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import eigenlens as el
from tests.analysis.test_monitor import DATA, NEW
from tests.oracle import normal

NAMES = [*"abcdefg", "=h"]


@pytest.fixture
def tables(run):
    new = NEW.copy()
    new[5, 7] *= 10
    for name, data in (("known.csv", DATA), ("new.csv", new)):
        ids = [f"r{index}" for index in range(len(data))]
        pd.DataFrame(data, pd.Index(ids, name="name"), NAMES).to_csv(name)


def test_the_default_count_is_the_recommended_one_and_at_least_two(run, tables):
    assert run("fit known.csv --json")["recommended"]["count"] == 2
    np.save("noise.npy", normal(300, [1] * 8))
    for method in ("pca", "incremental", "ppca"):
        text = run(f"fit noise.npy --method {method} --model m.npz")
        assert "number of components: 0, since there is no structure" in text
        assert el.load("m.npz").n_components_ == 2
    assert run("fit known.csv -k Elbow --json")["n_components"] == 2
    assert "does not apply to a kernel" in run("fit known.csv -k auto --method kernel", status=1)


def test_new_rows_are_checked_against_saved_limits(run, tables):
    limits = run("fit known.csv --monitor --alpha 0.001 --model m.npz --json")["limits"]
    watch = el.monitor(el.PCA(2, scale=True).fit(DATA), DATA, 0.001)
    assert_allclose(list(limits.values()), [0.001, watch.t2_limit, watch.spe_limit])
    before = Path("m.npz").read_bytes()
    record = run("outliers m.npz new.csv -o all.csv --json")
    worst = record["flagged"][0]
    assert (worst["index"], worst["place"], worst["column"]) == (5, "row 7 (name: r5)", "=h")
    rows = pd.read_csv("all.csv")
    assert list(rows) == [
        "name",
        "T2",
        "SPE",
        "flagged",
        "gaps",
        "column",
        "percent",
        "value",
        "expected",
    ]
    assert_allclose(rows["SPE"], el.load("m.npz").check(el.read("new.csv")).spe)
    assert rows["flagged"].sum() == rows["column"].count() == record["n_flagged"]
    assert rows["column"][5] == "'=h"
    assert Path("m.npz").read_bytes() == before
    run("transform m.npz new.csv -o scores.csv")


@pytest.mark.parametrize("flags", ["", "--memory 20KB"])
def test_a_table_is_checked_against_itself(run, tables, flags):
    frame = pd.read_csv("new.csv")
    frame.loc[9, "a"] = np.nan
    frame.to_csv("gappy.csv", index=False)
    for name in ("new.csv", "gappy.csv"):
        lines = run(f"outliers {name} -o all.parquet {flags}").splitlines()
        first = lines[[line[:12] for line in lines].index("Flagged rows") + 2].split()
        assert (first[:4], first[-4]) == (["row", "7", "(name:", "r5)"], "=h")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("outliers plain.npz new.csv", "Fit it with --monitor"),
        ("outliers plain.npz new.csv --alpha 0.1", "limits are fixed"),
        ("outliers new.csv --alpha 5", "--alpha must be"),
        ("outliers new.csv -o new.csv", "replace or change an input"),
        ("outliers new.csv -o x.npy", "holds names"),
        ("outliers table.csv", "at least 10 rows"),
        ("fit new.csv --alpha 0.1", "needs --monitor"),
        ("fit new.csv --monitor --method ica", "needs principal axes"),
        ("fit new.csv --monitor --resume plain.npz", "all the training rows"),
    ],
)
def test_refusals(run, tables, words, message):
    run("fit known.csv --method incremental --model plain.npz")
    assert message in run(words, status=1)


def test_a_gross_error_does_not_hide_lesser_ones_and_gaps_are_told(run, tables):
    frame = pd.read_csv("known.csv")
    frame.loc[[3, 4, 5], "b"] *= [1000, 10, 0.1]
    frame.loc[9, ["a", "c"]] = np.nan
    frame.to_csv("slips.csv", index=False)
    record = run("outliers slips.csv --json")
    assert [(row["index"], row["column"]) for row in record["flagged"][:3]] == [
        (3, "b"),
        (4, "b"),
        (5, "b"),
    ]
    assert "not checked: 2 cells in 1 row." in run("outliers slips.csv")
    assert "It is no model" in run("outliers known.csv slips.csv", status=1)
