"""Parquet: one file, or a folder of them that may be partitioned as key=value."""

from pathlib import Path
from urllib.parse import unquote

import polars as pl

from eigenlens import memory
from eigenlens.data.source import Source
from eigenlens.errors import InputError
from eigenlens.readers.cells import COLUMN_OPTIONS, Cells
from eigenlens.readers.options import Request
from eigenlens.readers.tables import table_source


def read_parquet(root: Path, files: list[Path], request: Request) -> Source:
    """The rows of these files, in turn, with their columns matched by name."""
    request.options.allow("Parquet", *COLUMN_OPTIONS, "last_row")
    try:
        table = pl.concat([_scan(root, file) for file in files], how="diagonal_relaxed")
        if request.options.last_row is not None:
            table = table.head(request.options.last_row)
        cells = table.select(pl.len()).collect().item() * len(table.collect_schema())
        memory.require(16 * cells, "Reading it", "Save the numbers as an .npy file.")
        frame = table.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(
            f"It is not Parquet that can be read ({str(error).splitlines()[0]}). Save it again."
        ) from error
    source = table_source(Cells(frame, [name.strip() for name in frame.columns], 1), request)
    return source.noting(f"Read as: {len(files):,} Parquet files") if len(files) > 1 else source


def _scan(root: Path, file: Path) -> pl.LazyFrame:
    table = pl.scan_parquet(file.absolute(), glob=False, hive_partitioning=False)
    stored = table.collect_schema()
    keys = [part.split("=", 1) for part in file.relative_to(root).parent.parts if "=" in part]
    return table.with_columns(
        pl.lit(unquote(value)).alias(key) for key, value in keys if key not in stored
    )
