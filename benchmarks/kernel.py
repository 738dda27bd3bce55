"""Kernel PCA: exact fits, transform, long data, landmarks and denoising."""

import time
from functools import partial

import numpy as np
from scipy.linalg import eigh
from sklearn.decomposition import PCA, KernelPCA
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import rbf_kernel

import eigenlens
from benchmarks.measure import peaks_in_new_process
from benchmarks.scaling import compare, process
from tests.datasets import decaying, mnist

FIT = """
import json, sys, eigenlens, numpy
data, landmarks = numpy.load(sys.argv[1]), int(sys.argv[2]) or None
model = eigenlens.KernelPCA(10, kernel="rbf", gamma="median", n_landmarks=landmarks).fit(data)
facts = {"converged": model.certificate_.converged, "passes": model.certificate_.passes}
print(json.dumps({"certificate": facts}))
"""


def median_gamma(data):
    return eigenlens.KernelPCA(1, kernel="rbf", gamma="median").fit(data[:900]).gamma_


def models(gamma):
    shared = {"n_components": 10, "kernel": "rbf", "gamma": gamma}
    return {
        "eigenlens": eigenlens.KernelPCA(**shared),
        "scikit-learn arpack": KernelPCA(**shared, eigen_solver="arpack"),
    }


def fits(gamma, data):
    return {name: lambda m=m: m.fit(data).eigenvalues_ for name, m in models(gamma).items()}


def exact_case(data, repeats):
    training, new = data[:10_000], data[10_000:20_000]
    gamma = median_gamma(training)
    calls = fits(gamma, training)
    exact = calls["scikit-learn arpack"]()
    compare({f"fit, {name}": call for name, call in calls.items()}, exact, repeats)
    for name, peak in peaks_in_new_process(partial(fits, gamma), training, list(calls)).items():
        print(f"  {'peak, ' + name:44}{peak / 1e6:8.0f} MB")
    fitted = {name: model.fit(training) for name, model in models(gamma).items()}
    calls = {
        f"transform of 10,000 new rows, {name}": lambda m=model: np.abs(m.transform(new)).sum(0)
        for name, model in fitted.items()
    }
    compare(calls, np.abs(fitted["scikit-learn arpack"].transform(new)).sum(0), repeats)


def narrow(_, repeats):
    """KernelPCA(10), RBF, 10,000 x 50. Targets: 3x in half the memory; transform 2x."""
    exact_case(decaying(20_000, 50), repeats)


def digits(_, repeats):
    """KernelPCA(10), RBF, 10,000 x 784 of MNIST. Targets as for kernel-50."""
    exact_case(mnist()[:20_000] / 255, repeats)


def wide(_, repeats):
    """KernelPCA(10), RBF, 10,000 x 784 with no empty column. Targets as for kernel-50."""
    exact_case(decaying(20_000, 784), repeats)


def long(folder, _):
    """An exact KernelPCA(10), RBF, 50,000 x 50, as a whole process. Target: 2 GB."""
    np.save(path := folder / "long.npy", decaying(50_000, 50))
    process("eigenlens", ["-c", FIT, path, 0])


def by_landmarks(gamma, data, seed=0):
    def ours():
        model = eigenlens.KernelPCA(10, kernel="rbf", gamma=gamma, n_landmarks=1000)
        return model.set_params(random_state=seed).fit(data).eigenvalues_

    def theirs():
        features = Nystroem(gamma=gamma, n_components=1000, random_state=seed).fit_transform(data)
        return PCA(10).fit(features).singular_values_ ** 2

    return {"eigenlens": ours, "scikit-learn Nystroem + PCA": theirs}


def landmarks(folder, repeats):
    """1,000 landmarks on 1,000,000 x 20. Targets: 2 GB; faster, and closer at 30,000 rows."""
    data = decaying(1_000_000, 20)
    gamma = median_gamma(data)
    np.save(path := folder / "million.npy", data)
    process("eigenlens, as a whole process", ["-c", FIT, path, 1000])
    calls = by_landmarks(gamma, data)
    print("  The errors in the next two lines are distances from eigenlens's own values.")
    compare(calls, calls["eigenlens"](), min(repeats, 3))
    samples = {"decaying": data, "flat": decaying(30_000, 20, power=0), "MNIST": mnist() / 255}
    for title, sample in samples.items():
        sample, gamma = sample[:30_000], median_gamma(sample)
        exact = models(gamma)["eigenlens"].fit(sample).eigenvalues_
        for name in calls:
            found = [by_landmarks(gamma, sample, seed)[name]() for seed in range(3)]
            errors = ", ".join(f"{np.abs(values / exact - 1).max():.2e}" for values in found)
            print(f"  30,000 rows, {title}, {name}: errors {errors} from three seeds", flush=True)


def ridge_errors(model, training, noisy, clean):
    """scikit-learn's pre-image, for a range of ridges at the cost of one."""
    scores = model.fit_transform(training)
    values, vectors = eigh(rbf_kernel(scores, gamma=model.gamma))
    new = rbf_kernel(model.transform(noisy), scores, gamma=model.gamma) @ vectors
    targets = vectors.T @ training
    return {
        ridge: np.mean(((new / (values + ridge)) @ targets - clean) ** 2)
        for ridge in 10.0 ** np.arange(-9, 2, 0.5)
    }


def denoising(_, __):
    """Mean squared error on 500 held-out MNIST digits with noise, from 3,000 training digits."""
    digits, rng = mnist() / 255, np.random.default_rng(0)
    clean = digits[60_000:60_500]
    for noise, noisy_training, count in [
        (0.25, 0, 32),
        (0.25, 0, 256),
        (0.5, 0, 32),
        (0.5, 0, 256),
        (0.25, 1, 32),
        (0.25, 1, 256),
    ]:
        training = digits[:3000] + noisy_training * noise * rng.standard_normal((3000, 784))
        noisy = clean + noise * rng.standard_normal(clean.shape)
        gamma = median_gamma(training)
        errors, start = {}, time.perf_counter()
        for name, model in [
            ("eigenlens", eigenlens.KernelPCA(count, kernel="rbf", gamma=gamma)),
            ("linear PCA", eigenlens.PCA(count)),
        ]:
            rebuilt = model.fit(training).inverse_transform(model.transform(noisy))
            errors[name] = np.mean((rebuilt - clean) ** 2)
        taken = time.perf_counter() - start
        peer = KernelPCA(count, kernel="rbf", gamma=gamma, fit_inverse_transform=True)
        tried = ridge_errors(peer, training, noisy, clean)
        peer.set_params(alpha=min(tried, key=tried.get)).fit(training)
        rebuilt = peer.inverse_transform(peer.transform(noisy))
        errors[f"scikit-learn (alpha {peer.alpha:.0e})"] = np.mean((rebuilt - clean) ** 2)
        found = ", ".join(f"{name} {error:.4f}" for name, error in errors.items())
        kind = "noisy" if noisy_training else "clean"
        print(f"  noise {noise}, {kind} training, k={count}: {found} ({taken:.1f} s)", flush=True)


KERNEL_CASES = {
    "kernel-50": narrow,
    "kernel-mnist": digits,
    "kernel-784": wide,
    "kernel-50000": long,
    "kernel-landmarks": landmarks,
    "kernel-denoising": denoising,
}
