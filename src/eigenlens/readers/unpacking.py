"""A file's bytes, gunzipped if they are gzip, within the memory available."""

import gzip
import io
import zlib
from typing import BinaryIO

from eigenlens import memory
from eigenlens.errors import InputError

_MEMORY_PER_BYTE = 8
_WAY_OUT = "Save the numbers as an .npy file, which is mapped instead."
_PIECE = 2**26


def contents(file: BinaryIO, size: int | None) -> bytes:
    """All of an open file of text. `size` is its length, if that is known."""
    if size is not None:
        memory.require(_MEMORY_PER_BYTE * size, "Reading it", _WAY_OUT)
    data = file.read() if size else _bounded(file)
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        return _bounded(gzip.GzipFile(fileobj=io.BytesIO(data)))
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"Its gzip compression is damaged ({error}). Copy it again.") from error


def _bounded(stream: BinaryIO | gzip.GzipFile) -> bytes:
    """All of a stream of unknown length, refused as soon as it is too long."""
    whole, last = io.BytesIO(), _PIECE
    while last == _PIECE:
        last = whole.write(stream.read(_PIECE))
        memory.require(_MEMORY_PER_BYTE * whole.tell(), "Reading its first part", _WAY_OUT)
    return whole.getvalue()
