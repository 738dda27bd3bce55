"""Independent components beside scikit-learn and python-picard, and the Hebbian network."""

import warnings

import numpy as np
from sklearn import decomposition
from threadpoolctl import threadpool_limits

import eigenlens
from benchmarks.measure import seconds
from tests.datasets import SHARED, mnist
from tests.planted import mixture
from tests.scoring import exact_variances, gradient


def _race(data, fits, repeats):
    """Each fit gives a centre and an unmixing matrix. Peers get their better thread setting."""
    ours = None
    with warnings.catch_warnings(action="ignore"):
        for name, fit in fits.items():
            centre, unmixing = fit()
            times = []
            for threads in (None,) if ours is None else (None, 1):
                with threadpool_limits(threads):
                    times.append(np.median([seconds(fit) for _ in range(repeats)]))
            ours, reached = ours or min(times), gradient((data - centre) @ unmixing.T)
            print(
                f"  {name:40}{min(times):8.3g} s  gradient {reached:.1e}  "
                f"ratio {min(times) / ours:.1f}"
            )


def _fitting(model, data):
    return lambda: (model.fit(data).mean_, model.components_)


def planted(_, repeats):
    """200,000 x 64, half Laplace and half uniform, default settings. Target: 4x the faster."""
    data = mixture(200_000, "lu" * 32)[1]
    fits = {"eigenlens": _fitting(eigenlens.FastICA(), data)}
    for solver in ("svd", "eigh"):
        model = decomposition.FastICA(whiten_solver=solver, random_state=0)
        fits[f"scikit-learn, {solver} whitening"] = _fitting(model, data)
    _race(data, fits, repeats)


def eeg(_, repeats):
    """The EEG, 30,504 x 32 as float64, to a gradient of 1e-6, from three seeds. Target: 4x."""
    from picard import picard

    data = np.load(SHARED / "data/eeg_eeglab.npz")["X"].astype(float)

    def by_picard(seed):
        # Its gradient is half of ours.
        whitening, rotation, _ = picard(data.T, tol=5e-7, max_iter=5000, random_state=seed)
        return data.mean(axis=0), rotation @ whitening

    for seed in range(3):
        # scikit-learn stops on the step. This tolerance leaves a gradient a little above 1e-6.
        peer = decomposition.FastICA(
            tol=5e-10, max_iter=5000, whiten_solver="eigh", random_state=seed
        )
        fits = {
            f"eigenlens, seed {seed}": _fitting(
                eigenlens.FastICA(tol=1e-6, random_state=seed), data
            ),
            "python-picard": lambda seed=seed: by_picard(seed),
            "scikit-learn, eigh whitening": _fitting(peer, data),
        }
        _race(data, fits, repeats)


def hebbian(_, repeats):
    """Ten nodes on MNIST, default settings. Targets: 99.9% of the variance, eigenvalues to 1%."""
    images = mnist()
    with np.load(SHARED / "data/mnist.npz") as file:
        order = np.argsort(np.append(file["y_train"], file["y_test"]), kind="stable")
    exact = exact_variances(images, 10) * (1 - 1 / len(images))

    def streamed():
        model = eigenlens.HebbianPCA(10)
        for start in range(0, len(images), 500):
            model.partial_fit(images[start : start + 500])
        return model

    def fitting(data):
        return lambda: eigenlens.HebbianPCA(10).fit(data)

    cases = {
        "as stored": (fitting(images), 1),
        "times 1e6": (fitting(images * 1e6), 1e6),
        "times 1e-6": (fitting(images * 1e-6), 1e-6),
        "sorted by digit": (fitting(images[order]), 1),
        "one pass of partial_fit": (streamed, 1),
        "scikit-learn IncrementalPCA": (lambda: decomposition.IncrementalPCA(10).fit(images), 1),
    }
    for name, (fit, unit) in cases.items():
        model, taken = fit(), np.median([seconds(fit) for _ in range(repeats)])
        captured = (images @ model.components_.T).var(axis=0).sum() / exact.sum()
        off = np.abs(model.explained_variance_ / unit**2 / exact - 1).max()
        print(f"  {name:30}{taken:8.3g} s  captures {captured:.4%}, eigenvalues within {off:.3%}")


SOURCE_CASES = {"ica-planted": planted, "ica-eeg": eeg, "hebbian": hebbian}
