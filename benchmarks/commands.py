"""`eigenlens fit` on a CSV file beside a pandas and scikit-learn script, as whole processes."""

import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

import eigenlens
from tests.datasets import decaying

SCRIPT = """
import json, sys
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

table = pd.read_csv(sys.argv[1], sep=sys.argv[2], decimal=sys.argv[3]).select_dtypes("number")
model = PCA(int(sys.argv[4])).fit(StandardScaler().fit_transform(table))
print(json.dumps({"explained_variance_ratio": model.explained_variance_ratio_.tolist()}))
"""
# A child's peak memory starts from its parent's size, so a small process starts each one.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class CommandCase:
    name: str
    shape: tuple[int, int]
    n_components: int
    separator: str = ","
    decimal: str = "."
    most_seconds: float | None = None
    ratio: float | None = None

    def write(self, path):
        """A table with a text id column. Returns its numbers as they were rounded."""
        values = (10 * decaying(*self.shape)).round(6)
        table = pl.DataFrame(values, [f"v{index}" for index in range(self.shape[1])], orient="row")
        table.insert_column(0, pl.format("r{}", pl.int_range(len(values))).alias("name")).write_csv(
            path, separator=self.separator, decimal_comma=self.decimal == ",", float_precision=6
        )
        return values

    def commands(self, path):
        count = str(self.n_components)
        return {
            "eigenlens": ["-m", "eigenlens", "fit", path, "-k", count, "--json"],
            "pandas + scikit-learn": ["-c", SCRIPT, path, self.separator, self.decimal, count],
        }


COMMAND_CASES = [
    CommandCase("csv-small", (150, 4), 2, most_seconds=1),
    CommandCase("csv-200mb", (415_000, 50), 10, ratio=3),
    CommandCase("csv-wide", (1_050, 20_000), 10),
    CommandCase("csv-genes", (50, 200_000), 5, most_seconds=3),
    CommandCase("csv-decimal-commas", (415_000, 50), 10, ";", ","),
]


def seconds(arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def shares_and_peak(arguments):
    """The variance shares that a command prints, and its peak memory in bytes on Linux."""
    launcher = [sys.executable, "-c", LAUNCHER] if sys.platform == "linux" else []
    run = subprocess.run([*launcher, sys.executable, *arguments], check=True, capture_output=True)
    record, *peak = run.stdout.splitlines()
    shares = np.array(json.loads(record)["explained_variance_ratio"])
    return shares, 1024 * int(peak[0]) if peak else np.nan


def run_command_case(case, repeats, verdict):
    # An install compiles a package, as it did the peers'. An editable one does not.
    compileall.compile_dir(Path(eigenlens.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        values = case.write(path)
        squares = np.linalg.svdvals((values - values.mean(axis=0)) / values.std(axis=0)) ** 2
        exact = squares[: case.n_components] / squares.sum()
        commands = case.commands(os.fspath(path))
        results = {name: shares_and_peak(command) for name, command in commands.items()}
        rounds = [[seconds(command) for command in commands.values()] for _ in range(repeats)]
        size = path.stat().st_size
    print(
        f"\n{case.name}: whole process, {case.shape[0]:,} x {case.shape[1]:,}, "
        f"{size / 1e6:,.3g} MB, n_components={case.n_components}\n"
        f"  {'':24}{'seconds':>10}{'error':>9}{'peak MB':>9}{'ratio':>7}  target"
    )
    ours, peer = times = np.median(rounds, axis=0)
    goals = (
        case.most_seconds and f"{case.most_seconds} s {verdict(ours < case.most_seconds)}",
        case.ratio and f"{case.ratio}x {verdict(peer / ours >= case.ratio)}",
    )
    for (name, (shares, peak)), taken, goal in zip(results.items(), times, goals, strict=True):
        error = np.abs(shares / exact - 1).max()
        figures = f"{taken:10.3g}{error:9.0e}{peak / 1e6:9.0f}{taken / ours:7.2f}"
        print(f"  {name:24}{figures}  {goal or ''}", flush=True)
