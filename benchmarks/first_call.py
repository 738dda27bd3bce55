"""What the first call in a process costs: imports, and Numba's compilation."""

import compileall
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

import eigenlens

SCRIPT = """
import time
import numpy as np, scipy.sparse as sp
rng = np.random.default_rng(0)
X = {data}
start = time.perf_counter()
from {library} import PCA
PCA(10).fit(X)
print(time.perf_counter() - start)
"""
DATA = {
    "dense, 2,000 x 100": "rng.random((2000, 100))",
    "dense, 200,000 x 500": "rng.random((200_000, 500), np.float32)",
    "sparse, 100,000 entries": "sp.random_array((5000, 2000), density=0.01, rng=rng).tocsr()",
    "sparse, 2M entries": "sp.random_array((40_000, 10_000), density=0.005, rng=rng).tocsr()",
}


def first_call(folder, repeats):
    """Seconds from the import to the end of one fit, in a new process."""
    own = shutil.copytree(
        Path(eigenlens.__file__).parent,
        folder / "eigenlens",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    compileall.compile_dir(own, quiet=1)
    plain = os.environ | {"PYTHONPATH": str(folder)}
    # No permission stops root, but nobody can make a folder where a file is.
    (blocked := folder / "blocked").touch()
    nowhere = {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked)}
    nowhere["NUMBA_CACHE_LOCATOR_CLASSES"] = "UserWideCacheLocator"

    def run(data, library, more):
        command = [sys.executable, "-c", SCRIPT.format(data=data, library=library)]
        return float(
            subprocess.run(command, env=plain | more, capture_output=True, check=True).stdout
        )

    def typical(*arguments):
        return np.median([run(*arguments) for _ in range(min(repeats, 3))])

    for number, (name, data) in enumerate(DATA.items()):
        cache = {"NUMBA_CACHE_DIR": str(folder / f"cache{number}")}
        print(
            f"  {name:26}cold cache {run(data, 'eigenlens', cache):.2f}, "
            f"warm {typical(data, 'eigenlens', cache):.2f}, "
            f"nowhere to cache {typical(data, 'eigenlens', nowhere):.2f}; "
            f"scikit-learn {typical(data, 'sklearn.decomposition', {}):.2f}",
            flush=True,
        )
