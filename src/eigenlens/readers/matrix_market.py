"""Matrix Market files, plain or gzipped."""

import io
import re
from pathlib import Path

from scipy.io import mminfo, mmread

from eigenlens.data.inputs.names import quoted
from eigenlens.data.inputs.source import Source
from eigenlens.errors import InputError
from eigenlens.readers.compression import raw_pieces
from eigenlens.readers.options import Request
from eigenlens.readers.shapes import ARRAY_OPTIONS, WAY_TO_STREAM, array_source, checked_sparse
from eigenlens.runtime import memory

_PREAMBLE = re.compile(rb"(?:[ \t\r]*(?:%.*)?\n)*+")
_NOT_FINITE = re.compile(rb"(?i)(?<![^\s+-])(?:nan|inf(?:inity)?)(?!\S)")
_WHOLE = b"0123456789+- \t\r\n"


def read_matrix_market(path: Path, request: Request) -> Source:
    """A sparse matrix from the coordinate form, or an array from the dense one."""
    request.options.allow("a Matrix Market file", *ARRAY_OPTIONS)
    whole = io.BytesIO()
    with path.open("rb") as file:
        for piece in raw_pieces(file):
            whole.write(piece)
            memory.require(4 * whole.tell(), "Reading it", WAY_TO_STREAM)
    data = whole.getvalue()
    data += b"" if data.endswith(b"\n") else b"\n"  # SciPy crashes on some last lines without it.
    try:
        rows, columns, entries, form, field, symmetry = mminfo(io.BytesIO(data))
        each = (32 if form == "coordinate" else 8) * (1 if symmetry == "general" else 2)
        memory.require(each * entries, "Reading it", WAY_TO_STREAM)
        if not rows * columns or (symmetry != "general" and rows != columns):
            raise ValueError(f"a {symmetry} matrix cannot be {rows} x {columns}")
        start = _check_numbers(data, whole=field in ("integer", "pattern"))
        half = rows * (rows + (-1 if symmetry == "skew-symmetric" else 1)) // 2
        if form == "array" and symmetry != "general" and len(data[start:].split()) < half + 2:
            raise ValueError("it is cut short")
        matrix = mmread(io.BytesIO(data), spmatrix=False)
    except (ValueError, OverflowError, RuntimeError) as error:
        raise InputError(f"It is not a whole Matrix Market file ({error}).") from error
    return array_source(checked_sparse(matrix) if form == "coordinate" else matrix, request.options)


def _check_numbers(data: bytes, whole: bool) -> int:
    """Where the numbers start. SciPy would read 1,5 and 1.5D+02 only up to their odd character."""
    preamble = _PREAMBLE.match(data)
    start = preamble.end() if preamble else 0
    allowed = _WHOLE if whole else _WHOLE + b".eE"
    if (odd := data[start:].translate(None, allowed)) and not whole:
        data = data[:start] + _NOT_FINITE.sub(b"0", data[start:])
        odd = data[start:].translate(None, allowed)
    if odd:
        at = data.index(odd[:1], start)
        line = data[data.rfind(b"\n", 0, at) + 1 : data.index(b"\n", at)].decode(errors="replace")
        number = data.count(b"\n", 0, at) + 1
        kind = "whole" if whole else "plain"
        raise ValueError(f"line {number}, {quoted(line.strip())}, is not of {kind} numbers")
    return start
