"""What a kernel fit is asked for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class KernelSettings:
    """Everything about a kernel fit but its data."""

    count: int | None = None
    """How many components; None for all that are not null, or for as many as `share` takes."""
    share: float | None = None
    drop_null: bool = False
    kernel: str | Callable[[Any, Any], Any] = "rbf"
    gamma: float | str | None = "median"
    """None is one over the number of columns."""
    degree: float = 3.0
    coef0: float = 1.0
    scale: bool = False
    landmarks: int | None = None
    solver: str = "auto"
    """Or "dense", "krylov", or "randomized" with `steps`."""
    steps: int | None = None
    tol: float = 0.0
    seed: int = 0
