"""Races of PCA, TruncatedSVD, IncrementalPCA and HebbianPCA."""

from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import eigsh
from sklearn import decomposition
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import eigenlens
from benchmarks.sweep.data import Matrix, log_uniform
from benchmarks.sweep.race import Race
from tests.scoring import exact_variances

_DENSE_CELLS = 2e7


def draw_count(rng, side, all_too=True):
    """From 1 to all, evenly in the logarithm; None stands for all."""
    return (
        None if all_too and rng.random() < 0.15 else min(int(log_uniform(rng, 1, side)), side - 1)
    )


def reference(values, count, scale, centre=True):
    """The leading eigenvalues of the covariance, or squared singular values, by LAPACK."""
    values = values.astype(float, copy=False)
    if sp.issparse(values) and (
        np.prod(values.shape) < _DENSE_CELLS or count > min(values.shape) / 20
    ):
        values = values.toarray()
    if scale:
        values = StandardScaler(with_mean=False).fit_transform(values)
    if centre:
        return exact_variances(values, count)
    if sp.issparse(values):
        short = values.T @ values if values.shape[0] > values.shape[1] else values @ values.T
        return np.sort(eigsh(short, count, return_eigenvectors=False))[::-1]
    return np.linalg.svd(values, compute_uv=False)[:count] ** 2


def judge(expected, dtype):
    """By the accuracy contract. Standardising with another ddof only changes the unit."""
    single = dtype == "float32"
    real = expected > (1e-10 if single else 1e-18) * expected[0]

    def accurate(found):
        errors = np.abs(np.asarray(found, float)[: len(real)][real] / expected[real] - 1)
        return errors.max() < (1e-5 if single else 1e-8)

    return accurate


def judge_model(values, expected, scale):
    """`judge` of a model's variances, and the contract on the residuals of its axes too."""
    single, rows = values.dtype == np.float32, values.shape[0]
    right_values = judge(expected, values.dtype.name)
    values = values.astype(float, copy=False)
    mean = np.asarray(values.mean(axis=0)).ravel()
    spreads = StandardScaler(with_mean=False).fit(values).scale_ if scale else np.ones(len(mean))

    def accurate(found):
        variances, axes = found
        chosen = np.unique(np.linspace(0, len(expected) - 1, 8).astype(int))
        axes = axes[chosen].T.astype(float)
        scores = values @ (axes / spreads[:, None]) - (mean / spreads) @ axes
        images = (values.T @ scores - np.outer(mean, scores.sum(axis=0))) / spreads[:, None]
        residuals = np.linalg.norm(
            images / (rows if scale else rows - 1) - axes * expected[chosen], axis=0
        )
        limit, rounding = (1e-4, 5e-7) if single else (1e-6, 1e-12)
        allowed = limit * expected[chosen] + rounding * expected[0]
        return right_values(variances) and bool((residuals <= allowed).all())

    return accurate


def close(found, expected, dtype):
    """To the precision of `dtype`, relative to the largest value."""
    limit = 1e-4 if dtype == "float32" else 1e-8
    return np.abs(np.asarray(found, float) - expected).max() <= limit * np.abs(expected).max()


def arpack_tolerance(dtype):
    """The residual that we are held to. SciPy squares what it is given."""
    return 1e-2 if dtype == "float32" else 1e-3


def scaled(model, scale, data):
    """As a scikit-learn user would standardise."""
    return make_pipeline(StandardScaler(with_mean=not sp.issparse(data)), model) if scale else model


def last(model):
    return model[-1] if hasattr(model, "steps") else model


def solvers(matrix, count):
    """scikit-learn's, less those that would plainly take far longer than another exact one."""
    cells, side, k = matrix.rows * matrix.columns, matrix.side, count or matrix.side
    found = ["auto"]
    if matrix.columns <= max(4 * matrix.rows, 300) and matrix.columns < 6000:
        found.append("covariance_eigh")
    if k < side - 1 and (k <= side / 3 or side < 50 or matrix.container == "sparse"):
        found += (
            ["arpack", "randomized"] if cells * k < 3e8 or len(found) == 1 else ["arpack"][: k < 30]
        )
    if cells * side < 3e8 or (k > side / 20 and (len(found) < 3 and cells * side < 4e10)):
        found.append("full")
    return found


def intelex(count):
    from sklearnex.decomposition import PCA

    return PCA(count)


def pca_fit(rng, most_cells, large=False):
    matrix = Matrix.draw(rng, most_cells, 1e11, least=most_cells / 20 if large else 100)
    count, scale = draw_count(rng, matrix.side), bool(rng.random() < 0.35)
    if matrix.rows * matrix.columns * (count or matrix.side) > 1e10:
        count = int(log_uniform(rng, 1, min(100, matrix.side)))
    call = str(rng.choice(["fit", "fit_transform"]))
    yield f"{call} {matrix} k={count}{' scale' * scale}"
    values = matrix.values()
    data, rows = matrix.contained(values), matrix.rows
    unit = (rows - 1) / rows if scale else 1

    def ours(solver="auto"):
        getattr(model := eigenlens.PCA(count, scale=scale, svd_solver=solver), call)(data)
        return model.explained_variance_, model.components_

    def theirs(make, prepare=lambda given: given):
        given = prepare(data)
        getattr(model := scaled(make(), scale, given), call)(given)
        return last(model).explained_variance_ * unit, last(model).components_

    peers = {}
    for solver in solvers(matrix, count):
        make = partial(decomposition.PCA, count, svd_solver=solver, random_state=0)
        peers[solver] = partial(theirs, make)
        if solver == "arpack":
            make = partial(make, tol=arpack_tolerance(matrix.dtype))
            peers["arpack to our tolerance"] = partial(theirs, make)
        if matrix.container == "sparse" and solver == "full" and values.nnz < _DENSE_CELLS / 100:
            peers[solver] = partial(theirs, make, lambda given: given.toarray())
        elif matrix.dtype == "float32" and solver in ("auto", "covariance_eigh", "arpack"):
            double = (
                (lambda given: given.astype(float))
                if sp.issparse(data)
                else partial(np.asarray, dtype=float)
            )
            peers[f"{solver} in float64"] = partial(theirs, make, double)
    if matrix.container != "sparse" and matrix.columns <= matrix.rows:
        peers["intelex"] = partial(theirs, partial(intelex, count))
    expected = reference(values, min(count or matrix.side, rows - 1), scale) * unit
    taken = eigenlens.PCA(count, scale=scale).plan(data).solver
    routes = ["gram" if rows < matrix.columns else "covariance_eigh"]
    routes += ["krylov"] * bool(count and count < matrix.side / 5 and matrix.side > 40)
    routes += ["full"] * (rows * matrix.columns * matrix.side < 3e6)
    others = {route: partial(ours, route) for route in routes if route != taken}
    yield Race(taken, ours, peers, judge_model(values, expected, scale), others)


def _applied(rng, most_cells, inverse):
    matrix = Matrix.draw(rng, most_cells / 3, 3e10)
    count = min(draw_count(rng, matrix.side, False), 300)
    scale = bool(rng.random() < 0.35)
    yield f"{matrix} k={count}{' scale' * scale}"
    data = matrix.contained(matrix.values())
    ours = eigenlens.PCA(count, scale=scale).fit(data)
    # Only the time of applying it counts, so the peer is fitted on few rows.
    few = data[: max(2 * count + 2, 200)]
    theirs = scaled(decomposition.PCA(count, random_state=0), scale, data).fit(few)
    given = ours.transform(data) if inverse else data

    def applied(model):
        return model, (model.inverse_transform if inverse else model.transform)(given)

    def accurate(found):
        """On the first rows, by the formula on that model's own attributes."""
        model, result = found
        axes, mean, spreads = last(model).components_.astype(float), last(model).mean_, 1.0
        if scale and model is ours:
            spreads = model.scale_
        elif scale:
            spreads = model[0].scale_
            mean = mean * spreads + (model[0].mean_ if model[0].with_mean else 0)
        first = given[:50].toarray() if sp.issparse(given) else np.asarray(given[:50], float)
        expected = first @ axes * spreads + mean if inverse else (first - mean) / spreads @ axes.T
        return close(result[:50], expected, matrix.dtype)

    yield Race("", partial(applied, ours), {"default": partial(applied, theirs)}, accurate)


def truncated_svd(rng, most_cells):
    matrix = Matrix.draw(rng, most_cells / 10, 1e10, containers=("C", "F", "sparse", "sparse"))
    count = min(draw_count(rng, matrix.side, False), 200)
    yield f"{matrix} k={count}"
    data = matrix.contained(values := matrix.values())

    def fit(model):
        return model.fit(data).singular_values_.astype(float) ** 2

    peers = {
        name: partial(fit, decomposition.TruncatedSVD(count, algorithm=name, random_state=0))
        for name in ("randomized", "arpack")
    }
    tol = arpack_tolerance(matrix.dtype)
    loose = decomposition.TruncatedSVD(count, algorithm="arpack", tol=tol, random_state=0)
    peers["arpack to our tolerance"] = partial(fit, loose)
    accurate = judge(reference(values, count, False, centre=False), matrix.dtype)
    yield Race("", partial(fit, eigenlens.TruncatedSVD(count)), peers, accurate)


def _streaming(rng, most_cells, hebbian):
    matrix = Matrix.draw(
        rng, most_cells / 30, 1e9, ("tall", "tall", "square"), ("C", "F", "pandas"), 1000
    )
    count = min(draw_count(rng, matrix.side, False), 20 if hebbian else 200)
    batch = max(int(log_uniform(rng, matrix.rows / 100, matrix.rows)), count + 1, 10)
    yield f"{matrix} k={count} batches of {batch}"
    data = matrix.contained(values := matrix.values())
    batches = [data[start : start + batch] for start in range(0, matrix.rows, batch)]

    def fit(kind):
        model = kind(count)
        for each in batches:
            model.partial_fit(each)
        return model

    expected = reference(values, count, False)

    def accurate(model):
        if not hebbian:
            return judge(expected, matrix.dtype)(model.explained_variance_)
        # Both that network and its peer are approximate, and are held to the variance they capture.
        axes = np.linalg.qr(model.components_.T.astype(float))[0]
        return (values @ axes).var(axis=0, ddof=1).sum() >= 0.9 * expected.sum()

    ours = partial(fit, eigenlens.HebbianPCA if hebbian else eigenlens.IncrementalPCA)
    yield Race("", ours, {"default": partial(fit, decomposition.IncrementalPCA)}, accurate)


# Each family's weight in the draw, and what yields a case's name and then its race.
FAMILIES = {
    "PCA": (10, pca_fit),
    "PCA.transform": (3, partial(_applied, inverse=False)),
    "PCA.inverse_transform": (2, partial(_applied, inverse=True)),
    "TruncatedSVD": (2, truncated_svd),
    "IncrementalPCA": (2, partial(_streaming, hebbian=False)),
    "HebbianPCA": (1, partial(_streaming, hebbian=True)),
    "PCA, large": (10, partial(pca_fit, large=True)),
}
