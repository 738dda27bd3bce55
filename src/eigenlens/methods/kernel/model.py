"""Everything that is kept of a kernel fit."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from eigenlens.arrays import Array, column_squares, result_dtype
from eigenlens.data import digits
from eigenlens.data.affine import Affine
from eigenlens.data.inputs.containers import as_rows
from eigenlens.data.matrices import is_dense
from eigenlens.data.moments import moments_of
from eigenlens.data.profile import Profile
from eigenlens.data.rowmap import RowMap
from eigenlens.data.rows.derived import chunks_of
from eigenlens.errors import InputError
from eigenlens.methods.kernel import KERNELS
from eigenlens.methods.kernel.expansion import Expansion, KernelProjection
from eigenlens.methods.kernel.functions import TILE, Kernel
from eigenlens.methods.kernel.preimage import FixedPoint, ScoreShrinkage
from eigenlens.methods.kernel.regression import Learned, Regression
from eigenlens.model import WEIGHTS, Model
from eigenlens.model.fingerprint import Fingerprint
from eigenlens.model.record import Record, require

_KERNEL = ("name", "gamma", "degree", "coef0", "lowered")
_SPARSE = ("data", "indices", "indptr")


@dataclass(kw_only=True)
class KernelModel(Model):
    """Eigenpairs of a centred kernel matrix, and the components that they stand for."""

    kernel: Kernel
    eigenvectors: Array | None
    """A row for each training row. Landmarks give none."""
    components: Array | Expansion
    """The linear kernel's are ordinary axes, as rows."""

    @classmethod
    def of(cls, eigenvalues: Array, trace: float, fingerprint: Fingerprint, **fields: Any) -> Self:
        divisor = max(fingerprint.n_samples - 1, 1)
        left = max(trace - float(eigenvalues.sum()), 0) / divisor
        variances = eigenvalues / divisor
        return cls(variances=variances, discarded_variance=left, fingerprint=fingerprint, **fields)

    @property
    def eigenvalues(self) -> Array:
        return self.variances * max(self.n_samples - 1, 1)

    @property
    def expansion(self) -> Expansion | None:
        return self.components if isinstance(self.components, Expansion) else None

    @property
    def is_linear(self) -> bool:
        return self.expansion is None

    @property
    def has_variables(self) -> bool:
        return self.expansion is None or self.expansion.rows is not None

    @property
    def shape(self) -> tuple[int, int]:
        parts, count = self.components, len(self.variances)
        if not isinstance(parts, Expansion):
            return count, parts.shape[1]
        return count, self.n_samples if parts.rows is None else parts.rows.shape[1]

    def patterns(self) -> tuple[Array, str]:
        if not isinstance(self.components, Expansion):
            return self.components, WEIGHTS
        if self.components.rows is None:
            raise InputError("A precomputed kernel has no variables to relate the components to.")
        among = " among the landmarks" if self.eigenvectors is None else ""
        return _correlations(self.components), f"correlation with the scores{among}"

    def projection(self, profile: Profile) -> RowMap:
        parts, spreads = self.components, self.score_spreads
        if not isinstance(parts, Expansion):
            return self.preprocessing.projection(profile, parts, spreads)
        if parts.rows is not None:
            return KernelProjection.of(parts, result_dtype(profile.dtype))
        return Affine.of(profile, parts.coefficients, centre=parts.kernel_means, spreads=spreads)

    def reconstruction(self, profile: Profile) -> RowMap:
        parts, dtype = self.components, result_dtype(profile.dtype)
        if not isinstance(parts, Expansion):
            return self.preprocessing.reconstruction(profile, parts)
        if parts.rows is None:
            raise InputError("A precomputed kernel has no rows for scores to be mapped back to.")
        if self.kernel.name == "rbf":
            return FixedPoint(parts, self._shrinkage, dtype)
        return Learned(self._regression, dtype)

    @cached_property
    def _shrinkage(self) -> ScoreShrinkage:
        assert isinstance(self.components, Expansion)
        return ScoreShrinkage.of(self.components)

    @cached_property
    def _regression(self) -> Regression:
        assert isinstance(self.components, Expansion)
        with np.errstate(all="ignore"):
            return Regression.of(self.components)

    def notes(self) -> list[str]:
        given = "".join(f", {name} {value:.4g}" for name, value in self.kernel.parameters.items())
        return [f"Kernel: {self.kernel.name}{given}. Variances are those of its feature space."]

    def json_fields(self) -> dict[str, object]:
        parts = self.components
        return {
            "kernel": {"name": self.kernel.name, **self.kernel.parameters},
            "eigenvalues": self.eigenvalues,
            "components": parts.coefficients.T if isinstance(parts, Expansion) else parts,
        }

    def write(self, record: Record) -> None:
        if self.kernel.function is not None:
            raise InputError(
                "A callable kernel cannot be saved, because loading a model never runs code. Use a "
                'named kernel, or compute the matrix yourself and pass kernel="precomputed".'
            )
        record.section("kernel").put(**{name: getattr(self.kernel, name) for name in _KERNEL})
        record.put(eigenvalues=self.eigenvalues, eigenvectors=self.eigenvectors)
        if not isinstance(parts := self.components, Expansion):
            return record.put(components=parts)
        record.put(coefficients=parts.coefficients, scores=parts.scores)
        record.put(kernel_means=parts.kernel_means, mean_weights=parts.mean_weights)
        if (rows := parts.rows) is None:
            return None
        if not is_dense(rows):
            return record.put(**{f"rows/{name}": getattr(rows, name) for name in _SPARSE})
        if digits.is_long(rows.dtype) and digits.exceeds_double(rows):
            return record.put(
                **dict(zip(("rows", "rows/remainder"), digits.split(rows), strict=True))
            )
        return record.put(rows=rows)

    @classmethod
    def read(cls, record: Record, **fields: Any) -> Self:
        (count, width), n_samples, own = (
            record.shape,
            record.integer("n_samples"),
            record.section("kernel"),
        )
        kernel = Kernel(
            own.typed("name", str),
            own.number("gamma"),
            own.number("degree"),
            own.number("coef0", -math.inf),
            own.typed("lowered", bool),
        )
        usable = kernel.name in KERNELS and (kernel.can_be_lowered or not kernel.lowered)
        require(usable, "its kernel is invalid")
        fields |= {
            "kernel": kernel,
            "eigenvectors": record.optional("eigenvectors", n_samples, count),
        }
        if kernel.name == "linear":
            return cls(components=record.array("components", count, width), **fields)
        size = len(coefficients := record.array("coefficients", None, count))
        precomputed = kernel.name == "precomputed"
        require(
            size and (size == width == n_samples or not precomputed), "its rows are out of place"
        )
        expansion = Expansion(
            kernel,
            None if precomputed else _read_rows(record, size, width),
            fields["preprocessing"],
            coefficients,
            record.array("kernel_means", size),
            record.array("mean_weights", size),
            record.array("scores", size, count),
        )
        return cls(components=expansion, **fields)


def _correlations(parts: Expansion) -> Array:
    """Of each component's scores with each variable, over the rows that the model holds."""
    rows = as_rows(parts.rows)
    moments, scores = moments_of(rows), parts.scores - parts.scores.mean(axis=0)
    shift = moments.mean if is_dense(parts.rows) else np.zeros_like(moments.mean)
    products = np.zeros((len(shift), scores.shape[1]))
    for place, run in chunks_of(parts.rows, TILE):
        products += (run - shift if is_dense(run) else run).T @ scores[place]
    lengths = np.sqrt(np.outer(column_squares(scores), moments.squares))
    correlations: Array = products.T / np.where(lengths > 0, lengths, np.inf)
    return correlations


def _read_rows(record: Record, size: int, width: int) -> Any:
    if "rows/data" not in record:
        rows, remainder = (
            record.array("rows", size, width),
            record.optional("rows/remainder", size, width),
        )
        return rows if remainder is None else rows.astype(digits.EXTENDED) + remainder
    from scipy.sparse import csr_array

    data, *indices = (record.array(f"rows/{name}", None) for name in _SPARSE)
    require(all(((at >= 0) & (at < 2**53)).all() for at in indices), "its sparse rows are invalid")
    matrix = csr_array((data, *(at.astype(np.int64) for at in indices)), (size, width))
    matrix.check_format(full_check=True)
    return matrix
