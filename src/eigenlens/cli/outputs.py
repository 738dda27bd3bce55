"""Result files: where they may go, and how they are written."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from eigenlens.arrays import Array
from eigenlens.atomic import check_writable, replacing
from eigenlens.cli.terminal import printable
from eigenlens.data.names import distinct
from eigenlens.errors import InputError
from eigenlens.readers.files import STANDARD_STREAM, is_zarr
from eigenlens.readers.listing import PARQUET, is_folder_data, walk

if TYPE_CHECKING:
    import polars as pl

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_SUFFIXES = (*_SEPARATORS, *PARQUET, ".npy")
# What a spreadsheet would run as a formula. A plain signed number is not one.
_FORMULA, _NUMBER = r"^\s*[=+\-@]|^[\t\r]", r"^[+-]\d+(\.\d*)?([eE][+-]?\d+)?$"


@dataclass(frozen=True)
class Result:
    """One row of numbers for each row of the input."""

    values: Array
    names: Sequence[str]
    labels: pl.DataFrame | None
    array: Array
    """The same numbers in the shape for an .npy file."""


def is_stream(path: Path | None) -> bool:
    return str(path) == STANDARD_STREAM


def check_outputs(
    inputs: Sequence[Path], table: Path | None, as_json: bool, model: Path | None = None
) -> None:
    """Refuse, before any work is done, outputs that cannot be written or would harm an input."""
    if as_json and is_stream(table):
        raise InputError("--json and a result cannot share standard output. Name a file.")
    if is_stream(model):
        raise InputError("A model cannot go to standard output. Name a file.")
    if table and not is_stream(table) and table.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{table}: An output's name must end in .csv, .tsv, .parquet or .npy.")
    outputs = [path for path in (table, model) if path is not None and not is_stream(path)]
    if len({os.path.realpath(path) for path in outputs}) < len(outputs):
        raise InputError(f"{table}: The model and the scores each need a file of their own.")
    for output in outputs:
        check_writable(output)
        if any(_harms(output, path) for path in inputs):
            raise InputError(f"{output}: This would replace or change an input. Name another file.")


def _harms(output: Path, path: Path) -> bool:
    if is_stream(path):
        return output.exists() and os.path.samestat(output.stat(), os.fstat(0))
    if path.is_dir():
        target, store = Path(os.path.realpath(output)), is_zarr(path)
        for folder, files in walk(path):
            read = [folder / name for name in files if store or is_folder_data(name)]
            if target.parent.samefile(folder) and (store or is_folder_data(target.name)):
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


def write_result(file: BinaryIO, path: Path, result: Result) -> None:
    """Write in the format of the path's suffix, labels first. An .npy file holds no labels."""
    suffix = path.suffix.lower()
    if suffix == ".npy":
        np.save(file, result.array)
    else:
        import polars as pl

        labels = [] if result.labels is None else result.labels.get_columns()
        names = distinct([*result.names, *(column.name for column in labels)])
        renamed = [
            column.alias(name)
            for column, name in zip(labels, names[len(result.names) :], strict=True)
        ]
        numbers = pl.from_numpy(result.values, list(result.names), orient="row")
        frame = pl.DataFrame([*renamed, *numbers.get_columns()])
        try:
            if suffix in PARQUET:
                frame.write_parquet(file)
            else:
                _write_text(file, frame, _SEPARATORS.get(suffix, ","))
        except (pl.exceptions.PolarsError, OSError) as error:
            kind = BrokenPipeError if "Broken pipe" in str(error) else OSError
            raise kind(str(error).splitlines()[0]) from error
    file.flush()


def _write_text(file: BinaryIO, frame: pl.DataFrame, separator: str) -> None:
    import polars as pl

    def inert(texts: pl.Series) -> pl.Series:
        name, texts = texts.name, texts.alias("text").cast(pl.String)
        if file.isatty():
            texts = pl.Series([text and printable(text) for text in texts], dtype=pl.String)
        risky = texts.str.contains(_FORMULA) & ~texts.str.contains(_NUMBER)
        return ("'" + texts).zip_with(risky.fill_null(False), texts).alias(name)

    def writable(column: pl.Series) -> pl.Series:
        if column.dtype == pl.Duration:
            return column.dt.to_string("iso")
        return inert(column) if column.dtype in (pl.String, pl.Categorical, pl.Enum) else column

    text = pl.DataFrame([writable(column) for column in frame])
    text.columns = list(distinct(inert(pl.Series(frame.columns))))
    text.write_csv(file, separator=separator)


def written(path: Path, what: str, result: Result) -> str:
    """The line that tells of an output."""
    bare = path.suffix.lower() == ".npy" and result.labels is not None
    rows, columns = result.values.shape
    note = " (an .npy file holds no labels)" * bare
    return f"Wrote {what}, {rows:,} x {columns:,}, to {path}{note}"
