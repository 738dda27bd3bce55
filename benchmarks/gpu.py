"""The tests of the GPU path, and then its times beside `torch.pca_lowrank` and an exact SVD.

Run it in a source tree, with a Python that has PyTorch or CuPy: python -m benchmarks.gpu
It also needs the package's dependencies, pytest, hypothesis and array-api-strict, but no install.
Without a GPU, PyTorch runs smaller cases on the CPU.
"""

import os
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
# Rows, columns, components and dtype.
CASES = [
    (1_000_000, 384, 64, "float32"),
    (200_000, 1024, 128, "float32"),
    (200_000, 768, 64, "float64"),
    (2000, 100_000, 20, "float32"),
    (20_000, 4000, 10, "float32"),
]


def least_time(call):
    """Of two calls after a first, or of that alone if it is long. Each ends on the host."""
    times = []
    while len(times) < 3 and sum(times) < 5:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def contenders(data, count):
    """Each gives the leading variances."""
    from eigenlens import PCA

    def ours(array):
        return lambda: PCA(count).fit(array).explained_variance_

    def variances(singular):
        return np.array(singular[:count].tolist()) ** 2 / (len(data) - 1)

    calls = {}
    if find_spec("torch"):
        import torch

        tensor = torch.tensor(data, device="cuda" if torch.cuda.is_available() else "cpu")
        calls["eigenlens, PyTorch"] = ours(tensor)
        calls["torch.pca_lowrank"] = lambda: variances(torch.pca_lowrank(tensor, count + 10)[1])
        calls["torch.linalg.svd"] = lambda: variances(
            torch.linalg.svd(tensor - tensor.mean(0), full_matrices=False)[1]
        )
    if find_spec("cupy"):
        import cupy

        array = cupy.asarray(data)
        calls["eigenlens, CuPy"] = ours(array)
        calls["cupy.linalg.svd"] = lambda: variances(
            cupy.linalg.svd(array - array.mean(0), full_matrices=False)[1]
        )
    return calls


def has_gpu():
    if find_spec("cupy"):
        return True
    if not find_spec("torch"):
        sys.exit("Neither PyTorch nor CuPy is installed.")
    import torch

    return torch.cuda.is_available()


def main():
    sys.path.insert(0, str(ROOT / "src"))
    shrink = 1 if has_gpu() else 4
    path = os.pathsep.join([str(ROOT / "src"), os.environ.get("PYTHONPATH", "")])
    tests = [sys.executable, "-m", "pytest", "-q", "tests/data/rows/test_device.py"]
    status = subprocess.run(tests, cwd=ROOT, env=os.environ | {"PYTHONPATH": path}).returncode
    for rows, columns, count, dtype in CASES:
        rows, columns = rows // shrink, columns // shrink
        spreads = np.arange(1, columns + 1, dtype=dtype) ** -0.5
        data = np.random.default_rng(0).standard_normal((rows, columns), dtype) * spreads
        centred = data - data.mean(axis=0, dtype=float)
        short = centred.T @ centred if rows > columns else centred @ centred.T
        true = np.linalg.eigvalsh(short)[::-1][:count] / (rows - 1)
        print(f"\n{rows:,} x {columns:,} {dtype}, k={count}{' on the CPU' * (shrink > 1)}")
        for name, call in contenders(data, count).items():
            seconds, found = least_time(call)
            print(f"  {name:20}{seconds:8.3f} s, error {np.abs(found / true - 1).max():.0e}")
    sys.exit(status)


if __name__ == "__main__":
    main()
