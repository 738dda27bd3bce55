"""Writing one row of numbers for each observation, a run of rows at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from eigenlens.arrays import Array
from eigenlens.data.inputs.names import distinct, printable
from eigenlens.data.inputs.source import Source
from eigenlens.data.rowmap import RowMap
from eigenlens.data.rows.spill import Spill
from eigenlens.data.rows.streamed import StreamedRows
from eigenlens.readers.listing import PARQUET
from eigenlens.runtime import memory

if TYPE_CHECKING:
    import polars as pl

    from eigenlens.data.rows.dask import DaskRows

SEPARATORS = {".csv": ",", ".tsv": "\t"}
SUFFIXES = (*SEPARATORS, *PARQUET, ".npy")
_PARQUET_COLUMN_BYTES = 80_000  # What polars was measured to take, beside the values.
# What a spreadsheet would run as a formula. A plain signed number is not one.
_FORMULA, _NUMBER = r"^\s*[=+\-@]|^[\t\r]", r"^[+-]\d+(\.\d*)?([eE][+-]?\d+)?$"


@dataclass(frozen=True)
class Result:
    """Numbers that are computed from a source's rows as they are written."""

    what: str
    source: Source
    rows: StreamedRows | DaskRows
    function: RowMap
    names: Sequence[str]
    item_shape: tuple[int, ...] | None = None
    """A row's shape in an .npy file."""
    recording: tuple[tuple[int, ...], int] | None = None
    """Or the shape of the whole, and the axis of the variables."""

    def runs(self) -> Iterator[Array]:
        for run in self.rows.each(self.function.of_block, len(self.names)):
            if not np.isfinite(run[:, :1]).all():  # A gap in a row reaches all of its result.
                self.function.refuse(self.rows)
            yield run
        self.source.check_unchanged()

    def report(self, path: Path) -> str:
        bare = path.suffix.lower() == ".npy" and self.source.labels is not None
        note = " (an .npy file holds no labels)" if bare else ""
        return f"Wrote {self.what}, {len(self.source):,} x {len(self.names):,}, to {path}{note}"


def write_result(file: BinaryIO, path: Path, result: Result) -> None:
    """Write in the format of the path's suffix, labels first. An .npy file holds no labels."""
    suffix = path.suffix.lower()
    if suffix == ".npy":
        _write_array(file, result)
    else:
        width, texts = len(result.names), len(result.source.label_names)
        write_table(file, suffix, _frames(result), width, range(texts))
    file.flush()


def _write_array(file: BinaryIO, result: Result) -> None:
    width = len(result.names)
    shape = len(result.source), *(result.item_shape or (width,))
    if result.recording is not None:
        shape, axis = result.recording
        memory.require(24 * math.prod(shape), "Restoring its shape", "Write a .parquet file.")
        rows = np.concatenate(list(result.runs()))
        np.save(file, np.moveaxis(rows.reshape(*shape[:axis], *shape[axis + 1 :], -1), -1, axis))
        return
    for index, run in enumerate(result.runs()):
        if not index:
            header = {"descr": run.dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
        file.write(np.ascontiguousarray(run).reshape(-1).data)


def write_table(
    file: BinaryIO,
    suffix: str,
    frames: Iterator[pl.DataFrame],
    width: int,
    texts: Sequence[int],
    metadata: dict[str, str] | None = None,
) -> None:
    """Frames of about `width` columns, of which those at `texts` may hold the user's text."""
    import polars as pl

    try:
        if suffix in PARQUET:
            need = _PARQUET_COLUMN_BYTES * width
            memory.require(need, "A Parquet file so wide", "Write an .npy or a .csv file.")
            _write_parquet(file, frames, metadata)
        else:
            for index, frame in enumerate(frames):
                text = _inert(frame, file.isatty(), texts)
                text.write_csv(
                    file, separator=SEPARATORS.get(suffix, ","), include_header=not index
                )
    except (pl.exceptions.PolarsError, OSError) as error:
        if isinstance(error, OSError) and error.filename:
            raise
        kind = BrokenPipeError if "Broken pipe" in str(error) else OSError
        raise kind(str(error).splitlines()[0]) from error


def labelled(source: Source, frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Successive runs of rows, with the source's labels before their own columns."""
    import polars as pl

    start = 0
    for frame in frames:
        if source.labels is None:
            yield frame
            continue
        part = source.labels.slice(start, len(frame))
        part = part.collect() if isinstance(part, pl.LazyFrame) else part
        part.columns = list(distinct([*frame.columns, *source.label_names])[frame.width :])
        start += len(frame)
        yield part.hstack(frame)


def _frames(result: Result) -> Iterator[pl.DataFrame]:
    import polars as pl

    frames = (pl.from_numpy(run, list(result.names), orient="row") for run in result.runs())
    return labelled(result.source, frames)


def _write_parquet(
    file: BinaryIO, frames: Iterator[pl.DataFrame], metadata: dict[str, str] | None
) -> None:
    """polars cannot append to a file, so several frames are spilled and then joined."""
    import polars as pl

    first, second = next(frames), next(frames, None)
    if second is None:
        first.write_parquet(file, metadata=metadata)
        return
    spill, paths = Spill(), list[Path]()
    height = max(len(first), 1)
    for frame in chain([first, second], frames):
        paths.append(spill.new_path())
        frame.write_ipc(paths[-1])
    pl.scan_ipc(paths, glob=False).sink_parquet(file, row_group_size=height, metadata=metadata)


def _inert(frame: pl.DataFrame, on_terminal: bool, places: Sequence[int]) -> pl.DataFrame:
    """The frame with nothing in its names or its columns at `places` that would be run."""
    import polars as pl

    def inert(texts: pl.Series) -> pl.Series:
        name, texts = texts.name, texts.alias("text").cast(pl.String)
        if on_terminal:
            texts = pl.Series([text and printable(text) for text in texts], dtype=pl.String)
        risky = texts.str.contains(_FORMULA) & ~texts.str.contains(_NUMBER)
        return ("'" + texts).zip_with(risky.fill_null(False), texts).alias(name)

    for index in places:
        column = frame.to_series(index)
        if column.dtype == pl.Duration:
            frame.replace_column(index, column.dt.to_string("iso"))
        elif column.dtype in (pl.String, pl.Categorical, pl.Enum):
            frame.replace_column(index, inert(column))
    frame.columns = list(distinct(inert(pl.Series(frame.columns))))
    return frame
