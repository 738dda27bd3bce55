"""Files under a memory budget far below their size."""

import gc
import gzip
import tempfile

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import eigenlens as el
from tests.oracle import ROUTES, assert_contract, normal

SMALL = "200kB"
DENSE = normal(3000, np.geomspace(9, 1, 12)).round(6) + 1000
SPARSE = sp.random_array((3000, 40), density=0.2, rng=0, format="csr") @ sp.diags_array(
    np.geomspace(9, 1, 40)
)
FRAME = pd.DataFrame(DENSE).add_prefix("v").assign(name=[f"é,\n{i}" for i in range(3000)])


def shards(data, save, suffix):
    def write(path):
        path.mkdir()
        for index, start in enumerate(range(0, 3000, 250)):
            save(path / f"part{index}{suffix}", data[start : start + 250])

    return write


def cells(matrix):
    return lambda path: anndata.AnnData(matrix).write_h5ad(path)


FILES = {
    "x.npy": (DENSE, lambda path: np.save(path, DENSE)),
    "fortran.npy": (DENSE, lambda path: np.save(path, np.asfortranarray(DENSE))),
    "cube.npy": (DENSE, lambda path: np.save(path, DENSE.reshape(-1, 3, 4))),
    "x.csv": (DENSE, lambda path: FRAME.to_csv(path)),
    "x.csv.gz": (DENSE, lambda path: FRAME.to_csv(path, sep=";", decimal=",", encoding="utf-16")),
    "x.txt": (DENSE, lambda path: np.savetxt(path, DENSE, "%26.17g", newline="\r")),
    "x.parquet": (DENSE, lambda path: FRAME.to_parquet(path, row_group_size=700)),
    "text.parquet": (DENSE, lambda path: FRAME.astype({"v0": str}).to_parquet(path)),
    "parquets": (DENSE, shards(FRAME, lambda path, rows: rows.to_parquet(path), ".parquet")),
    "x.zarr": (DENSE, lambda path: zarr.save_array(path, DENSE)),
    "dense.h5ad": (DENSE, cells(DENSE)),
    "csr.h5ad": (SPARSE, cells(sp.csr_matrix(SPARSE))),
    "csc.h5ad": (SPARSE, cells(sp.csc_matrix(SPARSE))),
    "npz": (SPARSE, shards(SPARSE, sp.save_npz, ".npz")),
    "npy": (DENSE, shards(DENSE, np.save, ".npy")),
}


def dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else matrix


@pytest.mark.parametrize("name", FILES)
def test_every_format_streams_to_the_same_answer(tmp_path, name):
    data, write = FILES[name]
    write(tmp_path / name)
    source = el.read(tmp_path / name, memory=SMALL)
    assert source.streamed
    assert not el.read(tmp_path / name).streamed
    model = el.PCA(3, scale=True).fit(source)
    assert_contract(model, data)
    expected = (dense(data) - model.mean_) / model.scale_ @ model.components_.T
    assert_allclose(model.transform(source), expected, atol=1e-9)
    if "name" in source.label_names:
        assert source.labels.collect()["name"].to_list() == list(FRAME["name"])


@pytest.mark.parametrize("solver", ROUTES)
@pytest.mark.parametrize("name", ["x.npy", "npz"])
@pytest.mark.parametrize("wide", [False, True])
def test_every_route_streams(tmp_path, solver, name, wide):
    data, write = FILES[name]
    if solver in ("covariance_eigh" if wide else "gram", "power"):
        data = data[:300] * np.geomspace(1, 1e-3, data.shape[1])  # The whole would take long.
        data = dense(data) * np.append([9, 3], np.ones(data.shape[1] - 2))
        np.save(tmp_path / (name := "x.npy"), dense(data))
    else:
        write(tmp_path / name)
    source = el.read(tmp_path / name, memory="100kB", transpose=wide)
    assert source.streamed
    assert_contract(el.PCA(2, svd_solver=solver).fit(source), data.T if wide else data)


def test_weights_densities_and_the_other_estimators(tmp_path):
    np.save(tmp_path / "x.npy", DENSE)
    source, weights = el.read(tmp_path / "x.npy", memory=SMALL), np.arange(3000) % 3
    for kind in (el.TruncatedSVD, el.IncrementalPCA, el.PCA):
        ours, whole = (kind(3).fit(data, sample_weight=weights) for data in (source, DENSE))
        assert_allclose(ours.explained_variance_, whole.explained_variance_, rtol=1e-8)
    assert_allclose(ours.score_samples(source), whole.score_samples(DENSE))


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_recording_streams(tmp_path, axis):
    np.save(tmp_path / "x.npy", DENSE.reshape(30, 40, 30))
    source, whole = (
        el.read(tmp_path / "x.npy", feature_axis=axis, memory=m) for m in (SMALL, None)
    )
    assert_array_equal(source.values.whole(), whole.values)


def test_images_stream(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (30, 50, 60), np.uint8)
    for index, image in enumerate(pixels):
        Image.fromarray(image).save(tmp_path / f"{index}.png")
    assert_array_equal(el.read(tmp_path, memory=SMALL).values.whole(), pixels.reshape(30, -1))


def long_table(path, last_line):
    text = FRAME.drop(columns="name").assign(late="").to_csv(index=False).replace("\n", "\n\n", 9)
    path.write_text(text + last_line + "\n")
    return path


def test_the_end_of_a_long_table(tmp_path):
    total = ",".join(map(str, DENSE.sum(axis=0)))
    with pytest.raises(el.InputError, match='"late" is empty at first'):
        el.read(long_table(tmp_path / "x.csv", f"{total},Total"), memory=SMALL)
    source = el.read(tmp_path / "x.csv", memory=SMALL, label="late")
    assert (len(source), source.streamed) == (3000, True)
    assert len(el.read(tmp_path / "x.csv", memory=SMALL, last_row=2010)) == 2000


@pytest.mark.parametrize(
    ("cell", "message"),
    [("oops", '"oops" in row 3011'), ("NA", "first in row 3011"), ("1,2,3", "Row 3011 has 15")],
)
def test_a_late_fault_names_its_row(tmp_path, cell, message):
    path = long_table(tmp_path / "x.csv", "1," * 11 + cell + ",")
    with pytest.raises(el.InputError, match=message):
        el.PCA(2).fit(el.read(path, memory=SMALL))


COUNTS = pd.DataFrame(np.random.default_rng(0).integers(0, 99, (30_000, 2)), columns=["a", "b"])
COUNTS.insert(0, "name", "r")


def with_row(name, numbers, at=30_000):
    row = pd.DataFrame([[name, *numbers]], columns=COUNTS.columns)
    return pd.concat([COUNTS[:at], row, COUNTS[at:]]).to_csv(index=False)


SUMS, HALF = COUNTS[["a", "b"]].sum(), np.arange(30_000) < 20_000
LONG_FAULTS = {
    "Row 30002 is a total": with_row("", SUMS),
    "Row 2 is a total": with_row("Total", SUMS, 0),
    "--last-row 30001": with_row("Max", [99, 99]),
    '"c" is empty at first': COUNTS.assign(c=np.where(HALF, "NA", "1.5")).to_csv(),
    '"day" is date at first': COUNTS.assign(day=np.where(HALF, 1, 1.5)).to_csv(),
    'holds "1,25"': COUNTS.assign(c=["1"] * 9 + ["1.5"] * 9 + ["1"] * 29_980 + ["1,25"] * 2).to_csv(
        sep=";"
    ),
}


@pytest.mark.parametrize("message", LONG_FAULTS)
def test_what_only_the_whole_table_shows(tmp_path, message):
    (tmp_path / "x.csv").write_text(LONG_FAULTS[message])
    with pytest.raises(el.InputError, match=message):
        el.read(tmp_path / "x.csv", memory=SMALL)


def test_totals_are_skipped_before_padding_and_in_parquet(tmp_path):
    (tmp_path / "x.csv").write_text(with_row("Total", SUMS) + ",,\n" * 90_000)
    pd.read_csv(tmp_path / "x.csv").dropna().to_parquet(tmp_path / "x.parquet", index=False)
    for name in ("x.csv", "x.parquet"):
        assert len(el.read(tmp_path / name, memory=SMALL)) == 30_000


def test_runs_end_outside_quotes_and_counters_run_on(tmp_path):
    table = COUNTS[:9000].assign(name='a "line"\n' * 20 + "end", sample=range(1, 9001))
    table.to_csv(tmp_path / "x.csv", index=False)
    source = el.read(tmp_path / "x.csv", memory=SMALL)
    assert_array_equal(source.values.whole(), table[["a", "b"]])


def test_text_is_parsed_once_and_its_spill_is_removed(tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    (path := tmp_path / "x.gz").write_bytes(gzip.compress(FRAME.to_csv().encode()))
    source = el.read(path, memory=SMALL)
    path.unlink()
    assert el.PCA(2, svd_solver="power").fit(source).certificate_.passes > 2
    assert list(scratch.iterdir())
    del source
    gc.collect()
    assert not list(scratch.iterdir())


def test_a_budget_refuses_what_cannot_stream(tmp_path):
    np.savez_compressed(tmp_path / "x.npz", np.zeros((5_000_000, 2), order="F"))
    with pytest.raises(el.TooLargeError, match=r"within --memory.*folder of \.npz shards"):
        el.read(tmp_path / "x.npz", memory="50MB")
    with pytest.raises(el.InputError, match="such as"):
        el.read(tmp_path / "x.npz", memory="lots")


def ratings():
    entries = SPARSE.tocoo()
    table = pd.DataFrame(
        {"when": 5, "user": entries.row + 1, "film": entries.col, "r": entries.data}
    )
    return table.assign(film="f" + table["film"].astype(str)).sample(frac=1, random_state=0)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("budget", [None, SMALL])
def test_triplets(tmp_path, suffix, budget):
    def read(table):
        getattr(table, f"to_{suffix}")(path := tmp_path / f"r.{suffix}", index=False)
        return el.read(path, triplets=("user", "film", "r"), memory=budget)

    source = read(table := ratings())
    assert source.streamed == bool(budget)
    expected = table.pivot(index="user", columns="film", values="r").fillna(0)
    expected = expected.loc[source.labels["user"].to_list(), list(source.columns)]
    assert_array_equal(dense(source.values.whole() if budget else source.values), expected)
    user, film = table.iloc[0][["user", "film"]]
    with pytest.raises(
        el.InputError, match=f'user "{user}" has more than one value for film "{film}"'
    ):
        read(pd.concat([table, table[:1]]))
    with pytest.raises(el.InputError, match='"r" has no value in row'):
        read(table.assign(r=table["r"].mask(table["user"] == user)))
