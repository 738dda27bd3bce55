"""The errors and warnings that eigenlens raises."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_INNER = ("eigenlens.", "sklearn.utils._set_output")


class EigenlensError(Exception):
    """Base of every error whose message names a cause and a way out."""


class InputError(EigenlensError, ValueError):
    """The data or a parameter cannot be used."""


class InputTypeError(InputError, TypeError):
    """The data or a parameter is of a type that cannot be used."""


class ParameterError(InputTypeError):
    """An option has a value that it cannot take. A command words it in terms of its own flag."""

    name = expected = ""


class GapError(InputError):
    """The data has missing values, which this method cannot take."""


class TooLargeError(EigenlensError, MemoryError):
    """The job needs more memory than is available."""


class AccuracyWarning(UserWarning):
    """No route that fits in memory met the tolerance; the certificate says how far off it is."""


class KernelWarning(UserWarning):
    """The kernel matrix is nearly the identity or nearly constant, so its components say little."""


class SeparationWarning(UserWarning):
    """Several independent components look Gaussian, and so cannot be told apart."""


@contextmanager
def prefix_errors(file: object) -> Iterator[None]:
    """Begin the message of any error of ours with the file that it concerns."""
    try:
        yield
    except EigenlensError as error:
        raise type(error)(f"{file}: {error}") from error.__cause__


def warn(warning: Warning) -> None:
    """Issue a warning at the caller's own line, beyond our frames and scikit-learn's wrappers."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_INNER):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)
