"""Clusters as facts and arrays. Their model is an ordinary linear one."""

import math
from typing import Any

import numpy as np

from eigenlens.arrays import Array
from eigenlens.methods.clustering import Clusters
from eigenlens.methods.model import Fitted
from eigenlens.modelfile.checks import require, require_shapes, typed
from eigenlens.modelfile.linear import model, parts

__all__ = ["model", "parts", "state", "state_parts"]

_ARRAYS = ("centres", "reduced", "sizes", "costs", "remainders")


def state_parts(clusters: Clusters) -> tuple[dict[str, Any], dict[str, Array | None]]:
    facts = {"total": clusters.total, "steps": clusters.steps}
    return facts, {name: getattr(clusters, name) for name in _ARRAYS}


def state(facts: Any, arrays: dict[str, Array], fitted: Fitted) -> Clusters:
    (count, width), groups = fitted.shape, len(arrays["centres"])
    shapes = [(groups, width), (groups, count), (groups,), (groups,), (groups, width)]
    arrays.setdefault("remainders", np.zeros((groups, width)))
    require_shapes(arrays, dict(zip(_ARRAYS, shapes, strict=True)))
    total = typed(facts, "total", float)
    require(groups and 0 <= total < math.inf, "its clusters are unfit")
    centres, reduced, sizes, costs, remainders = (arrays[name] for name in _ARRAYS)
    return Clusters(centres, reduced, sizes, costs, total, typed(facts, "steps", int), remainders)
