"""The cases. To add one, add a line to `CASES`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.decomposition import PCA

import eigenlens
from benchmarks.peers import PEERS, RPackage
from tests.datasets import decaying, iris, log_counts, mnist, orl_faces, ratings

OURS = "eigenlens"
SK, ARPACK, FULL = "scikit-learn", "scikit-learn arpack", "scikit-learn full"


@dataclass(frozen=True)
class Case:
    name: str
    load: Callable
    n_components: int | float | None
    peers: dict[str, float | None]
    """Names from `peers.PEERS`, each with the ratio that is aimed for, if any."""
    call: str = "fit"
    """Or "fit_transform", "transform", "transform one row" or "inverse_transform"."""

    def calls(self, data):
        """A call for each library in this process. Each returns its explained variances."""
        k = self.n_components
        if self.call != "fit":
            return {OURS: self._method(eigenlens.PCA(k), data), SK: self._method(PCA(k), data)}
        calls = {OURS: lambda: eigenlens.PCA(k).fit(data).explained_variance_}
        local = [name for name in self.peers if not isinstance(PEERS[name], RPackage)]
        return calls | {name: partial(PEERS[name], data, k) for name in local}

    def _method(self, model, data):
        model.fit(data)
        argument = data[:1] if self.call == "transform one row" else data
        if self.call == "inverse_transform":
            argument = model.transform(data)
        method = getattr(model, self.call.split()[0])
        return lambda: (method(argument), model.explained_variance_)[1]


def calls_of(name, data):
    return next(case for case in CASES if case.name == name).calls(data)


def digits(dtype=float):
    return (mnist() / 255).astype(dtype, copy=False)


CASES = [
    Case("tall", digits, 50, {SK: 1.3, "intelex": None}),
    Case("tall-uint8", mnist, 50, {SK: 2}),
    Case("tall-float32", lambda: digits(np.float32), 50, {SK: 1.1, "intelex": None, "faiss": None}),
    Case("narrow", lambda: decaying(2_000_000, 20), 2, {SK: 2}),
    Case("square", lambda: decaying(20_000, 5_000), 50, {SK: 2, ARPACK: 5, "fbpca": None}),
    Case("wide", lambda: decaying(2_000, 50_000), 20, {SK: 2.5, ARPACK: None}),
    Case("faces", lambda: orl_faces().astype(float), 50, {SK: 4, FULL: None}),
    Case("newsgroups", lambda: log_counts("newsgroups"), 50, {SK: 5, "RSpectra": 2, "irlba": None}),
    Case("pbmc3k", lambda: log_counts("pbmc3k"), 50, {SK: 3, "RSpectra": 2, "irlba": None}),
    Case("ratings", lambda: ratings(200_000, 17_770, 20_000_000), 50, {SK: 8, "RSpectra": None}),
    Case("small", iris, 2, {SK: 2}),
    Case("small-one-row", iris, 2, {SK: 2}, "transform one row"),
    Case("mnist-all", digits, None, {SK: None, FULL: None}),
    Case("mnist-95", digits, 0.95, {SK: None}),
    Case("flat-tall", lambda: decaying(15_000, 900, power=0), 2, {SK: None}),
    Case("sparse-small", lambda: ratings(1_500, 3_000, 45_000), 2, {SK: None}),
    Case("tall-fit-transform", digits, 50, {SK: None}, "fit_transform"),
    Case("tall-transform", digits, 50, {SK: None}, "transform"),
    Case("tall-inverse", digits, 50, {SK: None}, "inverse_transform"),
    Case("newsgroups-transform", lambda: log_counts("newsgroups"), 50, {SK: None}, "transform"),
]
