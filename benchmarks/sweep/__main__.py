"""Run the sweep, and sum it up."""

import argparse
import compileall
import os
import re
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

import eigenlens
from benchmarks.sweep import commands, linear, others
from benchmarks.sweep.race import WAITED, run

FAMILIES = linear.FAMILIES | others.FAMILIES | commands.FAMILIES
PLANNER_SLACK = 1.2
AVX2 = {
    "OPENBLAS_CORETYPE": "Haswell",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def cases(seed, rounds, most_cells):
    """Each case's family, its name, and what yields its race."""
    for index, (family, (weight, make)) in enumerate(FAMILIES.items()):
        for number in range(weight * rounds):
            steps = make(np.random.default_rng([seed, index, number]), most_cells)
            yield family, f"{family} #{number} {next(steps)}", steps


def line(outcome):
    planner = f"  {outcome.route} is {outcome.planner:.2f}x faster" * (
        outcome.planner > PLANNER_SLACK
    )
    return (
        f"{outcome.ratio:6.2f}x {1000 * outcome.ours:9.3f} ms  {outcome.name}, "
        f"against {outcome.peer}{planner}{'' if outcome.right else '  INACCURATE'}"
    )


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(list(values)))))


def summarise(outcomes, routes):
    print(f"\n{'':24}{'cases':>6}{'fastest':>9}{'default':>9}{'under 1x':>10}{'least':>7}")
    groups = {family: [each for each in outcomes if each.family == family] for family in FAMILIES}
    fits = groups["PCA"] + groups["PCA, large"]
    for name, some in (("PCA", fits), ("all", outcomes)):
        groups[f"{name}, peer from {WAITED} s"] = [each for each in some if each.best >= WAITED]
        groups[f"{name}, the rest"] = [each for each in some if each.best < WAITED]
    for name, group in groups.items():
        if ratios := [each.ratio for each in group]:
            default = geometric_mean(each.default / each.ours for each in group)
            under = sum(ratio < 1 for ratio in ratios)
            print(
                f"{name:24}{len(group):6}{geometric_mean(ratios):9.2f}"
                f"{default:9.2f}{under:10}{min(ratios):7.2f}"
            )
    print("\nThe worst:", *map(line, sorted(outcomes, key=lambda each: each.ratio)[:10]), sep="\n")
    if routes:
        planned = [each.planner for each in fits]
        within, worst = sum(each <= PLANNER_SLACK for each in planned), max(planned, default=1)
        print(f"The planner is within 20% in {within} of {len(planned)}; at worst {worst:.2f}x.")
    print(f"Inaccurate: {sum(not each.right for each in outcomes)} of ours.", end=" ")
    print(f"No peer was accurate in {sum(each.peer.endswith('~') for each in outcomes)}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=5, help="each draws 42 cases")
    parser.add_argument("--cells", type=float, default=2e8, help="in the largest matrix")
    parser.add_argument("--only", default="", help="run the cases whose names match this pattern")
    parser.add_argument("--routes", action="store_true", help="time the routes not taken too")
    parser.add_argument("--avx2", action="store_true", help="hold BLAS and Numba to AVX2")
    arguments, outcomes = parser.parse_args(), []
    if arguments.avx2 and not AVX2.items() <= os.environ.items():  # They are read on import.
        again = [sys.executable, "-m", "benchmarks.sweep", *sys.argv[1:]]
        sys.exit(subprocess.run(again, env=os.environ | AVX2).returncode)
    blas = {each["architecture"] for each in threadpool_info() if "architecture" in each}
    print(f"BLAS: {', '.join(blas)}. Numba: {os.environ.get('NUMBA_CPU_NAME', 'native')}.")
    compileall.compile_dir(Path(eigenlens.__file__).parent, quiet=1)  # As an install does.
    warnings.simplefilter("ignore")
    for family, name, steps in cases(arguments.seed, arguments.rounds, arguments.cells):
        if re.search(arguments.only, name):
            race = next(steps)
            race.name = f"{name} {race.name}".strip()
            if outcome := run(family, race, arguments.routes):
                print(line(outcome), flush=True)
                outcomes.append(outcome)
        steps.close()
    summarise(outcomes, arguments.routes)


if __name__ == "__main__":
    main()
