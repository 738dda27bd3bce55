"""Whatever the shape, rank, offset, units and container, a converged fit keeps the contract."""

import numpy as np
import pytest

import eigenlens as el
from tests.oracle import CONTAINERS, assert_contract, exact

SOLVERS = ["auto"] * 4 + ["full", "covariance_eigh", "gram", "krylov"]
SPECTRA = [
    lambda rank, _: np.ones(rank),
    lambda rank, rng: np.arange(1.0, rank + 1) ** -rng.uniform(0.3, 2),
    lambda rank, rng: np.geomspace(1, 10 ** -rng.uniform(1, 6), rank),
    lambda rank, rng: np.sort(rng.choice([1, 1 + 1e-7, 0.3, 0.01], rank))[::-1],
]


def problem(rng):
    """A matrix, and whether it is float32. Rounding its values is part of the problem."""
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


@pytest.mark.parametrize("seed", range(4))
def test_a_converged_fit_keeps_the_contract(seed, rounds):
    for number in range(30 * rounds):
        rng = np.random.default_rng([seed, number])
        data, scale = problem(rng), bool(rng.random() < 0.3)
        variances = exact(data, scale)[0]
        # Directions that the input's own rounding could give are null by the contract.
        values = data.astype(float)
        sizes = np.mean(values**2, axis=0) / (
            values.var(axis=0, ddof=1).clip(1e-300) if scale else 1
        )
        unit = np.finfo(data.dtype if data.dtype.kind == "f" else float).eps
        real = int(np.sum(variances > 100 * unit**2 * sizes[values.std(axis=0) > 0].sum()))
        if not real:
            continue
        count = int(np.exp(rng.uniform(0, np.log(real + 1))))
        solver, container = str(rng.choice(SOLVERS)), str(rng.choice(list(CONTAINERS)))
        if solver in ("gram", "covariance_eigh") and max(data.shape) > 600:
            solver = "auto"
        if data.shape[1] > 2000 and container in ("pandas", "polars", "pyarrow"):
            container = "fortran"
        model = el.PCA(count, scale=scale, svd_solver=solver)
        if rng.random() < 0.1 and data.shape[1] < 300:
            model = el.IncrementalPCA(count, scale=scale)
        model.fit(CONTAINERS[container](data))
        try:
            assert_contract(model, data, variances)
        except AssertionError as error:
            error.add_note(
                f"{number}: {model} on {data.shape} {data.dtype} {container}; {model.certificate_}"
            )
            raise
