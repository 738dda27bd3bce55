"""Damaged files give a result or a clear error, and never another exception."""

import io
import json
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.io import mmwrite

import eigenlens as el
from eigenlens.modelfile.archive import write_archive

TABLE = pd.read_csv(Path(__file__).parents[1] / "examples/penguins.csv").head(12)
PIECES = [
    *(bytes([byte]) for byte in b'\0\t\n\r ",;.-e#\xff\xfe'),
    b"1e999",
    b"NA",
    b"\n\n",
    b"9" * 30,
]
WRITERS = {
    "a.csv": lambda path: TABLE.to_csv(path, index=False),
    "b.csv": lambda path: TABLE.to_csv(path, sep=";", decimal=",", encoding="utf-16"),
    "c.txt": lambda path: path.write_text(TABLE.to_string()),
    "d.csv.gz": lambda path: TABLE.to_csv(path),
    "e.parquet": lambda path: TABLE.to_parquet(path, compression=None),
    "f.xlsx": lambda path: TABLE.to_excel(path),
    "g.npy": lambda path: np.save(path, np.eye(4)),
    "h.npz": lambda path: sp.save_npz(path, sp.csr_array(np.eye(4)), compressed=False),
    "i.mtx": lambda path: mmwrite(path, sp.coo_array(np.eye(4))),
}


def damaged(contents, rng):
    contents = bytearray(contents)
    for _ in range(rng.integers(1, 4)):
        at, other = rng.integers(len(contents) + 1, size=2)
        new = [PIECES[rng.integers(len(PIECES))], contents[other : other + 20], rng.bytes(1), b""]
        new = new[rng.integers(4)]
        contents[at : at + rng.choice([0, len(new), len(new), 30])] = new
    return bytes(contents)


def repacked(contents, rng):
    """A zip with one member damaged, which its checksums then vouch for."""
    with (
        zipfile.ZipFile(io.BytesIO(contents)) as old,
        zipfile.ZipFile(file := io.BytesIO(), "w") as new,
    ):
        victim = rng.choice(old.namelist())
        for name in old.namelist():
            new.writestr(name, damaged(old.read(name), rng) if name == victim else old.read(name))
    return file.getvalue()


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.filterwarnings("ignore:Reading `.npy`")
def test_a_damaged_data_file(name, tmp_path, rounds):
    WRITERS[name](path := tmp_path / name)
    whole, refused = path.read_bytes(), 0
    for number in range(40 * rounds):
        rng = np.random.default_rng(number)
        inside = whole.startswith(b"PK") and number % 3
        path.write_bytes((repacked if inside else damaged)(whole, rng))
        try:
            assert len(el.read(path).shape) == 2
        except el.EigenlensError as error:
            assert str(error).startswith(str(path))  # noqa: PT017
            refused += 1
    assert refused


ODD = [None, -1, 0, 2, 10**30, 0.5, -1e308, "x", "", [], [0], ["a", "a"], {}, True]


def altered(record, rng):
    key = rng.choice(list(record))
    if isinstance(record[key], dict) and record[key] and rng.random() < 0.8:
        altered(record[key], rng)
    elif rng.random() < 0.15:
        del record[key]
    else:
        record[key] = ODD[rng.integers(len(ODD))]


@pytest.mark.parametrize(
    "sample", sorted(Path(__file__).parent.glob("modelfile/*.npz")), ids=lambda path: path.stem
)
@pytest.mark.filterwarnings("ignore")
def test_a_model_that_was_altered_and_sealed_again(sample, tmp_path, rounds):
    refused, path = 0, tmp_path / "model.npz"
    for number in range(60 * rounds):
        rng = np.random.default_rng(number)
        with np.load(sample) as file:
            facts = json.loads(file["model.json"])
            arrays = {name: file[name] for name in file.files if "." not in name}
        name = rng.choice(list(arrays))
        if number % 2:
            altered(facts, rng)
        elif (change := rng.integers(9)) == 8:
            del arrays[name]
        else:
            own = arrays[name]
            forms = [
                own[:0],
                own[..., :1],
                own[None],
                own.ravel()[:1].sum(),
                -own,
                0 * own,
                own * np.nan,
                own * 1e300,
            ]
            arrays[name] = np.array(forms[change], "<f8", order="C")
        with path.open("wb") as file:
            write_archive(file, facts, arrays)
        try:
            model = el.load(path)
        except el.EigenlensError:
            refused += 1
            continue
        with suppress(el.EigenlensError):
            rows = np.arange(2.0 * model.n_features_in_).reshape(2, -1)
            assert len(model.inverse_transform(model.transform(rows))) == 2
    assert refused
