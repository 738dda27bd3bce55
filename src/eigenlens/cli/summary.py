"""What `eigenlens fit` says of its result, to a person or as JSON."""

from __future__ import annotations

import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, cast

from eigenlens.cli import terminal
from eigenlens.data.source import Source
from eigenlens.methods.model import Model
from eigenlens.methods.subspace import Subspace

if TYPE_CHECKING:
    from eigenlens.methods.kernel.model import KernelModel

_WEIGHTS = "weight in the component"


def record(source: Source, model: Model | KernelModel) -> dict[str, object]:
    (count, width), (variances, shares) = model.shape, model.variances()
    return {
        "n_samples": model.n_samples,
        "n_features": width,
        "n_components": count,
        "columns": terminal.variable_names(model),
        "set_aside": model.labels,
        "item_shape": model.item_shape,
        "notes": source.notes,
        "scaled": model.scale is not None,
        "mean": model.mean,
        "scale": model.scale,
        "explained_variance": variances,
        "explained_variance_ratio": shares,
        **_own_record(model),
        "certificate": asdict(model.certificate),
    }


def _own_record(model: Model | KernelModel) -> dict[str, object]:
    if isinstance(model, Model):
        if model.gaps is None or model.likelihoods is None:
            return {"method": "pca", "components": model.components}
        likelihood = float(model.likelihoods[-1])
        return {
            "method": "ppca",
            "n_missing": model.gaps.cells,
            "n_empty_rows": model.gaps.empty_rows,
            "noise_variance": model.noise_variance,
            "log_likelihood": likelihood if likelihood < math.inf else None,
            "components": model.components,
        }
    parts = model.components
    return {
        "method": "kernel",
        "kernel": {"name": model.kernel.name, **model.kernel.parameters},
        "eigenvalues": model.eigenvalues,
        "components": parts.axes if isinstance(parts, Subspace) else parts.coefficients.T,
    }


def summary(
    path: Path, source: Source, model: Model | KernelModel, count: object, wrote: list[str]
) -> str:
    scaling = (
        "Columns were centred but not standardised (--scale standardises them)."
        if model.scale is None
        else "Columns were standardised (--no-scale keeps their units)."
    )
    earlier = [f"With the earlier rows: {model.n_samples:,}"] * (model.n_samples > len(source))
    kept, (variances, shares) = model.shape[0], model.variances()
    share = f"{shares.sum():.1%} of the variance"
    reason = (
        f", the fewest to pass {100 * count:g}% (-k changes this)"
        if isinstance(count, float) and variances.any()
        else ""
    )
    if reason and isinstance(model, Model) and model.gaps and shares.sum() < cast(float, count):
        reason = ", and the observed cells support no more (-k changes this)"
    paragraphs = [
        [*terminal.what_was_read(path, source), *earlier, scaling, *_method(model)],
        [f"{kept:,} component{' holds' if kept == 1 else 's hold'} {share}{reason}."],
        terminal.variance_table(model),
        _leading_variables(model),
        [f"Certificate: {model.certificate}", *wrote],
    ]
    return "\n\n".join(map(terminal.paragraph, paragraphs))


def gap_lines(model: Model) -> list[str]:
    assert model.gaps is not None
    cells, empty = model.gaps.cells, model.gaps.empty_rows
    if not cells:
        return ["No cell is missing, so probabilistic PCA equals PCA."]
    share = 100 * cells / (model.n_samples * model.shape[1])
    found = f"{cells:,} cell{' is' if cells == 1 else 's are'} missing ({share:.3g}%)"
    rows = f"{empty:,} row{' has no value, and gets' if empty == 1 else 's have no value, and get'}"
    return [
        f"{found}, so probabilistic PCA was fitted around the gaps.",
        *[f"{rows} the mean."] * (empty > 0),
    ]


def _method(model: Model | KernelModel) -> list[str]:
    if isinstance(model, Model):
        return [] if model.gaps is None else gap_lines(model)
    given = "".join(f", {name} {value:.4g}" for name, value in model.kernel.parameters.items())
    return [f"Kernel: {model.kernel.name}{given}. Variances are those of its feature space."]


def _leading_variables(model: Model | KernelModel) -> list[str]:
    if isinstance(model, Model):
        return terminal.leading_variables(model, model.components, _WEIGHTS)
    if isinstance(model.components, Subspace):
        return terminal.leading_variables(model, model.components.axes, _WEIGHTS)
    among = " among the landmarks" * (model.eigenvectors is None)
    return terminal.leading_variables(
        model, model.correlations(), f"correlation with the scores{among}"
    )
