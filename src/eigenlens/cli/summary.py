"""What `eigenlens fit` says of its result, to a person or as JSON."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from eigenlens.cli import terminal
from eigenlens.data.inputs.source import Source
from eigenlens.model import Model

_CERTIFICATE = ("solver", "reason", "passes", "tolerance", "converged", "status", "left_out")


def record(source: Source, model: Model) -> dict[str, object]:
    (count, width), (variances, shares) = model.shape, model.explained()
    certificate = model.certificate
    measured = not np.isnan(certificate.residuals).any()  # JSON has no NaN.
    return {
        "n_samples": model.n_samples,
        "n_features": width,
        "n_components": count,
        "columns": model.variable_names(),
        "set_aside": model.schema.labels,
        "item_shape": model.schema.item_shape,
        "notes": source.notes,
        "scaled": model.preprocessing.scales,
        "mean": model.preprocessing.mean,
        "scale": model.preprocessing.scale,
        "explained_variance": variances,
        "explained_variance_ratio": shares,
        "method": model.family,
        **model.json_fields(),
        "certificate": {name: getattr(certificate, name) for name in _CERTIFICATE}
        | {
            name: getattr(certificate, name) if measured else None
            for name in ("residuals", "errors")
        },
    }


def summary(path: Path, source: Source, model: Model, wrote: list[str]) -> str:
    opening = terminal.what_was_read(path, source)
    if model.n_samples > len(source):
        opening.append(f"With the earlier rows: {model.n_samples:,}")
    closing = [f"Certificate: {model.certificate}"]
    if model.as_linear_model and (limits := model.as_linear_model.limits):
        closing.append(
            f"Limits at alpha {limits.alpha:g}: T² {limits.t2:.4g}, SPE {limits.spe:.4g}"
        )
    paragraphs = [
        [*opening, terminal.scaling(model), *model.notes()],
        [*_how_many(model), *filter(None, [model.caveat()])],
        terminal.variance_table(model),
        terminal.leading_variables(model),
        [*closing, *wrote],
    ]
    return "\n\n".join(map(terminal.paragraph, paragraphs))


def _how_many(model: Model) -> list[str]:
    kept, asked, share = model.shape[0], model.options.n_components, model.explained()[1].sum()
    held = f"{kept:,} component{' holds' if kept == 1 else 's hold'} {share:.1%} of the variance"
    if model.as_linear_model and (advice := model.as_linear_model.advice):
        least = "two are kept at least; " if kept > advice.count else ""
        return [str(advice), f"{held} ({least}-k changes this)."]
    if isinstance(asked, float) and share:
        return [f"{held}, the fewest to pass {100 * asked:g}% (-k changes this)."]
    return [f"{held}."]
