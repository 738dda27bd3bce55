"""The arguments that the commands share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from eigenlens.readers.options import Options

# A lone hyphen stands for standard input or output.
Stream = Annotated[Path, Parameter(allow_leading_hyphen=True)]
Output = Annotated[Stream, Parameter(name=["--output", "-o"])]
Reading = Annotated[Options, Parameter(name="*", group="Reading", show_default=False)]
DETECT = Options()
