"""Gaps under `fit`, `transform`, `reconstruct` and `impute`."""

import gzip
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import eigenlens as el
from tests.methods.ppca.oracle import conditioned, drawn, with_gaps

FULL = drawn(60, 4, 2)[0].round(2)
DATA = with_gaps(FULL, 0.15)
FRAME = pd.DataFrame(DATA, columns=list("abcd"))


def filled(data=DATA, count=2, scale=True):
    return el.ProbabilisticPCA(count, scale=scale).fit(data).impute(data)


@pytest.mark.parametrize(("name", "cells", "empty"), [("airquality", 44, 0), ("penguins", 8, 2)])
def test_real_tables_need_no_flags(run, shared, name, cells, empty):
    summary = run("fit", shared / f"data/{name}.csv")
    assert f"{cells} cells are missing" in summary
    assert "probabilistic PCA" in summary
    assert ("2 rows have no value" in summary) == bool(empty)
    record = run("fit --json --scores s.csv", shared / f"data/{name}.csv")
    assert (record["method"], record["n_empty_rows"]) == ("ppca", empty)
    assert record["certificate"]["converged"]
    assert len(pd.read_csv("s.csv")) == record["n_samples"]


@pytest.mark.parametrize("options", ["", "--method ppca", "--memory 20kB"])
def test_fit_agrees_with_the_estimator(run, options):
    FRAME.to_csv("data.csv", index=False)
    run(f"fit data.csv -k 2 --model m.npz --scores s.npy {options}")
    expected = el.ProbabilisticPCA(2, scale=True).fit_transform(FRAME)
    assert_allclose(np.load("s.npy"), expected, atol=1e-5)
    assert_allclose(el.load("m.npz").transform(FRAME), expected, atol=1e-5)


@pytest.mark.parametrize("method", ["pca", "incremental", "kernel"])
def test_a_named_method_does_not_change_by_itself(run, method):
    FRAME.to_csv("data.csv", index=False)
    assert "--method ppca" in run(f"fit data.csv --method {method}", status=1)


@pytest.mark.parametrize(
    "model", [el.PCA(2, whiten=True), el.PCA(scale=True), el.IncrementalPCA(3)], ids=repr
)
def test_any_linear_model_takes_rows_with_gaps(run, model):
    el.save(model.fit(FULL), "m.npz")
    np.save("data.npy", DATA)
    scores = model.transform(conditioned(model.mean_, model.get_covariance(), DATA)[0])
    run("transform m.npz data.npy -o s.npy")
    run("reconstruct m.npz data.npy -o r.npy")
    assert_allclose(np.load("s.npy"), scores, atol=1e-9)
    assert_allclose(np.load("r.npy"), model.inverse_transform(scores), atol=1e-9)


def test_an_uncentred_model_takes_them_too(run):
    full = drawn(300, 12, 2, noise=0.01)[0] + 50
    el.save(model := el.TruncatedSVD(3).fit(full), "m.npz")
    np.save("data.npy", with_gaps(full, 0.2))
    run("transform m.npz data.npy -o s.npy")
    assert_allclose(np.load("s.npy"), model.transform(full), atol=0.1)


def typed(separator=",", mark=".", gap="", newline="\n", top="", note='"x, ""y"""', end=""):
    """The table as text, and a pattern of it with any number in each gap."""
    rows = [["name", *"abcd", "code"]]
    for index, row in enumerate(DATA):
        cells = ["\0" if np.isnan(value) else f"{value:.3f}".replace(".", mark) for value in row]
        cells = [f'"{c}"' if mark == separator and c != "\0" else c for c in cells]
        rows.append([note if index % 3 else f"é{index}", *cells, f"k{index:03}"])
    text = (top + "".join(separator.join(row) + "\n" for row in rows) + end).replace("\n", newline)
    number = rf'"?(-?\d+{re.escape(mark)}\d+)"?'
    return text.replace("\0", gap), number.join(map(re.escape, text.split("\0")))


@pytest.mark.parametrize(
    ("form", "encoding"),
    [
        ({}, "utf-8"),
        ({"gap": "NA", "newline": "\r\n"}, "utf-8-sig"),
        ({"gap": '""', "note": '"two\nlines"'}, "utf-8"),
        (
            {
                "separator": ";",
                "mark": ",",
                "gap": "-",
                "top": "Survey\n\n",
                "end": "\nSource: us\n",
            },
            "cp1252",
        ),
        ({"mark": ",", "gap": " n/a"}, "utf-8"),
        ({"separator": "\t", "newline": "\r", "note": '5" nail'}, "utf-16"),
        ({"separator": "   ", "gap": "NaN"}, "utf-8"),
    ],
)
@pytest.mark.parametrize("name", ["data.txt", "data.txt.gz"])
def test_text_changes_in_its_gaps_alone(run, form, encoding, name):
    text, pattern = typed(**form)
    contents = text.encode(encoding)
    Path(name).write_bytes(gzip.compress(contents) if name.endswith("gz") else contents)
    run(f"impute {name} -k 2 -o out.txt")
    written = Path("out.txt").read_bytes()
    assert written[:4] == contents[:4]
    numbers = re.fullmatch(pattern, written.decode(encoding)).groups()
    assert_allclose(
        [float(n.replace(",", ".")) for n in numbers], filled()[np.isnan(DATA)], atol=1e-5
    )


def test_standard_streams(tmp_path):
    text, pattern = typed()
    command = [sys.executable, "-m", "eigenlens", "impute", "-", "-o", "-"]
    done = subprocess.run(command, input=text.encode(), capture_output=True, check=True)
    assert re.fullmatch(pattern, done.stdout.decode())


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_a_long_table_under_a_budget(run, output):
    data = with_gaps(drawn(12_000, 4, 2)[0], 0.1)
    pd.DataFrame(data).add_prefix("c").assign(name="row").to_csv("data.csv", index=False)
    assert "Streamed" in run(f"impute data.csv -k 2 -o {output} --memory 500kB")
    assert_allclose(el.read(output).values, filled(data), atol=1e-5)


@pytest.mark.parametrize("output", ["out.csv", "out.tsv"])
def test_a_transposed_table(run, output):
    FRAME.set_axis([f"s{i}" for i in range(60)]).T.to_csv("data.csv")
    run(f"impute data.csv -k 2 --transpose -o {output}")
    assert_allclose(el.read(output).values.T, filled(), atol=1e-5)


def test_parquet_keeps_its_columns_and_their_types(run):
    table = pl.from_pandas(FRAME).with_columns(
        pl.col("b").cast(pl.Float32),
        whole=pl.int_range(60) % 7,
        name=pl.lit(" x "),
        year=pl.lit(2020.0),
        secret=pl.lit(0.5),
    )[:, ::-1]
    table.write_parquet("data.parquet")
    run("impute data.parquet -o out.parquet --exclude secret")
    written = pl.read_parquet("out.parquet")
    assert written.schema == table.schema
    assert written.null_count().sum_horizontal().item() == 0
    assert written.select(pl.when(table[c].is_not_null()).then(c) for c in table.columns).equals(
        table
    )


def test_a_workbook_and_an_array(run):
    FRAME.assign(name="row").to_excel("data.xlsx", index=False)
    run("impute data.xlsx -k 2 -o out.csv")
    assert list(pd.read_csv("out.csv")) == [*"abcd", "name"]
    assert_allclose(el.read("out.csv").values, filled(), atol=1e-5)
    np.save("data.npy", DATA.reshape(60, 2, 2))
    run("impute data.npy -k 2 -o out.npy")
    assert_allclose(np.load("out.npy"), filled(scale=False).reshape(60, 2, 2), atol=1e-5)


@pytest.mark.parametrize("output", ["out.csv", "out.tsv"])
def test_a_row_of_separators_keeps_its_place(run, output):
    data = np.insert(DATA, 5, np.nan, axis=0)
    pd.DataFrame(data).add_prefix("c").to_csv("data.csv", index=False)
    assert "1 row has no value" in run(f"impute data.csv -k 2 -o {output}")
    assert_allclose(el.read(output).values, filled(data), atol=1e-5)
    assert run("fit data.csv --scores s.npy --json")["n_empty_rows"] == 1
    assert not np.load("s.npy")[5].any()


@pytest.mark.parametrize("command", ["fit data.csv", "impute data.csv -o out.csv"])
def test_a_column_with_no_values_is_named(run, command):
    FRAME.assign(later=np.nan).to_csv("data.csv", index=False)
    assert 'Column "later" has no values' in run(command, status=1)
    run(f"{command} --exclude later")
    run(f"{command} --columns a:d")


def test_ratings_in_long_form(run):
    data = DATA.round()
    long = pd.DataFrame(data).add_prefix("film").rename_axis(index="user", columns="film").stack()
    long.dropna().rename("stars").sort_index(level=1).to_csv("ratings.csv")
    options = "--triplets user film stars"
    assert "all others are missing" in run(
        f"fit ratings.csv {options} --method ppca -k 2 --model m.npz"
    )
    run(f"transform m.npz ratings.csv {options} -o s.csv")
    scores = pd.read_csv("s.csv", index_col="user").sort_index()
    assert_allclose(scores, el.ProbabilisticPCA(2).fit_transform(data), atol=1e-4)


def test_impute_refuses_to_replace_its_input_or_to_fill_around_infinity(run):
    FRAME.replace(np.nanmax(DATA[1:, 0]), np.inf).to_csv("data.csv", index=False)
    assert "input" in run("impute data.csv -o data.csv", status=1)
    assert '"a" holds infinity' in run("impute data.csv -o out.csv", status=1)
    assert not Path("out.csv").exists()


def test_by_default_no_more_components_than_the_cells_support(run):
    full = drawn(30, 100, 3, noise=1.5)[0]
    np.save("data.npy", with_gaps(full, 0.1))
    assert re.search("number of components: 3, .*\n3 components hold", run("fit data.npy"))
    assert run("fit data.npy -k 0.95 --json")["n_components"] > 10
    assert run("impute data.npy -o out.npy --json")["n_components"] == 3


def test_excluded_columns_keep_their_digits(run):
    Path("data.csv").write_text("acct,a,b\n9007199254740993,1.5,2\n02134,2.5,\n5,3,6.5\n6,4,8\n")
    run("impute data.csv -k 1 --exclude acct -o out.tsv")
    assert list(pd.read_csv("out.tsv", sep="\t", dtype=str)["acct"][:2]) == [
        "9007199254740993",
        "02134",
    ]


def test_comments_are_not_filled_and_fixed_columns_are_refused(run):
    Path("data.csv").write_text("n,a,b\nu,1.5,2\n# recalibrated\nv,2.5,\nw,3,6.5\nx,4,8\n")
    assert "\n# recalibrated\n" in run("impute data.csv -k 1 -o -")
    Path("data.txt").write_text("a      b\n1.5  2.1\n2.5     \n4.1  8.4\n5.0  9.9\n")
    assert "fixed columns" in run("impute data.txt -o out.txt", status=1)


def test_a_pandas_index_stays_an_id_and_odd_names_survive(run):
    frame = FRAME.set_index(pd.Index(np.arange(60) / 7, name="t")).rename(columns={"a": " a "})
    frame["b"] = frame["b"].round().astype("Int64")
    frame.to_parquet("data.parquet")
    run("impute data.parquet -o out.parquet")
    assert el.read("out.parquet").label_names == ("t",)
    written = pl.read_parquet("out.parquet").to_pandas().set_index("t")
    pd.testing.assert_frame_equal(written.where(frame.notna()), frame.astype(float))


def test_an_empty_column_that_a_model_needs_or_that_is_an_observation(run):
    el.save(model := el.ProbabilisticPCA(2).fit(DATA), "m.npz")
    Path("rows.csv").write_text("1.5,,3.3,2\n2.5,,4,1\n")
    run("transform m.npz rows.csv -o s.npy")
    assert_allclose(np.load("s.npy"), model.transform([[1.5, np.nan, 3.3, 2], [2.5, np.nan, 4, 1]]))
    FRAME.set_axis([f"s{i}" for i in range(60)]).T.assign(none=np.nan).to_csv(
        "data.csv", na_rep="NA"
    )
    run("impute data.csv -k 2 --transpose -o out.csv")
    assert not pd.read_csv("out.csv").isna().any(axis=None)


def test_impute_writes_no_impossible_value_into_a_health_survey(run, shared):
    given = el.read(path := shared / "data/nhanes.csv").values
    assert "--no-clip" in run("impute -k 4 -o filled.npy", path)
    filled = np.load("filled.npy")
    assert_allclose(filled.min(axis=0), np.nanmin(given, axis=0))
    assert_allclose(filled.max(axis=0), np.nanmax(given, axis=0))
    assert "--no-clip" not in run("impute -k 4 --no-clip -o raw.npy", path)
    assert np.load("raw.npy").min() < 0 <= np.nanmin(given)
