"""The models in the folders format-1 and format-2, and what was asked of each when it was saved.

`python -m tests.modelfile.released FOLDER` writes such a folder with the installed eigenlens.
"""

import sys
from pathlib import Path

import numpy as np

import eigenlens as el

_TURNS = np.arange(240.0).reshape(60, 4)
ROWS = np.sin(_TURNS**2) ** 3 @ np.triu(np.ones((4, 4))) * [1, 2, 3, 4] + 5
OLD, NEW = ROWS[:40], ROWS[40:]
GAPPY = np.where(_TURNS[:40] % 7 == 0, np.nan, OLD)
WEIGHTS = 1.1 + np.cos(np.arange(40))
FACES = 100 + 50 * np.sin(np.arange(3 * 30.0) ** 2).reshape(3, 6, 5).repeat(4, axis=0)
FACES += 10 * np.cos(np.arange(360.0) ** 2).reshape(12, 6, 5)

FITS = {
    "ddof": lambda: el.PCA(2, ddof=2, scale=True, whiten=True).fit(OLD),
    "weights": lambda: el.PCA(2).fit(OLD, sample_weight=WEIGHTS),
    "auto": lambda: el.PCA("auto").fit(OLD.astype(np.float32)),
    "monitor": lambda: el.monitor(el.PCA(2, scale=True).fit(OLD), OLD),
    "svd": lambda: el.TruncatedSVD(2, scale=True).fit(OLD),
    "svd-weights": lambda: el.TruncatedSVD(2).fit(OLD, sample_weight=WEIGHTS / 100),
    "edited": lambda: el.PCA(2).fit(OLD).set_params(ddof=0),
    "incremental": lambda: el.IncrementalPCA(2, ddof=2).partial_fit(OLD[:9]).partial_fit(OLD[9:]),
    "gaps": lambda: el.ProbabilisticPCA(2, scale=True).fit(GAPPY),
    "linear": lambda: el.KernelPCA(2, scale=True).fit(OLD),
    "rbf": lambda: el.KernelPCA(2, kernel="rbf", gamma="median", scale=True).fit(OLD),
    "landmarks": lambda: el.KernelPCA(2, kernel="poly", n_landmarks=8).fit(OLD),
    "ica": lambda: el.FastICA(2, fun="logcosh", fun_args={"alpha": 1.5}, scale=True).fit(OLD),
    "hebbian": lambda: el.HebbianPCA(2).partial_fit(OLD),
    "kmeans": lambda: el.PCAKMeans(2, 2).fit(OLD, sample_weight=WEIGHTS),
    "faces": lambda: el.Eigenfaces(3).fit(FACES, np.repeat(list("ABC"), 4)),
}


def answers(name, model):
    """Numbers that a model gives. It may be continued in place."""
    new = FACES[::-1] * 0.9 if name == "faces" else NEW
    scores = model.transform(new)
    found = {"scores": scores, "rebuilt": model.inverse_transform(scores)}
    for attribute in ("explained_variance_", "explained_variance_ratio_", "singular_values_"):
        found[attribute] = getattr(model, attribute, 0)
    if name == "monitor":
        check = model.check(new)
        found |= {"t2": check.t2, "spe": check.spe, "limits": [check.t2_limit, check.spe_limit]}
    elif name == "faces":
        found["distances"] = model.match(new).distances
    elif hasattr(model, "score"):
        found["score"] = model.score(new)
    if hasattr(model, "partial_fit"):
        found["continued"] = model.partial_fit(new).transform(new)
    return {f"{name}/{key}": value for key, value in found.items()}


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir()
    expected = {}
    for name, fit in FITS.items():
        el.save(fit(), folder / f"{name}.npz")
        expected |= answers(name, el.load(folder / f"{name}.npz"))
    np.savez_compressed(folder / "answers.npz", **expected)
