"""Faces, clusters and reports."""

from functools import partial

import numpy as np
import polars as pl
from sklearn.cluster import KMeans

import eigenlens
from benchmarks import commands
from benchmarks.measure import seconds
from tests.datasets import SHARED, decaying, mnist, orl, scenes


def faces(_, repeats):
    """ORL, trained on photographs 1-5 and tested on 6-10. Targets: 83% at k=15, 88% at k=50."""
    images, people, numbers = orl()
    known = numbers <= 5
    for count in (15, 50):
        model = eigenlens.Eigenfaces(count)
        time = np.median(
            [seconds(partial(model.fit, images[known], people[known])) for _ in range(repeats)]
        )
        found, others = model.match(images[~known]), model.predict(scenes(200))
        strangers = []
        for fold in range(4):
            some = known & (people % 4 != fold)
            without = eigenlens.Eigenfaces(count).fit(images[some], people[some])
            strangers += list(without.predict(images[people % 4 == fold]))
        print(
            f"  k={count}: fit {time:.2f} s; named {np.mean(found.answers == people[~known]):.1%}, "
            f"nearest {np.mean(found.names[:, 0] == people[~known]):.1%}; strangers rejected "
            f"{np.mean([isinstance(answer, str) for answer in strangers]):.1%}; scenes: not a face "
            f"{np.mean(others == 'not a face'):.1%}, unknown {np.mean(others == 'unknown'):.1%}"
        )


def cost(data, labels):
    members = (data[labels == label] for label in np.unique(labels))
    return sum(rows.var(axis=0, dtype=float).sum() * len(rows) for rows in members)


def clusters(_, repeats):
    """PCAKMeans beside KMeans on MNIST's pixels, in float32. Targets: 10x, under 1% more cost."""
    data = mnist().astype(np.float32) / 255
    for count in (10, 50):
        for starts, seeds in ((10, 1), (1, min(repeats, 5))):
            figures = []
            for seed in range(seeds):
                ours = eigenlens.PCAKMeans(count, n_init=starts, random_state=seed).fit(data)
                theirs = KMeans(count, n_init=starts, random_state=seed)
                times = [seconds(partial(model.fit, data)) for model in (ours, theirs)]
                figures.append([*times, cost(data, ours.labels_), cost(data, theirs.labels_)])
            own, other, own_cost, other_cost = np.mean(figures, axis=0)
            print(
                f"  {count} clusters, {starts} starts: {own:.2f} s against {other:.1f} s, ratio "
                f"{other / own:.1f}, cost {own_cost / other_cost - 1:+.2%}",
                flush=True,
            )


def reports(folder, repeats):
    """`fit --report` as a whole process. Targets: a small table in 3 s, MNIST in 15 MB."""
    data, million = SHARED / "data", folder / "million.parquet"
    table = pl.from_numpy(decaying(1_000_000, 20))
    table.with_columns(group=(pl.int_range(pl.len()) % 5).cast(pl.String) + "g").write_parquet(
        million
    )
    for path, *options in (
        [data / "penguins.csv"],
        [data / "airquality.csv"],
        [data / "gasoline_nir.csv"],
        [data / "orl_faces.zip"],
        [data / "mnist.npz", "--key", "x_train", "--label", "y_train"],
        [data / "pbmc3k_counts.npz"],
        [data / "eeg_eeglab.npz", "--method", "ica"],
        [million],
    ):
        page = folder / "report.html"
        command = ["-m", "eigenlens", "fit", path, *options, "--report", page]
        time = np.median([commands.seconds(command) for _ in range(min(repeats, 3))])
        print(f"  {path.name:20}{time:6.2f} s{page.stat().st_size / 1e6:6.1f} MB", flush=True)


APPLICATION_CASES = {"eigenfaces": faces, "clusters": clusters, "reports": reports}
