"""Threads, forks and Ctrl-C."""

import gc
import multiprocessing
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest
from joblib import Parallel, delayed
from numpy.testing import assert_allclose
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

import eigenlens as el
from eigenlens import PCA
from eigenlens.runtime import blas, parallel
from tests.datasets import decaying

DATA = decaying(4000, 300)
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and fork")
forks = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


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
        assert run(lambda: parallel.parallel_map(blas_threads, range(2))) == [{1}, {1}]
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
        parallel.parallel_map(work, ["fail", "endless"])
    assert thread_settings() == before


@posix
@forks
def test_a_forked_child_can_fit():
    expected = variances("auto")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_allclose(pool.apply_async(variances, ["auto"]).get(60), expected, rtol=1e-10)


@posix
@forks
def test_a_fork_during_another_threads_fit_leaves_the_child_its_threads():
    holding, done = threading.Event(), threading.Event()

    def hold():
        with blas.serial_blas():
            holding.set()
            done.wait()

    with threadpool_limits(3, "blas"), ThreadPoolExecutor(1) as threads:
        before = thread_settings()
        blas.hand_over()
        threads.submit(hold)
        holding.wait()
        try:
            assert thread_settings() != before
            with multiprocessing.get_context("fork").Pool(1) as pool:
                assert pool.apply_async(thread_settings).get(60) == before
        finally:
            done.set()


@posix
@forks
def test_a_forked_child_refuses_a_table_at_once_and_reads_an_array(tmp_path):
    np.save(tmp_path / "x.npy", np.eye(3))
    el.read("examples/penguins.csv")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        with pytest.raises(el.EigenlensError, match="spawn"):
            pool.apply_async(el.read, ["examples/penguins.csv"]).get(10)
        assert pool.apply_async(el.read, [tmp_path / "x.npy"]).get(10).shape == (3, 3)


@posix
def test_and_so_where_only_polars_itself_had_run_before_the_fork():
    program = """
import multiprocessing, eigenlens, polars
def read():
    return eigenlens.read("examples/penguins.csv")
polars.read_csv("examples/penguins.csv")
with multiprocessing.get_context("fork").Pool(1) as pool:
    pool.apply_async(read).get(20)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert 'get_context("spawn")' in done.stderr.splitlines()[-1]


def test_ctrl_c_at_any_call_leaves_blas_as_it_was():
    """A tracer interrupts each function call in turn, which is where Python takes a signal."""

    def interrupted_at(left):
        def tracer(frame, event, argument):
            nonlocal left
            if (left := left - 1) == -1:
                raise KeyboardInterrupt

        earlier = sys.gettrace()
        gc.disable()  # Another object's finalizer must not take the interrupt.
        with suppress(KeyboardInterrupt):
            try:
                sys.settrace(tracer)
                with blas.serial_blas(), blas.threaded_blas():
                    pass
            finally:
                sys.settrace(earlier)
                gc.enable()
        return left < 0

    with threadpool_limits(3, "blas"):
        before, calls = thread_settings(), 0
        while interrupted_at(calls):
            assert thread_settings() == before, calls
            calls += 1
    assert calls > 20


class PerThreadLimit(threading.local):
    """As MKL's."""

    internal_api, num_threads = "mkl", 4

    def set_num_threads(self, count):
        self.num_threads = count


@pytest.fixture
def found_blas(monkeypatch):
    def install(*libraries):
        selected = SimpleNamespace(lib_controllers=libraries)
        monkeypatch.setattr(ThreadpoolController, "select", lambda *_, **__: selected)
        blas._search.cache_clear()

    yield install
    blas._search.cache_clear()


def test_a_limit_that_is_per_thread_governs_a_long_fit(found_blas):
    def inside():
        with blas.serial_blas():
            held = library.num_threads
            with blas.threaded_blas():
                return blas.thread_count(), held, library.num_threads

    found_blas(library := PerThreadLimit())
    for limit in (1, 3):
        library.set_num_threads(limit)
        assert parallel.interruptible(inside) == (limit, 1, limit)
        assert library.num_threads == limit


def test_the_environment_governs_a_blas_that_cannot_be_asked(found_blas, monkeypatch):
    found_blas()
    for text, count in ("1", 1), ("7,2", 7):
        monkeypatch.setenv("OMP_NUM_THREADS", text)
        assert blas.thread_count() == count


def interrupted(script, *arguments):
    """The status and the output of a script that gets Ctrl-C once it has said it is ready."""
    start = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    command = [sys.executable, "-c", start + script, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            output = process.communicate(timeout=20)[0]
        finally:
            process.kill()
    return process.returncode, output


LONG_FIT = """
import numpy as np, eigenlens
data = np.random.default_rng(0).standard_normal((3000, 3000), dtype="f4")
model = eigenlens.PCA(2000, svd_solver="power")
try:
    print("ready", flush=True)
    model.fit(data)
except KeyboardInterrupt:
    print("interrupted", hasattr(model, "components_"))
"""
# C's own buffer is written out by an exit that runs its handlers, and by no other.
LONG_CALL = """
import ctypes, time
from eigenlens.runtime.parallel import interruptible
libc = ctypes.CDLL(None)
libc.fdopen.restype = ctypes.c_void_p
libc.fputs(b"exit handlers ran", ctypes.c_void_p(libc.fdopen(1, b"w")))
try:
    interruptible(lambda: (print("ready", flush=True), time.sleep(1.5)))
except KeyboardInterrupt:
    print("interrupted", flush=True)
"""
LONG_COMMAND = """
import numpy as np
from eigenlens.__main__ import run
from eigenlens.methods import pca
svd, pca._LONG_WORK, pca._SHORT_WORK = np.linalg.svd, 0, 0
np.linalg.svd = lambda *_, **__: (print("ready", flush=True), svd(np.random.rand(7000, 7000)))
raise SystemExit(run())
"""


@posix
def test_ctrl_c_ends_a_fit_that_would_take_minutes():
    assert interrupted(LONG_FIT) == (0, "interrupted False\n")


@posix
def test_the_library_leaves_its_hosts_exit_alone():
    assert interrupted(LONG_CALL) == (0, "interrupted\nexit handlers ran")


@posix
def test_the_command_does_not_wait_for_lapack():
    assert interrupted(LONG_COMMAND, "fit", "examples/penguins.csv") == (130, "")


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
