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
from eigenlens.data.names import distinct
from eigenlens.errors import InputError
from eigenlens.readers.files import PARQUET, STANDARD_STREAM, is_zarr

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


def score_names(count: int) -> list[str]:
    return [f"PC{number}" for number in range(1, count + 1)]


def is_stream(path: Path | None) -> bool:
    return str(path) == STANDARD_STREAM


def check_outputs(inputs: Sequence[Path], table: Path | None, model: Path | None = None) -> None:
    """Refuse, before any work is done, outputs that cannot be written or would harm an input."""
    if is_stream(model):
        raise InputError("A model cannot go to standard output. Name a file.")
    if table and not is_stream(table) and table.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{table}: An output's name must end in .csv, .tsv, .parquet or .npy.")
    outputs = [path for path in (table, model) if path is not None and not is_stream(path)]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError(f"{table}: The model and the scores each need a file of their own.")
    for output in outputs:
        check_writable(output)
        if any(_harms(output, path) for path in inputs):
            raise InputError(f"{output}: This would replace or change an input. Name another file.")


def _harms(output: Path, path: Path) -> bool:
    if is_stream(path):
        return output.exists() and os.path.samestat(output.stat(), os.fstat(0))
    if path.is_dir():
        inside = output.resolve().is_relative_to(path.resolve())
        beside_data = output.suffix.lower() in (*_SEPARATORS, ".npy", ".npz")
        return inside and (is_zarr(path) or not beside_data)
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
        if suffix in PARQUET:
            frame.write_parquet(file)
        else:
            _write_text(file, frame, _SEPARATORS.get(suffix, ","))
    file.flush()


def _write_text(file: BinaryIO, frame: pl.DataFrame, separator: str) -> None:
    import polars as pl

    def inert(texts: pl.Series) -> pl.Series:
        texts = texts.cast(pl.String)
        risky = texts.str.contains(_FORMULA) & ~texts.str.contains(_NUMBER)
        return ("'" + texts).zip_with(risky.fill_null(False), texts).alias(texts.name)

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
