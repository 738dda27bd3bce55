"""Timing one case."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from threadpoolctl import ThreadpoolController

# A call is repeated for about this long. One that takes longer than the second is timed once.
_ENOUGH, _LONG = 0.06, 0.5


@dataclass
class Race:
    """`peers` start with the default. `accurate` judges what a call returned."""

    name: str
    ours: Callable
    peers: dict[str, Callable]
    accurate: Callable = lambda _: True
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
    """The result, and the least time of a call after the first."""
    time.sleep(0.08)  # Let the last contender's BLAS threads stop spinning.
    start = time.perf_counter()
    result = call()
    least = spent = time.perf_counter() - start
    if least > _LONG:
        return result, least
    for turn in range(200):
        start = time.perf_counter()
        call()
        taken = time.perf_counter() - start
        least, spent = min(least, taken), spent + taken
        if spent > _ENOUGH and (turn or spent > 4 * _ENOUGH):
            break
    return result, least


def run(family, race):
    result, ours = timed(race.ours)
    times, right = {}, {}
    for name, call in race.peers.items():
        try:
            found, times[name] = timed(call)
        except (ValueError, TypeError, ImportError, MemoryError, ArithmeticError):
            continue  # It does not take this input, or is not installed.
        right[name] = race.accurate(found)
    if not times:
        return None
    default = next(iter(times))
    peer = min((name for name in times if right[name]), key=times.get, default=default)
    with ThreadpoolController().limit(limits=1):  # A peer gets its better thread setting.
        for name in {peer, default}:
            if times[name] < _LONG:
                times[name] = min(times[name], timed(race.peers[name])[1])
    ours = min(ours, timed(race.ours)[1])
    routes = {"": ours} | {name: timed(call)[1] for name, call in race.routes.items()}
    route, mark = min(routes, key=routes.get), "" if right[peer] else "~"
    figures = ours, times[default], times[peer], peer + mark, bool(race.accurate(result))
    return Outcome(family, race.name, *figures, route, ours / routes[route])
