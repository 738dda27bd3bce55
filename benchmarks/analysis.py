"""The analyst's questions, scored on planted answers and timed."""

from collections import defaultdict
from functools import partial

import numpy as np
from sklearn import decomposition
from threadpoolctl import threadpool_limits

import eigenlens
from benchmarks.measure import seconds
from tests.datasets import decaying, log_counts, mnist, tennessee
from tests.planted import NOISES, SHAPES, planted_cases
from tests.scoring import SEED, coverage, false_alarms


def choose_k(_, repeats):
    """How often each rule finds a planted rank. Targets: 90%, and no single rule doing better."""
    right = defaultdict(lambda: defaultdict(list))
    for rank, rounds in ((None, 5 * repeats), (0, repeats)):
        for case in planted_cases(rounds, SEED, rank):
            choice = eigenlens.choose_k(case.data, case.scale)
            for rule, count in ({"recommended": choice.k} | choice.rules).items():
                for group in (case.noise, "any") if case.rank else ("noise alone",):
                    right[rule][group].append(count == case.rank)
    groups = [*NOISES, "any", "noise alone"]
    print(f"  {'':18}" + "".join(f"{group:>14}" for group in groups))
    print(f"  {'cases':18}" + "".join(f"{len(right['minka'][group]):14}" for group in groups))
    for rule, found in right.items():
        print(f"  {rule:18}" + "".join(f"{np.mean(found[group]):14.1%}" for group in groups))
    rng = np.random.default_rng(SEED)
    for rank, share in ((None, 0.05), (None, 0.2), (0, 0.2)):
        hits = []
        for case in planted_cases(repeats, SEED, rank, SHAPES[:5]):
            data = np.where(rng.random(case.data.shape) < share, np.nan, case.data)
            hits.append(eigenlens.choose_k(data, case.scale).k == case.rank)
        kind = "planted" if rank is None else "noise alone"
        print(f"  {share:.0%} of cells missing, {kind}: {np.mean(hits):.1%} of {len(hits)}")


def auto_cost(_, repeats):
    """The time of PCA("auto"), beside that of the count that it arrives at."""
    cases = {
        "200,000 x 50": lambda: decaying(200_000, 50),
        "MNIST": mnist,
        "20,000 x 5,000": lambda: decaying(20_000, 5000),
        "newsgroups": lambda: log_counts("newsgroups"),
    }
    for name, make in cases.items():
        data = make()
        count = eigenlens.PCA("auto").fit(data).n_components_
        auto, given = (
            np.median([seconds(partial(eigenlens.PCA(k).fit, data)) for _ in range(repeats)])
            for k in ("auto", count)
        )
        whole = seconds(partial(eigenlens.choose_k, data))
        print(
            f"  {name:16}k={count:<4}auto {auto:.3g} s, given {given:.3g} s; choose_k {whole:.3g} s"
        )


def stability(_, repeats):
    """Coverage of 95% intervals; and 200 draws on 100,000 x 50. Target: 5x a scikit-learn loop."""

    def laplace(rng, shape):
        return rng.laplace(0, 0.5**0.5, shape)

    spectrum = [16, 8, 4, *[1] * 7]
    for name, rows, options in (
        ("50 rows", 50, {}),
        ("300 rows", 300, {}),
        ("300 rows, standardised", 300, {"scale": True}),
        ("300 rows, Laplace", 300, {"draw": laplace}),
        ("10,000 rows, in groups", 10_000, {}),
    ):
        shares = coverage(rows, spectrum, 3, 100 * repeats, **options)
        print("  {:26}eigenvalues {:.1%}, loadings {:.1%}, angles {:.1%}".format(name, *shares))
    data, rng = decaying(100_000, 50), np.random.default_rng(0)

    def loop(count):
        for _ in range(200):
            decomposition.PCA(count).fit(data[rng.integers(len(data), size=len(data))])

    for count in (5, 50):
        call = partial(eigenlens.stability, eigenlens.PCA(count).fit(data), data)
        ours = np.median([seconds(call) for _ in range(repeats)])
        theirs = seconds(partial(loop, count))
        with threadpool_limits(1):
            theirs = min(theirs, seconds(partial(loop, count)))
        print(f"  k={count}: {ours:.3g} s, scikit-learn {theirs:.3g} s, ratio {theirs / ours:.1f}")


def monitor(_, repeats):
    """Alarms at alpha 0.01. Targets on Tennessee Eastman, k=11: under 4% false, 95% detected."""
    even, uneven = [30, 20, 10, *[1] * 17], [30, 20, 10, *(3 / np.arange(1, 18))]
    for rows, name, variances in (
        *((n, "even noise", even) for n in (40, 200, 1000, 10_000)),
        *((n, "uneven noise", uneven) for n in (200, 10_000)),
        (60, "of 300 columns", [300, 200, 100, *[1] * 297]),
    ):
        rates = false_alarms(rows, variances, 3, 30 * repeats)
        line = "  {:>6,} rows, {:16}new: T² {:.2%}, SPE {:.2%}; own: T² {:.2%}, SPE {:.2%}"
        print(line.format(rows, name, *rates))
    watch = eigenlens.monitor(eigenlens.PCA(11, scale=True).fit(tennessee("d00")), tennessee("d00"))
    normal = watch.check(tennessee("d00_te"))
    t2, spe = np.mean(normal.t2 > normal.t2_limit), np.mean(normal.spe > normal.spe_limit)
    print(f"  Tennessee Eastman, normal: T² {t2:.1%}, SPE {spe:.1%}")
    for fault in (1, 2, 4, 6, 7):
        print(
            f"  fault {fault}: {watch.check(tennessee(f'd0{fault}_te')).flagged[160:].mean():.1%}"
        )


ANALYSIS_CASES = {
    "choose-k": choose_k,
    "auto-cost": auto_cost,
    "stability": stability,
    "monitor": monitor,
}
