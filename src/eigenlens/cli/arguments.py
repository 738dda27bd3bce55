"""The arguments that the commands share."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from eigenlens.readers.files import STANDARD_STREAM
from eigenlens.readers.options import ReadOptions
from eigenlens.reporting import SUFFIXES


def _no_option(_: object, path: Path | None) -> None:
    if str(path).startswith("-") and str(path) != STANDARD_STREAM:
        raise ValueError(f"{path} is neither a known option nor a file's name.")


def _is_page(_: object, path: Path | None) -> None:
    if path is not None and path.suffix.lower() not in SUFFIXES:
        raise ValueError("A report's name must end in .html.")


Stream = Annotated[Path, Parameter(allow_leading_hyphen=True, validator=_no_option)]
Scheduler = Annotated[
    str | None,
    Parameter(help="Run on the Dask cluster at this address, such as tcp://host:8786."),
]
CountText = Annotated[str | None, Parameter(name=["--components", "-k"])]
Scale = Annotated[bool | None, Parameter(negative="--no-scale")]
Unstored = Annotated[
    Literal["zero", "missing"] | None,
    Parameter(
        help="What the cells that sparse data does not store are. The default is zero, and "
        "missing for --triplets under the ppca method."
    ),
]
Json = Annotated[bool, Parameter(name="--json")]
Output = Annotated[Stream, Parameter(name=["--output", "-o"])]
MaybeOutput = Annotated[
    Path | None, Parameter(name=["--output", "-o"], allow_leading_hyphen=True, validator=_no_option)
]
ReportPath = Annotated[
    Path | None,
    Parameter(help="Write findings and interactive charts to this .html file.", validator=_is_page),
]
Alpha = Annotated[
    float | None,
    Parameter(help="The share of ordinary rows that exceed each limit. The default is 0.01."),
]
ReadFlags = Annotated[ReadOptions, Parameter(name="*", group="Reading", show_default=False)]
DETECT = ReadOptions()
