"""Whatever the data and its container, a fit keeps the contract and its certificate is true."""

import numpy as np
import pytest

import eigenlens as el
from tests.oracle import CONTAINERS, EPS, assert_certified, assert_contract, precise

SOLVERS = ["auto"] * 4 + ["full", "covariance_eigh", "gram", "krylov"]
SPECTRA = [
    lambda rank, _: np.ones(rank),
    lambda rank, rng: np.arange(1.0, rank + 1) ** -rng.uniform(0.3, 2),
    lambda rank, rng: np.geomspace(1, 10 ** -rng.uniform(1, 6), rank),
    lambda rank, rng: np.sort(rng.choice([1, 1 + 1e-7, 0.3, 0.01], rank))[::-1],
]


def problem(rng):
    """A matrix. Rounding its values is part of the problem."""
    short = int(np.exp(rng.uniform(np.log(2), np.log(260))))
    long = int(short * np.exp(rng.uniform(0, np.log(max(2, 60_000 / short**2))))) + 1
    rows, columns = (long, short) if rng.random() < 0.65 else (short + 1, long)
    rank = short if rng.random() < 0.6 else int(rng.integers(1, short + 1))
    spreads = SPECTRA[rng.integers(len(SPECTRA))](rank, rng)
    data = (
        rng.standard_normal((rows, rank))
        * spreads
        @ np.linalg.qr(rng.standard_normal((columns, rank)))[0].T
    )
    data /= data.std()
    dtype = rng.choice(["float64", "float64", "float32", "uint8", "int64"])
    if dtype in ("uint8", "int64"):
        levels = rng.choice([1, 30])
        return (128 + levels * data).clip(0, 255).astype(dtype)
    reach = 2 if dtype == "float32" else 7
    if rng.random() < 0.4:
        data += 10 ** rng.uniform(0, reach) * (rng.random(columns) < rng.choice([0.1, 1]))
    if rng.random() < 0.4:
        data *= 10 ** rng.uniform(-reach / 2, reach / 2, columns)
    return (data * 10.0 ** rng.choice([0, 0, -2 * reach, 2 * reach])).astype(dtype)


def in_extreme_units(data, rng):
    """Whole numbers near the end of their range, or columns anywhere within the stated limits."""
    if data.dtype == np.int64:
        return data * rng.choice([1, 37]) + rng.choice([0, 17 * 10**17, -(2**62)], data.shape[1])
    if data.dtype == np.uint8:
        return data
    reach = 15 if data.dtype == np.float32 else rng.choice([30, 100])
    units = 10.0 ** rng.uniform(-reach, reach, data.shape[1]) / np.abs(data).max(axis=0)
    return (data * units).astype(data.dtype)


def with_gross_values(data, rng):
    """A few cells, rows or parts of rows up to 1e9 times the rest, as typos and codes are."""
    data, (rows, columns) = data.copy(), data.shape
    sizes = np.abs(data).max(axis=0).astype(float) * 10 ** rng.uniform(3, 9)
    if data.dtype.kind != "f":
        sizes = sizes.clip(0, np.iinfo(data.dtype).max // 2)
    for row in rng.choice(rows, min(rng.choice([1, 1, 3]), 1 + rows // 8), replace=False):
        cells = rng.choice(columns, rng.choice([1, columns, 1 + columns // 2]), replace=False)
        data[row, cells] = (sizes if rng.random() < 0.5 else sizes * rng.random(columns))[cells]
    return data


def with_weights(data, rng):
    """Counts or uneven weights, with wild values in some rows that have none."""
    rows = len(data)
    weights = rng.integers(1, 4, rows) if rng.random() < 0.5 else 10 ** rng.uniform(0, 4, rows)
    if rng.random() < 0.25:
        return data, weights
    wild = np.iinfo(data.dtype).max if data.dtype.kind != "f" else np.finfo(data.dtype).max
    places = rng.choice([0, rows, *rng.integers(rows, size=2)], rng.integers(1, 4))
    filler = wild if data.dtype.kind != "f" else rng.choice([wild, 1e30, np.nan])
    return np.insert(data, places, filler, axis=0), np.insert(weights, places, 0)


def rounding_of(data, scale, ordinary):
    """A variance that the rounding of the `ordinary` rows could give, which may count as null."""
    if data.dtype.kind != "f":
        return 0
    values = data.astype(float)
    varies = np.ptp(values, axis=0) > 0
    sizes = np.mean(ordinary.astype(float) ** 2, axis=0)[varies]
    sizes /= values.var(axis=0, ddof=1)[varies] if scale else 1
    return (100 if ordinary is data else 1e6) * float(np.finfo(data.dtype).eps) ** 2 * sizes.sum()


def check(rng):
    """Fit a random problem, and say whether it had any component to check."""
    data, scale, weights = problem(rng), bool(rng.random() < 0.3), None
    if rng.random() < 0.15:
        data, scale = in_extreme_units(data, rng), bool(rng.random() < 0.7)
    ordinary = data
    if rng.random() < 0.4:
        data = with_gross_values(data, rng)
    rounding = rounding_of(data, scale, ordinary)
    if rng.random() < 0.3:
        data, weights = with_weights(data, rng)
    variances, doubts = precise(data, scale, weights)
    if not (real := int(np.sum(variances > max(rounding, (100 * EPS) ** 2 * variances.sum())))):
        return False
    count = int(np.exp(rng.uniform(0, np.log(real + 1))))
    solver, container = str(rng.choice(SOLVERS)), str(rng.choice(list(CONTAINERS)))
    if (solver, data.shape[solver != "gram"] > 600) in (("gram", True), ("covariance_eigh", True)):
        solver = "auto"
    if data.shape[1] > 2000 and container in ("pandas", "polars", "pyarrow"):
        container = "fortran"
    model = el.PCA(count, scale=scale, svd_solver=solver)
    if rng.random() < 0.1 and data.shape[1] < 300:
        model = el.IncrementalPCA(count, scale=scale)
    try:
        model.fit(CONTAINERS[container](data), sample_weight=weights)
        assert_contract(model, data, variances, weights)
        assert_certified(model, variances, doubts)
    except Exception as error:
        error.add_note(f"{model} on {data.shape} {data.dtype} {container}")
        raise
    return True


@pytest.mark.parametrize("seed", range(4))
def test_a_fit_keeps_the_contract_and_certifies_its_true_error(seed, rounds):
    checked = [check(np.random.default_rng([seed, number])) for number in range(30 * rounds)]
    assert np.mean(checked) > 0.9
