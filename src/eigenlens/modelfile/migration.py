"""From a file of an earlier format to the facts and arrays of the current one."""

import math
from typing import Any

import numpy as np

from eigenlens.arrays import Array
from eigenlens.errors import ParameterError
from eigenlens.methods.registry import METHODS

# The estimators of format 1. A later method needs no entry here.
_METHODS = {
    "PCA": "pca",
    "IncrementalPCA": "incremental",
    "KernelPCA": "kernel",
    "ProbabilisticPCA": "ppca",
    "FastICA": "ica",
    "HebbianPCA": "hebbian",
    "TruncatedSVD": "svd",
    "Eigenfaces": "faces",
    "PCAKMeans": "kmeans",
}
_COUNT_REASON = "; the recommended count"


def migrated(facts: Any, arrays: dict[str, Array]) -> tuple[Any, dict[str, Array]]:
    if facts["version"] == 1:
        with np.errstate(all="ignore"):
            _from_format_1(facts, arrays)
    return facts, arrays


def _from_format_1(facts: Any, arrays: dict[str, Array]) -> None:
    """Format 1 did not store how a model was fitted, so that is worked out here, once."""
    estimator, parameters = facts.pop("estimator"), facts["parameters"]
    facts["method"] = method = _METHODS.get(estimator, estimator)
    if method == "kernel":
        variances = arrays["eigenvalues"] / max(facts["n_samples"] - 1, 1)
    else:
        variances, facts["n_features"] = arrays["explained_variance"], arrays["components"].shape[1]
    share = float(arrays["explained_variance_ratio"].sum())
    left = max(float(variances.sum()) * (1 / share - 1), 0.0) if share else 0.0
    if "noise_variance" in facts and method != "svd":
        left = facts["noise_variance"] * (facts["n_features"] - len(variances))

    weight, ddof = _weight_and_ddof(method, facts, arrays)
    if method == "svd":  # Its explained variances are not its eigenvalues.
        variances = arrays["singular_values"] ** 2 / (weight - ddof)
    gaps = facts.get("gaps", {"cells": 0, "empty_rows": 0})
    counts = facts["n_samples"], facts["n_samples"] - gaps["empty_rows"]
    weighted = method != "hebbian" and not any(math.isclose(weight, count) for count in counts)
    facts["training"] = {"weight": weight, "weighted": weighted, "open_ended": method == "hebbian"}
    if "mean" in arrays and not gaps["cells"]:
        arrays["training/means"] = arrays["mean"]
    arrays["variances"] = variances
    facts.update(n_components=len(variances), discarded_variance=left, ddof=ddof, warnings=[])
    facts["unstored_missing"] = parameters.get("unstored") == "missing"

    certificate = facts["certificate"]
    route, found, rest = certificate.pop("reason").partition(_COUNT_REASON)
    certificate.update(reasons=[route], count_reason=found[2:] + rest or None)
    certificate["approximate"] = certificate.setdefault("left_out", 0.0) > 0 or method == "hebbian"

    if method == "ica":
        parameters.setdefault("fun", "logcosh")
        if "alpha" in parameters:
            parameters["fun_args"] = {"alpha": parameters.pop("alpha")}
    elif method == "incremental" and "state" in facts:
        facts["state"]["n_independent"] = facts["state"]["n_weighted"]
    elif method == "kmeans":
        arrays["state/remainders"] = np.zeros_like(arrays["state/centres"])
    facts["parameters"] = _valid(method, parameters)


def _weight_and_ddof(method: str, facts: Any, arrays: dict[str, Array]) -> tuple[float, float]:
    """The singular values give their difference. The parameter may have been set since the fit."""
    ddof = facts["parameters"].get("ddof", 0 if method in ("svd", "hebbian") else 1)
    weight = facts.get("state", facts).get("weight")
    if method in ("kernel", "ica", "svd") or not arrays["explained_variance"][:1].any():
        weight = weight or facts["n_samples"]
        return weight, ddof if weight > ddof else 0
    divisor = float(arrays["singular_values"][0] ** 2 / arrays["explained_variance"][0])
    if whole := math.isclose(divisor, round(divisor)):
        divisor = round(divisor)
    count = facts["n_samples"] - facts.get("gaps", {}).get("empty_rows", 0)
    if weight is None and count - divisor in (0, 1):
        weight = count
    if weight is not None:
        return weight, max(round(weight - divisor, 6), 0)
    if method == "kmeans" and not whole:  # It took no ddof under fractional weights.
        ddof = 0
    return divisor + ddof, ddof


def _valid(method: str, parameters: dict[str, Any]) -> dict[str, Any]:
    """Without any that was set to a wrong value after the fit, which then went unchecked."""
    parameters = dict(parameters)
    while method in METHODS and set(parameters) <= set(METHODS[method].options_class.names()):
        try:
            METHODS[method].options_class(**parameters)
        except ParameterError as error:
            del parameters[error.name]
        else:
            break
    return parameters
