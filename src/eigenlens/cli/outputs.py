"""Where outputs may go."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from eigenlens.cli.results import SUFFIXES
from eigenlens.errors import InputError
from eigenlens.readers.files import STANDARD_STREAM, is_zarr
from eigenlens.readers.listing import folder_files, folder_kind, walk
from eigenlens.runtime.atomic import check_writable, replacing


def is_stream(path: Path | None) -> bool:
    return str(path) == STANDARD_STREAM


def check_suffix(path: Path | None, option: str, *suffixes: str) -> None:
    if path is not None and path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: The file for {option} must end in {' or '.join(suffixes)}.")


def check_table(path: Path | None) -> None:
    """For a result that holds text."""
    if path and not is_stream(path) and path.suffix.lower() not in set(SUFFIXES) - {".npy"}:
        raise InputError(f"{path}: The result holds names, so write a .csv, .tsv or .parquet file.")


def check_outputs(
    inputs: Sequence[Path],
    table: Path | None,
    as_json: bool,
    *others: Path | None,
    also: str | None = None,
) -> None:
    """Refuse, before any work is done, outputs that cannot be written or would harm an input.

    `also` is one more suffix that the table may have.
    """
    if as_json and is_stream(table):
        raise InputError("--json and a result cannot share standard output. Name a file.")
    if any(map(is_stream, others)):
        raise InputError("A model cannot go to standard output. Name a file.")
    if table and not is_stream(table) and table.suffix.lower() not in (*SUFFIXES, also):
        raise InputError(f"{table}: An output's name must end in .csv, .tsv, .parquet or .npy.")
    outputs = [path for path in (table, *others) if path is not None and not is_stream(path)]
    places = [os.path.realpath(path) for path in outputs]
    if twice := [path for path, at in zip(outputs, places, strict=True) if places.count(at) > 1]:
        raise InputError(f"{twice[0]}: The outputs each need a file of their own.")
    for output in outputs:
        check_writable(output)
        if any(_harms(output, path) for path in inputs):
            raise InputError(f"{output}: This would replace or change an input. Name another file.")


def _harms(output: Path, path: Path) -> bool:
    if is_stream(path):
        return output.exists() and os.path.samestat(output.stat(), os.fstat(0))
    if path.is_dir():
        target = Path(os.path.realpath(output))
        kind = ("",) if is_zarr(path) else folder_kind(folder_files(path))
        for folder, files in walk(path):
            read = [folder / name for name in files if name.lower().endswith(kind)]
            if target.parent.samefile(folder) and target.name.lower().endswith(kind):
                return True
            if output.exists() and any(_harms(output, file) for file in read):
                return True
        return False
    return output.exists() and path.exists() and output.samefile(path)


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """Standard output, or a file that appears only if the block succeeds."""
    if is_stream(path):
        yield sys.stdout.buffer
    else:
        with replacing(path) as file:
            yield file
