"""What a linear model says of rows with gaps: scores, missing values and likelihoods."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from eigenlens.arrays import DOUBLE, EPS, Array, DType, result_dtype
from eigenlens.data.blocks import Block
from eigenlens.data.blocks.observed import CellReader, Observed
from eigenlens.data.faults import raise_for_nonfinite, without_gaps
from eigenlens.data.matrices import is_dense
from eigenlens.data.profile import Profile
from eigenlens.data.rowmap import RowMap
from eigenlens.data.rows import Rows
from eigenlens.linalg.batched import diagonal_places, unpacked
from eigenlens.model.posterior import Latent, Posterior

if TYPE_CHECKING:
    from eigenlens.model.linear import LinearModel


@dataclass(frozen=True)
class Inference:
    """A linear model as a Gaussian model, in units in which its total variance is 1."""

    model: LinearModel
    reading: CellReader
    latent: Latent
    unit: float
    bounds: Array | None = None
    """The least and the greatest value to give each column's cells, as two rows."""

    @classmethod
    def of(cls, model: LinearModel, as_given: bool = False) -> Inference:
        """Unless `as_given`, d components are taken as d - 1 and noise, which is the same model."""
        count, width = model.axes.shape
        unit = model.total_variance**0.5 or 1.0
        variances, noise = model.variances / unit**2, model.noise_variance / unit**2
        if count == width and not as_given:
            variances, noise = variances[:-1], float(variances[-1])
        loadings = model.axes[: len(variances)].T * np.sqrt(np.maximum(variances - noise, 0))
        noise = noise or EPS * variances[variances > 0].min(initial=1)
        reading = model.preprocessing.cell_reader(width, unit)
        return cls(model, reading, Latent(np.ascontiguousarray(loadings), noise), unit)

    def within(self, bounds: Array | None) -> Inference:
        return replace(self, bounds=bounds)

    def scores(self, _: Any, tile: Observed, posterior: Posterior) -> Array:
        """The projection of each row with its gaps at their expectations."""
        axes, loadings, means = (
            self.model.axes.astype(DOUBLE),
            self.latent.loadings,
            posterior.means,
        )
        scores = tile.less(loadings, means).by_row(axes.T) + (axes @ loadings) @ means
        return np.asarray(self.unit * scores.T)

    def filled(self, run: Any, _: Observed, posterior: Posterior) -> Array:
        reading, raw = self.reading, self.reading.raw(run)
        expected = posterior.means.T @ self.latent.loadings.T / reading.factors + reading.centre
        if self.bounds is not None:
            np.clip(expected, self.bounds[0], self.bounds[1], out=expected)
        return np.where(np.isnan(raw), expected, raw)

    def deviations(self, run: Any, _: Observed, posterior: Posterior) -> Array:
        """Of each cell given the observed ones, which are certain."""
        variances = self._doubled(posterior).T @ self.latent.outers.T
        return np.asarray(
            self._deviations(variances) / self.reading.factors * np.isnan(self.reading.raw(run))
        )

    def _doubled(self, posterior: Posterior) -> Array:
        """The packed covariances, such that a dot product with a packed `w w'` gives `w'Σw`."""
        doubled = 2 * posterior.covariances
        doubled[diagonal_places(self.latent.count)] /= 2
        return doubled

    def _deviations(self, variances: Array) -> Array:
        return np.sqrt(np.maximum(variances, 0) + self.latent.noise)

    def log_densities(self, _: Any, tile: Observed, posterior: Posterior) -> Array:
        """In the original units."""
        latent = self.latent
        densities = latent.log_densities(tile.counts, posterior, latent.misfits(tile, posterior))
        densities += tile.by_row(np.log(self.reading.factors)[:, None], mask=True)[0]
        return (densities * (tile.counts > 0))[:, None]

    def moments(self, _: Any, __: Observed, posterior: Posterior) -> Array:
        """The mean of z, and then its covariance row by row."""
        count = self.latent.count
        covariances = unpacked(posterior.covariances, count)
        return np.vstack(
            [posterior.means, covariances.reshape(count * count, covariances.shape[2])]
        ).T

    def cells(self, rows: Rows, at: Array, columns: Array) -> Array:
        """The mean and the standard deviation of the cells in the rows `at`, which are sorted."""
        reading, latent = self.reading, self.latent

        def part(block: Block) -> list[tuple[int, Array]]:
            first, last = np.searchsorted(at, [block.span.start, block.span.stop])
            wanted, which = np.unique(at[first:last] - block.span.start, return_inverse=True)
            found = np.empty((last - first, 2))
            for place, run in reading.runs(block.values, latent.height):
                low, high = np.searchsorted(wanted, [place.start, place.stop])
                if low == high:
                    continue
                posterior = latent.of(reading.observed(run[wanted[low:high] - place.start]))
                means, doubled = posterior.means.T.copy(), self._doubled(posterior).T.copy()
                start, stop = np.searchsorted(which, [low, high])
                for begin in range(start, stop, 8 * latent.height):
                    pairs = slice(begin, min(stop, begin + 8 * latent.height))
                    own, column = which[pairs] - low, columns[first:last][pairs]
                    found[pairs, 0] = np.einsum("ij,ij->i", means[own], latent.loadings[column])
                    found[pairs, 1] = np.einsum("ij,ij->i", doubled[own], latent.outers[column])
            return [(block.span.start, found)]

        with np.errstate(all="ignore"):
            found = np.vstack([part for _, part in sorted(rows.sum(part), key=lambda p: p[0])])
        if not np.isfinite(found).all():
            raise_for_nonfinite(without_gaps(rows))
        found[:, 1] = self._deviations(found[:, 1])
        found /= reading.factors[columns, None]
        found[:, 0] += reading.centre[columns]
        if self.bounds is not None:
            found[:, 0] = found[:, 0].clip(self.bounds[0, columns], self.bounds[1, columns])
        return found


Answer = Callable[[Any, Observed, Posterior], Array]


@dataclass(frozen=True)
class AroundGaps(RowMap):
    """One of the methods of `Inference`, applied to every row."""

    inference: Inference
    answer: Answer
    size: int
    dtype: DType
    shortcut: RowMap | None = None
    """The same for complete rows at less cost, with NaN for the others."""

    @classmethod
    def scores(cls, model: LinearModel, profile: Profile, whiten: bool) -> AroundGaps:
        inference = Inference.of(model)
        answer = inference.scores
        plain = model.projection(profile, whiten)
        if whiten:
            spreads = np.sqrt(np.where(model.variances > 0, model.variances, np.inf))
            return cls(
                inference, partial(_divided, answer, spreads), plain.width, plain.dtype, plain
            )
        return cls(inference, answer, plain.width, plain.dtype, plain)

    @classmethod
    def cellwise(cls, inference: Inference, answer: Answer, profile: Profile) -> AroundGaps:
        return cls(inference, answer, profile.n_columns, result_dtype(profile.dtype))

    @property
    def width(self) -> int:
        return self.size

    def fill(self, block: Block, out: Array) -> None:
        inference, matrix = self.inference, block.values
        reading, latent = inference.reading, inference.latent
        whole = not is_dense(matrix) and reading.unstored_missing
        if self.shortcut is not None and not whole:
            self.shortcut.fill(block, out)
            left = np.flatnonzero(np.isnan(out[:, :1]))
            step = max(1, min(latent.height, 2**20 // matrix.shape[1]))
            parts = (left[start : start + step] for start in range(0, len(left), step))
            runs: Iterator[tuple[Any, Any]] = ((rows, matrix[rows]) for rows in parts)
        else:
            runs = reading.runs(matrix, min(latent.height, 1 + 2**18 // (self.size + 1)))
        for place, run in runs:
            tile = reading.observed(run)
            answer = self.answer(run, tile, latent.of(tile))
            answer[~np.isfinite(tile.row_squares())] = np.nan
            out[place] = answer

    def refuse(self, rows: Rows) -> NoReturn:
        raise_for_nonfinite(without_gaps(rows))


def _divided(answer: Answer, divisors: Array, *arguments: Any) -> Array:
    return answer(*arguments) / divisors
