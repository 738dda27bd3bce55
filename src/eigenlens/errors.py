"""The errors and warnings that eigenlens raises."""

from collections.abc import Iterator
from contextlib import contextmanager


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
