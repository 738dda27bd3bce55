"""A linear model, and the state of an incremental one, as facts and arrays."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from eigenlens.arrays import Array
from eigenlens.data.moments import Moments
from eigenlens.data.summary import Summary
from eigenlens.methods.model import Fitted, Gaps, Limits, Model
from eigenlens.modelfile.checks import require, require_shapes, typed

_PER_COMPONENT = ("explained_variance", "explained_variance_ratio", "singular_values")
_PER_COLUMN = ("mean", "mean_remainder", "scale")
MOMENTS = ("origin", "offset", "squares", "summed")


def parts(model: Model) -> tuple[dict[str, Any], dict[str, Array | None]]:
    arrays = {name: getattr(model, name) for name in ("components", *_PER_COMPONENT, *_PER_COLUMN)}
    facts: dict[str, Any] = {"noise_variance": float(model.noise_variance)}
    if model.weight is not None:
        facts["weight"] = float(model.weight)
    if model.gaps is not None:
        facts["gaps"] = asdict(model.gaps)
    if model.limits is not None:
        facts["limits"] = {name: float(value) for name, value in asdict(model.limits).items()}
    return facts, arrays | {"log_likelihoods": model.likelihoods, "bounds": model.bounds}


def model(facts: Any, arrays: dict[str, Array], **shared: Any) -> Model:
    count, width = arrays["components"].shape
    gaps, likelihoods = None, None
    if facts["estimator"] == "ProbabilisticPCA" or (
        facts["estimator"] == "PCAKMeans" and "gaps" in facts
    ):
        gaps = Gaps(typed(facts["gaps"], "cells", int), typed(facts["gaps"], "empty_rows", int))
        likelihoods = arrays.pop("log_likelihoods")
        require(likelihoods.ndim == 1 and len(likelihoods), "its log-likelihoods are unfit")
    shapes = dict.fromkeys(_PER_COMPONENT, (count,)) | dict.fromkeys(_PER_COLUMN, (width,))
    require_shapes(arrays, {"components": (count, width), "bounds": (2, width), **shapes})
    require(
        "bounds" not in arrays or (np.diff(arrays["bounds"], axis=0) >= 0).all(), "its bounds cross"
    )
    for name in _PER_COMPONENT:
        require((arrays[name] >= 0).all(), f"{name} is negative")
    centred = facts["estimator"] != "TruncatedSVD"
    require(("mean" in arrays) == centred, "its mean is out of place")
    noise = typed(facts, "noise_variance", float)
    require(0 <= noise < math.inf, "noise_variance is not a variance")
    return Model(
        arrays["components"],
        arrays["explained_variance"],
        arrays["explained_variance_ratio"],
        arrays["singular_values"],
        mean=arrays.get("mean"),
        scale=arrays.get("scale"),
        mean_remainder=arrays.get("mean_remainder"),
        noise_variance=noise,
        gaps=gaps,
        likelihoods=likelihoods,
        bounds=arrays.get("bounds"),
        limits=_limits(facts["limits"]) if "limits" in facts else None,
        weight=_weight(facts) if "weight" in facts else None,
        **shared,
    )


def _limits(facts: Any) -> Limits:
    limits = Limits(*(typed(facts, name, float) for name in ("alpha", "t2", "spe")))
    usable = 0 < limits.alpha < 1 and 0 < limits.t2 < math.inf and 0 <= limits.spe < math.inf
    require(usable, "its limits are unfit")
    return limits


def state_parts(summary: Summary) -> tuple[dict[str, float], dict[str, Array | None]]:
    moments = summary.moments
    facts = {
        "weight": float(moments.weight),
        "n_weighted": summary.n_weighted,
        "n_independent": float(summary.n_independent),
        "single": summary.single,
    }
    return facts, {name: getattr(moments, name) for name in MOMENTS} | {
        "resolutions": summary.resolutions,
        "factor": np.vstack([np.empty((0, summary.width)), *summary.factors]),
        "formed": summary.formed,
        "formed_sums": summary.formed_sums,
    }


def _weight(facts: Any) -> float:
    weight: float = typed(facts, "weight", float)
    require(0 < weight < math.inf, "its weight is unfit")
    return weight


def moments(facts: Any, arrays: dict[str, Array]) -> Moments:
    origin, offset, squares, summed = (arrays[name] for name in MOMENTS)
    return Moments(_weight(facts), origin, offset, squares, summed, None)


def state(facts: Any, arrays: dict[str, Array], model: Fitted) -> Summary:
    width = model.shape[1]
    for name, array in arrays.items():
        rows = {"factor": (len(arrays["factor"]),), "formed": (width,)}.get(name, ())
        require(array.shape == (*rows, width) and np.isfinite(array).all(), f"its {name} is unfit")
    n_weighted = typed(facts, "n_weighted", int)
    require(0 < n_weighted <= model.n_samples, "its weight is unfit")
    n_independent = typed({"n_independent": float(n_weighted)} | facts, "n_independent", float)
    require(0 < n_independent < math.inf, "its weight is unfit")
    return Summary(
        moments(facts, arrays),
        model.n_samples,
        n_weighted,
        n_independent,
        arrays["resolutions"],
        typed(facts, "single", bool),
        (arrays["factor"],),
        arrays.get("formed"),
        arrays["formed_sums"],
    )
