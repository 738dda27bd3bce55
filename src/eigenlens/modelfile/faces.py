"""A gallery of faces as facts and arrays. Its model is an ordinary linear one."""

import math
from typing import Any

import numpy as np

from eigenlens.arrays import Array
from eigenlens.methods.faces import Gallery, Level
from eigenlens.methods.model import Fitted
from eigenlens.modelfile.checks import require, require_shapes, typed
from eigenlens.modelfile.linear import model, parts

__all__ = ["model", "parts", "state", "state_parts"]

_NUMBERS = ("brightness", "contrast", "distance_limit", "oddness_limit")


def state_parts(gallery: Gallery) -> tuple[dict[str, Any], dict[str, Array | None]]:
    numbers = vars(gallery) | vars(gallery.level)
    facts = {name: float(numbers[name]) for name in _NUMBERS}
    arrays = {name: getattr(gallery, name) for name in ("people", "scores", "metric")}
    return {"names": list(gallery.names), **facts}, arrays


def state(facts: Any, arrays: dict[str, Array], fitted: Fitted) -> Gallery:
    faces, count = fitted.n_samples, int(np.count_nonzero(fitted.variances()[0]))
    require_shapes(arrays, {"people": (faces,), "scores": (faces, count), "metric": (count, count)})
    names = tuple(typed(facts, "names", list))
    require(all(isinstance(name, str | int) for name in names), "a name is unfit")
    everyone = np.array_equal(np.unique(arrays["people"]), np.arange(len(names)))
    require(names and everyone, "its people do not fit their names")
    require(len(fitted.item_shape or (0, 0)) == 2, "its faces are not flat pictures")
    brightness, contrast, *limits = numbers = [typed(facts, name, float) for name in _NUMBERS]
    usable = all(map(math.isfinite, numbers)) and contrast > 0 and min(limits) >= 0
    require(usable, "its limits are unfit")
    people, level = arrays["people"].astype(int), Level(brightness, contrast)
    return Gallery(names, people, arrays["scores"], arrays["metric"], level, *limits)
