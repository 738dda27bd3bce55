"""What is wrong with a kernel matrix, as far as a few of its rows or products show."""

from typing import Any

import numpy as np

from eigenlens.arrays import DOUBLE, SINGLE, epsilon
from eigenlens.data.faults import check_finite
from eigenlens.data.rows import Rows
from eigenlens.errors import InputError
from eigenlens.methods.kernel.functions import KernelSpace

_PROBES, _STRIP = 12, 96
# A kernel is nearly the identity if a typical row's values with all others sum to less than this,
_LONELY = 0.01
# and nearly constant if its values differ by less than this share.
_FLAT = 1e-6
_ASYMMETRY = 1e-5


def check_symmetric(rows: Rows, matrix: Any) -> None:
    """By one random product from each side, which costs far less than a transposition."""
    precision, size = SINGLE if matrix.dtype == SINGLE else DOUBLE, matrix.shape[0]
    probe = np.random.default_rng(0).standard_normal((size, 1), precision)
    probe -= probe.mean()  # As the kernel will be centred.
    ours, theirs = np.empty(size), np.zeros(size)
    for start in range(0, size, _STRIP):
        place = slice(start, start + _STRIP)
        strip = matrix[place].astype(precision, copy=False)
        ours[place] = (strip @ probe)[:, 0]
        theirs += (strip.T @ probe[place])[:, 0]
    if not np.isfinite(ours).all():
        check_finite(rows)
    largest = float(np.abs(matrix.diagonal().astype(DOUBLE)).max()) * size**0.5 + np.abs(ours).max()
    if (
        np.abs(ours - theirs).max()
        > _ASYMMETRY * np.ptp(ours) + 64 * epsilon(matrix.dtype) * largest
    ):
        row = int(np.abs(ours - theirs).argmax())
        raise InputError(
            f"A precomputed kernel must be symmetric, and its row {row} differs from its column "
            f"{row}. Pass the kernel of the training rows with themselves, or (K + K.T) / 2."
        )


def cautions(space: KernelSpace, reference: Any, n_rows: int) -> list[str]:
    """Warnings about the kernel's scale. A callable is only checked for symmetry."""
    kernel, count = space.kernel, space.count
    probes = reference[:: -(-count // _PROBES)]
    if kernel.function is not None:
        points = space.points(probes)
        values = space.between(points, points)
        if np.abs(values - values.T).max() > _ASYMMETRY * np.abs(values).max():
            raise InputError("A callable kernel must be symmetric: k(x, y) differs from k(y, x).")
        return []
    if count < 3 or (kernel.gamma and not len(space.frame.live)):
        return []
    values, advice = space.columns(probes), "Standardise the columns with scale=True (--scale)"
    found = f"The {kernel.name} kernel matrix is nearly"
    if kernel.parameters:
        found = f"With gamma={kernel.gamma:.3g} the {kernel.name} kernel matrix is nearly"
        advice += ', or use gamma="median"'
    if np.ptp(values) <= _FLAT * abs(kernel.level + values.mean()):
        return [f"{found} constant: all rows look alike to it. {advice}."]
    values += kernel.level
    others = np.median(values.sum(axis=1, where=values < 1 - 1e-9)) * n_rows / count
    if kernel.by_distance and others < _LONELY:
        return [
            f"{found} the identity: no row is near another, so components mean little. {advice}."
        ]
    return []
