"""NumPy's .npy and .npz files, the latter dense or SciPy sparse. Pickles are never loaded."""

import math
import os
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from eigenlens.arrays import Array, DType
from eigenlens.data.inputs.names import distinct, listed, quoted
from eigenlens.data.inputs.source import Source
from eigenlens.data.inputs.stamp import Stamp
from eigenlens.data.rows.stored import Stored, spans_of
from eigenlens.errors import InputError, prefix_errors
from eigenlens.readers.options import Request
from eigenlens.readers.shapes import (
    ARRAY_OPTIONS,
    WAY_TO_STREAM,
    Sliced,
    array_source,
    checked_sparse,
)
from eigenlens.runtime import memory

_DAMAGE = (ValueError, TypeError, EOFError, KeyError, RuntimeError, OverflowError, OSError)
_CACHED_BYTES = 2**23


def read_numpy(path: Path, request: Request) -> Source:
    """An array or a sparse matrix. A large .npy file is mapped or streamed, not loaded."""
    options = request.options
    with _damage_named():
        if not zipfile.is_zipfile(path) or path.suffix.lower() == ".npy":
            options.allow("an .npy file", *ARRAY_OPTIONS)
            return _npy_source(path, request)
        options.allow("an .npz file", *ARRAY_OPTIONS, "key", "label")
        with _archive(path) as archive:
            values, notes = _member(path, archive, options.key)
            source = array_source(values, options).noting(*notes)
            return _labelled(_named(source, archive), archive, options.label)


def _vector(archive: Any, name: str, length: int) -> Array | None:
    """The array of that name, if it has so many numbers or strings."""
    shape, dtype = _header(archive, name)
    if shape != (length,) or dtype.kind not in "USfiub":
        return None
    memory.require(4 * length * dtype.itemsize, f"Unpacking {quoted(name)}", "Leave it out.")
    values: Array = archive[name]
    return np.char.decode(values, errors="replace") if dtype.kind == "S" else values


def _named(source: Source, archive: Any) -> Source:
    """With the only array of strings that has one for each variable, and cannot be for the rows."""
    rows, width = source.shape
    texts = [name for name in archive.files if _header(archive, name)[1].kind in "US"]
    found = {name: _vector(archive, name, width) for name in texts if rows != width}
    fitting = {name: names for name, names in found.items() if names is not None}
    if len(fitting) != 1 or source.item_shape:
        return source
    [(name, names)] = fitting.items()
    notes = *source.notes, f"Variables are named by {quoted(name)}"
    return replace(source, columns=distinct(names.tolist()), notes=notes)


def _labelled(source: Source, archive: Any, wanted: tuple[str, ...]) -> Source:
    if not wanted:
        return source
    import polars as pl

    labels = {}
    for name in (part for text in wanted for part in text.split(",")):
        labels[name] = _vector(archive, name, len(source)) if name in archive.files else None
        if labels[name] is None:
            raise InputError(
                f"--label needs an array with one value for each of the {len(source):,} rows, and "
                f"{quoted(name)} is none. The file has {listed(archive.files)}."
            )
    return replace(
        source, labels=pl.DataFrame({n: np.asarray(v).tolist() for n, v in labels.items()})
    )


def read_shards(folder: Path, files: list[Path], request: Request) -> Source:
    """The rows of .npz or .npy files, in turn. Each must fit in memory, but not all at once."""
    options = request.options
    options.allow("a folder of shards", "transpose", "key")
    stamps = {file: Stamp.of(file) for file in files}
    shapes, dtypes, sizes, kinds = zip(
        *(_described(file, options.key) for file in files), strict=True
    )
    for file, shape, sparse in zip(files, shapes, kinds, strict=True):
        if len(shape) < 2 or (shape[1:], sparse) != (shapes[0][1:], kinds[0]):
            raise InputError(
                f"{quoted(str(file.relative_to(folder)))}, of shape {shape}, does not continue "
                f"{quoted(files[0].name)}, of shape {shapes[0]}. Shards must have the same "
                "columns, and be all dense or all sparse."
            )
    dtype, width = np.result_type(*dtypes), math.prod(shapes[0][1:])
    filled = [(file, shape[0]) for file, shape in zip(files, shapes, strict=True) if shape[0]]
    if not (filled and width):
        raise InputError("Its shards are empty.")
    loaders = [
        stamps[file].guarding(partial(_shard, file.absolute(), options.key, dtype))
        for file, _ in filled
    ]
    spans = spans_of(length for _, length in filled)
    stored = Stored(spans, loaders, width, dtype, sum(sizes), kinds[0], portable=True, decoded=True)
    memory.require(3 * max(sizes) * (dtype.itemsize + 4), "Its largest shard", "Split that up.")
    source = array_source(stored.whole() if request.holds(stored.nbytes) else stored, options)
    item_shape = shapes[0][1:] if len(shapes[0]) > 2 and not options.transpose else None
    return replace(source, item_shape=item_shape)


@contextmanager
def _archive(path: Path) -> Iterator[Any]:
    """NumPy leaves a file open if it fails on it."""
    with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        yield archive


@contextmanager
def _damage_named() -> Iterator[None]:
    try:
        yield
    except (InputError, PermissionError):
        raise
    except (*_DAMAGE, zipfile.BadZipFile, zlib.error, SyntaxError, tokenize.TokenError) as error:
        memory.raise_if_exhausted(error)
        raise InputError(
            "This is not a NumPy file of plain numbers: it is damaged, of another format, or holds "
            "Python objects. Save it again with numpy.save or scipy.sparse.save_npz."
        ) from error


def _npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, DType]:
    """The shape, whether the order is Fortran's, and the dtype. The values come next."""
    formats = np.lib.format
    short = formats.read_magic(file) == (1, 0)
    return (formats.read_array_header_1_0 if short else formats.read_array_header_2_0)(file)


def _npy_layout(path: Path) -> tuple[tuple[int, ...], bool, DType, int]:
    """The header of a whole file of plain values, and where those start."""
    with path.open("rb") as file:
        shape, fortran, dtype = _npy_header(file)
        end = file.tell() + math.prod(shape) * dtype.itemsize
        if dtype.hasobject or min(shape, default=0) < 0 or end > path.stat().st_size:
            raise ValueError("it is cut short, or holds objects")
        return shape, fortran and sum(side > 1 for side in shape) > 1, dtype, file.tell()


def _npy_source(path: Path, request: Request) -> Source:
    stamp = Stamp.of(path)
    shape, by_columns, dtype, offset = _npy_layout(path)
    size = math.prod(shape) * dtype.itemsize
    # A model reads its rows once, which is faster in pieces than through a map.
    once = request.width is not None and not by_columns and size > _CACHED_BYTES
    plain = request.options.feature_axis is None and not request.options.transpose
    if (
        (request.holds(size) and not (once and plain))
        or len(shape) < 2
        or (by_columns and len(shape) > 2)
    ):
        if size <= _CACHED_BYTES:
            return array_source(stamp.guarding(np.load)(path), request.options)
        array = np.lib.format.open_memmap(path, "r")
        return replace(array_source(array, request.options), stamp=stamp)
    shape = shape[::-1] if by_columns else shape
    # Pieces that stay in cache are read fastest, unless they are too short to multiply well.
    piece = (
        None
        if request.for_workers
        else max(_CACHED_BYTES, 8 * (size // shape[0]) ** 2 // dtype.itemsize)
    )
    load = stamp.guarding(partial(_slab, path.absolute(), shape, dtype, offset))
    sliced = Sliced(shape, dtype, load, False, piece)
    return array_source(sliced.stored().T if by_columns else sliced, request.options)


def _slab(path: Path, shape: tuple[int, ...], dtype: DType, offset: int, slab: slice) -> Array:
    """Read and not mapped, since a map of a file that is then cut short would end the process."""
    values = np.empty((slab.stop - slab.start, *shape[1:]), dtype)
    with path.open("rb") as file:
        start = file.seek(offset + slab.start * math.prod(shape[1:]) * dtype.itemsize)
        if hasattr(os, "posix_fadvise"):  # The system reads the next slabs meanwhile.
            os.posix_fadvise(file.fileno(), start, 3 * values.nbytes, os.POSIX_FADV_WILLNEED)
        if file.readinto(values.reshape(-1).view(np.uint8).data) < values.nbytes:
            raise InputError("It was cut short while it was being read.")
    return values


def _described(path: Path, key: str | None) -> tuple[tuple[int, ...], DType, int, bool]:
    """A shard's shape, dtype, number of entries and sparseness, from its headers."""
    with prefix_errors(path.name), _damage_named():
        if path.suffix.lower() == ".npy":
            shape, _, dtype, _ = _npy_layout(path)
            return shape, dtype, math.prod(shape), False
        with _archive(path) as archive:
            headers, name = _contents(archive, key)
            shape, dtype = headers[name or "data"]
            whole = shape if name else tuple(archive["shape"].tolist())
            return whole, dtype, math.prod(shape), name is None


def _shard(path: Path, key: str | None, dtype: DType) -> Any:
    with prefix_errors(path.name), _damage_named():
        if path.suffix.lower() == ".npy":
            matrix: Any = np.load(path)
        else:
            with _archive(path) as archive:
                matrix = _member(path, archive, key)[0]
        dense = isinstance(matrix, np.ndarray)
        matrix = matrix.reshape(len(matrix), -1) if dense else matrix.tocsr()
        # Adding up duplicate entries may have widened the dtype.
        return matrix.astype(np.promote_types(matrix.dtype, dtype), copy=False)


def _contents(
    archive: Any, key: str | None
) -> tuple[dict[str, tuple[tuple[int, ...], DType]], str | None]:
    """Each array's shape and dtype, and the one to read: None if all make up a sparse matrix."""
    names = archive.files
    if "model.json" in names:
        raise InputError("This is a saved model, not data.")
    headers = {name: _header(archive, name) for name in names}
    if key is None and {"format", "shape", "data"} <= set(names):
        return headers, None
    matrices = [name for name, (shape, _) in headers.items() if len(shape) > 1] or names
    chosen = matrices[0] if key is None and len(matrices) == 1 else key
    if chosen is None or chosen not in names:
        raise InputError(f"Choose one of its arrays with --key: {listed(names) or 'it has none'}.")
    return headers, chosen


def _member(path: Path, archive: Any, key: str | None) -> tuple[Any, list[str]]:
    headers, chosen = _contents(archive, key)
    read = [header for name, header in headers.items() if chosen in (None, name)]
    size = sum(math.prod(shape) * dtype.itemsize for shape, dtype in read)
    memory.require(size, "Unpacking it", WAY_TO_STREAM)
    if chosen is None:
        from scipy.sparse import load_npz

        with path.open("rb") as file:
            return checked_sparse(load_npz(file)), []
    guessed = key is None and len(headers) > 1
    return archive[chosen], ([f"Read as: {quoted(chosen)}, its only matrix"] if guessed else [])


def _header(archive: Any, name: str) -> tuple[tuple[int, ...], np.dtype[Any]]:
    with archive.zip.open(f"{name}.npy") as member:
        shape, _, dtype = _npy_header(member)
    return shape, dtype
