"""Checks of constructor parameters, far quicker than scikit-learn's general machinery."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np

from eigenlens.errors import InputTypeError


def refuse(name: str, expected: str, value: object) -> NoReturn:
    raise InputTypeError(f"The {name!r} parameter must be {expected}. Got {value!r} instead.")


def flag(name: str, value: object) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        refuse(name, "True or False", value)
    return bool(value)


def choice(name: str, value: object, options: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in options:
        refuse(name, "one of " + ", ".join(map(repr, options)), value)
    return value


def not_negative(name: str, value: Any) -> float:
    if not isinstance(value, (float, int, Real)) or not 0 <= float(value) < np.inf:
        refuse(name, "a number that is not negative", value)
    return float(value)


def positive(name: str, value: Any, most: float = np.inf) -> float:
    if not isinstance(value, (float, int, Real)) or not 0 < float(value) <= min(most, 1e308):
        refuse(name, "a number above 0" + f" and at most {most:g}" * (most < np.inf), value)
    return float(value)


def finite(name: str, value: Any) -> float:
    if not isinstance(value, (float, int, Real)) or not abs(float(value)) < np.inf:
        refuse(name, "a finite number", value)
    return float(value)


def count_or_share(value: Any) -> tuple[int | None, float | None]:
    """`n_components` as one of the two, or as neither for None."""
    if isinstance(value, Real) and 0 < float(value) < 1:
        return None, float(value)
    otherwise = "None, a share between 0 and 1, or "
    return None if value is None else whole("n_components", value, 1, otherwise), None


def whole(name: str, value: Any, least: int, otherwise: str = "") -> int:
    if not isinstance(value, (int, Integral)) or int(value) < least:
        refuse(name, f"{otherwise}a whole number of at least {least}", value)
    return int(value)


def steps(name: str, value: object) -> int | None:
    """A fixed number of iterations, or None for "auto"."""
    return (
        None if isinstance(value, str) and value == "auto" else whole(name, value, 0, "'auto' or ")
    )
