"""The arguments that the commands share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from eigenlens.readers.files import STANDARD_STREAM
from eigenlens.readers.options import Options


def _no_option(_: object, path: Path | None) -> None:
    if str(path).startswith("-") and str(path) != STANDARD_STREAM:
        raise ValueError(f"{path} is neither a known option nor a file's name.")


Stream = Annotated[Path, Parameter(allow_leading_hyphen=True, validator=_no_option)]
Scheduler = Annotated[
    str | None,
    Parameter(help="Run on the Dask cluster at this address, such as tcp://host:8786."),
]
Json = Annotated[bool, Parameter(name="--json")]
Output = Annotated[Stream, Parameter(name=["--output", "-o"])]
Reading = Annotated[Options, Parameter(name="*", group="Reading", show_default=False)]
DETECT = Options()
