import pytest

from eigenlens.data.blocks import points
from eigenlens.methods.kernel import exact


@pytest.fixture(params=["plain", "split", "partly kept", "recomputed"])
def tiles(request, monkeypatch):
    """Each way of holding the kernel, which only large data would otherwise reach."""
    if request.param != "plain":
        monkeypatch.setattr(exact, "_PLAIN_BYTES", 0)
    if request.param in ("partly kept", "recomputed"):
        room = 3e6 if request.param == "partly kept" else 0
        monkeypatch.setattr(exact, "_room", lambda *_: (room, 0.0))
    return request.param


@pytest.fixture
def stay_sparse(monkeypatch):
    monkeypatch.setattr(points, "_SMALL_CELLS", 0)
    monkeypatch.setattr(points, "_DENSE_FACTOR", 0)
