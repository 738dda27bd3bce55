"""A model of each route's time and memory. Its coefficients are in `runtime.costs`."""

from __future__ import annotations

import math
from dataclasses import dataclass

from eigenlens.arrays import DOUBLE, INT16, SINGLE, DType, result_dtype
from eigenlens.data.profile import COMPILED_ENTRIES, DENSE_PRODUCTS_FROM, Profile
from eigenlens.linalg.direct import krylov_pays, subset_pays
from eigenlens.linalg.krylov import basis_size
from eigenlens.runtime import costs

# A typical Krylov run takes so many steps, and so many more for each block of wanted pairs.
_DENSE_STEPS, _SPARSE_STEPS, _STEPS_A_BLOCK = 9, 14, 4
# The share of a whole eigendecomposition that the reduction to tridiagonal form takes.
_REDUCTION_SHARE = 0.28
# Over fewer rows, the errors of 16-bit integers seldom average out enough even for float32.
_INT16_LENGTH = 12_000
# Beyond this size their sums leave the cache.
_INT16_CACHED = 2048
LEAST_KRYLOV = _DENSE_STEPS * (costs.PASS + costs.ITERATION)


@dataclass(frozen=True, slots=True)
class Costs:
    """Costs of finding eigenvectors on one side of a matrix: of its rows, if `transposed`."""

    profile: Profile
    transposed: bool
    exact: bool = False
    """Whether the matrix can be formed in float32 without rounding."""

    @property
    def dim(self) -> int:
        return self.profile.n_rows if self.transposed else self.profile.n_columns

    @property
    def length(self) -> int:
        return self.profile.n_columns if self.transposed else self.profile.n_rows

    def product(self, width: int, dtype: DType) -> float:
        """One pass that multiplies the operator by `width` vectors."""
        profile = self.profile
        if profile.sparse:
            panels = math.ceil(width * dtype.itemsize / 64)
            work = panels * (profile.entries + 60 * self.dim) * costs.SPARSE_ENTRY
            return costs.PASS + profile.pass_seconds + work
        each = costs.READ_ENTRY[dtype] + 4 * width * costs.GEMM_FLOP[dtype]
        if profile.dtype.itemsize < dtype.itemsize or (profile.on_disk and profile.dtype != dtype):
            each += costs.CONVERT_ENTRY
        return costs.PASS + profile.pass_seconds + profile.entries * each

    def step(self, width: int, count: int, dtype: DType) -> float:
        """One iteration: a product, and orthogonalising it against a basis for `count` pairs."""
        basis = 0.6 * basis_size(count, width)
        orthogonalise = costs.ITERATION + 12 * self.dim * basis * width * costs.GEMM_FLOP[dtype]
        return self.product(width, dtype) + orthogonalise

    def krylov_width(self, count: int) -> int:
        """Narrow blocks need the fewest products in all, and wide ones multiply faster."""
        width = 16 if count <= 64 or (self.profile.sparse and count <= 200) else 32
        if count <= 4 or (self.profile.sparse and self.profile.entries < COMPILED_ENTRIES):
            width = 8
        return min(width, max(2, self.dim // 12))

    def krylov_stride(self, width: int, count: int) -> int:
        """Steps between tests of convergence, which each take an eigendecomposition."""
        test = self.eigh(int(0.7 * basis_size(count, width)))
        return min(8, max(1, round(math.sqrt(12 * test / self.step(width, count, SINGLE)))))

    def krylov(self, count: int) -> float:
        """A whole run on a typical spectrum, with its float64 finish."""
        width = self.krylov_width(count)
        steps = (
            _SPARSE_STEPS if self.profile.sparse else _DENSE_STEPS
        ) + _STEPS_A_BLOCK * count / width
        tests = steps / 2 / self.krylov_stride(width, count)
        return (
            self.profile.entries * 3 * costs.CONVERT_ENTRY
            + steps * self.step(width, count, SINGLE)
            + tests * self.eigh(int(0.7 * basis_size(count, width)))
            + self.product(count, DOUBLE)
        )

    @staticmethod
    def eigh(dim: int) -> float:
        return costs.EIGH_CUBE * dim**3 + costs.EIGH_SQUARE * dim**2

    def formed(self, count: int | None, precision: DType) -> float:
        """Forming the operator and finding `count` of its eigenpairs, or all."""
        profile, dim = self.profile, self.dim
        time = (
            self.length * dim**2 * costs.SYRK_FLOP[precision]
            + profile.entries * costs.READ_ENTRY[DOUBLE]
        )
        if profile.sparse and profile.entries < DENSE_PRODUCTS_FROM * self.length * dim:
            time = (
                profile.entries**2 / self.length * costs.SPARSE_PAIR
                + 10 * profile.entries * costs.SPARSE_ENTRY
            )
        solving = self._solving(count)
        double = result_dtype(profile.dtype) == DOUBLE
        if precision == INT16:
            time += costs.numba_load() + (time / 3 if dim > _INT16_CACHED else 0)
            if not self.exact and (double or self.length < _INT16_LENGTH):
                time += self._finishing(count) + (solving if double else 0)
        elif precision == SINGLE and not self.exact:
            time += profile.entries * costs.CONVERT_ENTRY + (
                self._finishing(count) if double else 0
            )
        elif precision == DOUBLE and profile.dtype != DOUBLE:
            time += profile.entries * costs.CONVERT_ENTRY
        if precision == INT16 and (self.transposed or not double):
            time += profile.entries * costs.CONVERT_ENTRY
        return time + costs.FORMED_FINISH * dim**2 + solving

    def _finishing(self, count: int | None) -> float:
        """The float64 pass that measures the eigenpairs of a coarsely formed operator."""
        return 10 * costs.PASS + self.product(count or self.dim, DOUBLE)

    def _solving(self, count: int | None) -> float:
        """Finding `count` eigenpairs of the formed operator, or all."""
        dim = self.dim
        if count is not None and krylov_pays(dim, count):
            return (15 + count / 2) * (costs.ITERATION + costs.FORMED_PRODUCT * dim**2)
        some = count is not None and subset_pays(dim, count)
        return self.eigh(dim) * (_REDUCTION_SHARE + 3 * (count or 0) / dim if some else 1)

    def full(self) -> float:
        return 2 * self.length * self.dim**2 * costs.QR_FLOP + 3 * self.eigh(self.dim)

    def result_bytes(self, count: int) -> float:
        """The axes, with the copies made while they are put in order."""
        return 3 * 8 * count * self.profile.n_columns

    def formed_bytes(self, count: int | None) -> float:
        matrices = 4 if count is not None and krylov_pays(self.dim, count) else 7
        return matrices * 8 * self.dim**2 + self.result_bytes(count or 1)

    def full_bytes(self, count: int) -> float:
        return 8 * self.dim * (
            4 * min(self.length, 5 * self.dim) + 6 * self.dim
        ) + self.result_bytes(count)

    def iterative_bytes(self, count: int) -> float:
        basis = min(self.dim, basis_size(count, 32))
        return 8 * (self.dim + 3 * basis) * basis + 64 * count * self.dim + self.result_bytes(count)
