"""NumPy's .npy and .npz files, the latter dense or SciPy sparse. Pickles are never loaded."""

import math
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from eigenlens import memory
from eigenlens.data.names import listed, quoted
from eigenlens.data.source import Source
from eigenlens.errors import InputError
from eigenlens.readers.options import Request
from eigenlens.readers.shapes import ARRAY_OPTIONS, array_source, checked_sparse

_WAY_OUT = "An .npy file is mapped instead, and needs none."
_DAMAGE = (ValueError, TypeError, EOFError, KeyError, RuntimeError, OverflowError)


def read_numpy(path: Path, request: Request) -> Source:
    """An array or a sparse matrix. An .npy file is mapped, not loaded."""
    options = request.options
    try:
        if not zipfile.is_zipfile(path) or path.suffix.lower() == ".npy":
            options.allow("an .npy file", *ARRAY_OPTIONS)
            return array_source(np.lib.format.open_memmap(path, "r"), options)
        options.allow("an .npz file", *ARRAY_OPTIONS, "key")
        with np.load(path, allow_pickle=False) as archive:
            values, notes = _member(path, archive, options.key)
    except InputError:
        raise
    except (*_DAMAGE, zipfile.BadZipFile, zlib.error, tokenize.TokenError) as error:
        raise InputError(
            "This is not a NumPy file of plain numbers: it is damaged, of another format, or holds "
            "Python objects. Save it again with numpy.save or scipy.sparse.save_npz."
        ) from error
    return array_source(values, options).noting(*notes)


def _member(path: Path, archive: Any, key: str | None) -> tuple[Any, list[str]]:
    names = archive.files
    if "model.json" in names:
        raise InputError("This is a saved model, not data.")
    headers = {name: _header(archive, name) for name in names}
    sizes = {name: math.prod(shape) * dtype.itemsize for name, (shape, dtype) in headers.items()}
    if key is None and {"format", "shape", "data"} <= set(names):
        from scipy.sparse import load_npz

        memory.require(sum(sizes.values()), "Unpacking it", "Save fewer rows.")
        return checked_sparse(load_npz(path)), []
    matrices = [name for name, (shape, _) in headers.items() if len(shape) > 1] or names
    chosen = matrices[0] if key is None and len(matrices) == 1 else key
    if chosen is None or chosen not in names:
        raise InputError(f"Choose one of its arrays with --key: {listed(names) or 'it has none'}.")
    memory.require(sizes[chosen], "Unpacking it", _WAY_OUT)
    guessed = key is None and len(names) > 1
    return archive[chosen], [f"Read as: {quoted(chosen)}, its only matrix"] * guessed


def _header(archive: Any, name: str) -> tuple[tuple[int, ...], np.dtype[Any]]:
    formats = np.lib.format
    with archive.zip.open(f"{name}.npy") as member:
        short = formats.read_magic(member) == (1, 0)
        read = formats.read_array_header_1_0 if short else formats.read_array_header_2_0
        shape, _, dtype = read(member)
    return shape, dtype
