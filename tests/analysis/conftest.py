import dask.array as da
import numpy as np
import pytest

import eigenlens as el
from tests.oracle import CONTAINERS


@pytest.fixture(params=[*CONTAINERS, "dask", "streamed"])
def contain(request, tmp_path):
    """Puts an array in each kind of container in turn."""

    def streamed(data):
        np.save(tmp_path / "data.npy", data)
        source = el.read(tmp_path / "data.npy", memory=str(max(data.nbytes * 2, 10_000)))
        assert source.streamed
        return source

    others = {"dask": lambda data: da.from_array(data, (len(data) // 3, -1)), "streamed": streamed}
    return (CONTAINERS | others)[request.param]
