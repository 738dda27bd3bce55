"""Sources that log cosh cannot see, against their planted mixing."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import eigenlens as el
from eigenlens.cli import main
from tests.planted import mixture

ROWS = 20_000
DRAWS = {
    "p": lambda rng: rng.poisson(0.5, ROWS),
    "P": lambda rng: rng.poisson(5, ROWS),
    # Symmetric, with as much flatness as spikiness for log cosh.
    "k": lambda rng: np.where(
        rng.random(ROWS) < 0.012, rng.choice([-4.2, 4.2], ROWS), rng.uniform(-1.5, 1.5, ROWS)
    ),
    "l": lambda rng: rng.laplace(size=ROWS),
    "u": lambda rng: rng.random(ROWS),
    "g": lambda rng: rng.normal(size=ROWS),
}


def mixed(kinds, seed):
    rng = np.random.default_rng(seed)
    sources = np.column_stack([DRAWS[kind](rng) for kind in kinds])
    mixing = rng.normal(size=(len(kinds), len(kinds)))
    return sources / sources.std(axis=0) @ mixing.T, mixing


def amari(unmixing, mixing):
    """0 for a scaled permutation, and at most 1."""
    sizes, count = np.abs(unmixing @ mixing), len(mixing)
    strays = sum((sizes.sum(axis) / sizes.max(axis) - 1).sum() for axis in (0, 1))
    return strays / (2 * count * (count - 1))


@pytest.mark.parametrize("kinds", ["pppp", "pp", "PPPPPP", "kk", "kkkk", "ppkklug"])
def test_they_come_apart_by_default(kinds):
    for seed in range(4):
        data, mixing = mixed(kinds, seed)
        model = el.FastICA(random_state=seed).fit(data)
        assert model.certificate_.converged
        assert amari(model.components_, mixing) < 0.05


@pytest.mark.parametrize("algorithm", ["parallel", "deflation", "picard"])
@pytest.mark.parametrize("tol", [1e-4, 1e-9])
def test_under_any_algorithm_and_tolerance(algorithm, tol):
    data, mixing = mixed("pppl", 0)
    model = el.FastICA(algorithm=algorithm, tol=tol).fit(data)
    assert "skewness separated 3 sources" in model.certificate_.reason
    assert amari(model.components_, mixing) < 0.05


@pytest.mark.filterwarnings("ignore::eigenlens.SeparationWarning")
def test_a_named_contrast_is_used_alone_and_other_sources_are_as_it_finds_them():
    data, mixing = mixed("pppp", 0)
    assert amari(el.FastICA(fun="logcosh").fit(data).components_, mixing) > 0.1
    data = mixture(4000, "luqs", seed=3)[1]
    assert_array_equal(*(el.FastICA(fun=fun).fit(data).components_ for fun in ("auto", "logcosh")))


def test_the_command_separates_counts(tmp_path):
    data, mixing = mixed("pppp", 0)
    np.save(path := tmp_path / "counts.npy", data)
    assert main(["fit", str(path), "--method", "ica", "--model", str(tmp_path / "m.npz")]) == 0
    assert amari(el.load(tmp_path / "m.npz").components_, mixing) < 0.05
