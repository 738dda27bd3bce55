"""Run the benchmarks: `python -m benchmarks [CASE ...]`."""

import argparse
from collections import defaultdict
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse as sp
import sklearn
from threadpoolctl import ThreadpoolController, threadpool_info

import eigenlens
from benchmarks.analysis import ANALYSIS_CASES
from benchmarks.applications import APPLICATION_CASES
from benchmarks.cases import CASES, OURS, calls_of
from benchmarks.commands import COMMAND_CASES, run_command_case
from benchmarks.first_call import first_call
from benchmarks.gaps import GAP_CASES
from benchmarks.kernel import KERNEL_CASES
from benchmarks.measure import peaks_in_new_process, seconds, stored_bytes
from benchmarks.peers import PEERS, RPackage, Unavailable
from benchmarks.scaling import SCALING_CASES, run_scenario
from benchmarks.sources import SOURCE_CASES
from eigenlens.linalg.krylov import basis_size
from tests.scoring import exact_variances

# A contender that has used this many seconds on one thread setting is timed no further.
ENOUGH = 10
SCENARIOS = (
    SCALING_CASES | KERNEL_CASES | GAP_CASES | SOURCE_CASES | ANALYSIS_CASES | APPLICATION_CASES
)
SCENARIOS["first-call"] = first_call


@dataclass
class Result:
    time: float
    peak: float
    values: np.ndarray


def compare(case, data, repeats):
    """Time the contenders in turn, round after round, so that drift falls on all alike."""
    calls, results = case.calls(data), {}
    for name, call in list(calls.items()):
        try:
            values = call()  # Imports and compilation do not count.
        except ImportError:
            del calls[name]
        else:
            results[name] = Result(np.inf, np.nan, values)
    for name, peak in peaks_in_new_process(partial(calls_of, case.name), data, list(calls)).items():
        results[name].peak = peak
    blas, times = ThreadpoolController(), {name: defaultdict(list) for name in calls}
    for _ in range(repeats):
        for name, call in calls.items():
            for threads in [None] if name == OURS else [None, 1]:
                if sum(taken := times[name][threads]) < ENOUGH:
                    with blas.limit(limits=threads):
                        taken.append(seconds(call))
    for name, settings in times.items():  # A peer gets its better thread setting.
        results[name].time = min(map(np.median, settings.values()))
    for name in case.peers:
        if isinstance(peer := PEERS[name], RPackage):
            try:
                results[name] = Result(*peer.measure(data, case.n_components, min(repeats, 3)))
            except Unavailable:
                continue
    return results


def report(case, data, results):
    model = eigenlens.PCA(case.n_components).fit(data)
    exact = exact_variances(data, model.n_components_)
    real = exact > 1e-24 * exact[0]  # A null eigenvalue has no relative error.
    kind = f"sparse, {data.nnz:,} entries" if sp.issparse(data) else data.dtype
    print(
        f"\n{case.name}: {case.call}, {data.shape[0]:,} x {data.shape[1]:,}, {kind}, "
        f"{stored_bytes(data) / 1e6:,.0f} MB, n_components={case.n_components}\n"
        f"  {model.certificate_}\n"
        f"  {'':24}{'seconds':>10}{'error':>9}{'peak MB':>9}{'ratio':>7}  target"
    )
    for name in [OURS, *case.peers]:
        if (result := results.get(name)) is None:
            print(f"  {name:24}not installed")
            continue
        error = np.abs(result.values[: len(exact)][real] / exact[real] - 1).max()
        ratio, target = result.time / results[OURS].time, case.peers.get(name)
        figures = f"{result.time:10.3g}{error:9.0e}{result.peak / 1e6:9.0f}{ratio:7.2f}"
        if name == OURS and case.call == "fit":
            allowed = memory_target(data, model)
            goal = f"{allowed / 1e6:.0f} MB {verdict(result.peak <= allowed)}"
        else:
            goal = f"{target}x {verdict(ratio >= target)}" if target else ""
        print(f"  {name:24}{figures}  {goal}", flush=True)


def verdict(met):
    return "met" if met else "MISSED"


def memory_target(data, model):
    """The bytes that a fit may take: its axes, 1 MB of slack, and its route's allowance."""
    (rows, columns), count = data.shape, model.n_components_
    stored, side = stored_bytes(data), min(data.shape)
    allowed = 1e6 + 0.1 * stored + 8 * count * columns
    if model.certificate_.solver != "krylov":
        return allowed + 8 * 8 * side**2  # Eight matrices, of which LAPACK alone takes four.
    transposed_copy = stored if sp.issparse(data) and rows < columns else 0
    return allowed + 0.5 * stored + transposed_copy + 8 * side * basis_size(count, 16)


def main():
    names = [case.name for case in (*CASES, *COMMAND_CASES)] + list(SCENARIOS)
    parser = argparse.ArgumentParser(description="Time eigenlens beside its peers.")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of: {', '.join(names)}")
    parser.add_argument("--repeats", type=int, default=9)
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(names):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    blas = next(entry for entry in threadpool_info() if entry["user_api"] == "blas")
    print(
        f"{blas['internal_api']} ({blas.get('architecture')}), {blas['num_threads']} threads; "
        f"NumPy {np.__version__}, scikit-learn {sklearn.__version__}"
    )
    for case in CASES:
        if case.name in (arguments.cases or names):
            try:
                data = case.load()
            except FileNotFoundError as error:
                print(f"\n{case.name}: skipped, {error}")
                continue
            report(case, data, compare(case, data, arguments.repeats))
    for case in COMMAND_CASES:
        if case.name in (arguments.cases or names):
            run_command_case(case, arguments.repeats, verdict)
    for name in SCENARIOS:
        if name in (arguments.cases or names):
            run_scenario(name, SCENARIOS[name], arguments.repeats)


if __name__ == "__main__":
    main()
