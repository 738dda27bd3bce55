"""Beyond one array in memory: batches, files under a budget, Dask and PyTorch."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.sparse as sp
import sklearn.decomposition

import eigenlens
from benchmarks.cases import digits
from benchmarks.commands import LAUNCHER
from tests.datasets import decaying, ratings
from tests.scoring import exact_variances

FIT_NPZ = """
import json, sys, eigenlens, scipy.sparse
model = eigenlens.PCA(int(sys.argv[2])).fit(scipy.sparse.load_npz(sys.argv[1]))
facts = {"converged": model.certificate_.converged, "passes": model.certificate_.passes}
print(json.dumps({"explained_variance": model.explained_variance_.tolist(), "certificate": facts}))
"""


def compare(calls, exact, repeats):
    """Print each call's median time and error, taking them in turn. The first is ours."""
    times, errors = {name: [] for name in calls}, {}
    for _ in range(repeats):
        for name, call in calls.items():
            if sum(times[name]) < 20:
                time.sleep(0.3)  # Let the last contender's BLAS threads stop spinning.
                start = time.perf_counter()
                values = np.asarray(call(), float)
                times[name].append(time.perf_counter() - start)
                errors[name] = np.abs(values / exact - 1).max()
    medians = {name: np.median(taken) for name, taken in times.items()}
    ours = next(iter(medians.values()))
    for name, taken in medians.items():
        print(
            f"  {name:44}{taken:8.3g} s  error {errors[name]:.0e}  ratio {taken / ours:.2f}",
            flush=True,
        )


def process(title, arguments, exact=None):
    """Print the time and the peak resident memory of a whole process that prints JSON."""
    start = time.perf_counter()
    command = [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, arguments)]
    record, peak = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    line = (
        f"  {title:44}{time.perf_counter() - start:8.3g} s  peak {int(peak) * 1024 / 1e6:,.0f} MB"
    )
    record = json.loads(record)
    if certificate := record.get("certificate"):
        line += f"  {certificate['passes']} passes, converged={certificate['converged']}"
    if exact is not None:
        line += f"  error {np.abs(record['explained_variance'] / exact - 1).max():.0e}"
    print(line, flush=True)


def command(*arguments):
    return ["-m", "eigenlens", *arguments, "--memory", "1GB", "--json"]


def incremental(_, repeats):
    """IncrementalPCA(50) on MNIST, 70,000 x 784. Target: 12x."""
    data = digits()
    exact = exact_variances(data, 50)

    def fed(kind, size):
        model = kind(50)
        if size is None:
            return model.fit(data).explained_variance_
        for start in range(0, len(data), size):
            model.partial_fit(data[start : start + size])
        return model.explained_variance_

    kinds = {
        "eigenlens": eigenlens.IncrementalPCA,
        "scikit-learn": sklearn.decomposition.IncrementalPCA,
    }
    for size in (None, 3920, 200):
        how = "fit" if size is None else f"batches of {size:,}"
        calls = {f"{name}, {how}": lambda k=kind, s=size: fed(k, s) for name, kind in kinds.items()}
        compare(calls, exact, repeats)


def big_ratings(folder, repeats):
    """480,189 x 17,770, 100 million ratings, k=50. Targets: 8x in memory; 1 GB from disk."""
    data = ratings(480_189, 17_770, 125_000_000)  # Repeated draws of a cell count once.
    print(f"  {data.nnz:,} entries")
    eigenlens.PCA(2).fit(data[:5000])  # Compilation does not count.
    start = time.perf_counter()
    exact = sklearn.decomposition.PCA(50, svd_solver="arpack").fit(data).explained_variance_
    peer = time.perf_counter() - start
    compare({"eigenlens": lambda: eigenlens.PCA(50).fit(data).explained_variance_}, exact, repeats)
    print(f"  {'scikit-learn (ARPACK), the reference':44}{peer:8.3g} s")
    for index, start in enumerate(range(0, data.shape[0], 16_000)):
        sp.save_npz(folder / f"part{index}.npz", data[start : start + 16_000], compressed=False)
    process("from .npz shards, --memory 1GB", command("fit", folder, "-k", 50), exact)


def word_pairs(folder, _):
    """Counts of word pairs, 20,000 x 2,000,000, k=20. Target: 3 GB."""
    rng = np.random.default_rng(0)
    rows, width, each, topics = 20_000, 2_000_000, 400, 40
    ranks = (width ** rng.random((rows, each))).astype(np.int64) - 1  # Zipf's law.
    own = rng.random((rows, each)) < 0.3
    topic = (topics * rng.random((rows, 1)) ** 2).astype(np.int64)
    columns = np.where(own, (ranks + 7919 * (1 + topic)) % width, ranks).astype(np.int32)
    pointers = np.arange(0, rows * each + 1, each, dtype=np.int32)
    data = sp.csr_array((np.ones(rows * each), columns.ravel(), pointers), (rows, width))
    data.sum_duplicates()
    sp.save_npz(folder / "pairs.npz", data, compressed=False)
    exact = exact_variances(data[:, np.unique(data.indices)], 20)
    process(f"PCA(20), {data.nnz:,} entries", ["-c", FIT_NPZ, folder / "pairs.npz", 20], exact)


def dense_file(folder, _):
    """An .npy file of 500 float64 columns, k=20. Targets: 1 GB; ten times the time for 8 GB."""
    block = decaying(200_000, 500)
    exact = exact_variances(block, 20) * (len(block) - 1)
    for copies in (1, 10):
        path, model = folder / "data.npy", folder / "model.npz"
        with path.open("wb") as file:
            header = {"descr": "<f8", "fortran_order": False, "shape": (copies * len(block), 500)}
            np.lib.format.write_array_header_1_0(file, header)
            for _ in range(copies):
                block.tofile(file)
        size, variances = f"{0.8 * copies:g} GB", exact * copies / (copies * len(block) - 1)
        process(f"fit {size}", command("fit", path, "-k", 20, "--model", model), variances)
        process(f"transform {size}", command("transform", model, path, "-o", folder / "scores.npy"))


def cluster(_, repeats):
    """A Dask array held by single-threaded workers, 500,000 x 200, k=20. Target: 2x dask-ml."""
    import dask.array
    import dask_ml.decomposition
    from distributed import Client, wait

    data = decaying(500_000, 200)
    exact = exact_variances(data, 20)
    chunks = np.split(data, 10)
    for workers in (2, 1):
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with Client(n_workers=workers, **options) as client:
            parts = [
                dask.array.from_delayed(f, chunks[0].shape, float) for f in client.scatter(chunks)
            ]
            wait(array := dask.array.concatenate(parts).persist())
            models = {"eigenlens": eigenlens.PCA(20)}
            if workers == 2:
                models["dask-ml full"] = dask_ml.decomposition.PCA(20, svd_solver="full")
                models["dask-ml default"] = dask_ml.decomposition.PCA(20)
            calls = {
                f"{name}, {workers} worker(s)": lambda m=model, x=array: (
                    m.fit(x).explained_variance_
                )
                for name, model in models.items()
            }
            compare(calls, exact, repeats)


def tensors(_, repeats):
    """A float32 PyTorch tensor, 70,000 x 784, k=50, on a GPU if there is one."""
    import torch

    data = digits(np.float32)
    tensor = torch.tensor(data, device="cuda" if torch.cuda.is_available() else "cpu")

    def variances(singular):
        return singular[:50].cpu().double() ** 2 / (len(data) - 1)

    calls = {
        f"eigenlens on {tensor.device}": lambda: eigenlens.PCA(50).fit(tensor).explained_variance_,
        "torch.pca_lowrank": lambda: variances(torch.pca_lowrank(tensor, 60)[1]),
        "torch.linalg.svd": lambda: variances(torch.linalg.svd(tensor - tensor.mean(0), False)[1]),
    }
    compare(calls, exact_variances(data, 50), repeats)


SCALING_CASES = {
    "incremental": incremental,
    "ratings-100m": big_ratings,
    "word-pairs": word_pairs,
    "dense-8gb": dense_file,
    "dask": cluster,
    "torch": tensors,
}


def run_scenario(name, case, repeats):
    print(f"\n{name}: {case.__doc__}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        try:
            case(Path(folder), repeats)
        except (ImportError, FileNotFoundError) as error:
            print(f"  skipped, {error}")
