"""Data with a planted answer: a rank in noise, or independent sources."""

from typing import NamedTuple

import numpy as np

SHAPES = [
    (100, 10),
    (200, 20),
    (1000, 12),
    (500, 50),
    (5000, 30),
    (150, 150),
    (60, 300),
    (800, 250),
]
NOISES = ("equal", "unequal", "very unequal", "heavy tails")


class Case(NamedTuple):
    data: np.ndarray
    rank: int
    noise: str
    scale: bool


def planted_case(rng, shape, noise, rank=None):
    """Every component's strength is 2 to 6 times the least that could be detected in the noisiest
    column's noise, or more, and the strongest has up to 30 times the variance of the weakest."""
    rows, columns = shape
    if rank is None:
        rank = int(rng.integers(1, min(min(shape) // 4, 12) + 1))
    spread = {"unequal": 4, "very unequal": 25}.get(noise, 1)
    levels = spread ** -rng.uniform(0, 1, columns)
    weakest = rng.uniform(2, 6) * max((columns / rows) ** 0.5 + columns / rows / 2, 0.5)
    strengths = weakest * rng.choice([1.5, 5, 30]) ** np.linspace(1, 0, rank)
    axes = np.linalg.qr(rng.standard_normal((columns, rank)))[0]
    if noise == "heavy tails":
        errors = rng.standard_t(6, shape) / 1.5**0.5
    else:
        errors = rng.standard_normal(shape)
    signal = (rng.standard_normal((rows, rank)) * np.sqrt(strengths)) @ axes.T
    scale = bool(rng.integers(2))
    units = 10 ** rng.uniform(-2, 2, columns) if scale else 1
    return Case((signal + errors * np.sqrt(levels)) * units + 5, rank, noise, scale)


def planted_cases(repeats, seed, rank=None, shapes=SHAPES):
    rng = np.random.default_rng(seed)
    for _ in range(repeats):
        for shape in shapes:
            for noise in NOISES:
                yield planted_case(rng, shape, noise, rank)


def planted_sources(rows, kinds, rng):
    """A column for each letter: Laplace, uniform, square, sine or Gaussian."""

    def wave():
        return np.sin(np.arange(rows) / rng.uniform(3, 20) + rng.uniform(0, 6))

    makers = {
        "l": lambda: rng.laplace(size=rows),
        "u": lambda: rng.uniform(-1, 1, rows),
        "q": lambda: np.sign(wave()),
        "s": wave,
        "g": lambda: rng.standard_normal(rows),
    }
    return np.column_stack([makers[kind]() for kind in kinds])


def mixture(rows, kinds, seed=0):
    """The sources, and a random square mixture of them."""
    rng = np.random.default_rng(seed)
    sources = planted_sources(rows, kinds, rng)
    return sources, sources @ rng.standard_normal((len(kinds), len(kinds)))
