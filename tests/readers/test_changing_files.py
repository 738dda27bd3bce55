"""A file that is replaced, rewritten or cut short while it is being read."""

import os

import h5py
import numpy as np
import pandas as pd
import pytest
import zarr

import eigenlens as el
from eigenlens.cli import main
from eigenlens.data.affine import Affine
from tests.oracle import normal

DATA = normal(4000)


def save_hdf5(path, data):
    with h5py.File(path, "w") as file:
        file["x"] = data


WRITERS = {
    "x.npy": np.save,
    "shards/0.npy": np.save,
    "x.h5": save_hdf5,
    "x.parquet": lambda path, data: pd.DataFrame(data).add_prefix("v").to_parquet(path),
}


def changed(path, write, how):
    if how == "cut short":
        os.truncate(path, 1000)
    elif how == "rewritten":
        earlier = path.stat().st_mtime_ns
        write(path, DATA + 1)
        os.utime(path, ns=(earlier, earlier + 10**9))  # Some file systems keep whole seconds.
    else:
        write(other := path.with_stem("other"), DATA + 1)
        other.replace(path)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("how", ["replaced", "rewritten", "cut short"])
def test_a_stream_never_mixes_two_files(tmp_path, name, how):
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    WRITERS[name](path, DATA)
    source = el.read(tmp_path / name.partition("/")[0], memory="100kB")
    model = el.PCA(2).fit(DATA if source.columns is None else source)
    changed(path, WRITERS[name], how)
    with pytest.raises(el.InputError, match=f"{path.name} was changed while it was being read"):
        model.transform(source)


def test_nor_the_chunks_of_two_zarr_arrays(tmp_path):
    array = zarr.create_array(tmp_path / "x.zarr", data=DATA, chunks=(500, 3))
    source = el.read(tmp_path / "x.zarr", memory="100kB")
    array[:500] = 1
    with pytest.raises(el.InputError, match="zarr was changed while it was being read"):
        el.PCA(2).fit(source)


@pytest.mark.parametrize("how", ["replaced", "cut short"])
def test_transform_stops_and_writes_nothing(tmp_path, monkeypatch, capsys, how):
    monkeypatch.chdir(tmp_path)
    np.save(path := tmp_path / "x.npy", DATA)
    el.save(el.PCA(2).fit(DATA), "model.npz")
    fill, pending = Affine.fill, [how]

    def fill_and_change(*arguments):
        if pending:
            changed(path, np.save, pending.pop())
        fill(*arguments)

    monkeypatch.setattr(Affine, "fill", fill_and_change)
    assert main(["transform", "model.npz", "x.npy", "--memory", "100kB", "-o", "scores.npy"]) == 1
    assert "x.npy was changed while it was being read" in capsys.readouterr().err
    assert sorted(os.listdir()) == ["model.npz", "x.npy"]
