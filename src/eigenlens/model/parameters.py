"""Checks of options, far quicker than scikit-learn's general machinery."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np

from eigenlens.errors import InputTypeError, ParameterError


def refuse(name: str, expected: str, value: object, otherwise: str = "") -> NoReturn:
    """`otherwise` lists the values that only Python can give, such as "None or "."""
    error = ParameterError(
        f"The {name!r} parameter must be {otherwise}{expected}. Got {value!r} instead."
    )
    error.name, error.expected = name, expected
    raise error


def flag(name: str, value: object) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        refuse(name, "True or False", value)
    return bool(value)


def flags(options: object, *names: str) -> None:
    for name in names:
        flag(name, getattr(options, name))


def choice(name: str, value: object, options: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in options:
        refuse(name, "one of " + ", ".join(map(repr, options)), value)
    return value


def not_negative(name: str, value: Any) -> float:
    if not isinstance(value, (float, int, Real)) or not 0 <= float(value) < np.inf:
        refuse(name, "a finite number that is not negative", value)
    return float(value)


def positive(name: str, value: Any, most: float = np.inf) -> float:
    if not isinstance(value, (float, int, Real)) or not 0 < float(value) <= min(most, 1e308):
        refuse(
            name, "a number above 0" + (f" and at most {most:g}" if most < np.inf else ""), value
        )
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
        refuse(name, f"a whole number of at least {least}", value, otherwise)
    return int(value)


def steps(name: str, value: object) -> int | None:
    """A fixed number of iterations, or None for "auto"."""
    return (
        None if isinstance(value, str) and value == "auto" else whole(name, value, 0, "'auto' or ")
    )


def seed_of(random_state: object) -> int:
    """The seed that `random_state` stands for. None is a fixed one, so that results repeat."""
    if random_state is None:
        return 0
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if not isinstance(random_state, Integral) or int(random_state) < 0:
        raise InputTypeError(
            "The 'random_state' parameter must be None, a RandomState, a Generator or a whole "
            f"number of at least 0. Got {random_state!r:.40} instead."
        )
    return int(random_state)
