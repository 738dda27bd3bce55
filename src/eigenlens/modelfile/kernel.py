"""A kernel model as facts and arrays."""

import math
from typing import Any

import numpy as np

from eigenlens.arrays import Array
from eigenlens.data import digits
from eigenlens.data.matrices import is_dense
from eigenlens.errors import InputError
from eigenlens.methods.kernel.expansion import Expansion
from eigenlens.methods.kernel.functions import KERNELS, Kernel
from eigenlens.methods.kernel.model import KernelModel
from eigenlens.methods.subspace import Subspace
from eigenlens.modelfile.checks import require, require_shapes, typed

_KERNEL = {"name": str, "gamma": float, "degree": float, "coef0": float, "lowered": bool}
_SPECTRUM = ("eigenvalues", "explained_variance_ratio", "eigenvectors")
_EXPANSION = ("coefficients", "kernel_means", "mean_weights", "scores")
_SPARSE = ("data", "indices", "indptr")


def parts(model: KernelModel) -> tuple[dict[str, Any], dict[str, Array | None]]:
    if model.kernel.function is not None:
        raise InputError(
            "A callable kernel cannot be saved, because loading a model never runs code. Use a "
            'named kernel, or compute the matrix yourself and pass kernel="precomputed".'
        )
    kernel = {key: kind(getattr(model.kernel, key)) for key, kind in _KERNEL.items()}
    arrays = {name: getattr(model, name) for name in (*_SPECTRUM, "mean", "scale")}
    components = model.components
    arrays["mean_remainder"] = components.mean_remainder
    if isinstance(components, Subspace):
        arrays["components"] = components.axes
    else:
        arrays |= {name: getattr(components, name) for name in _EXPANSION}
        if components.rows is None or is_dense(components.rows):
            arrays["rows"] = rows = components.rows
            if rows is not None and digits.is_long(rows.dtype) and digits.exceeds_double(rows):
                arrays["rows"], arrays["rows/remainder"] = digits.split(rows)
        else:
            arrays |= {f"rows/{name}": getattr(components.rows, name) for name in _SPARSE}
    return {"kernel": kernel, "n_features": model.shape[1]}, arrays


def model(facts: Any, arrays: dict[str, Array], **shared: Any) -> KernelModel:
    kernel = Kernel(**{key: typed(facts["kernel"], key, kind) for key, kind in _KERNEL.items()})
    require(
        kernel.name in KERNELS
        and min(kernel.gamma, kernel.degree) >= 0
        and math.isfinite(kernel.gamma + kernel.degree + kernel.coef0)
        and (kernel.can_be_lowered or not kernel.lowered),
        "its kernel is unfit",
    )
    values, width, n_samples = (
        arrays["eigenvalues"],
        typed(facts, "n_features", int),
        shared["n_samples"],
    )
    count, size = len(values), len(arrays.get("coefficients", ()))
    rows = _sparse_rows(arrays, (size, width)) if "rows/data" in arrays else arrays.get("rows")
    shapes: dict[str, tuple[int, ...]] = {
        "eigenvectors": (n_samples, count),
        "components": (count, width),
        **dict.fromkeys(("rows", "rows/remainder"), (size, width)),
        **dict.fromkeys(("eigenvalues", "explained_variance_ratio"), (count,)),
        **dict.fromkeys(("mean", "mean_remainder", "scale"), (width,)),
        **dict.fromkeys(("coefficients", "scores"), (size, count)),
        **dict.fromkeys(("kernel_means", "mean_weights"), (size,)),
    }
    require_shapes(arrays, shapes)
    require((values >= 0).all(), "eigenvalues is negative")
    scale = arrays.get("scale")
    components: Subspace | Expansion
    if kernel.name == "linear":
        variances = values / max(n_samples - 1, 1)
        components = Subspace(
            arrays["mean"],
            scale,
            arrays["components"],
            variances,
            0.0,
            None,
            arrays.get("mean_remainder"),
        )
    else:
        given = size == width == n_samples if kernel.name == "precomputed" else rows is not None
        require(size and given, "its rows are out of place")
        mean = None if scale is None else arrays["mean"]
        if "rows/remainder" in arrays:
            rows = arrays["rows"].astype(digits.EXTENDED) + arrays["rows/remainder"]
        coefficients, kernel_means, mean_weights, scores = (arrays[name] for name in _EXPANSION)
        components = Expansion(
            kernel,
            rows,
            mean,
            scale,
            coefficients,
            kernel_means,
            mean_weights,
            scores,
            arrays.get("mean_remainder"),
        )
    ratio = arrays["explained_variance_ratio"]
    return KernelModel(kernel, values, ratio, arrays.get("eigenvectors"), components, **shared)


def _sparse_rows(arrays: dict[str, Array], shape: tuple[int, int]) -> Any:
    from scipy.sparse import csr_array

    data, *indices = (arrays.pop(f"rows/{name}") for name in _SPARSE)
    require(
        np.isfinite(data).all() and all(((at >= 0) & (at < 2**53)).all() for at in indices),
        "its sparse rows are unfit",
    )
    rows = csr_array((data, *(at.astype(np.int64) for at in indices)), shape)
    rows.check_format(full_check=True)
    return rows
