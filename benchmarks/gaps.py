"""Probabilistic PCA: Jester beside its peers, R's imputations, and 100 million ratings."""

import subprocess
import sys

import numpy as np
import scipy.sparse as sp

import eigenlens
from benchmarks.commands import LAUNCHER
from benchmarks.measure import seconds
from tests.datasets import held_out_jester, masked_references, ratings
from tests.scoring import error

FIT_RATINGS = """
import sys, time, eigenlens, numpy, scipy.sparse
known, held = scipy.sparse.load_npz(sys.argv[1]), numpy.load(sys.argv[2])
start = time.perf_counter()
model = eigenlens.ProbabilisticPCA(10, unstored="missing").fit(known)
taken = time.perf_counter() - start
misses = model.predict_cells(known, held["rows"], held["columns"]) - held["values"]
means = model.mean_[held["columns"]] - held["values"]
print(f"  fit {taken:.1f} s; {model.certificate_}; held-out error {(misses**2).mean() ** 0.5:.4f}, "
      f"and {(means**2).mean() ** 0.5:.4f} by column means")
"""


def judged(mean, covariance, known):
    """The log-likelihood and the filled table of any Gaussian, row by row with LAPACK."""
    total, filled = 0.0, known.astype(float)
    for row in filled:
        seen = ~np.isnan(row)
        inner, centred = covariance[np.ix_(seen, seen)], row[seen] - mean[seen]
        pull = np.linalg.solve(inner, centred)
        total -= (seen.sum() * np.log(2 * np.pi) + np.linalg.slogdet(inner)[1] + centred @ pull) / 2
        row[~seen] = mean[~seen] + covariance[np.ix_(~seen, seen)] @ pull
    return total, filled


def jester(_, repeats):
    """Jester, 5,000 x 100, k=10, a tenth held out. Targets: error 4.02; 10x both peers."""
    import ppca
    import ppca_rs

    truth, single = held_out_jester()
    known = single.astype(float)

    def ours(data, **given):
        model = eigenlens.ProbabilisticPCA(10, ddof=0, **given).fit(data)
        return model.mean_, model.get_covariance()

    def rust(steps):
        trainer = ppca_rs.PPCATrainer(ppca_rs.Dataset(known))
        model = trainer.train(state_size=10, n_iters=steps, quiet=True)
        noise = model.isotropic_noise**2 * np.eye(100)
        return model.mean.ravel(), model.transform @ model.transform.T + noise

    def cpp():
        model = ppca.PPCA(10, random_state=0)
        model.fit(known)
        return np.ravel(model.mean_), model.get_covariance()

    calls = {
        "eigenlens, float32 as stored": lambda: ours(single),
        "eigenlens, float64": lambda: ours(known),
        "ppca-rs, 20 steps": lambda: rust(20),
        "ppca-rs, 200 steps": lambda: rust(200),
        "ppca-py": cpp,
    }
    fits, times = {name: call() for name, call in calls.items()}, {name: [] for name in calls}
    for _ in range(repeats):
        for name, call in calls.items():
            if sum(times[name]) < 15:
                times[name].append(seconds(call))
    first = np.median(next(iter(times.values())))
    for name, fit in fits.items():
        likelihood, filled = judged(*fit, known)
        taken = np.median(times[name])
        print(
            f"  {name:30}{taken:8.3g} s  log-likelihood {likelihood:.3f}  "
            f"error {error(filled, truth, known):.4f}  ratio {taken / first:.1f}"
        )
    print(f"  column means: error {error(np.nanmean(known, axis=0), truth, known):.4f}")


def references(_, __):
    """Errors on the cells that pcaMethods imputed. Target: within 2% of its ppca."""
    for name, truth, known, count, errors in masked_references():
        model = eigenlens.ProbabilisticPCA(count).fit(known)
        held, raw = (error(model.impute(known, clip=clip), truth, known) for clip in (True, False))
        best = min(errors, key=errors.get)
        theirs = f"ppca {errors['ppca']:.4f}; best {best} {errors[best]:.4f}"
        print(f"  {name:18}{held:.4f}; unclipped {raw:.4f}; {theirs}")


def big_ratings(folder, _):
    """480,189 x 17,770, 100 million ratings that follow ten tastes, k=10. Target: 3 GB."""
    data, rng = ratings(480_189, 17_770, 125_000_000), np.random.default_rng(0)
    users = np.repeat(np.arange(data.shape[0], dtype=np.int32), np.diff(data.indptr))
    values = 3.6 + rng.normal(0, 0.3, data.shape[1])[data.indices] + rng.normal(0, 0.7, data.nnz)
    for strength in 0.4 * 0.85 ** np.arange(10):
        tastes, traits = (rng.standard_normal(size) for size in data.shape)
        values += strength * tastes[users] * traits[data.indices]
    values = values.round().clip(1, 5)
    held = rng.random(data.nnz) < 0.01
    np.savez(folder / "held.npz", rows=users[held], columns=data.indices[held], values=values[held])
    known = sp.csr_array((values[~held], (users[~held], data.indices[~held])), data.shape)
    sp.save_npz(folder / "known.npz", known, compressed=False)
    print(f"  {known.nnz:,} known and {held.sum():,} held out", flush=True)
    del data, users, values, known
    script = [sys.executable, "-c", FIT_RATINGS, folder / "known.npz", folder / "held.npz"]
    command = [sys.executable, "-c", LAUNCHER, *script]
    line, peak = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    print(f"{line.decode()}; peak {int(peak) * 1024 / 1e6:,.0f} MB")


GAP_CASES = {"gaps-jester": jester, "gaps-references": references, "gaps-100m": big_ratings}
