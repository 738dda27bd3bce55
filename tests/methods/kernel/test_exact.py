"""Exact kernel PCA against LAPACK, kernlab and scikit-learn."""

import inspect
import json
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition
from sklearn.datasets import make_circles
from sklearn.gaussian_process.kernels import RBF
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import eigenlens as el
from tests.datasets import iris
from tests.methods.kernel.oracle import NAMED, assert_close, kernel_matrix, textbook
from tests.oracle import CONTAINERS, normal

DATA, NEW = np.split(normal(1140, [3, 2, 1.5, 1, 0.7, 0.5]) + 1, [1100])
SMALL = DATA[:80]


def counts(rows, seed):
    """Sparse, with one full column, an empty row, and a column that only new rows use."""
    rng = np.random.default_rng(seed)
    cells = rng.poisson(3 / np.arange(2, 42), (rows, 40)) * rng.choice([1.0, -1.0], (rows, 40))
    cells[:, 3] += 5
    cells[:, 7] *= seed
    cells[1] = 0
    return sp.csr_array(cells)


@pytest.mark.parametrize("case", ["rbf", "poly", "rbf_split"])
@pytest.mark.parametrize("solver", ["auto", "krylov"])
def test_kernlab(shared, case, solver):
    answer = json.loads((shared / "reference/kpca_iris.json").read_text())[case]
    kernel = (
        {"kernel": "poly", "degree": 2, "gamma": 1}
        if case == "poly"
        else {"kernel": "rbf", "gamma": 0.2}
    )
    training = iris()[answer.get("train_rows", slice(None))]
    model = el.KernelPCA(5, eigen_solver=solver, **kernel)
    scores, root = model.fit_transform(training), len(training) ** 0.5
    signs = np.sign((scores * answer["rotated"]).sum(axis=0))
    assert_allclose(model.eigenvalues_ / len(training), answer["eig"], rtol=1e-8)
    assert_allclose(scores * signs * root, answer["rotated"], rtol=0, atol=1e-8)
    if "predicted" in answer:
        predicted = model.transform(iris()[answer["test_rows"]]) * signs * root
        assert_allclose(predicted, answer["predicted"], rtol=0, atol=1e-8)


@pytest.mark.parametrize("kernel", NAMED)
def test_every_kernel_however_its_tiles_are_held(kernel, tiles):
    model = el.KernelPCA(5, kernel=kernel, gamma=0.02)
    scores = model.fit_transform(DATA)
    values, trace, expected = textbook(kernel, DATA, 5, NEW, gamma=0.02)
    assert_allclose(model.eigenvalues_, values, rtol=1e-8)
    assert_allclose(model.explained_variance_ratio_, values / trace, rtol=1e-8)
    assert_allclose(model.explained_variance_, scores.var(axis=0, ddof=1), rtol=1e-8)
    assert_close(model.transform(NEW), expected, 1e-5)
    assert_close(model.transform(DATA), scores, 1e-10)
    certificate = model.certificate_
    assert certificate.converged
    assert (np.abs(model.eigenvalues_ / values - 1) <= certificate.errors + 1e-14).all()
    if kernel != "linear":
        kept = {"partly kept": "33%", "recomputed": " 0%"}.get(tiles, "100%")
        assert certificate.solver == "krylov"
        assert kept in certificate.reason or "six bytes" in certificate.reason


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("kernel", NAMED)
@pytest.mark.parametrize("kept_sparse", [False, True])
def test_sparse_rows(request, kernel, scale, kept_sparse):
    if kept_sparse:
        request.getfixturevalue("stay_sparse")
    training, new = counts(500, 0), counts(30, 1)
    model = el.KernelPCA(4, kernel=kernel, gamma=0.01, scale=scale, eigen_solver="dense")
    model.fit(sp.coo_matrix(training))
    mean, deviations = 0, 1
    if scale:
        mean, deviations = training.mean(axis=0), training.toarray().std(axis=0, ddof=1)
        deviations[7] = 1
    ours, theirs = ((m.toarray() - mean) / deviations for m in (training, new))
    values, _, expected = textbook(kernel, ours, 4, theirs, gamma=0.01)
    assert_allclose(model.eigenvalues_, values, rtol=1e-10)
    for rows in (new, new.toarray()):
        assert_close(model.transform(rows), expected, 1e-8)
    assert_close(model.fit(training.toarray()).transform(new), expected, 1e-8)


@pytest.mark.parametrize("container", CONTAINERS)
def test_containers_give_one_result_and_stay_unchanged(container):
    data = SMALL.copy()
    found = el.KernelPCA(3, kernel="rbf", gamma="median").fit_transform(CONTAINERS[container](data))
    distances = ((SMALL[:, None] - SMALL) ** 2).sum(axis=2)[np.triu_indices(80, 1)]
    assert_close(found, textbook("rbf", SMALL, 3, gamma=1 / np.median(distances))[2], 1e-10)
    assert_array_equal(data, SMALL)


def test_duplicate_sparse_entries_add(stay_sparse):
    twice = sp.csr_array(([1, 2, 3, 1, 1, 2], [0, 0, 1, 2, 2, 0], [0, 3, 5, 6]), (3, 3))
    for kernel in ("rbf", "laplacian", "cosine"):
        found = el.KernelPCA(2, kernel=kernel, gamma=0.1).fit(twice).eigenvalues_
        assert_allclose(found, textbook(kernel, twice, 2, gamma=0.1)[0])
    assert twice.nnz == 6


def test_the_linear_kernel_is_pca():
    kernel, pca = el.KernelPCA(scale=True).fit(DATA), el.PCA(scale=True).fit(DATA)
    assert_allclose(kernel.explained_variance_, pca.explained_variance_)
    assert_allclose(kernel.explained_variance_ratio_, pca.explained_variance_ratio_)
    assert_allclose(np.abs(kernel.transform(NEW)), np.abs(pca.transform(NEW)))


def test_circles_become_linearly_separable():
    data, rings = make_circles(800, factor=0.3, noise=0.05, random_state=0)
    model = el.KernelPCA(2, kernel="rbf", gamma=4).fit(data[:400])
    line = SVC(kernel="linear", C=1e4).fit(model.transform(data[:400]), rings[:400])
    assert line.score(model.transform(data[400:]), rings[400:]) == 1
    assert SVC(kernel="linear").fit(data, rings).score(data, rings) < 0.75


@pytest.mark.parametrize("kind", [np.array, np.asfortranarray, sp.csr_array])
@pytest.mark.parametrize("size", [80, 1100])
def test_precomputed(kind, size):
    data = DATA[:size]
    matrix = kind(kernel_matrix("rbf", data, data) + 1)
    before = matrix.copy()
    model = el.KernelPCA(4, kernel="precomputed", copy_X=False).fit(matrix)
    values, _, expected = textbook("rbf", data, 4, NEW)
    assert_allclose(model.eigenvalues_, values, rtol=1e-8)
    assert_close(model.transform(kind(kernel_matrix("rbf", NEW, data) + 1)), expected, 1e-5)
    assert abs(matrix - before).max() == 0


@pytest.mark.parametrize("kind", [np.array, sp.csr_matrix])
def test_callable(kind):
    def laplacian(x, y, width):
        return np.exp(-abs(x - y).sum() / width)

    model = el.KernelPCA(3, kernel=laplacian, kernel_params={"width": 4}).fit(kind(SMALL[:25]))
    expected = textbook("laplacian", SMALL[:25], 3, NEW[:5], gamma=0.25)[2]
    assert_close(model.transform(kind(NEW[:5])), expected, 1e-10)


def test_a_callable_gets_sparse_rows_of_the_callers_kind():
    model = el.KernelPCA(2, kernel=lambda x, y: (x * y.T)[0, 0]).fit(sp.csr_matrix(SMALL[:12]))
    assert_close(model.transform(NEW[:2]), textbook("linear", SMALL[:12], 2, NEW[:2])[2], 1e-10)


def test_a_gaussian_process_kernel():
    found = el.KernelPCA(3, kernel=RBF(2.0)).fit_transform(SMALL)
    assert_close(found, textbook("rbf", SMALL, 3, gamma=1 / 8)[2], 1e-10)


@pytest.mark.parametrize("share", [0.3, 0.9, 0.999])
def test_a_share_of_the_trace(share):
    values, trace, _ = textbook("rbf", DATA, 1000, gamma=0.03)
    model = el.KernelPCA(share, kernel="rbf", gamma=0.03).fit(DATA)
    assert model.n_components_ == np.argmax(values.cumsum() > share * trace) + 1
    assert_allclose(model.eigenvalues_, values[: model.n_components_], rtol=1e-8)


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_null_components_score_zero_or_are_dropped(kernel, tiles):
    data, rank = DATA[:, :2], {"linear": 2, "poly": 5}[kernel]
    model = el.KernelPCA(9, kernel=kernel, degree=2).fit(data)
    assert model.certificate_.converged
    assert_allclose(model.eigenvalues_[:rank], textbook(kernel, data, rank, degree=2)[0], rtol=1e-8)
    assert not model.eigenvalues_[rank:].any()
    assert not model.transform(NEW[:, :2])[:, rank:].any()
    assert_allclose(model.eigenvectors_.T @ model.eigenvectors_, np.eye(9), atol=1e-10)
    assert model.set_params(remove_zero_eig=True).fit(data).n_components_ == rank


def test_fixed_iterations_are_an_approximation_that_says_so():
    model = el.KernelPCA(20, kernel="laplacian", eigen_solver="randomized", iterated_power=0)
    values = textbook("laplacian", DATA, 20)[0]
    assert not model.fit(DATA).certificate_.converged
    assert (np.abs(model.eigenvalues_ / values - 1) <= model.certificate_.residuals).all()


def test_scikit_learns_parameters_and_attributes():
    assert set(inspect.signature(decomposition.KernelPCA).parameters) < set(
        el.KernelPCA().get_params()
    )
    for kernel in ("linear", "rbf", "poly"):
        given = {"n_components": 3, "kernel": kernel, "alpha": 0.1, "fit_inverse_transform": True}
        ours, theirs = el.KernelPCA(**given).fit(SMALL), decomposition.KernelPCA(**given).fit(SMALL)
        for name in vars(theirs):
            if name.endswith("_"):
                assert_close(getattr(ours, name), getattr(theirs, name), 1e-6)
    assert not hasattr(el.KernelPCA(2).fit(SMALL), "dual_coef_")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.filterwarnings("ignore:Can't check dok sparse matrix")
@pytest.mark.filterwarnings("ignore::eigenlens.KernelWarning")
@pytest.mark.parametrize(
    "model",
    [
        el.KernelPCA(),
        el.KernelPCA(2, kernel="rbf", gamma="median", scale=True),
        el.KernelPCA(2, kernel="poly", n_landmarks=12),
        el.KernelPCA(2, kernel="precomputed"),
    ],
    ids=repr,
)
def test_check_estimator(model):
    assert sum(result["status"] == "passed" for result in check_estimator(model)) > 40


def test_the_model_owns_its_rows_and_matches_names():
    frame = pd.DataFrame(SMALL.copy()).add_prefix("c")
    model = el.KernelPCA(2, kernel="rbf").set_output(transform="pandas")
    scores = model.fit_transform(frame)
    reversed_columns = frame.iloc[:, ::-1].copy()
    frame.iloc[:] = 0
    assert list(scores) == ["kernelpca0", "kernelpca1"]
    assert_allclose(
        pickle.loads(pickle.dumps(model)).transform(reversed_columns), scores, atol=1e-12
    )


@pytest.mark.parametrize(
    ("parameters", "data", "message"),
    [
        ({"kernel": "precomputed"}, SMALL, "square"),
        ({"kernel": "precomputed"}, SMALL[:6], "symmetric"),
        (
            {"kernel": "precomputed"},
            (SMALL + 1e4) @ (SMALL + 1e4).T + 1e4 * np.eye(80, k=70),
            "symm",
        ),
        ({"kernel": lambda x, y: x @ y + x[0] * y[1]}, SMALL, "symmetric"),
        ({"kernel": "precomputed", "scale": True}, np.eye(3), "no columns to scale"),
        ({"kernel": "poly", "degree": 1.5}, SMALL, "whole degree"),
        ({"kernel": "poly", "degree": 9}, SMALL * 1e30, "overflows"),
        ({"kernel": lambda x, y: np.nan}, SMALL[:5], "returned NaN"),
        ({"kernel": lambda x, y: x * y}, SMALL[:5], "one number"),
        ({"kernel": "rbf"}, [[1, 2], [3, np.inf]], "Column 1 holds infinity"),
        ({"gamma": "mean"}, SMALL, "'median'"),
        ({"n_components": 0}, SMALL, "n_components"),
    ],
)
def test_bad_input_is_named(parameters, data, message):
    with pytest.raises(el.InputError, match=message):
        el.KernelPCA(**parameters).fit(data)


@pytest.mark.parametrize("kernel", NAMED)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_new_rows_must_be_finite(kernel, bad):
    model, new = el.KernelPCA(2, kernel=kernel, gamma=0.01).fit(SMALL), NEW.copy()
    new[3, 2] = bad
    with pytest.raises(el.InputError, match=r"Column 2.*row index 3"):
        model.transform(new)
    with pytest.raises(el.InputError, match=r"Column 1.*row index 3"):
        model.inverse_transform(new[:, 1:3])


@pytest.mark.parametrize(("rows", "count"), [(2_000_000, 10), (100_000, None)])
def test_hours_of_work_are_refused(rows, count):
    with pytest.raises(el.TooLargeError, match=r"hours.*n_landmarks"):
        el.KernelPCA(count, kernel="rbf").fit(np.broadcast_to(SMALL[0], (rows, 6)))
