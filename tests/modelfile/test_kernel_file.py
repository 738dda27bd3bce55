"""Kernel models in the model file."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_equal

import eigenlens as el
from tests.methods.kernel.oracle import NAMED, textbook
from tests.modelfile.test_model_file import rewrite
from tests.oracle import normal

DATA = normal(60, [4, 3, 2, 1]) + 5


@pytest.mark.parametrize(
    "data",
    [DATA, DATA.astype(np.float32), sp.csr_array(DATA.astype(int))],
    ids=["array", "float32", "sparse"],
)
@pytest.mark.parametrize(
    "model",
    [
        *(el.KernelPCA(3, kernel=kernel, gamma=0.01) for kernel in NAMED),
        el.KernelPCA(0.9, kernel="rbf", gamma="median", scale=True),
        el.KernelPCA(3, kernel="rbf", n_landmarks=20, scale=True),
    ],
    ids=repr,
)
def test_everything_comes_back(tmp_path, model, data):
    scores = model.fit(data).transform(data)
    el.save(model, tmp_path / "model.npz")
    loaded = el.load(tmp_path / "model.npz")
    assert loaded.get_params() == model.get_params()
    assert_equal(asdict(loaded.certificate_), asdict(model.certificate_))
    for name in {name for name in vars(model) if name.endswith("_")} - {"certificate_", "X_fit_"}:
        assert_equal(getattr(loaded, name), getattr(model, name))
    assert_allclose(loaded.transform(data), scores, rtol=1e-6, atol=1e-12)
    assert_allclose(loaded.inverse_transform(scores), model.inverse_transform(scores), rtol=1e-6)


def test_a_precomputed_kernel_is_not_kept(tmp_path):
    model = el.KernelPCA(2, kernel="precomputed").fit(DATA @ DATA.T)
    el.save(model, path := tmp_path / "model.npz")
    assert path.stat().st_size < 8 * 60 * 60 / 2
    assert_allclose(el.load(path).transform(DATA[:3] @ DATA.T), model.transform(DATA[:3] @ DATA.T))


def test_a_callable_is_refused(tmp_path):
    with pytest.raises(el.InputError, match="callable kernel cannot be saved"):
        el.save(el.KernelPCA(2, kernel=np.dot).fit(DATA), tmp_path / "model.npz")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "changes",
    [
        {"coefficients.npy": np.ones((5, 2))},
        {"rows/indices.npy": np.full(240, 4.0)},
        {"rows/indptr.npy": np.full(61, 1e9)},
        {"model.json": {"n_features": 3}},
        {
            "model.json": {
                "kernel": {
                    "name": "poly",
                    "gamma": 1.0,
                    "degree": 1e9,
                    "coef0": 1.0,
                    "lowered": True,
                }
            }
        },
    ],
)
def test_parts_that_do_not_fit_are_refused(tmp_path, changes):
    el.save(el.KernelPCA(2, kernel="poly").fit(sp.csr_array(DATA)), path := tmp_path / "model.npz")
    rewrite(path, changes)
    with pytest.raises(el.InputError, match="not a whole eigenlens model"):
        el.load(path)


def test_a_kernel_model_of_format_1_still_opens():
    rows = np.array([[4, 2], [-4, 0], [2, 0], [-2, -1]])
    model = el.load(Path(__file__).with_name("format-1-kernel.npz"))
    assert_equal(model.X_fit_, rows)
    assert_allclose(model.transform(rows + 1), textbook("rbf", rows, 2, rows + 1, gamma=0.01)[2])
