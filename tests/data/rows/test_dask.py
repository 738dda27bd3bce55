"""Dask collections, on a real cluster of two worker processes."""

import os
import signal
from contextlib import suppress

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits

import eigenlens as el
from eigenlens.cli import main
from eigenlens.runtime import memory
from tests.oracle import assert_contract, normal, planted
from tests.planted import mixture

DIGITS = load_digits().data
FRAME = pd.DataFrame(DIGITS).add_prefix("p")


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    local = LocalCluster(n_workers=2, threads_per_worker=1, **options)
    with Client(local, set_as_default=False) as client:
        yield client
    with suppress(TimeoutError):  # Some versions wait for ever on a worker that was killed.
        local.close(timeout=10)


@pytest.fixture
def client(cluster):
    with dask.config.set(scheduler=cluster):
        yield cluster


def filtered(array):
    return array[array[:, 10] >= 0]


COLLECTIONS = {
    "rows": lambda: da.from_array(DIGITS, (400, -1)),
    "columns too": lambda: da.from_array(DIGITS, (700, 20)),
    "unknown sizes": lambda: filtered(da.from_array(DIGITS, (400, -1))),
    "an empty chunk": lambda: da.from_array(DIGITS, ((900, 0, 896, 1), -1)),
    "sparse": lambda: da.from_array(DIGITS, (700, 40)).map_blocks(sp.csr_matrix),
    "dataframe": lambda: dd.from_pandas(FRAME.astype({"p3": "Int64"}), npartitions=3),
}


@pytest.mark.parametrize("kind", COLLECTIONS)
def test_a_collection_gives_the_local_result(client, kind):
    data = COLLECTIONS[kind]()
    model = el.PCA(10).fit(data)
    assert_contract(model, DIGITS)
    scores = model.transform(data)
    assert isinstance(scores, da.Array)
    expected = (DIGITS - model.mean_) @ model.components_.T
    assert_allclose(scores.compute(), expected, atol=1e-9)
    assert_allclose(model.inverse_transform(scores).compute(), model.inverse_transform(expected))


@pytest.mark.parametrize("solver", ["auto", "full", "krylov"])
@pytest.mark.parametrize("shape", [(600, 30), (30, 600)])
def test_routes_and_shapes_without_a_cluster(solver, shape):
    data = planted(*shape, np.geomspace(1, 1e-9, 20)) + 100
    assert_contract(el.PCA(12, svd_solver=solver).fit(da.from_array(data, (17, -1))), data)


def test_weights_densities_and_the_other_estimators():
    data, weights = da.from_array(DIGITS, (400, -1)), np.arange(1797) % 3
    for kind in (el.TruncatedSVD, el.IncrementalPCA, el.PCA):
        ours, whole = (kind(3, scale=True).fit(x, sample_weight=weights) for x in (data, DIGITS))
        assert_allclose(ours.explained_variance_, whole.explained_variance_, rtol=1e-8)
    assert_allclose(ours.score_samples(data), whole.score_samples(DIGITS))


def test_transform_computes_nothing_and_matches_names():
    def forbidden(*_, **__):
        raise AssertionError

    model = el.PCA(3).fit(FRAME)
    shuffled = dd.from_pandas(FRAME.iloc[:, ::-1].assign(note="x"), npartitions=3)
    with dask.config.set(scheduler=forbidden):
        scores = model.transform(shuffled)
    assert_allclose(scores.compute(), model.transform(FRAME), atol=1e-9)


def test_partitions_may_be_wider_than_their_metadata_says():
    whole = FRAME.iloc[:, 10:14].astype(int)
    frame = dd.from_pandas(whole, npartitions=4)
    assert_contract(el.PCA().fit(frame.replace(0, 0.5)), whole.replace(0, 0.5).to_numpy())
    with pytest.raises(el.InputError, match="missing"):
        el.PCA().fit(frame.where(frame > 0))


def test_a_gap_is_named():
    data = normal(100)
    model = el.PCA(2).fit(data)
    data[[61, 99], 1] = np.nan
    with pytest.raises(el.InputError, match=r"Column 1 has 2 missing.*row index 61"):
        el.PCA(2).fit(da.from_array(data, (30, -1)))
    with pytest.raises(el.InputError, match="Column 1 holds NaN"):
        model.transform(da.from_array(data, (30, -1))).compute()


def test_only_small_matrices_travel(client):
    def received():
        return sum(
            client.run(
                lambda dask_worker: sum(t["total"] for t in dask_worker.transfer_incoming_log)
            ).values()
        )

    data = da.random.default_rng(0).normal(size=(400_000, 10), chunks=(50_000, 10)).persist()
    data.sum().compute()
    before = received()
    el.PCA(3).fit(data)
    assert received() - before < data.nbytes / 100


@pytest.mark.parametrize("name", ["x.npy", "x.parquet", "x.csv"])
def test_the_commands_on_a_cluster(cluster, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", DIGITS), FRAME.to_parquet("x.parquet"), FRAME.to_csv("x.csv")
    remote = ["--scheduler", cluster.scheduler.address, "--memory", "4MB"]
    assert main(["fit", name, "-k", "4", "--no-scale", "--model", "m.npz", *remote]) == 0
    assert main(["reconstruct", "m.npz", name, "-o", "out.npy", *remote]) == 0
    model = el.load("m.npz")
    assert_contract(model, DIGITS)
    rebuilt = (DIGITS - model.mean_) @ model.components_.T @ model.components_ + model.mean_
    assert_allclose(np.load("out.npy"), rebuilt, atol=1e-9)


@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
def test_kernel_landmarks_on_the_workers(client):
    model = el.KernelPCA(4, kernel="rbf", gamma="median", n_landmarks=100)
    expected = model.fit_transform(DIGITS)
    scores = model.fit_transform(da.from_array(DIGITS, chunks=(400, 64)))
    assert_allclose(scores.compute(), expected, atol=1e-8)
    assert_allclose(
        model.inverse_transform(scores)[:9], model.inverse_transform(expected[:9]), atol=1e-3
    )


def test_em_on_the_workers(client):
    data = np.where(np.random.default_rng(0).random(DIGITS.shape) < 0.1, np.nan, DIGITS)
    remote = da.from_array(data, chunks=(900, 64))
    expected = el.ProbabilisticPCA(3).fit(data).impute(data)
    assert_allclose(
        el.ProbabilisticPCA(3).fit(remote).impute(remote).compute(), expected, atol=1e-4
    )


def test_the_other_methods_and_the_questions_run_on_the_workers(client, monkeypatch):
    monkeypatch.setattr(memory, "holds", lambda _: False)
    local = mixture(2400, "luql")[1]
    data, model = da.from_array(local, (1200, -1)), el.PCA(2).fit(local)
    ours, plain = (el.FastICA(tol=1e-3).fit(each).components_ for each in (data, local))
    assert_allclose(ours, plain, atol=1e-3)
    assert_allclose(
        el.HebbianPCA(2, n_passes=3).fit(data).components_, model.components_, atol=0.02
    )
    assert el.choose_k(data).rules == el.choose_k(local).rules
    assert_allclose(el.describe(model, data).row_cos2, el.describe(model, local).row_cos2)
    assert_allclose(el.monitor(model, data).spe_limit, el.monitor(model, local).spe_limit)


def test_a_worker_killed_during_the_fit(client, tmp_path):
    calls, killed = tmp_path / "calls", tmp_path / "killed"

    def fragile(chunk):
        with calls.open("a") as file:
            file.write("x")
        if calls.stat().st_size >= 14:  # In the third pass of six chunks.
            with suppress(FileExistsError):  # Only one worker can create it, so one survives.
                with killed.open("x") as file:
                    file.write(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)
        return chunk

    workers = set(client.run(os.getpid).values())
    data = da.from_array(DIGITS, (300, -1)).map_blocks(fragile, meta=DIGITS[:0])
    assert_contract(el.PCA(2, svd_solver="krylov").fit(data), DIGITS)
    assert int(killed.read_text()) in workers


def test_a_step_that_partitions_share_runs_once_a_pass():
    loads = []

    def load():
        loads.append(1)
        return DIGITS

    whole = da.from_delayed(dask.delayed(load)(), DIGITS.shape, DIGITS.dtype)
    model = el.PCA(3).fit(DIGITS)
    with dask.config.set(scheduler="synchronous"):
        found = model.score_samples(whole.rechunk((30, -1)))
    assert_allclose(found, model.score_samples(DIGITS))
    assert len(loads) == 1


def test_a_few_long_rows_are_gathered_once(client):
    data = planted(40, 5000, np.geomspace(9, 1, 30))
    model = el.PCA(3).fit(da.from_array(data, (10, -1)))
    assert model.certificate_.solver == "gram"
    assert_contract(model, data)
