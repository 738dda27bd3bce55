"""Choosing a reader. Each is imported on use, with the library that it needs."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from eigenlens.data.inputs.source import Source
from eigenlens.errors import InputError, prefix_errors
from eigenlens.readers.compression import raw_pieces
from eigenlens.readers.listing import IMAGES, PARQUET, folder_files, folder_kind, is_bookkeeping
from eigenlens.readers.options import ReadOptions, Request
from eigenlens.runtime.forking import require_polars
from eigenlens.runtime.memory import within

STANDARD_STREAM = "-"
_READERS = {
    ".xlsx": "excel.read_excel",
    ".xlsm": "excel.read_excel",
    ".npy": "numpy_files.read_numpy",
    ".npz": "numpy_files.read_numpy",
    ".mtx": "matrix_market.read_matrix_market",
    ".mtx.gz": "matrix_market.read_matrix_market",
    ".h5ad": "stores.read_hdf5",
    ".h5": "stores.read_hdf5",
    ".hdf5": "stores.read_hdf5",
    ".zip": "images.read_zip",
}
_FOREIGN = (
    *(".xls", ".xlsb", ".ods", ".numbers", ".json", ".jsonl", ".feather", ".arrow", ".mat"),
    *(".rds", ".rdata", ".sav", ".dta", ".pkl", ".pickle", ".joblib", ".pdf"),
    *(".bz2", ".xz", ".zst", ".tar", ".tar.gz", ".tgz"),
)


def read(
    path: str | os.PathLike[str],
    *,
    columns: str | Sequence[str] = (),
    label: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    transpose: bool = False,
    triplets: Sequence[str] | None = None,
    feature_axis: int | None = None,
    sheet: str | int | None = None,
    key: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    first_row: int | None = None,
    last_row: int | None = None,
    memory: str | int | None = None,
) -> Source:
    """Read a table, an array, a sparse matrix or a set of images.

    Each parameter is the command line's option of the same name, by which messages call it.
    Whatever is not given is detected, and stated in the result's ``notes``.

    Parameters
    ----------
    path : str or path
        Delimited or space-aligned text (also gzipped; ``"-"`` for standard input), .xlsx,
        Parquet (a file or a folder), .npy, .npz (or a folder of either), .mtx, .h5ad, Zarr, or a
        folder or zip of images.
    columns, label, exclude : str or sequence of str, optional
        A table's columns to analyse, to carry along unanalysed, and to leave out: names,
        numbers from 1, or ``"first:last"``.
    transpose : bool, default False
        The variables are in the rows.
    triplets : three str, optional
        The user, item and value columns of a table that lists a sparse matrix's entries.
    feature_axis : int, optional
        The axis of an array that holds the variables. The others become rows.
    sheet : str or int, optional
        A worksheet's name, or its number from 1.
    key : str, optional
        The array to read from an .npz, .h5ad or Zarr file.
    separator, decimal, encoding : str, optional
        The character between fields, the decimal mark, and the text's encoding.
    header_row, first_row, last_row : int, optional
        The rows, from 1, of the column names (0 for none) and of the first and last data.
    memory : str or int, optional
        What reading and fitting may add to the process's memory: bytes, or a size like "1GB".
        By default, all that is available. Data over a quarter of it is streamed from disk.

    Returns
    -------
    Source

    Examples
    --------
    >>> import eigenlens
    >>> eigenlens.read("examples/penguins.csv", exclude="body_mass_g").columns
    ('bill_length_mm', 'bill_depth_mm', 'flipper_length_mm')
    """
    three = None if triplets is None else _names(triplets)
    if three is not None and len(three) != 3:
        raise InputError("triplets takes three columns: the user, the item and the value.")
    options = ReadOptions(
        _names(columns), _names(label), _names(exclude), transpose, three, feature_axis,
        None if sheet is None else str(sheet), key, separator, decimal, encoding,
        header_row, first_row, last_row, None if memory is None else str(memory),
    )  # fmt: skip
    return read_request(Path(path), Request(options))


def _names(names: str | Sequence[str]) -> tuple[str, ...]:
    return (str(names),) if isinstance(names, str | int) else tuple(map(str, names))


def title(path: Path) -> str:
    """How a message refers to an input."""
    return "standard input" if str(path) == STANDARD_STREAM else str(path)


def is_zarr(folder: Path) -> bool:
    return any((folder / name).exists() for name in ("zarr.json", ".zarray", ".zgroup"))


def is_text(path: Path) -> bool:
    """Whether an input is read as a text table."""
    others = (*PARQUET, *IMAGES, *_READERS, *_FOREIGN)
    return not (path.is_dir() or path.name.lower().endswith(others))


def read_request(path: Path, request: Request, name: str | None = None) -> Source:
    """`read`, with what a model knows of the table. Errors begin with the file's `name`."""
    budget = request.options.budget
    with prefix_errors(name or title(path)), within(budget):
        source = replace(_read(path, request), budget=budget)
    if source.streamed:
        return replace(source, notes=(*source.notes, "Streamed from disk, a piece at a time"))
    return source


def _read(path: Path, request: Request) -> Source:
    if str(path) == STANDARD_STREAM:
        if sys.stdin is None:
            raise InputError("It is closed.")
        # Python aborts if it exits while a thread waits on sys.stdin's own buffer.
        stream = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
        return _call("text.read_text", raw_pieces(stream), request)
    if path.is_dir():
        return _read_folder(path, request)
    if not path.exists():
        raise InputError("There is no such file.")
    name = path.name.lower()
    if request.portraits is not None and not name.endswith((*IMAGES, ".zip", ".npy", ".npz")):
        raise InputError("It is not an image in a format that is read. Save it as JPEG or PNG.")
    if name.endswith(PARQUET):
        return _call("parquet.read_parquet", path.parent, [path], request)
    if name.endswith(IMAGES):
        return _call("images.read_images", [path.name], lambda _: path.open("rb"), request)
    for suffix, reader in _READERS.items():
        if name.endswith(suffix):
            return _call(reader, path, request)
    if name.endswith(_FOREIGN):
        raise InputError(
            f"{path.suffix} files cannot be read. Save the data as CSV, .xlsx, Parquet or "
            ".npy, or name a folder of images."
        )
    with path.open("rb") as file:
        return _call("text.read_text", raw_pieces(file), request)


def _read_folder(folder: Path, request: Request) -> Source:
    if is_zarr(folder):
        return _call("stores.read_zarr", folder, request)
    names = folder_files(folder)
    if (kind := folder_kind(names)) == IMAGES:
        return _call("images.read_images", names, lambda name: (folder / name).open("rb"), request)
    shown = [name for name in names if not is_bookkeeping(name)]
    parts = [folder / n for n in (shown if kind == PARQUET else names) if n.lower().endswith(kind)]
    if not parts:
        raise InputError(
            "Its Parquet files all have a name or a folder that starts with _. Name one."
        )
    others = sum(not name.lower().endswith(kind) for name in shown)
    note = f"Read as: {len(parts):,} {kind[0]} file{'s' if len(parts) > 1 else ''}"
    note += f", passing over {others:,} of other kinds" if others > 0 else ""
    reader = "parquet.read_parquet" if kind == PARQUET else "numpy_files.read_shards"
    return _call(reader, folder, parts, request).noting(note)


def _call(reader: str, *arguments: object) -> Source:
    module, function = reader.split(".")
    if module in ("text", "excel", "parquet"):
        require_polars()
    source: Source = getattr(import_module(f"eigenlens.readers.{module}"), function)(*arguments)
    return source
