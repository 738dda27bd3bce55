"""The rows' weights, from whatever the user passes as `sample_weight`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenlens.arrays import DOUBLE, Array
from eigenlens.errors import InputError, InputTypeError


@dataclass(frozen=True, eq=False)
class Frequencies:
    """A ``sample_weight`` that says how many independent observations each row stands for.

    Any other weights, such as a survey's, say how much each row counts, and a row remains one
    observation. The fitted values are the same either way. The difference is in whatever depends
    on the size of the sample: the number of components, intervals, tests and limits.

    Parameters
    ----------
    counts : array-like or series of shape (n_samples,)
        Whole numbers.

    Examples
    --------
    >>> import eigenlens as el
    >>> answers, counts = [[0, 0], [0, 1], [1, 0], [1, 1]], el.Frequencies([400, 100, 100, 400])
    >>> model = el.PCA(1).fit(answers, sample_weight=counts)
    >>> el.stability(model, answers, counts).eigenvalues.round(2)
    array([[0.4 , 0.39, 0.41]])
    """

    counts: Any

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(np.shape(self.counts))

    def __len__(self) -> int:
        return len(self.counts)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.counts, dtype, copy=copy)

    def __getitem__(self, key: Any) -> Frequencies:
        """By position, which is how cross-validation takes a fold."""
        return Frequencies(np.asarray(self.counts)[key])


def checked_weights(weights: Any, count: int, frequencies: bool) -> Array:
    """One float for each of `count` rows."""
    try:
        values = np.array(weights, DOUBLE)
    except (TypeError, ValueError) as error:
        raise InputTypeError(f"sample_weight must hold numbers: {error}") from error
    if values.ndim == 0:
        values = np.full(count, values)
    if values.shape != (count,):
        raise InputError(
            f"sample_weight has shape {values.shape}, and needs one weight for each of the "
            f"{count:,} rows."
        )
    if len(bad := np.flatnonzero(~(values >= 0) | np.isinf(values))):
        raise InputError(
            f"sample_weight[{bad[0]}] is {values[bad[0]]}. Weights must be finite and not negative."
        )
    if frequencies and len(bad := np.flatnonzero(values % 1)):
        raise InputError(
            f"sample_weight[{bad[0]}] is {values[bad[0]]}, and Frequencies are whole numbers. Pass "
            "other weights as they are."
        )
    if not values.any():
        raise InputError("sample_weight is zero for every row. Give some row a positive weight.")
    return values
