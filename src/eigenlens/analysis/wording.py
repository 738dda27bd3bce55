"""What the terminal and the report both say of a fit."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

import numpy as np

from eigenlens.arrays import Array
from eigenlens.methods.ica.model import Separation
from eigenlens.methods.model import Fitted, Model

if TYPE_CHECKING:
    from eigenlens.methods.kernel.model import KernelModel

_MOST_VARIABLES = 4


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * bool(count != 1)}"


def leading(weights: Array) -> tuple[Array, int]:
    """The first few variables with at least half the weight of the heaviest, and how many more."""
    sizes = np.abs(weights)
    heavy = np.flatnonzero(sizes >= sizes.max() / 2)
    order = heavy[np.argsort(-sizes[heavy], kind="stable")[:_MOST_VARIABLES]]
    return order, len(heavy) - len(order)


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


def method_lines(model: Fitted) -> list[str]:
    if isinstance(model, Model):
        return [] if model.gaps is None else gap_lines(model)
    if isinstance(model, Separation):
        rank = model.shape[0] < model.shape[1] and model.explained_variance_ratio.sum() > 1 - 1e-9
        return [
            "Independent components, counted from 0. Kurtosis is 0 for noise, and high for spikes.",
            *[f"The data has rank {model.shape[0]:,}, and so no more sources than that."]
            * bool(rank),
        ]
    kernel = cast("KernelModel", model).kernel
    given = "".join(f", {name} {value:.4g}" for name, value in kernel.parameters.items())
    return [f"Kernel: {kernel.name}{given}. Variances are those of its feature space."]
