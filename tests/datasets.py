"""Real and generated matrices for the benchmarks and tests."""

import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.datasets import load_sample_images

import eigenlens

SHARED = Path(os.environ.get("EIGENLENS_SHARED", Path(__file__).parents[2] / "shared"))


def mnist():
    """All 70,000 digits as uint8 rows, the 60,000 training images first."""
    with np.load(SHARED / "data/mnist.npz") as file:
        return np.concatenate([file["x_train"], file["x_test"]]).reshape(-1, 784)


def orl_faces():
    """400 photographs as uint8 rows."""
    with zipfile.ZipFile(SHARED / "data/orl_faces.zip") as file:
        return np.stack([np.frombuffer(file.read(name)[14:], np.uint8) for name in file.namelist()])


def log_counts(name):
    """log(1 + count) of "newsgroups" or "pbmc3k", as float64 CSR."""
    return sp.csr_matrix(sp.load_npz(SHARED / f"data/{name}_counts.npz"), dtype=float).log1p()


def iris():
    return np.loadtxt(SHARED / "data/iris.csv", delimiter=",", skiprows=1, usecols=range(4))


def decaying(rows, columns, power=1.0, seed=0):
    """Gaussian rows whose variances fall as `1 / i ** power` along random axes, plus a mean."""
    rng = np.random.default_rng(seed)
    size = min(rows, columns)
    axes = np.linalg.qr(rng.standard_normal((columns, size)))[0].T
    axes *= np.arange(1, size + 1)[:, None] ** (-power / 2)
    data = rng.standard_normal((rows, size)) @ axes
    data += rng.standard_normal(columns) * data[:1000].std()
    return data


def ratings(users, items, entries, seed=0):
    """Ratings from 1 to 5, with skewed activity and popularity, and 64 groups of taste."""
    rng = np.random.default_rng(seed)
    activity = rng.lognormal(0, 0.8, users)
    popularity = 1 / (np.arange(items) + 30.0)
    counts = rng.multinomial(entries, activity / activity.sum())
    blocks = []
    for group in np.array_split(counts, 64):
        taste = popularity * rng.lognormal(0, 0.7, items)
        indices = rng.choice(items, group.sum(), p=taste / taste.sum()).astype(np.int32)
        indptr = np.append(0, group.cumsum()).astype(np.int32)
        blocks.append(sp.csr_matrix((np.ones(len(indices)), indices, indptr), (len(group), items)))
    matrix = sp.vstack(blocks, format="csr")[rng.permutation(users)][:, rng.permutation(items)]
    matrix.sum_duplicates()
    matrix.data[:] = rng.choice([1, 2, 3, 4, 5], matrix.nnz, p=[0.05, 0.1, 0.29, 0.33, 0.23])
    return matrix


def held_out_jester(seed=0):
    """The ratings, and the same with a tenth of them hidden."""
    with np.load(SHARED / "data/jester5k.npz") as file:
        truth = file["X"]
    known, given = truth.copy(), np.flatnonzero(~np.isnan(truth))
    known.flat[np.random.default_rng(seed).choice(given, len(given) // 10, replace=False)] = np.nan
    return truth, known


def masked_references():
    """Each of R's cases: its table's name, the complete table, the one with gaps, k, its errors."""
    for name in ("wine", "metabolites"):
        answer = json.loads((SHARED / f"reference/impute_{name}.json").read_text())
        table = pd.read_csv(SHARED / "data" / answer["data"])[answer["columns"]]
        truth = ((table - table.mean()) / table.std() if name == "wine" else table).to_numpy(float)
        for case in answer["cases"]:
            known = truth.copy()
            known[case["mask_rows"], case["mask_cols"]] = np.nan
            errors = {method: found["rmse"] for method, found in case["methods"].items()}
            yield f"{name}, {case['fraction']:.0%}", truth, known, answer["n_components"], errors


def tennessee(name):
    return pd.read_csv(SHARED / f"data/tennessee_eastman/{name}.csv")


def orl():
    """The photographs, each one's person from 1 to 40, and its number from 1 to 10."""
    images = eigenlens.read(SHARED / "data/orl_faces.zip").values.reshape(400, 112, 92)
    return images, np.repeat(np.arange(1, 41), 10), np.tile(np.arange(1, 11), 40)


def scenes(count):
    """Random cuts from scikit-learn's two sample photographs, which show no face."""
    rng, pictures = np.random.default_rng(0), load_sample_images().images
    corners = zip(rng.integers(92, 340, count), rng.random(count), rng.random(count), strict=True)
    return [
        pictures[at % 2][int(y * (427 - side)) :, int(x * (640 - side)) :][:side, :side]
        for at, (side, y, x) in enumerate(corners)
    ]
