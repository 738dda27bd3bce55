import base64
import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.datasets import load_wine

import eigenlens as el

WINE = load_wine().data
STANDARD = (WINE - WINE.mean(axis=0)) / WINE.std(axis=0)
GAPPY = np.where(np.random.default_rng(0).random(WINE.shape) < 0.05, np.nan, WINE)


def numbers(report):
    def unpacked(record):
        for key in {"$f4", "$f8"} & set(record):
            return np.frombuffer(base64.b64decode(record[key]), key[1:])
        return record

    text = re.search(r'id="numbers">(.*?)</script>', report.html)[1]
    return json.loads(text, object_hook=unpacked)


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (el.PCA(4, scale=True), WINE),
        (el.PCA(4), STANDARD.astype(np.float32)),
        (el.PCA(4), sp.csr_array(STANDARD.clip(0))),
        (el.IncrementalPCA(4), WINE + 1e6),
        (el.TruncatedSVD(4), WINE),
        (el.HebbianPCA(4), STANDARD),
        (el.FastICA(4, scale=True), WINE),
        (el.KernelPCA(4), STANDARD),
        (el.KernelPCA(4, kernel="rbf", gamma="median"), STANDARD[:40]),
        (el.ProbabilisticPCA(4, scale=True), GAPPY),
        (el.PCAKMeans(3, 4), STANDARD),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.filterwarnings("ignore::eigenlens.SeparationWarning")
def test_every_method_shows_its_own_scores_and_errors(model, data):
    found, scores = numbers(el.report(model.fit(data), data)), model.transform(data)
    assert_allclose(np.transpose(found["rows"]["scores"][:4]), scores, 1e-4, 1e-4)
    whole = (
        data.toarray()
        if sp.issparse(data)
        else model.impute(data, clip=False)
        if data is GAPPY
        else data
    )
    scale, slider = getattr(model, "scale_", None), found["slider"]
    for count in (1, 3, 4):
        rebuilt = model.inverse_transform(scores * (np.arange(4) < count))
        error = np.sqrt(np.mean(((whole - rebuilt) / (1 if scale is None else scale)) ** 2))
        assert_allclose(slider["losses"]["errors"][slider["counts"].index(count)], error, 1e-5)


def test_the_scree_goes_on_past_the_kept_components():
    scree = numbers(el.report(el.PCA(2, scale=True).fit(WINE), WINE))["scree"]
    values = np.linalg.eigvalsh(np.corrcoef(WINE.T))[::-1]
    assert_allclose(scree["shares"], 100 * values / 13, 1e-5)
    assert (scree["kept"], scree["label"]) == (2, "90% takes 8")


def test_the_findings_name_what_was_planted():
    rng = np.random.default_rng(0)
    size, shape = rng.normal(size=(2, 400))
    columns = {"a": size, "b": size, "c": -0.8 * size, "d": shape, "e": shape, "f": size, "g": size}
    frame = pd.DataFrame(columns) + rng.normal(0, 0.1, (400, 7))
    frame.loc[17, "b"] += 0.8
    model = el.PCA(2).fit(frame)
    frame = frame.assign(
        kind=np.where(shape > 0, "high", "low"), name=[f"n{i}" for i in range(400)]
    )
    said = el.report(model, frame).findings
    assert "The recommended number is 2," in said
    assert re.search(r"PC1 .*rises with [abfg] .*falls with c \(-0\.99\)", said)
    assert re.search(r"PC2 .*rises with [de] .* and [de] .*by kind .*from low .* to high", said)
    assert "PC2 stands alone" in said
    assert re.search(r"How\nn17 +b ", said)
    assert "The fit converged" in said


def test_a_sample_includes_the_worst_rows_and_the_counts_are_of_all():
    data = np.random.default_rng(0).normal(0, [5, 3, 1, 1], (30_000, 4))
    data[(planted := np.arange(7, 30_000, 600)), 3] += 12
    model = el.PCA(2).fit(data)
    found = numbers(el.report(model, data))
    assert len(found["rows"]["indices"]) == 10_000
    assert set(planted) <= set(found["rows"]["indices"])
    flagged = el.monitor(model, data).training.flagged.sum()
    assert found["outliers"]["verdict"].startswith(f"Flagged: {flagged} of 30,000")


def test_new_rows_are_judged_by_a_monitors_limits_or_not_at_all():
    model = el.PCA(3, scale=True).fit(WINE[::2])
    watch, new = el.monitor(model, WINE[::2]), WINE[1::2] * 1.1
    assert f"\n{watch.check(new).flagged.sum()} of 89 rows lie" in el.report(watch, new).findings
    said = el.report(model, WINE[:30]).findings
    assert "no limits for new ones" in said
    assert "stands alone" not in said


@pytest.mark.parametrize(
    "model", [el.PCA(3), el.TruncatedSVD(3), el.HebbianPCA(3), el.KernelPCA(3, kernel="rbf")]
)
def test_as_many_other_rows_are_not_taken_for_the_training_rows(model):
    model.fit(STANDARD[::2])
    assert "not on these" in el.report(model, STANDARD[1::2]).findings
    assert "not on these" not in el.report(model, STANDARD[::2][::-1]).findings


def test_gappy_training_rows_are_known_for_that():
    assert (
        "beyond a limit" in el.report(el.ProbabilisticPCA(3, scale=True).fit(GAPPY), GAPPY).findings
    )


def test_a_constant_column_changes_no_cause():
    tables = []
    for data in (WINE[:, :4], np.column_stack([WINE[:, :4], np.ones(178)])):
        causes = el.monitor(el.PCA(scale=True).fit(data), data).training.causes
        tables.append((list(causes["column"]), causes["expected"].astype(float).round(6).tolist()))
    assert tables[0] == tables[1]


def test_other_columns_of_any_kind_are_put_to_use_or_passed_over():
    frame = pd.DataFrame(WINE[:, :2], columns=["a", "b"])
    model, days = el.TruncatedSVD(2).fit(frame), pd.Series(pd.date_range("2020-03-01", periods=178))
    frame = frame.assign(day=days.mask(days.index.isin([5, 6])), z=[np.zeros(2)] * 178)
    found = numbers(el.report(model, frame.assign(paid=np.random.default_rng(0).permutation(178))))
    colourings = {each["name"]: each["values"] for each in found["colourings"]}
    assert set(colourings) == {"day, days from 2020-03-01", "paid", "a", "b", "Row order"}
    assert colourings["day, days from 2020-03-01"][-1] == 177


def test_a_streamed_table_gives_the_same_report(tmp_path):
    data = np.random.default_rng(0).normal(0, [5, 3, 1], (40_000, 3))
    table = pl.from_numpy(data).with_columns(kind=pl.Series(np.where(data[:, 0] > 0, "p", "n")))
    table.write_parquet(path := tmp_path / "table.parquet")
    held, streamed = el.read(path), el.read(path, memory="1MB")
    model = el.PCA(2).fit(held)
    ours, theirs = numbers(el.report(model, held)), numbers(el.report(model, streamed))
    assert streamed.streamed
    assert ours["colourings"][0]["values"] == theirs["colourings"][0]["values"]
    assert_allclose(ours["rows"]["scores"], theirs["rows"]["scores"], atol=1e-4)


@pytest.mark.parametrize(
    ("labels", "groups"),
    [
        (np.arange(178) % 3, ["0", "1", "2"]),
        (["s10", "s2", None, "s2"] * 44 + ["s2", "s2"], ["s2", "s10", "(no label)"]),
        (np.linspace(0, 1, 178), []),
        ([f"{at % 50},5" for at in range(178)], []),
    ],
)
def test_labels_are_groups_or_numbers(labels, groups):
    found = numbers(el.report(el.PCA(2).fit(WINE), WINE, labels={"x": labels}))["colourings"][0]
    assert (found["name"], [group["name"] for group in found["groups"]]) == ("x", groups)


def test_a_report_repeats_exactly():
    model = el.PCA(2).fit(WINE)
    assert el.report(model, WINE).html == el.report(model, WINE).html


def test_bad_requests_are_refused(tmp_path):
    model = el.PCA(2).fit(WINE)
    for message, arguments, options in (
        (r"must end in \.html", (model, WINE, tmp_path / "data.csv"), {}),
        ("fitted eigenlens model", (WINE, model), {}),
        ("has 5 columns", (model, WINE[:, :5]), {}),
        ("one for each of the 178 rows", (model, WINE), {"labels": [1, 2]}),
        ("picture of 13 values", (model, WINE), {"shape": (4, 4)}),
        ("no component with any variance", (el.PCA().fit(np.ones((5, 2))), np.ones((5, 2))), {}),
    ):
        with pytest.raises(el.InputError, match=message):
            el.report(*arguments, **options)
    assert not list(tmp_path.iterdir())


def test_the_report_on_mnist_is_under_15_megabytes(shared):
    digits = el.read(shared / "data/mnist.npz", key="x_test", label="y_test")
    report = el.report(el.PCA("auto").fit(digits), digits)
    assert len(numbers(report)["rows"]["ids"]) == 10_000  # As many as any larger set shows.
    assert len(report.html.encode()) < 15e6
    assert "Grouping by y_test" in report.findings
