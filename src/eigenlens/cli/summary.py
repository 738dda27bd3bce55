"""What `eigenlens fit` says of its result, to a person or as JSON."""

from __future__ import annotations

import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from eigenlens.analysis.wording import method_lines
from eigenlens.cli import terminal
from eigenlens.data.source import Source
from eigenlens.methods.ica.model import Separation
from eigenlens.methods.model import Model
from eigenlens.methods.subspace import Subspace

if TYPE_CHECKING:
    from eigenlens.methods.kernel.model import KernelModel

    Explained = Model | KernelModel | Separation


def record(source: Source, model: Explained) -> dict[str, object]:
    (count, width), (variances, shares) = model.shape, model.variances()
    return {
        "n_samples": model.n_samples,
        "n_features": width,
        "n_components": count,
        "columns": model.variable_names(),
        "set_aside": model.labels,
        "item_shape": model.item_shape,
        "notes": source.notes,
        "scaled": model.scale is not None,
        "mean": model.mean,
        "scale": model.scale,
        "explained_variance": variances,
        "explained_variance_ratio": shares,
        **_own_record(model),
        **(_decisions(model) if isinstance(model, Model) else {}),
        "certificate": _certificate(model),
    }


def _decisions(model: Model) -> dict[str, object]:
    decisions = {"recommended": model.advice, "limits": model.limits}
    return {name: asdict(value) for name, value in decisions.items() if value is not None}


def _certificate(model: Explained) -> dict[str, object]:
    """With null for what was not measured, since JSON has no NaN."""
    unmeasured = np.isnan(model.certificate.residuals).any()
    return asdict(model.certificate) | ({"residuals": None, "errors": None} if unmeasured else {})


def _own_record(model: Explained) -> dict[str, object]:
    if isinstance(model, Model):
        if model.gaps is None or model.likelihoods is None:
            method = "hebbian" if model.certificate.solver == "hebbian" else "pca"
            return {"method": method, "components": model.components}
        likelihood = float(model.likelihoods[-1])
        return {
            "method": "ppca",
            "n_missing": model.gaps.cells,
            "n_empty_rows": model.gaps.empty_rows,
            "noise_variance": model.noise_variance,
            "log_likelihood": likelihood if likelihood < math.inf else None,
            "components": model.components,
        }
    if isinstance(model, Separation):
        return {
            "method": "ica",
            "kurtosis": model.kurtosis,
            "gaussian_sources": model.gaussian,
            "components": model.unmixing,
            "mixing": model.mixing,
        }
    parts = model.components
    return {
        "method": "kernel",
        "kernel": {"name": model.kernel.name, **model.kernel.parameters},
        "eigenvalues": model.eigenvalues,
        "components": parts.axes if isinstance(parts, Subspace) else parts.coefficients.T,
    }


def summary(path: Path, source: Source, model: Explained, count: object, wrote: list[str]) -> str:
    earlier = [f"With the earlier rows: {model.n_samples:,}"] * (model.n_samples > len(source))
    kept, (variances, shares) = model.shape[0], model.variances()
    share = f"{shares.sum():.1%} of the variance"
    reason = (
        f", the fewest to pass {100 * count:g}% (-k changes this)"
        if isinstance(count, float) and variances.any()
        else ""
    )
    advice = model.advice if isinstance(model, Model) else None
    advised = []
    if advice is not None:
        advised = [str(advice)]
        reason = f" ({'two are kept at least; ' * (kept > advice.count)}-k changes this)"
    kurtosis, doubt = None, None
    if isinstance(model, Separation):
        kurtosis, doubt = ("Kurtosis", model.kurtosis), model.doubt()
    paragraphs: list[list[str]] = [
        [
            *terminal.what_was_read(path, source),
            *earlier,
            terminal.scaling(model.scale),
            *method_lines(model),
        ],
        [
            *advised,
            f"{kept:,} component{' holds' if kept == 1 else 's hold'} {share}{reason}.",
            *filter(None, [doubt]),
        ],
        terminal.variance_table(model, kurtosis),
        terminal.leading_variables(model),
        [f"Certificate: {model.certificate}", *_limits(model), *wrote],
    ]
    return "\n\n".join(map(terminal.paragraph, paragraphs))


def _limits(model: Explained) -> list[str]:
    if not isinstance(model, Model) or (limits := model.limits) is None:
        return []
    return [f"Limits at alpha {limits.alpha:g}: T² {limits.t2:.4g}, SPE {limits.spe:.4g}"]
