"""`save` and `load`."""

import hashlib
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn.decomposition
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from sklearn.exceptions import NotFittedError

import eigenlens as el
from eigenlens.estimators import storage
from tests.oracle import normal, state

DATA = normal(30, [4, 3, 2, 1]) + 5


@pytest.fixture
def path(tmp_path):
    el.save(el.PCA(2, scale=True).fit(DATA), tmp_path / "model.npz")
    return tmp_path / "model.npz"


def rewrite(path, changes, sign=True, compression=zipfile.ZIP_STORED):
    """Change some members, and make the checksum as the format's page says."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for name, change in changes.items():
        if name == "model.json":
            change = json.dumps(json.loads(members[name]) | change).encode()
        elif isinstance(change, np.ndarray):
            np.save(buffer := io.BytesIO(), change)
            change = buffer.getvalue()
        members[name] = change
    if sign:
        del members["sha256.txt"]
        sums = [f"{hashlib.sha256(members[n]).hexdigest()}  {n}\n" for n in sorted(members)]
        members["sha256.txt"] = "".join(sums)
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)


@pytest.mark.parametrize(
    "model",
    [
        el.PCA(),
        el.PCA(0),
        el.PCA(np.int64(2), whiten=np.True_, scale=True, ddof=0, random_state=3),
        el.PCA(0.8, svd_solver="krylov"),
        el.TruncatedSVD(3, scale=True),
    ],
    ids=repr,
)
@pytest.mark.parametrize(
    "data",
    [DATA, np.asfortranarray(DATA, np.float32), pd.DataFrame(DATA, columns=["é", "=1", "", "a\n"])],
    ids=["array", "float32", "frame"],
)
def test_everything_comes_back(tmp_path, model, data):
    el.save(model.fit(data), tmp_path / "any name")
    loaded = el.load(tmp_path / "any name")
    assert type(loaded) is type(model)
    assert_equal(state(loaded), state(model))
    assert loaded.components_.dtype == model.components_.dtype
    assert_allclose(loaded.transform(data), model.transform(data), rtol=1e-12, atol=1e-14)


def test_format_1_still_opens():
    """Fitted on the columns a = 4, -4, 2, -2 and b = 2, 0, 0, -2, standardised."""
    model = el.load(Path(__file__).with_name("format-1.npz"))
    correlation = 12 / np.sqrt(40 * 8)
    assert (model.n_components, model.scale, model.n_samples_) == (2, True, 4)
    assert list(model.feature_names_in_) == ["a", "b"]
    assert_allclose(model.explained_variance_, [1 + correlation, 1 - correlation])
    assert_allclose(model.scale_, np.sqrt([40 / 3, 8 / 3]))
    scores = model.transform(pd.DataFrame({"b": [0], "a": model.scale_[:1]}))
    assert_allclose(np.abs(scores), np.sqrt([[0.5, 0.5]]))
    assert model.certificate_.converged


def test_numpy_alone_can_apply_it(path):
    with np.load(path, allow_pickle=False) as file:
        assert json.loads(file["model.json"])["version"] == 2
        scores = (DATA - file["mean"]) / file["scale"] @ file["components"].T
    rewrite(path, {})
    assert_allclose(el.load(path).transform(DATA), scores)


def test_no_cut_or_flipped_byte_changes_the_model_unnoticed(path):
    whole, scores = path.read_bytes(), el.load(path).transform(DATA)
    for at in range(0, len(whole), 7):
        path.write_bytes(whole[:at])
        with pytest.raises(el.InputError, match=r"model\.npz"):
            el.load(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x41]) + whole[at + 1 :])
        try:
            loaded = el.load(path)
        except el.InputError:
            continue
        assert_array_equal(loaded.transform(DATA), scores)


def huge():
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**9)}
    np.lib.format.write_array_header_1_0(buffer := io.BytesIO(), header)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"mean.npy": np.zeros(4)}, {"sign": False}, "checksum"),
        ({"model.json": {"n_samples": 9}}, {"sign": False}, "checksum"),
        ({"model.json": {"version": 3}}, {"sign": False}, "format 3.*Upgrade"),
        ({"model.json": {"method": "os.system"}}, {}, "newer"),
        ({"model.json": {"parameters": {"later": 1}}}, {}, "newer"),
        ({"model.json": {"columns": ["a"]}}, {}, "names do not fit"),
        ({"model.json": {"item_shape": [10**9, 10**9]}}, {}, "shape does not fit"),
        ({"components.npy": huge()}, {}, "declared shape"),
        ({}, {"compression": zipfile.ZIP_DEFLATED}, "compressed"),
        ({"mean.npy": np.array([{}] * 4)}, {}, "plain floats"),
        ({"mean.npy": np.zeros(3)}, {}, "mean has shape"),
        ({"mean.npy": np.full(4, np.nan)}, {}, "not finite"),
        ({"scale.npy": np.zeros(4)}, {}, "not positive"),
    ],
)
def test_an_altered_file_is_refused(path, changes, options, message):
    rewrite(path, changes, **options)
    with pytest.raises(el.InputError, match=message):
        el.load(path)


def test_a_foreign_file_is_refused(path):
    np.savez(path, x=DATA)
    with pytest.raises(el.InputError, match="not an eigenlens model"):
        el.load(path)


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    before = path.read_bytes()
    with pytest.raises(NotFittedError):
        el.save(el.PCA(), path)
    with pytest.raises(el.InputError, match="sklearn"):
        el.save(sklearn.decomposition.PCA().fit(DATA), path)

    def interrupted(file, _):
        file.write(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(storage, "write_model", interrupted)
    with pytest.raises(KeyboardInterrupt):
        el.save(el.PCA().fit(DATA), path)
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], before)


def test_saving_again_keeps_permissions_and_links(path):
    path.chmod(0o600)
    (link := path.with_name("link.npz")).symlink_to(path)
    el.save(el.PCA(1).fit(DATA), link)
    assert link.is_symlink()
    assert (el.load(path).n_components_, path.stat().st_mode & 0o777) == (1, 0o600)


def test_an_incremental_model_of_format_1_still_goes_on():
    """Fitted on the first two rows of the same columns, without standardising."""
    model = el.load(Path(__file__).with_name("format-1-incremental.npz"))
    model.partial_fit(pd.DataFrame({"a": [2, -2], "b": [0, -2]}))
    assert_allclose(model.explained_variance_, [44 / 3, 4 / 3])


def test_a_probabilistic_model_of_format_1_still_opens():
    """Fitted on five points of the line b = 2a, with two cells missing."""
    model = el.load(Path(__file__).with_name("format-1-probabilistic.npz"))
    assert (model.n_missing_, model.n_empty_rows_, model.noise_variance_) == (2, 0, 0)
    assert_allclose(model.impute([[7, np.nan]]), [[7, 14]], rtol=1e-6)
