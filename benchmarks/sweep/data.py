"""Random matrices of every shape, spectrum, dtype and container."""

from dataclasses import dataclass
from itertools import count

import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse as sp

SHAPES = ("tall", "square", "wide")
# Each gives the variances from their ranks 1, 2, 3 and so on.
SPECTRA = {
    "fast": lambda ranks: ranks**-2,
    "slow": lambda ranks: ranks**-1,
    "flat": np.ones_like,
    "low-rank": lambda ranks: 1 + (ranks <= len(ranks) ** 0.5) * len(ranks) / ranks,
}
DTYPES = ("float64", "float64", "float32", "uint8")
CONTAINERS = ("C", "C", "F", "pandas", "polars", "sparse")


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


@dataclass(frozen=True)
class Matrix:
    rows: int
    columns: int
    spectrum: str
    dtype: str
    container: str
    seed: int

    @classmethod
    def draw(cls, rng, most_cells, most_work, shapes=SHAPES, containers=CONTAINERS, least=100):
        """`most_work` limits rows x columns x their minimum, which the slowest peers pay for."""
        shape, container = rng.choice(shapes), rng.choice(containers)
        for tries in count(1):
            if not tries % 1000:  # A wide frame may have no such size.
                shape = rng.choice(shapes)
            cells = log_uniform(rng, least, most_cells)
            ratio = rng.uniform(1, 4) if shape == "square" else log_uniform(rng, 4, cells / 9)
            short = max(3, round((cells / ratio) ** 0.5))
            rows, columns = max(short + 1, round(cells / short)), short
            if shape == "wide":
                rows, columns = columns, rows
            if cells * short <= most_work and (
                columns <= 5000 or container in ("C", "F", "sparse")
            ):
                break
        spectrum, dtype = rng.choice(list(SPECTRA)), rng.choice(DTYPES)
        return cls(
            rows, columns, str(spectrum), str(dtype), str(container), int(rng.integers(2**31))
        )

    @property
    def side(self):
        return min(self.rows, self.columns)

    def __str__(self):
        return f"{self.rows}x{self.columns} {self.spectrum} {self.dtype} {self.container}"

    def values(self):
        """Dense and in C order, or CSR."""
        rng, side = np.random.default_rng(self.seed), self.side
        spreads = np.sqrt(SPECTRA[self.spectrum](np.arange(1.0, side + 1)))
        spreads /= spreads[0]
        if self.container == "sparse":
            return self._sparse(rng, spreads)
        turn = (np.linalg.qr(rng.standard_normal((side, side)))[0] * spreads).T
        data = np.empty((self.rows, self.columns), self.dtype)
        offset, spread = rng.standard_normal(self.columns), np.sqrt(np.mean(spreads**2))
        long = data if self.rows >= self.columns else data.T
        for start in range(0, len(long), step := 1 + 2**22 // side):
            part = rng.standard_normal((len(long[start : start + step]), side)) @ (turn / spread)
            part += offset if long is data else offset[start : start + step, None]
            long[start : start + step] = (
                (128 + 25 * part).clip(0, 255) if self.dtype == "uint8" else part
            )
        return data

    def _sparse(self, rng, spreads):
        density = max(log_uniform(rng, 0.002, 0.1), min(4 / self.side, 0.5))
        data = sp.random_array((self.rows, self.columns), density=density, rng=rng).tocoo()
        data.data = (0.2 + data.data) * spreads[data.col if self.rows >= self.columns else data.row]
        if self.dtype == "uint8":
            data.data = np.ceil(200 * data.data)
        return sp.csr_matrix(data.astype(self.dtype))

    def contained(self, values):
        if self.container in ("pandas", "polars"):
            names = [f"v{at}" for at in range(self.columns)]
            if self.container == "polars":
                return pl.from_numpy(values, names, orient="row")
            return pd.DataFrame(values, columns=names)
        return np.asfortranarray(values) if self.container == "F" else values
