"""Timing one case."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from threadpoolctl import ThreadpoolController

# A quick call is repeated for about this long.
_ENOUGH = 0.06
# Peers whose first time is within this factor of the best are timed again.
_CONTENDING = 1.3
_ROUNDS = 2
# From this time of the best peer on, a case is one that people wait for.
WAITED = 0.1


@dataclass
class Race:
    """`peers` start with the default. `accurate` judges what each side's call returned."""

    name: str
    ours: Callable
    peers: dict[str, Callable]
    accurate: Callable
    routes: dict[str, Callable] = field(default_factory=dict)
    """The other routes that the planner could have taken."""


@dataclass
class Outcome:
    family: str
    name: str
    ours: float
    default: float
    best: float
    peer: str
    """With ~ after it if no peer was accurate, so that the default stands in."""
    right: bool
    route: str = ""
    planner: float = 1.0
    """Our time over that of the best route."""

    @property
    def ratio(self):
        return self.best / self.ours


def timed(call):
    """The result, and the least time of as many calls as fill a moment."""
    time.sleep(0.08)  # Let the last contender's BLAS threads stop spinning.
    times = []
    while sum(times) < _ENOUGH and len(times) < 200:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return result, min(times)


def run(family, race, routes=False):
    """Both sides get a first call, whose result is checked, and then the same rounds in turn."""
    result, ours = timed(race.ours)
    ours_right = bool(race.accurate(result))
    times, right = {}, {}
    for name, call in race.peers.items():
        try:
            result, times[name] = timed(call)
        except (ValueError, TypeError, ImportError, MemoryError, ArithmeticError):
            continue  # It does not take this input, or is not installed.
        right[name] = race.accurate(result)
    del result
    if not times:
        return None
    default = next(iter(times))
    peers = [name for name in times if right[name]] or [default]
    least = min(map(times.get, peers))
    peers = [name for name in peers if times[name] <= _CONTENDING * least]
    for turn in range(_ROUNDS):
        ours = min(ours, timed(race.ours)[1])
        for name in peers:
            times[name] = min(times[name], timed(race.peers[name])[1])
            if not turn:  # A peer gets its better thread setting.
                with ThreadpoolController().limit(limits=1):
                    times[name] = min(times[name], timed(race.peers[name])[1])
    peer = min(peers, key=times.get)
    others = race.routes if routes else {}
    taken = {"": ours} | {name: min(timed(c)[1], timed(c)[1]) for name, c in others.items()}
    route, mark = min(taken, key=taken.get), "" if right[peer] else "~"
    figures = ours, times[default], times[peer], peer + mark, ours_right
    return Outcome(family, race.name, *figures, route, ours / taken[route])
