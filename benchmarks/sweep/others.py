"""Races of the other estimators, and of the functions beside short scikit-learn scripts."""

from dataclasses import replace
from functools import partial
from operator import attrgetter

import numpy as np
from sklearn import cluster, decomposition
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import eigenlens
from benchmarks.gaps import judged
from benchmarks.sweep.data import Matrix, log_uniform
from benchmarks.sweep.linear import close, draw_count, judge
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
        # Scores of the training rows have the eigenvalues for their squares.
        expected = make(eigen_solver="arpack").fit(values.astype(float)).eigenvalues_
        yield Race(
            "",
            partial(ours.fit(data).transform, data),
            {"default": partial(theirs.transform, data)},
            lambda scores: close(
                (np.asarray(scores, float) ** 2).sum(axis=0), expected, matrix.dtype
            ),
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

    def ours(**given):
        model = eigenlens.ProbabilisticPCA(count, ddof=0, **given).fit(data)
        return model.mean_, model.get_covariance()

    def theirs(steps):
        import ppca_rs

        dataset = ppca_rs.Dataset(data)
        model = ppca_rs.PPCAModel.init(count, dataset)
        for _ in range(steps):
            model = model.iterate(dataset)
        noise = model.isotropic_noise**2 * np.eye(matrix.columns)
        return model.mean.ravel(), model.transform @ model.transform.T + noise

    peers = {f"ppca-rs, {steps} steps": partial(theirs, steps) for steps in (20, 100)}
    # Within 1 of the greater log-likelihood of two long runs, by a calculation of neither's.
    best = max(judged(*found, data)[0] for found in (ours(tol=1e-10), theirs(200)))
    yield Race("", ours, peers, lambda found: judged(*found, data)[0] > best - 1)


def clusters(rng, _):
    matrix = _sized(rng, (100, 50_000), (4, 300))
    groups = int(log_uniform(rng, 2, 20))
    yield f"{matrix} {groups} clusters"
    data = matrix.contained(values := matrix.values())
    ours, search = eigenlens.PCAKMeans(groups), cluster.KMeans(groups, n_init=10, random_state=0)
    reduced = make_pipeline(decomposition.PCA(min(groups + 15, matrix.side)), search)

    def cost(labels):
        parts = (values[labels == label].astype(float) for label in np.unique(labels))
        return sum(len(part) * part.var(axis=0).sum() for part in parts)

    peers = {"KMeans": search, "PCA and KMeans": reduced}
    allowed = 1.01 * cost(search.fit_predict(data))
    peers = {name: partial(peer.fit_predict, data) for name, peer in peers.items()}
    yield Race("", partial(ours.fit_predict, data), peers, lambda labels: cost(labels) <= allowed)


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
    """The bounds on the first eigenvalue."""
    values, rng = np.asarray(data), np.random.default_rng(0)
    draws = (values[rng.integers(len(values), size=len(values))] for _ in range(20))
    firsts = [decomposition.PCA(count).fit(draw).explained_variance_[0] for draw in draws]
    return np.mean(firsts) + np.std(firsts) * np.array([-2, 2])


def _varimax(model):
    """With Kaiser's normalisation, as ours is."""
    from sklearn.decomposition._factor_analysis import _ortho_rotation

    loadings = model.components_.T * model.explained_variance_**0.5
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True)
    return _ortho_rotation(loadings / lengths, tol=1e-12, max_iter=1000).T * lengths


def _simplicity(loadings):
    squares = np.asarray(loadings, float) ** 2
    return (squares / squares.sum(axis=1, keepdims=True)).var(axis=0).sum()


def _question(name, data, count, dtype):
    """Our call, the peer's, and the judge of both, which rests on a full SVD in float64."""
    values = np.asarray(data, float)
    ours, theirs = eigenlens.PCA(count).fit(data), decomposition.PCA(count).fit(data)
    exact = decomposition.PCA(count, svd_solver="full").fit(values)
    if name == "choose_k":  # The rules differ, so only the variances that they keep are judged.
        variances = decomposition.PCA(svd_solver="full").fit(values).explained_variance_
        return (
            lambda: eigenlens.PCA("auto").fit(data).explained_variance_,
            lambda: decomposition.PCA("mle").fit(data).explained_variance_,
            lambda found: not len(found) or judge(variances[: len(found)], dtype)(found),
        )
    if name == "describe":
        return (
            lambda: eigenlens.describe(ours, data).correlations,
            partial(_correlations, theirs, data),
            lambda found: np.allclose(
                np.abs(found), np.abs(_correlations(exact, values)), atol=1e-3
            ),
        )
    if name == "rotate":
        return (
            lambda: eigenlens.rotate(ours, "varimax").loadings,
            partial(_varimax, theirs),
            lambda found: _simplicity(found) >= 0.999 * _simplicity(_varimax(exact)),
        )
    if name == "stability":  # Of so few draws, only the width is known, and that roughly.
        width = np.ptp(_bootstrap(count, values))
        return (
            lambda: np.asarray(eigenlens.stability(ours, data, n_draws=20).eigenvalues)[0, 1:],
            partial(_bootstrap, count, data),
            lambda bounds: 0.4 < np.ptp(bounds) / width < 2.5,
        )
    if name == "check":
        watch = eigenlens.monitor(ours, data)
        return (
            lambda: attrgetter("t2", "spe")(watch.check(data)),
            partial(_statistics, theirs, data),
            lambda found: np.allclose(found, _statistics(exact, values), rtol=1e-2, atol=1e-3),
        )
    basis = np.random.default_rng(0).standard_normal((count, values.shape[1]))
    return (
        lambda: eigenlens.project(data, basis).coefficients,
        lambda: np.linalg.lstsq(basis.T, np.asarray(data).T)[0].T,
        lambda found: close(found, values @ np.linalg.pinv(basis), dtype),
    )


def functions(rng, _):
    matrix = _sized(rng, (60, 100_000), (5, 200))
    matrix = replace(matrix, rows=max(matrix.rows, 2 * matrix.columns))
    count = max(2, draw_count(rng, min(matrix.columns, 15), False))
    name = rng.choice(["choose_k", "describe", "rotate", "stability", "check", "project"])
    yield f"{name} {matrix} k={count}"
    call, peer, accurate = _question(name, matrix.contained(matrix.values()), count, matrix.dtype)
    yield Race("", call, {"script": peer}, accurate)


FAMILIES = {
    "KernelPCA": (2, kernel),
    "FastICA": (2, ica),
    "ProbabilisticPCA": (1, gaps),
    "PCAKMeans": (1, clusters),
    "Eigenfaces": (1, faces),
    "functions": (3, functions),
}
