"""Measure the cost model's coefficients on this machine: ``python -m benchmarks.fit_costs``.

Each is the least-squares slope of a time against the work that the model charges for, over a few
sizes. To adopt them, copy the measured values to `eigenlens/runtime/costs.py`.
"""

import tempfile
import timeit
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import scipy.sparse as sp
from distributed import Client
from scipy.optimize import nnls

import eigenlens
from eigenlens.arrays import DOUBLE, INT16, SINGLE
from eigenlens.data.inputs.containers import as_rows
from eigenlens.data.moments import moments_of
from eigenlens.data.operators import Covariance
from eigenlens.data.standardize import Scaling, Standardized
from eigenlens.linalg import direct, skinny
from eigenlens.linalg.orthogonal import extend, orthonormalize
from eigenlens.methods.kernel.functions import TILE, Kernel, KernelSpace
from eigenlens.runtime import costs
from eigenlens.runtime.blas import serial_blas, thread_count

RNG = np.random.default_rng(0)


def slopes(cases):
    """The coefficients for cases of (call, the work of each kind), by their relative errors."""
    times, works = [], []
    for call, *work in cases:
        call()
        with serial_blas():
            times.append(min(timeit.repeat(call, number=1, repeat=7)))
        works.append(work)
    matrix = np.array(works, float) / np.array(times)[:, None]
    return nnls(matrix / matrix.max(axis=0), np.ones(len(times)))[0] / matrix.max(axis=0)


def dense(rows, columns, dtype=DOUBLE):
    return RNG.standard_normal((rows, columns)).astype(dtype)


def sparse(rows, columns, density):
    return sp.random_array((rows, columns), density=density, format="csr", rng=RNG)


def covariance(data, precision=None):
    rows = as_rows(data)
    return Covariance.of(Standardized.of(rows, moments_of(rows, precision), Scaling()))


def product(data, width, dtype=DOUBLE):
    operator = covariance(data)
    operator = operator.in_single() if dtype == SINGLE else operator
    return partial(operator.__matmul__, dense(data.shape[1], width, dtype))


def passes():
    for dtype in (DOUBLE, SINGLE):
        shapes = (20_000, 500), (8000, 2000)
        forming = ((dense(n, d, dtype), n * d * d) for n, d in shapes)
        cases = ((partial(moments_of, as_rows(x), dtype), work) for x, work in forming)
        yield "SYRK_FLOP", dtype, *slopes(cases)
        data = dense(20_000, 1000, dtype)
        read, flop = slopes(
            (product(data, w, dtype), data.size, 4 * w * data.size) for w in (2, 8, 32, 64)
        )
        yield "READ_ENTRY", dtype, read
        yield "GEMM_FLOP", dtype, flop
    forming = ((dense(n, d, SINGLE), n * d * d) for n, d in [(80_000, 500), (20_000, 1500)])
    cases = ((partial(moments_of, as_rows(x), INT16), work) for x, work in forming)
    yield "SYRK_FLOP", INT16, *slopes(cases)
    rows = as_rows(dense(20_000, 1000))
    yield "CONVERT_ENTRY", None, *slopes([(rows.map(lambda b: b.cast(SINGLE)).cached, 2e7)])
    yield "PASS", None, *slopes([(product(dense(20, 10), 2), 1)])
    yield (
        "QR_FLOP",
        None,
        *slopes(
            (covariance(dense(n, d)).factor, 2 * n * d * d) for n, d in [(20_000, 100), (5000, 500)]
        ),
    )
    matrices = [sparse(50_000, 2000, density) for density in (0.005, 0.02)]
    yield "SPARSE_ENTRY", None, *slopes((product(x, 8), x.nnz) for x in matrices)
    pairs = ((partial(moments_of, as_rows(x), DOUBLE), x.nnz**2 / x.shape[0]) for x in matrices)
    yield "SPARSE_PAIR", None, *slopes(pairs)


def matrices():
    formed = [(x := dense(d, d)) @ x.T for d in (100, 300, 800, 1600)]
    cube, square = slopes((partial(direct.all_pairs, x), len(x) ** 3, x.size) for x in formed)
    yield "EIGH_CUBE", None, cube
    yield "EIGH_SQUARE", None, square
    thin = ((partial(skinny.times, x, dense(len(x), 8)), x.size) for x in formed[2:])
    yield "FORMED_PRODUCT", None, *slopes(thin)
    short = (
        (partial(lambda x: covariance(x, DOUBLE).product(DOUBLE), dense(4, d)), d * d)
        for d in (800, 1600)
    )
    yield "FORMED_FINISH", None, *slopes(short)
    basis = orthonormalize(dense(200, 40))
    yield "ITERATION", None, *slopes([(partial(extend, basis, dense(200, 8), RNG), 1)])


def places():
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder) / "x.npy", data := dense(100_000, 250))
        rows = as_rows(eigenlens.read(path, memory="100MB"))
        yield "FILE_BYTE", None, *slopes([(partial(rows.sum, lambda _: 0), data.nbytes)])
    parts = [(as_rows(da.ones((count, 2), chunks=(1, 2))), count) for count in (1, 10, 50)]
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None):
        whole, task = slopes((partial(rows.sum, lambda _: 0), 1, count) for rows, count in parts)
    yield "DASK_PASS", None, whole
    yield "DASK_TASK", None, task


def kernels():
    """A tile is one thread's work, and the model's times are those of all threads together."""
    values = TILE**2 * thread_count()

    def tile(name, columns, rows=TILE, function=None):
        space = KernelSpace.of(Kernel(name, 1 / columns, function=function), dense(rows, columns))
        return partial(space.between, space.tiles[0].leading(), space.tiles[0])

    value, column = slopes((tile("rbf", d), values, values * d) for d in (4, 64, 512))
    yield "KERNEL_VALUE", None, value
    yield "KERNEL_COLUMN", None, column
    yield "KERNEL_CITYBLOCK_COLUMN", None, *slopes([(tile("laplacian", 256), values * 256)])
    yield "KERNEL_CALLABLE", None, *slopes([(tile("callable", 8, 100, np.dot), 100**2)])
    kept, vectors = dense(TILE, TILE, SINGLE), dense(TILE, 8, SINGLE)
    yield "KERNEL_READ", None, *slopes([(partial(skinny.times, kept, vectors), values)])


def main():
    print(f"{'Coefficient':<34}{'In use':>10}{'Measured':>10}{'Ratio':>7}")
    for group in (passes, matrices, places, kernels):
        for name, dtype, measured in group():
            used = getattr(costs, name) if dtype is None else getattr(costs, name)[dtype]
            label = name if dtype is None else f"{name}[{dtype}]"
            print(f"{label:<34}{used:>10.2g}{measured:>10.2g}{measured / used:>7.2f}")


if __name__ == "__main__":
    main()
