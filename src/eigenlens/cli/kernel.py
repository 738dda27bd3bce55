"""`eigenlens fit --method kernel`: its options, and the fit that they ask for."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from eigenlens import modelfile
from eigenlens.cli.arguments import given_for
from eigenlens.cli.counts import ONE_ROW
from eigenlens.data.rows import Rows
from eigenlens.errors import InputError

if TYPE_CHECKING:
    from eigenlens.methods.kernel.model import KernelModel

_DEFAULT_COUNT = 10


@dataclass(frozen=True, kw_only=True)
class KernelOptions:
    """
    Parameters
    ----------
    kernel
        The default is rbf.
    gamma
        A number, or "median" (the default) for one over the median squared distance of two rows.
    degree
        Of the poly kernel. The default is 3.
    coef0
        The constant term of the poly and sigmoid kernels. The default is 1.
    landmarks
        Approximate the kernel by this many rows, for data too long for an exact fit.
    """

    kernel: Literal["rbf", "laplacian", "poly", "sigmoid", "cosine", "linear"] | None = None
    gamma: str | None = None
    degree: float | None = None
    coef0: float | None = None
    landmarks: int | None = None

    @property
    def default_count(self) -> str:
        most = _DEFAULT_COUNT if self.landmarks is None else max(self.landmarks - 1, 1)
        return str(min(_DEFAULT_COUNT, most))

    def parameters(self, method: str | None, count: object) -> dict[str, modelfile.Parameter]:
        """Those of `KernelPCA` that the options stand for."""
        given_for("kernel", method, self)
        if method != "kernel":
            return {}
        if isinstance(count, str):
            raise InputError(
                f'-k {count} does not apply to a kernel. Give a count, a share or "all".'
            )
        degree, coef0 = (
            3 if self.degree is None else self.degree,
            1 if self.coef0 is None else self.coef0,
        )
        if not (0 <= degree < math.inf and math.isfinite(coef0)):
            raise InputError("--degree must not be negative, and it and --coef0 must be finite.")
        if self.landmarks is not None and self.landmarks < 2:
            raise InputError(f"--landmarks must be at least 2, not {self.landmarks}.")
        return {
            "kernel": self.kernel or "rbf",
            "gamma": _gamma(self.gamma or "median"),
            "degree": degree,
            "coef0": coef0,
            "n_landmarks": self.landmarks,
            "remove_zero_eig": True,
        }


Kernels = Annotated[KernelOptions, Parameter(name="*", group="Kernel", show_default=False)]
NO_KERNEL = KernelOptions()


def _gamma(text: str) -> float | str:
    if text.strip().lower() == "median":
        return "median"
    try:
        gamma = float(text.replace(",", "."))
    except ValueError:
        gamma = 0
    if not 0 < gamma < math.inf:
        raise InputError(f'--gamma must be a positive number or "median", not "{text}".')
    return gamma


def kernel_model(rows: Rows, parameters: dict[str, Any]) -> KernelModel:
    from eigenlens.methods.kernel.fit import fit_kernel
    from eigenlens.methods.kernel.settings import KernelSettings

    if rows.profile.n_rows < 2:
        raise InputError(ONE_ROW)
    count = parameters["n_components"]
    settings = KernelSettings(
        count if isinstance(count, int) else None,
        count if isinstance(count, float) else None,
        True,
        parameters["kernel"],
        parameters["gamma"],
        float(parameters["degree"]),
        float(parameters["coef0"]),
        parameters["scale"],
        parameters["n_landmarks"],
    )
    model = fit_kernel(rows, settings)[0]
    if not model.shape[0]:
        raise InputError("All its rows look alike to this kernel, so it has no components.")
    return model
