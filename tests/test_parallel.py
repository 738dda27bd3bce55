"""Threads, forks and Ctrl-C."""

import multiprocessing
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from joblib import Parallel, delayed
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

import eigenlens as el
from benchmarks.datasets import decaying
from eigenlens import PCA, blas, parallel

DATA = decaying(4000, 300)
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and fork")


def variances(solver):
    return PCA(5, svd_solver=solver).fit(DATA).explained_variance_


def thread_settings():
    return [library["num_threads"] for library in threadpool_info()]


def test_overlapping_fits_agree_and_restore_the_thread_settings():
    expected, before = variances("full"), thread_settings()
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(variances, ["krylov", "covariance_eigh", "randomized", "full"] * 3):
            assert_allclose(result, expected, rtol=1e-8)
    assert thread_settings() == before


@pytest.mark.parametrize("threads", [1, 5])
def test_the_blas_limit_sets_the_number_of_threads(threads):
    expected = variances("full")
    with threadpool_limits(threads):
        assert blas.thread_count() == threads
        assert_allclose(variances("auto"), expected, rtol=1e-8)


@pytest.mark.parametrize("run", [lambda call: call(), parallel.interruptible])
def test_the_hold_works_from_any_thread_and_leaves_limits_free_to_set(run):
    def blas_threads(_=None):
        return {entry["num_threads"] for entry in threadpool_info() if entry["user_api"] == "blas"}

    def limited():
        with threadpool_limits(4):
            return blas_threads()

    with threadpool_limits(3):
        assert run(lambda: parallel.spread(blas_threads, range(2))) == [{1}, {1}]
        assert blas_threads() == {3}
    variances("auto")
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(limited).result() == {4}


def test_a_failure_in_one_thread_stops_the_others():
    def work(item):
        if item == "fail":
            time.sleep(0.05)
            raise KeyError(item)
        while True:
            parallel.checkpoint()

    before = thread_settings()
    with pytest.raises(KeyError):
        parallel.spread(work, ["fail", "endless"])
    assert thread_settings() == before


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_fit():
    expected = variances("auto")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_allclose(pool.apply_async(variances, ["auto"]).get(60), expected, rtol=1e-10)


LONG_FIT = """
import signal, numpy as np, eigenlens
signal.signal(signal.SIGINT, signal.default_int_handler)
data = np.random.default_rng(0).standard_normal((7000, 7000), dtype="f4")
model = eigenlens.PCA(2000, svd_solver="{solver}")
try:
    print("fitting", flush=True)
    model.fit(data)
except KeyboardInterrupt:
    print("interrupted", hasattr(model, "components_"))
"""


@posix
@pytest.mark.parametrize("solver", ["full", "power"])
def test_ctrl_c_ends_a_fit_that_would_take_minutes(solver):
    command = [sys.executable, "-c", LONG_FIT.format(solver=solver)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "fitting\n"
            time.sleep(4)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=20)[0] == "interrupted False\n"
        finally:
            process.kill()
    assert process.returncode == 0


def every_estimator():
    yield from (el.PCA(3), el.PCA(3, svd_solver="krylov"), el.IncrementalPCA(3), el.TruncatedSVD(3))
    yield from (el.KernelPCA(3, kernel="rbf", n_landmarks=40), el.ProbabilisticPCA(3, solver="em"))
    yield from (el.FastICA(3), el.HebbianPCA(3, n_passes=1), el.PCAKMeans(3, n_init=2))


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_every_estimator_gives_the_same_under_joblib(backend):
    data = np.random.default_rng(0).laplace(0, 1 / np.arange(1, 41), (6000, 40))
    expected = [model.fit_transform(data) for model in every_estimator()]
    before = threadpool_info()
    jobs = [delayed(model.fit_transform)(data) for model in every_estimator()]
    for found, alone in zip(Parallel(2, backend=backend)(jobs), expected, strict=True):
        # A worker process gets fewer threads, and so adds in another order.
        np.testing.assert_allclose(found, alone, rtol=0, atol=1e-4 * (backend == "loky"))
    assert threadpool_info() == before
