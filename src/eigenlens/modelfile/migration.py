"""From a file of an earlier format to the facts and arrays of the current one."""

import math
from typing import Any

import numpy as np

from eigenlens.arrays import Array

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


def _weight_and_ddof(method: str, facts: Any, arrays: dict[str, Array]) -> tuple[float, float]:
    ddof = facts["parameters"].get("ddof", 0 if method in ("svd", "hebbian") else 1)
    weight = facts.get("state", {}).get("weight", facts["n_samples"])
    variances = arrays.get("explained_variance", np.empty(0))
    if (
        method in ("pca", "ppca", "kmeans", "incremental")
        and "weight" not in facts.get("state", {})
        and variances[:1].any()
    ):
        divisor = float(arrays["singular_values"][0] ** 2 / variances[0])
        whole = math.isclose(divisor, round(divisor))
        if method == "kmeans" and not whole:  # It took no ddof under fractional weights.
            ddof = 0
        weight = (round(divisor) if whole else divisor) + ddof
    return weight, ddof if weight > ddof else 0
