"""Saving and loading independent components and Hebbian networks."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import eigenlens as el
from tests.modelfile.test_model_file import rewrite
from tests.oracle import state
from tests.planted import mixture

DATA = mixture(2000, "lus")[1]


@pytest.mark.parametrize(
    "model",
    [
        el.FastICA(),
        el.FastICA(2, whiten="arbitrary-variance", scale=True, fun_args={"alpha": 1.5}),
        el.HebbianPCA(2),
        el.HebbianPCA(2, scale=True, forgetting_factor=0.99, learning_rate=0.02, batch_size=1),
    ],
    ids=repr,
)
def test_everything_comes_back(tmp_path, model):
    el.save(model.fit(DATA), tmp_path / "model.npz")
    assert_equal(state(el.load(tmp_path / "model.npz")), state(model))


def test_a_callable_contrast_is_left_behind(tmp_path):
    model = el.FastICA(fun=lambda y: (y**3, 3 * (y * y).mean(-1)), w_init=np.eye(3)).fit(DATA)
    el.save(model, tmp_path / "model.npz")
    loaded = el.load(tmp_path / "model.npz")
    assert_array_equal(loaded.transform(DATA), model.transform(DATA))
    with pytest.raises(el.InputError, match="'fun' parameter"):
        loaded.fit(DATA)


def test_a_network_goes_on_as_if_it_had_never_been_saved(tmp_path):
    model = el.HebbianPCA(2).partial_fit(DATA[:1])
    el.save(model, tmp_path / "model.npz")
    el.save(el.load(tmp_path / "model.npz").partial_fit(DATA[1:900]), tmp_path / "model.npz")
    loaded = el.load(tmp_path / "model.npz").partial_fit(DATA[900:])
    assert_equal(state(loaded), state(model.partial_fit(DATA[1:900]).partial_fit(DATA[900:])))


@pytest.mark.parametrize(
    ("model", "changes"),
    [
        (el.FastICA(), {"mixing.npy": np.ones((3, 2))}),
        (el.FastICA(), {"kurtosis.npy": np.full(3, np.nan)}),
        (el.HebbianPCA(2), {"state/weights.npy": np.ones((3, 3))}),
        (el.HebbianPCA(2), {"state/curve.npy": np.ones(4)}),
    ],
)
def test_damage_is_refused(tmp_path, model, changes):
    el.save(model.fit(DATA), path := tmp_path / "model.npz")
    rewrite(path, changes)
    with pytest.raises(el.InputError, match="not a whole eigenlens model"):
        el.load(path)


def test_sources_of_format_1_still_open():
    """Fitted on two signs, mixed by the rows (3, 1) and (1, 2), about (10, 20)."""
    model = el.load(Path(__file__).with_name("format-1-ica.npz"))
    assert_allclose(model.mixing_.T, [[3, 1], [1, 2]], atol=1e-4)
    assert_allclose(model.transform([[13, 21]]), [[1, 0]], atol=1e-4)


def test_a_network_of_format_1_still_goes_on():
    """Fitted on (±4, 0) and (0, ±1)."""
    model = el.load(Path(__file__).with_name("format-1-hebbian.npz"))
    model.partial_fit([[4, 0], [0, 1], [-4, 0], [0, -1]])
    assert model.n_samples_seen_ == 8
    assert_allclose(model.explained_variance_, [8])
