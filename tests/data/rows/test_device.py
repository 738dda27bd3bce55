"""Array API arrays: array-api-strict on a device that NumPy cannot read; PyTorch and CuPy
where they are installed."""

from importlib.util import find_spec
from threading import get_ident

import array_api_strict as strict
import numpy as np
import pytest
from numpy.testing import assert_allclose

import eigenlens as el
from tests.oracle import ROUTES, assert_contract, normal, planted


class Strict:
    device = strict.Device("device1")

    def send(self, array):
        return strict.asarray(array, device=self.device)

    def fetch(self, array):
        assert array.device == self.device
        return np.asarray(array.to_device(strict.Device("CPU_DEVICE")))


class Torch:
    def __init__(self):
        import torch

        self.torch, self.device = torch, "cuda" if torch.cuda.is_available() else "cpu"

    def send(self, array):
        return self.torch.tensor(array, device=self.device, requires_grad=array.dtype.kind == "f")

    def fetch(self, array):
        assert array.device.type == self.device
        return array.cpu().numpy()


class CuPy:
    def __init__(self):
        import cupy

        self.cupy = cupy
        self.device = cupy.cuda.Device(cupy.cuda.runtime.getDeviceCount() - 1)

    def send(self, array):
        with self.device:
            return self.cupy.asarray(array)

    def fetch(self, array):
        assert array.device == self.device
        return array.get()


LIBRARIES = {"array_api_strict": Strict, "torch": Torch, "cupy": CuPy}


@pytest.fixture(params=[kind for name, kind in LIBRARIES.items() if find_spec(name)])
def library(request):
    return request.param()


@pytest.mark.parametrize("solver", ROUTES)
@pytest.mark.parametrize("shape", [(300, 40), (40, 300)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8])
def test_every_route_meets_the_contract(library, solver, shape, dtype):
    data = (planted(*shape, np.geomspace(900, 1, 30)) + 128).astype(dtype)
    model = el.PCA(3, svd_solver=solver, scale=dtype is np.uint8)
    scores = library.fetch(model.fit_transform(library.send(data)))
    assert_contract(model, data)
    assert scores.dtype == model.components_.dtype
    assert_allclose(scores, model.transform(data), atol=1e-3 if dtype is np.float32 else 1e-9)


def test_large_offsets_weights_and_the_other_calls(library):
    data, weights = normal(5000, np.geomspace(9, 1, 50)) + 1e9, np.arange(5000.0) % 3
    sent = library.send(data)
    for kind in (el.IncrementalPCA, el.PCA):
        ours = kind(3, whiten=True).fit(sent, sample_weight=library.send(weights))
        whole = kind(3, whiten=True).fit(data, sample_weight=weights)
        assert_allclose(ours.explained_variance_, whole.explained_variance_, rtol=1e-8)
    assert_allclose(ours.score_samples(sent), whole.score_samples(data), rtol=1e-6)
    rebuilt = library.fetch(ours.inverse_transform(ours.transform(sent)))
    assert_allclose(rebuilt, whole.inverse_transform(whole.transform(data)), rtol=1e-13)


def test_the_data_stays_on_its_device(library, monkeypatch):
    from eigenlens.data.rows import device

    fetched, fetch = [], device.to_host
    monkeypatch.setattr(device, "to_host", lambda x: fetched.append(fetch(x)) or fetched[-1])
    el.PCA(2).fit_transform(library.send(normal(20_000)))
    assert 0 < sum(array.size for array in fetched) < 100


def test_a_long_fit_stays_on_the_callers_thread(library, monkeypatch):
    """A GPU library keeps its current device and stream for each thread."""
    from eigenlens.data.rows import device

    threads, fetch = set(), device.to_host
    monkeypatch.setattr(device, "to_host", lambda x: threads.add(get_ident()) or fetch(x))
    monkeypatch.setattr("eigenlens.methods.pca.fit._LONG_WORK", 0)
    el.PCA(2).fit(library.send(normal(50_000)))
    assert threads == {get_ident()}


def test_bad_input_is_named(library):
    data = normal(50)
    model = el.PCA(2).fit(data)
    data[7, 2] = np.nan
    for call in (el.PCA(2).fit, model.transform):
        with pytest.raises(el.InputError, match=r"Column 2 has 1 missing.*row index 7"):
            call(library.send(data))
    with pytest.raises(el.InputError, match="real numbers"):
        el.PCA(2).fit(library.send(data.astype(complex)))
    with pytest.raises(el.InputError, match="2D"):
        el.PCA(2).fit(library.send(data[0]))


def test_products_that_drop_digits_are_not_used(monkeypatch):
    """As under PyTorch's autocast, or TF32."""
    kind, data = type(strict.asarray(0)), normal(5000, np.linspace(1, 2, 100)).astype(np.float32)
    multiply = kind.__matmul__

    def coarse(left, right):
        product = multiply(left, right)
        if product.dtype != strict.float32:
            return product
        spread = product * (2**13 + 1)
        return spread - (spread - product)  # Keeps 11 bits.

    monkeypatch.setattr(kind, "__matmul__", coarse)
    assert_contract(el.PCA(5).fit(Strict().send(data)), data)
