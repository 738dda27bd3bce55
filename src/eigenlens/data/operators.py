"""The two symmetric operators of standardized data A: the covariance `A'A` and the Gram `AA'`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from eigenlens.arrays import DOUBLE, EPS, INT16, SINGLE, Array, DType, epsilon, result_dtype
from eigenlens.data.blocks.dense import byte_centre
from eigenlens.data.rows import Rows
from eigenlens.data.standardize import Standardized
from eigenlens.linalg.direct import triangular_factor
from eigenlens.linalg.orthogonal import orthonormalize, project_out
from eigenlens.linalg.product import Product
from eigenlens.runtime import memory

# Products of integers are exact. Only the few float32 operations that lead to them round.
_UNITS = {DOUBLE: EPS, SINGLE: epsilon(SINGLE), INT16: epsilon(SINGLE) / 4}


def factor_of(rows: Rows, offset: Array | None) -> Array:
    """`Block.factor` of all rows."""

    def merge(first: Array, second: Array) -> Array:
        return triangular_factor(np.vstack([first, second]))

    return rows.sum(lambda block: block.factor(offset), merge, 48 * rows.profile.n_columns**2)


@dataclass(frozen=True)
class DataOperator(ABC):
    """A `SymmetricOperator` of trace 1 whose every product is one pass over the data."""

    data: Standardized
    source: Rows
    """The rows that are multiplied: those of X, or its columns."""
    rows: Rows
    """The same, less `shift`."""
    shift: Array | None
    dtype: DType

    @classmethod
    def _over(cls, data: Standardized, source: Rows) -> Self:
        return cls(data, source, source, None, DOUBLE)._shifted(data.shift())

    def _shifted(self, shift: Array | None) -> Self:
        if shift is None:
            return self
        rows = self._minus(shift)
        return replace(self, rows=rows.cached() if rows.profile.sparse else rows, shift=shift)

    def in_single(self) -> Self:
        """The operator with float32 products. Dense float64 data is copied, if there is room."""
        profile, data = self.source.profile, self.data
        if profile.sparse:
            return replace(self, dtype=SINGLE)
        copy = profile.dtype.itemsize >= 8 and not profile.on_disk
        if copy and memory.fits(8 * profile.entries):
            centred = self._shifted(data.moments.mean if data.centred else None)
            rows = centred.rows.map(lambda block: block.cast(SINGLE)).cached()
            return replace(centred, rows=rows, dtype=SINGLE)
        shift = self.shift
        if shift is not None and result_dtype(profile.dtype) == SINGLE:
            shift = shift.astype(SINGLE).astype(DOUBLE)
        return replace(self._shifted(shift), dtype=SINGLE)

    @property
    @abstractmethod
    def dim(self) -> int: ...

    @abstractmethod
    def __matmul__(self, vectors: Array) -> Array: ...

    @abstractmethod
    def _minus(self, shift: Array) -> Rows:
        """The source with `shift` taken from each row of X."""

    @abstractmethod
    def product(self, precision: DType) -> Product:
        """The operator as a matrix, multiplied in `precision`."""

    @abstractmethod
    def factor(self) -> Array:
        """A matrix R with `R'R` equal to the operator, by QR, which squares nothing."""

    @abstractmethod
    def axes(self, vectors: Array) -> Array:
        """The principal axes, as columns, that belong to eigenvectors of this operator."""


class Covariance(DataOperator):
    """`A'A`, over the columns that vary."""

    @classmethod
    def of(cls, data: Standardized) -> Covariance:
        return cls._over(data, data.rows)

    @property
    def dim(self) -> int:
        return len(self.data.live)

    def _minus(self, shift: Array) -> Rows:
        return self.source.map(lambda block: block.minus(shift[None]))

    def _live(self, matrix: Array) -> Array:
        return matrix if len(matrix) == self.dim else matrix[self.data.live]

    def axes(self, vectors: Array) -> Array:
        if self.dim == len(self.data.factors):
            return vectors
        axes = np.zeros((len(self.data.factors), vectors.shape[1]), vectors.dtype)
        axes[self.data.live] = vectors
        return axes

    def __matmul__(self, vectors: Array) -> Array:
        factors = self.data.factors.astype(self.dtype)[:, None]
        mean = self.data.remainder(self.shift).astype(self.dtype)
        scaled = np.multiply(self.axes(vectors), factors, order="C")
        offset = mean @ scaled
        sums = self.rows.sum(lambda block: block.normal(scaled, offset))
        images = sums[:-1]
        images -= mean[:, None] * sums[-1]
        images *= factors
        return self._live(images).astype(self.dtype, copy=False)

    def product(self, precision: DType) -> Product:
        data, moments = self.data, self.data.moments
        assert moments.scatter is not None
        factors = self._live(data.factors)
        whole = self.dim == len(data.factors)
        matrix = moments.scatter.copy() if whole else moments.scatter[data.live][:, data.live]
        summed = self._live(moments.summed)
        if not data.centred:
            mean = self._live(moments.mean)
            matrix += np.outer(moments.weight * mean, mean)
            summed = summed + moments.weight * mean * mean
        matrix *= factors
        matrix *= factors[:, None]
        eps = EPS if self.source.profile.exact_in_single else _UNITS[precision]
        noise = None if moments.steps is None else self._live(moments.steps) * factors / 2
        return Product(matrix, np.sqrt(summed) * factors, eps, noise)

    def factor(self) -> Array:
        data = self.data
        factor = factor_of(self.rows, data.remainder(self.shift))
        return self._live((factor * data.factors).T).T


def _unit(data: Standardized) -> float:
    """The part of the factors that all columns share. What is left of each can be squared."""
    return float(data.total**-0.5)


class Gram(DataOperator):
    """`AA'`, which is smaller for wide data. It centres the vectors, not the matrix."""

    @classmethod
    def of(cls, data: Standardized) -> Gram:
        # A constant column needs no weight of 0 unless rounding could leave a trace of it.
        alike = data.scale is None and (
            data.rows.profile.exact_in_single or not data.moments.mean[data.factors == 0].any()
        )
        return cls._over(
            data, data.rows.transposed(None if alike else (data.factors / _unit(data)) ** 2)
        )

    @property
    def dim(self) -> int:
        return self.source.profile.n_columns

    def _minus(self, shift: Array) -> Rows:
        return self.source.map(lambda block: block.minus(shift[block.span, None]))

    def _inward(self, vectors: Array) -> Array:
        """`W^½ P V` in A's unit, where P projects out the direction that centring removes."""
        return np.multiply(self._project(vectors), self._roots, order="C", dtype=vectors.dtype)

    def _outward(self, images: Array) -> Array:
        """The transpose of `_inward`."""
        return self._project(np.multiply(images, self._roots, dtype=images.dtype))

    @cached_property
    def _roots(self) -> Array:
        """`W^½` in A's unit: a column, or one number when rows have no weights."""
        weights = self.data.rows.weights()
        return np.asarray(
            _unit(self.data) * (1.0 if weights is None else np.sqrt(weights)[:, None])
        )

    @cached_property
    def _mean_direction(self) -> Array:
        """The unit vector that P removes, beside a column of zeros that keeps products in BLAS."""
        direction = np.zeros((self.dim, 2))
        direction[:, :1] = self._roots / self._roots.max()
        return direction / np.linalg.norm(direction)

    def _project(self, vectors: Array) -> Array:
        if not self.data.centred:
            return vectors
        return project_out(self._mean_direction.astype(vectors.dtype), vectors)

    def __matmul__(self, vectors: Array) -> Array:
        inward = self._inward(vectors)
        none = np.zeros(vectors.shape[1], self.dtype)
        sums = self.rows.sum(lambda block: block.normal(inward, none))
        return self._outward(sums[:-1]).astype(self.dtype, copy=False)

    def product(self, precision: DType) -> Product:
        profile, data, rows = self.source.profile, self.data, self.rows
        exact = profile.exact_in_single and data.centred and precision != DOUBLE
        if exact:
            rows = self._minus(np.full(profile.n_rows, byte_centre(profile.dtype)))
        elif precision != DOUBLE and data.centred:
            rows = self._minus(data.moments.mean.astype(result_dtype(profile.dtype)))
        summed = rows.sum(lambda block: block.products(precision), size=8 * self.dim**2)
        products = summed.matrix
        lengths = np.sqrt(products.diagonal()) * self._roots.ravel()
        products = self._outward(products).T
        products = self._outward(products)
        # Centring spreads one gross row over all the others, and its rounding with it.
        lengths += 2 * np.maximum(np.sqrt(np.abs(products.diagonal())) - lengths, 0)
        noise = None if summed.steps is None else summed.steps * self._roots.ravel() / 2
        return Product(products, lengths, EPS if exact else _UNITS[precision], noise)

    def factor(self) -> Array:
        return self._outward(factor_of(self.rows, None).T).T

    def axes(self, vectors: Array) -> Array:
        inward = self._inward(vectors)
        axes = self.rows.stack(
            lambda block, out: block.times(inward, None, out), vectors.shape[1], DOUBLE
        )
        axes *= (self.data.factors / _unit(self.data))[:, None]
        return orthonormalize(axes)
