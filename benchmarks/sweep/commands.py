"""Races of whole commands, beside scripts of pandas and scikit-learn."""

import pickle
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import eigenlens
from benchmarks.sweep.data import Matrix
from benchmarks.sweep.race import Race

START = """
import pickle, pandas as pd
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler
X = pd.read_csv("data.csv")
"""
LOAD = 'model = pickle.load(open("model.pickle", "rb"))\n'
REDUCE = "Z = StandardScaler().fit_transform(X); model = PCA(2).fit(Z); S = model.transform(Z)\n"
COMMANDS = {
    "fit data.csv -k 2": "print(PCA(2).fit(StandardScaler().fit_transform(X)).components_)",
    "transform model.npz data.csv -o out.csv": LOAD
    + 'pd.DataFrame(model.transform(X)).to_csv("out.csv")',
    "reconstruct model.npz data.csv -o out.csv": LOAD
    + 'pd.DataFrame(model.inverse_transform(model.transform(X))).to_csv("out.csv")',
    "outliers data.csv -k 2": REDUCE
    + "print(((Z - model.inverse_transform(S)) ** 2).sum(axis=1).argsort()[-20:])",
    "cluster data.csv -k 2 --clusters 4": REDUCE
    + "from sklearn.cluster import KMeans; print(KMeans(4, n_init=10).fit(S).inertia_)",
    "impute data.csv -k 2 -o out.csv": "from sklearn.impute import SimpleImputer\n"
    'pd.DataFrame(SimpleImputer().fit_transform(X)).to_csv("out.csv")',
}


def command(rng, _):
    matrix = replace(Matrix.draw(rng, 3e6, 1e9, ("tall",), ("polars",), 200), dtype="float64")
    words = str(rng.choice(list(COMMANDS)))
    yield f"{words.split()[0]} {matrix.rows}x{matrix.columns} {matrix.spectrum}"
    values = matrix.values().round(5)
    with tempfile.TemporaryDirectory() as name:
        folder, table = Path(name), matrix.contained(values)
        eigenlens.save(eigenlens.PCA(2, scale=True).fit(table), folder / "model.npz")
        (folder / "model.pickle").write_bytes(
            pickle.dumps(make_pipeline(StandardScaler(), PCA(2)).fit(table))
        )
        if words.startswith("impute"):
            values[np.random.default_rng(0).random(values.shape) < 0.03] = np.nan
        matrix.contained(values).with_columns(pl.all().fill_nan(None)).write_csv(
            folder / "data.csv"
        )
        launch = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        ours = partial(launch, [sys.executable, "-m", "eigenlens", *words.split()])
        yield Race(
            "", ours, {"script": partial(launch, [sys.executable, "-c", START + COMMANDS[words]])}
        )


FAMILIES = {"commands": (2, command)}
