"""Compress scikit-learn's handwritten digits, and remove noise from them."""

import numpy as np
from sklearn.datasets import load_digits

import eigenlens as el

digits = load_digits().data


def error(rebuilt):
    return np.sqrt(np.mean((rebuilt - digits) ** 2))


for share in (0.5, 0.8, 0.95):
    model = el.PCA(share).fit(digits)
    scores = model.transform(digits)
    size = (scores.size + model.components_.size + model.mean_.size) / digits.size
    print(f"{share:.0%} of the variance takes {size:.0%} of the numbers", end=", ")
    print(f"with an error of {error(model.inverse_transform(scores)):.2f}")

noisy = digits + np.random.default_rng(0).normal(0, 4, digits.shape)
model = el.PCA("auto").fit(noisy)
cleaned = model.inverse_transform(model.transform(noisy))
print(f"Noise: {error(noisy):.2f}, and {error(cleaned):.2f} from {model.n_components_} components")
el.plot.reconstructions(model, noisy, shape=(8, 8)).figure.savefig("digits.png")
print("Wrote digits.png")
