"""A Hebbian network as facts and arrays. Its model is an ordinary linear one."""

import math
from typing import Any

from eigenlens.arrays import Array
from eigenlens.methods.hebbian.network import Network
from eigenlens.methods.model import Fitted
from eigenlens.modelfile.checks import require, require_shapes, typed
from eigenlens.modelfile.linear import MOMENTS, model, moments, parts

__all__ = ["model", "parts", "state", "state_parts"]

_COUNTS = ("age", "presented", "steps")
_ARRAYS = ("weights", "averaged", "energies", "variances", "curve")


def state_parts(network: Network) -> tuple[dict[str, float], dict[str, Array | None]]:
    facts = {"weight": float(network.moments.weight), "total": float(network.total)} | {
        n: getattr(network, n) for n in _COUNTS
    }
    arrays = {name: getattr(network.moments, name) for name in MOMENTS}
    return facts, arrays | {name: getattr(network, name) for name in _ARRAYS}


def state(facts: Any, arrays: dict[str, Array], fitted: Fitted) -> Network:
    count, width = fitted.shape
    shapes = [(width, count), (width, count), (count,), (count,), (len(arrays["curve"]), 2)]
    named: dict[str, tuple[int, ...]] = dict(zip(_ARRAYS, shapes, strict=True))
    require_shapes(arrays, named | dict.fromkeys(MOMENTS, (width,)))
    counts = {name: typed(facts, name, int) for name in _COUNTS}
    require(all(0 <= value < 2**62 for value in counts.values()), "a count is unfit")
    fields: dict[str, Any] = counts | {name: arrays[name] for name in _ARRAYS}
    fields["total"] = typed(facts, "total", float)
    require(0 <= fields["total"] < math.inf, "its total is not a variance")
    return Network(moments=moments(facts, arrays), n_rows=fitted.n_samples, **fields)
