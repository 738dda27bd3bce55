"""Races of whole commands, beside scripts of pandas and scikit-learn."""

import json
import pickle
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.cluster import KMeans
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
WRITE = 'pd.DataFrame({}).to_csv("out.csv", index=False)'
# Each script prints the key of our JSON that is checked.
PRINT = "import json; print(json.dumps({{{!r}: {}}}))"
COMMANDS = {
    "fit data.csv -k 2 --json": "model = PCA(2).fit(StandardScaler().fit_transform(X))\n"
    + PRINT.format("explained_variance_ratio", "model.explained_variance_ratio_.tolist()"),
    "transform model.npz data.csv -o out.csv": LOAD + WRITE.format("model.transform(X)"),
    "reconstruct model.npz data.csv -o out.csv": LOAD
    + WRITE.format("model.inverse_transform(model.transform(X))"),
    "outliers data.csv -k 2 --json": REDUCE
    + "spe = ((Z - model.inverse_transform(S)) ** 2).sum(1)\n"
    + "odd = (S**2 / model.explained_variance_).sum(1), spe\n"
    + PRINT.format("flagged", "[{'index': int(i)} for x in odd for i in x.argsort()[-20:]]"),
    "cluster data.csv -k 2 --clusters 4 --json": REDUCE
    + "from sklearn.cluster import KMeans\n"
    + PRINT.format("labels", "KMeans(4, n_init=10).fit_predict(S).tolist()"),
    "impute data.csv -k 2 -o out.csv": "from sklearn.impute import SimpleImputer\n"
    + WRITE.format("SimpleImputer().fit_transform(X)"),
}
ODD_ROW = 3


def is_right(name, values, gaps, folder, printed):
    """Whether either side's output agrees with an SVD of the standardised `values`."""
    mean, spreads = values.mean(axis=0), values.std(axis=0)
    standard = (values - mean) / spreads
    left, singular, axes = np.linalg.svd(standard, full_matrices=False)
    scores = left[:, :2] * singular[:2]
    if name == "fit":
        shares = singular[:2] ** 2 / standard.size
        return np.allclose(json.loads(printed)["explained_variance_ratio"], shares, rtol=1e-8)
    if name == "outliers":
        return ODD_ROW in [row["index"] for row in json.loads(printed)["flagged"]]
    if name == "cluster":
        labels = KMeans(4, n_init=10, random_state=0).fit_predict(scores)
        ours, best = (
            sum((each == at).sum() * standard[each == at].var(axis=0).sum() for at in range(4))
            for each in (np.array(json.loads(printed)["labels"]), labels)
        )
        return ours <= 1.01 * best
    found = pl.read_csv(folder / "out.csv").to_numpy()
    if name == "transform":  # Up to signs, and to the divisor of the variance.
        return np.allclose(np.abs(found) / found.std(0), np.abs(scores) / scores.std(0), atol=1e-6)
    if name == "reconstruct":
        return np.allclose(found, scores @ axes[:2] * spreads + mean, atol=1e-6)
    misses = (found - values) / spreads  # Fills may do little worse than the columns' means.
    return (
        not misses[~gaps].round(9).any() and (misses**2).sum() <= 1.2 * (standard[gaps] ** 2).sum()
    )


def command(rng, _):
    matrix = replace(Matrix.draw(rng, 3e6, 1e9, ("tall",), ("polars",), 200), dtype="float64")
    words = str(rng.choice(list(COMMANDS))).split()
    yield f"{words[0]} {matrix.rows}x{matrix.columns} {matrix.spectrum}"
    values = matrix.values().round(5)
    if words[0] == "outliers":
        values[ODD_ROW, 0] += 50
    gaps = np.random.default_rng(0).random(values.shape) < 0.03 * (words[0] == "impute")
    with tempfile.TemporaryDirectory() as name:
        folder, table = Path(name), matrix.contained(values)
        eigenlens.save(eigenlens.PCA(2, scale=True).fit(table), folder / "model.npz")
        (folder / "model.pickle").write_bytes(
            pickle.dumps(make_pipeline(StandardScaler(), PCA(2)).fit(table))
        )
        table = matrix.contained(np.where(gaps, np.nan, values))
        table.with_columns(pl.all().fill_nan(None)).write_csv(folder / "data.csv")
        launch = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        yield Race(
            "",
            partial(launch, [sys.executable, "-m", "eigenlens", *words]),
            {"script": partial(launch, [sys.executable, "-c", START + COMMANDS[" ".join(words)]])},
            lambda process: is_right(words[0], values, gaps, folder, process.stdout),
        )


FAMILIES = {"commands": (2, command)}
