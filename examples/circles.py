"""Kernel PCA separates two rings, which no straight axis can."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_circles

import eigenlens as el

points, ring = make_circles(600, noise=0.05, factor=0.3, random_state=0)
figure, panels = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
for model, ax in zip((el.PCA(2), el.KernelPCA(2, kernel="rbf", gamma=5)), panels, strict=True):
    first = model.fit_transform(points)[:, 0]
    agreement = np.mean((first > np.median(first)) == ring)
    print(f"{type(model).__name__}: one cut sorts {max(agreement, 1 - agreement):.0%} rightly")
    el.plot.scores(model, points, color=ring, ellipses=False, ax=ax).set_title(type(model).__name__)
figure.savefig("circles.png")
print("Wrote circles.png")
