"""Arrays, sparse matrices and Parquet, each written by its own library."""

import gzip
import io
import json
import sys
import zipfile

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import eigenlens as el
from tests.oracle import exact, normal

DATA = normal(20, [6, 5, 4, 3, 2, 1])
CUBE = DATA.reshape(20, 2, 3)


def dense(values):
    return values.toarray() if sp.issparse(values) else values


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file["run/signal"], file["rate"] = CUBE, [50]


def write_gzipped_mtx(path):
    scipy.io.mmwrite(text := io.BytesIO(), sp.coo_array(DATA))
    path.write_bytes(gzip.compress(text.getvalue()))


WRITERS = {
    "x.npy": lambda path: np.save(path, DATA),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(CUBE)),
    "x.npz": lambda path: np.savez_compressed(path, x=CUBE, y=DATA[:, 0], rate=50),
    "csc.npz": lambda path: sp.save_npz(path, sp.csc_array(DATA)),
    "coo.npz": lambda path: sp.save_npz(path, sp.coo_matrix(DATA)),
    "dense.mtx": lambda path: scipy.io.mmwrite(path, DATA),
    "sparse.mtx.gz": write_gzipped_mtx,
    "x.h5": write_hdf5,
    "3.zarr": lambda path: zarr.save_array(path, CUBE),
    "2.zarr": lambda path: zarr.save_array(path, DATA, zarr_format=2),
    "group": lambda path: zarr.save_group(path, x=DATA, y=DATA[:, 0]),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_lapacks_answer(tmp_path, name):
    WRITERS[name](tmp_path / name)
    source = el.read(tmp_path / name)
    assert_array_equal(dense(source.values), DATA)
    model = el.PCA(2).fit(source)
    assert_allclose(model.explained_variance_, exact(DATA)[0][:2])
    assert_allclose(model.transform(source), model.transform(DATA), atol=1e-12)
    flattened = name in ("fortran.npy", "x.npz", "x.h5", "3.zarr")
    assert model.item_shape_ == ((2, 3) if flattened else None)


@pytest.mark.parametrize("axis", [0, 1, 2, -1])
def test_the_feature_axis(tmp_path, axis):
    np.save(tmp_path / "cube.npy", CUBE)
    source = el.read(tmp_path / "cube.npy", feature_axis=axis)
    assert_array_equal(source.values[:, 1], CUBE.take(1, axis).ravel())


@pytest.mark.parametrize("name", ["x.npy", "csc.npz", "sparse.mtx.gz"])
def test_transposed(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_array_equal(dense(el.read(tmp_path / name, transpose=True).values), DATA.T)


@pytest.mark.filterwarnings("ignore:Writing zarr v2:UserWarning")
@pytest.mark.parametrize("store", ["h5ad", "zarr"])
@pytest.mark.parametrize("container", [np.array, sp.csr_matrix, sp.csc_matrix])
def test_anndata(tmp_path, store, container):
    obs = pd.DataFrame(
        {"kind": pd.Categorical(["T", None] * 10), "depth": DATA[:, 0]},
        [f"cell{i}" for i in range(20)],
    )
    cells = anndata.AnnData(container(DATA), obs, pd.DataFrame(index=list("uvwxyz")))
    cells.layers["double"] = 2 * DATA
    getattr(cells, f"write_{store}")(path := tmp_path / f"cells.{store}")
    source = el.read(path)
    assert_array_equal(dense(source.values), DATA)
    assert source.columns == tuple("uvwxyz")
    assert source.labels.head(2).rows() == [("cell0", "T"), ("cell1", None)]
    assert el.read(path, key="/X", feature_axis=1).columns == source.columns
    assert el.read(path, transpose=True).columns[:2] == ("cell0", "cell1")
    assert_array_equal(el.read(path, key="layers/double").values, 2 * DATA)
    with pytest.raises(el.InputError, match='--key: "X", "layers/double"'):
        el.read(path, key="counts")


def test_a_parquet_folder(tmp_path):
    frame = pd.DataFrame(DATA, columns=list("uvwxyz"))
    for part, rows in [(2, frame[:8]), (10, frame[8:].iloc[:, ::-1])]:
        (folder := tmp_path / f"site=S{part}").mkdir()
        rows.to_parquet(folder / "part.parquet", index=False)
    (tmp_path / "_SUCCESS").touch()
    source = el.read(tmp_path)
    assert_array_equal(source.values, DATA)
    assert source.labels["site"].to_list() == ["S2"] * 8 + ["S10"] * 12


@pytest.mark.parametrize("name", [name for name in WRITERS if "zarr" not in name and "." in name])
def test_a_file_cut_short(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:400])
    with pytest.raises(el.InputError, match=name):
        el.read(path)


def test_pickles_are_not_loaded(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([[{}]]), allow_pickle=True)
    np.savez(tmp_path / "objects.npz", np.array([[{}]]))
    for name in ("objects.npy", "objects.npz"):
        with pytest.raises(el.InputError, match="Python objects"):
            el.read(tmp_path / name)
    WRITERS["2.zarr"](tmp_path / "x.zarr")
    metadata = tmp_path / "x.zarr/.zarray"
    metadata.write_text(
        json.dumps(json.loads(metadata.read_text()) | {"compressor": {"id": "pickle"}})
    )
    with pytest.raises(el.InputError, match="pickle"):
        el.read(tmp_path / "x.zarr")


def test_absurd_sizes_are_refused(tmp_path):
    banner = "%%MatrixMarket matrix coordinate real general\n"
    (tmp_path / "entries.mtx").write_text(f"{banner}9 9 {10**13}\n1 1 1\n")
    (tmp_path / "rows.mtx").write_text(f"{banner}{10**13} 9 1\n1 1 1\n")
    zarr.create_array(tmp_path / "x.zarr", shape=(10**8, 10**6), chunks=(9, 9), dtype=float)
    with zipfile.ZipFile(tmp_path / "x.npz", "w") as archive, archive.open("x.npy", "w") as member:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**8, 10**6)}
        np.lib.format.write_array_header_1_0(member, header)
    for path in tmp_path.iterdir():
        with pytest.raises(el.TooLargeError):
            el.read(path)


def test_other_refusals(tmp_path, monkeypatch):
    np.savez(tmp_path / "two.npz", x=DATA, y=DATA)
    np.savez(
        tmp_path / "wild.npz", format="csr", shape=[2, 2], data=[1], indices=[9], indptr=[0, 1, 1]
    )
    np.save(tmp_path / "vector.npy", DATA[0])
    el.save(el.PCA(1).fit(DATA), tmp_path / "model.npz")
    for name in ("x.h5ad", "x.xls", "x.parquet"):
        (tmp_path / name).write_text("a,b\n1,2\n")
    monkeypatch.setitem(sys.modules, "h5py", None)
    for name, message in {
        "two.npz": '--key: "x", "y"',
        "wild.npz": "damaged",
        "vector.npy": r"shape \(6,\)",
        "model.npz": "a saved model",
        "x.h5ad": r"eigenlens\[formats\]",
        "x.xls": "Save the data as CSV",
        "x.parquet": "not Parquet",
        "absent.csv": "no such file",
    }.items():
        with pytest.raises(el.InputError, match=message):
            el.read(tmp_path / name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("coordinate real general\n2 2 1\n1 1 1.5D+02\n", "line 3"),
        ("coordinate real general\n2 2 1\n1 1 1,5\n", "line 3"),
        ("coordinate integer general\n% note\n2 2 1\n1 1 1.7\n", "line 4"),
        ("array real symmetric\n2 2\n1\n2\n", "cut short"),
        ("array real symmetric\n2 3\n1\n2\n3\n", "cannot be 2 x 3"),
        ("array real general\n0 2\n", "cannot be 0 x 2"),
    ],
)
def test_matrix_market_that_scipy_would_misread(tmp_path, text, message):
    (tmp_path / "x.mtx").write_text(f"%%MatrixMarket matrix {text}")
    with pytest.raises(el.InputError, match=message):
        el.read(tmp_path / "x.mtx")


def test_matrix_market_without_a_final_newline(tmp_path):
    (tmp_path / "x.mtx").write_text("%%MatrixMarket matrix coordinate real general\n1 2 1\n1 2 3 ")
    assert el.read(tmp_path / "x.mtx").values.toarray().tolist() == [[0, 3]]


def test_row_pointers_are_checked_without_entries(tmp_path):
    nothing = np.zeros(0, int)
    parts = {"data": nothing, "indices": nothing, "indptr": [0, 10**8, 5, 0]}
    np.savez(tmp_path / "x.npz", format="csr", shape=[3, 3], **parts)
    with pytest.raises(el.InputError, match="damaged"):
        el.read(tmp_path / "x.npz")


def test_parquet_keeps_empty_records_and_knows_its_keys(tmp_path):
    frame = pd.DataFrame({"a": [1, None, 3], "b": [2, None, 5]})
    frame.to_parquet(tmp_path / "x.parquet")
    assert el.read(tmp_path / "x.parquet").shape == (3, 2)
    extra = {"zip": ["01234", "90210", "10001"], "^x$": list("pqr"), "subject": [4, 9, 2]}
    months = pd.period_range("2020-01", periods=3, freq="M")
    frame.assign(**extra, span=months).set_index("subject").to_parquet(tmp_path / "x.parquet")
    source = el.read(tmp_path / "x.parquet")
    assert (source.columns, source.labels.columns) == (("a", "b"), list(extra))


def test_other_libraries_take_a_source(tmp_path):
    np.save(tmp_path / "x.npy", DATA)
    pipeline = make_pipeline(StandardScaler(), el.PCA(2))
    assert_allclose(pipeline.fit_transform(el.read(tmp_path / "x.npy")), pipeline.transform(DATA))
