"""Independent components as facts and arrays."""

import math
from typing import Any

from eigenlens.arrays import Array
from eigenlens.methods.ica.model import Separation
from eigenlens.modelfile.checks import items, require, require_shapes, typed

_PER_SOURCE = ("explained_variance", "explained_variance_ratio", "kurtosis")
_OPTIONAL = ("whitening", "mean", "mean_remainder", "scale")


def parts(model: Separation) -> tuple[dict[str, Any], dict[str, Array | None]]:
    facts = {"spread": model.spread, "gaussian": list(model.gaussian), "steps": int(model.steps)}
    arrays = {name: getattr(model, name) for name in ("mixing", *_PER_SOURCE, *_OPTIONAL)}
    return facts, {"components": model.unmixing} | arrays


def model(facts: Any, arrays: dict[str, Array], **shared: Any) -> Separation:
    count, width = arrays["components"].shape
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(_PER_SOURCE, (count,))
    shapes |= {"components": (count, width), "whitening": (count, width), "mixing": (width, count)}
    require_shapes(arrays, shapes | dict.fromkeys(_OPTIONAL[1:], (width,)))
    require(("mean" in arrays) == ("whitening" in arrays), "its mean is out of place")
    spread, gaussian = typed(facts, "spread", float), items(facts, "gaussian", int) or ()
    require(0 < spread < math.inf, "spread is not a standard deviation")
    require(all(0 <= index < count for index in gaussian), "gaussian names no source")
    shared |= {name: arrays[name] for name in _PER_SOURCE}
    return Separation(
        unmixing=arrays["components"],
        mixing=arrays["mixing"],
        whitening=arrays.get("whitening"),
        mean=arrays.get("mean"),
        scale=arrays.get("scale"),
        mean_remainder=arrays.get("mean_remainder"),
        spread=spread,
        gaussian=gaussian,
        steps=typed(facts, "steps", int),
        **shared,
    )
