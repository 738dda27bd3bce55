"""The `eigenlens` command."""

import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from cyclopts import App, CycloptsError, Parameter

from eigenlens.cli.apply import reconstruct, transform
from eigenlens.cli.cluster import cluster
from eigenlens.cli.faces import faces
from eigenlens.cli.fit import fit_command
from eigenlens.cli.impute import impute
from eigenlens.cli.outliers import outliers
from eigenlens.data.inputs.names import printable
from eigenlens.errors import EigenlensError


def _app() -> App:
    app = App(
        name="eigenlens",
        help="Principal component analysis: fast, exact by default, and certified.",
        default_parameter=Parameter(negative=""),
        result_action="return_value",
        exit_on_error=False,
        print_error=False,
    )
    app.command(fit_command(), sort_key=1)
    app.command(transform, sort_key=2)
    app.command(reconstruct, sort_key=3)
    app.command(impute, sort_key=4)
    app.command(outliers, sort_key=5, usage="Usage: eigenlens outliers [MODEL] DATA [OPTIONS]")
    app.command(cluster, sort_key=6, usage="Usage: eigenlens cluster [MODEL] DATA [OPTIONS]")
    app.command(faces)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. A failure is one message and a status other than 0."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _terminating_cleanly(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
            _app()(arguments)
            print(end="", flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Exit flushes it again.
        return 1
    except CycloptsError as error:
        _say(f"{error} See --help.")
        return 2
    except OSError as error:
        _say(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return 1
    except (EigenlensError, MemoryError) as error:
        _say(str(error) or "There is not enough memory.")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _say(message: str) -> None:
    print(f"eigenlens: {printable(message)}", file=sys.stderr)


@contextmanager
def _terminating_cleanly() -> Iterator[None]:
    """Unwind on SIGTERM and SIGHUP as on Ctrl-C, so that no half-written draft is left behind."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    numbers = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    fatal = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
