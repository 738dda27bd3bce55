"""Races of the other estimators, and of the functions beside short scikit-learn scripts."""

from dataclasses import replace
from functools import partial

import numpy as np
from sklearn import cluster, decomposition
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import eigenlens
from benchmarks.sweep.data import Matrix, log_uniform
from benchmarks.sweep.linear import draw_count, judge
from benchmarks.sweep.race import Race
from tests.scoring import gradient

DENSE = ("C", "C", "F", "pandas")


def _sized(rng, rows, columns, containers=DENSE):
    matrix = Matrix.draw(rng, 1000, 1e9, containers=containers)
    return replace(
        matrix, rows=int(log_uniform(rng, *rows)), columns=int(log_uniform(rng, *columns))
    )


def kernel(rng, _):
    matrix = _sized(rng, (30, 5000), (3, 500))
    count, call = (
        draw_count(rng, min(matrix.rows, 50), False),
        rng.choice(["fit", "fit", "transform"]),
    )
    yield f"{call} {matrix} k={count}"
    data = matrix.contained(values := matrix.values())
    options = {"kernel": "rbf", "gamma": 0.5 / float(values.var(axis=0, dtype=float).sum())}
    ours, make = (
        eigenlens.KernelPCA(count, **options),
        partial(decomposition.KernelPCA, count, random_state=0, **options),
    )
    if call == "transform":
        theirs = make(eigen_solver="arpack").fit(data)
        yield Race(
            "",
            partial(ours.fit(data).transform, data),
            {"default": partial(theirs.transform, data)},
        )
        return

    def fit(model, given=data):
        return model.fit(given).eigenvalues_

    names = ["auto", "arpack", "randomized"] if matrix.rows < 2000 or count < 10 else ["arpack"]
    peers = {name: partial(fit, make(eigen_solver=name)) for name in names}
    exact = partial(fit, make(eigen_solver="arpack"), values.astype(float))
    yield Race(
        "", partial(fit, ours), peers | {"arpack in float64": exact}, judge(exact(), matrix.dtype)
    )


def ica(rng, _):
    matrix = _sized(rng, (500, 200_000), (2, 40))
    matrix = replace(
        matrix,
        rows=max(matrix.rows, 100 * matrix.columns),
        dtype=matrix.dtype.replace("uint8", "float64"),
    )
    yield str(matrix)
    own, shape = np.random.default_rng(matrix.seed), (matrix.rows, matrix.columns)
    sources = np.where(np.arange(shape[1]) % 2, own.laplace(size=shape), own.uniform(-2, 2, shape))
    data = matrix.contained((sources @ own.standard_normal((shape[1],) * 2)).astype(matrix.dtype))
    peers = {
        f"{solver}, tol {tol:g}": partial(
            decomposition.FastICA(whiten_solver=solver, tol=tol, random_state=0).fit, data
        )
        for solver, tol in (("svd", 1e-4), ("eigh", 1e-4), ("eigh", 1e-6), ("eigh", 1e-8))
    }
    yield Race(
        "",
        partial(eigenlens.FastICA().fit, data),
        peers,
        lambda model: gradient(model.transform(data)) < 1.1e-4,
    )


def gaps(rng, _):
    matrix = replace(_sized(rng, (50, 10_000), (6, 100), ("C",)), dtype="float64", spectrum="fast")
    count, share = draw_count(rng, min(matrix.columns // 2, 12), False), rng.uniform(0.02, 0.3)
    yield f"{matrix} k={count}, {share:.0%} missing"
    data = matrix.values()
    data[np.random.default_rng(matrix.seed).random(data.shape) < share] = np.nan

    def theirs():
        import ppca_rs

        dataset = ppca_rs.Dataset(data)
        model = ppca_rs.PPCAModel.init(count, dataset)
        for _ in range(20):
            model = model.iterate(dataset)

    # Twenty steps do not reach our likelihood.
    yield Race(
        "",
        partial(eigenlens.ProbabilisticPCA(count).fit, data),
        {"ppca-rs": theirs},
        lambda found: found is not None,
    )


def clusters(rng, _):
    matrix = _sized(rng, (100, 50_000), (4, 300))
    groups = int(log_uniform(rng, 2, 20))
    yield f"{matrix} {groups} clusters"
    data = matrix.contained(matrix.values())
    ours, search = eigenlens.PCAKMeans(groups), cluster.KMeans(groups, n_init=10, random_state=0)
    reduced = make_pipeline(decomposition.PCA(min(groups + 15, matrix.side)), search)
    peers = {"KMeans": partial(search.fit, data)} if matrix.rows * matrix.columns < 1e6 else {}
    yield Race("", partial(ours.fit, data), peers | {"PCA and KMeans": partial(reduced.fit, data)})


def faces(rng, _):
    side, people, each = (
        int(log_uniform(rng, 16, 128)),
        int(log_uniform(rng, 5, 100)),
        int(rng.integers(3, 10)),
    )
    yield f"{people} x {each} of {side}x{side}"
    images = Matrix(people * each, side * side, "slow", "uint8", "C", side).values()
    names, count = np.repeat(np.arange(people), each), min(50, people * each - 1)

    def theirs(solver):
        reduce = decomposition.PCA(count, svd_solver=solver, random_state=0)
        pipeline = make_pipeline(reduce, KNeighborsClassifier(1))
        for known in (names % 5 != fold for fold in range(5)):  # Limits for strangers take these.
            reduce.n_components = min(count, known.sum())
            pipeline.fit(images[known], names[known])[1].kneighbors(
                reduce.transform(images[~known])
            )
        reduce.n_components = count
        return pipeline.fit(images, names)[0]

    expected = theirs("full").explained_variance_
    peers = {solver: partial(theirs, solver) for solver in ("auto", "full")}
    accurate = judge(expected, "uint8")
    yield Race(
        "",
        partial(eigenlens.Eigenfaces(count).fit, images, names),
        peers,
        lambda model: accurate(model.explained_variance_),
    )


def _statistics(model, data):
    scores = model.transform(data)
    residuals = np.asarray(data) - model.inverse_transform(scores)
    return np.sum(scores**2 / model.explained_variance_, axis=1), np.sum(residuals**2, axis=1)


def _correlations(model, data):
    scores, values = model.transform(data), np.asarray(data, float)
    values = values - values.mean(axis=0)
    return (
        values.T @ scores / np.outer(np.linalg.norm(values, axis=0), np.linalg.norm(scores, axis=0))
    )


def _bootstrap(count, data):
    values, rng = np.asarray(data), np.random.default_rng(0)
    for _ in range(20):
        decomposition.PCA(count).fit(values[rng.integers(len(values), size=len(values))])


def _varimax(model):
    from sklearn.decomposition._factor_analysis import _ortho_rotation

    return _ortho_rotation(
        model.components_.T * model.explained_variance_**0.5, tol=1e-12, max_iter=1000
    )


def functions(rng, _):
    matrix = _sized(rng, (60, 100_000), (5, 200))
    matrix = replace(matrix, rows=max(matrix.rows, 2 * matrix.columns))
    count = max(2, draw_count(rng, min(matrix.columns, 15), False))
    name = rng.choice(["choose_k", "describe", "rotate", "stability", "check", "project"])
    yield f"{name} {matrix} k={count}"
    data = matrix.contained(matrix.values())
    ours, theirs = eigenlens.PCA(count).fit(data), decomposition.PCA(count).fit(data)
    basis = np.random.default_rng(0).standard_normal((count, matrix.columns))
    call, peer = {
        "choose_k": lambda: (
            partial(eigenlens.PCA("auto").fit, data),
            partial(decomposition.PCA("mle").fit, data),
        ),
        "describe": lambda: (
            partial(eigenlens.describe, ours, data),
            partial(_correlations, theirs, data),
        ),
        "rotate": lambda: (partial(eigenlens.rotate, ours, "varimax"), partial(_varimax, theirs)),
        "stability": lambda: (
            partial(eigenlens.stability, ours, data, n_draws=20),
            partial(_bootstrap, count, data),
        ),
        "check": lambda: (
            partial(eigenlens.monitor(ours, data).check, data),
            partial(_statistics, theirs, data),
        ),
        "project": lambda: (
            partial(eigenlens.project, data, basis),
            lambda: np.linalg.lstsq(basis.T, np.asarray(data).T),
        ),
    }[name]()
    yield Race("", call, {"script": peer})


FAMILIES = {
    "KernelPCA": (2, kernel),
    "FastICA": (2, ica),
    "ProbabilisticPCA": (1, gaps),
    "PCAKMeans": (1, clusters),
    "Eigenfaces": (1, faces),
    "functions": (3, functions),
}
