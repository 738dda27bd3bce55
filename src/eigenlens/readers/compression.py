"""From a file's bytes to UTF-8 text: in runs of whole rows."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from io import BufferedReader
from itertools import chain

from eigenlens.errors import InputError
from eigenlens.runtime import memory

_BINARY = (b"PAR1", b"PK\x03\x04", b"\x93NUMPY", b"\x89HDF")
_FIRST_LINES, _RUN_LINES = 12, 2000
_LEAST_STEP = 2**16


def gunzipped(file: BufferedReader) -> gzip.GzipFile | BufferedReader:
    """The file, read through gzip if that is what it holds."""
    return gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file


def raw_pieces(file: BufferedReader) -> Iterator[bytes]:
    """The bytes of an open file, gunzipped if they are gzip. There is always a first piece."""
    stream = gunzipped(file)
    step = max(memory.piece_bytes() // 8, _LEAST_STEP)
    try:
        yield (piece := stream.read(step))
        while len(piece) == step:
            yield (piece := stream.read(step))
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"Its gzip compression is damaged ({error}). Copy it again.") from error


def decoded(pieces: Iterator[bytes], encoding: str | None) -> tuple[Iterator[bytes], str]:
    """The pieces as UTF-8, and their encoding, which the first of them decides."""
    first = next(pieces)
    if first.startswith(_BINARY):
        raise InputError("It is not text. Name it as a file, with its format's suffix.")
    if encoding is None and first.isascii():  # That spares a command the library's loading.
        encoding = "utf-8"
    elif encoding is None:
        from ftfy import guess_bytes

        end = max(map(first.rfind, b"\n\r,;\t ")) if len(first) >= _LEAST_STEP else -1
        sample = first[: end + end % 2] if end > 0 else first  # Cuts no character in two.
        try:
            guess = guess_bytes(sample)[1]
        except UnicodeError as error:
            raise InputError(f"It is not all UTF-16 ({error}). Pass its --encoding.") from error
        encoding = guess.removeprefix("sloppy-").removesuffix("-variants")  # The strict codec.
    try:
        name = codecs.lookup(encoding).name
        b"a\0\0\0".decode(name, "ignore")  # Refuses codecs that are not for text.
    except LookupError as error:
        raise InputError(f"--encoding {encoding} is not a known encoding.") from error
    return _as_utf8(chain([first], pieces), name), name


def _as_utf8(pieces: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        for piece in pieces:
            if encoding == "utf-8" and piece.isascii() and not decoder.getstate()[0]:
                yield piece
            else:
                yield decoder.decode(piece).encode()
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        reason = getattr(error, "reason", error)
        raise InputError(f"It is not all {encoding} ({reason}). Pass its --encoding.") from error


def line_runs(pieces: Iterator[bytes], top: int) -> Iterator[tuple[bytes, bool]]:
    """Runs of whole rows, each with whether it is the last.

    The first reaches well past line `top`, and the last is never a short one. Small runs reuse
    their memory, which is faster than touching fresh pages for the whole text.
    """
    held = [next(pieces).removeprefix(codecs.BOM_UTF8)]
    room, lines = memory.held_bytes() // 16, top + _FIRST_LINES
    ahead = next(pieces, b"")
    # Each run has a cost for each column, so those of a wide table are made longer.
    wanted = min(_RUN_LINES * len(sample := held[0][: 2**20]) // (_line_count(sample) + 1), room)
    for later in pieces:
        if (size := sum(map(len, held))) >= wanted and (end := _row_end(held, lines)):
            tail = held.pop()
            yield _newlines(b"".join([*held, memoryview(tail)[:end]])), False
            held, lines = [tail[end:]], 0
        memory.require(4 * size, "One run of its rows", "Check that it is a table.")
        held.append(ahead)
        ahead = later
    yield _newlines(b"".join([*held, ahead])), True


def _row_end(held: list[bytes], lines: int) -> int:
    """Where in the last piece a run of more than `lines` lines can end, or 0."""
    end = (held[-1].rfind(b"\n") + 1) or (held[-1].rfind(b"\r", 0, -1) + 1)
    if lines and sum(map(_line_count, held)) <= lines:
        return 0
    tail = held[-1]
    quotes = sum(piece.count(b'"') for piece in held if b'"' in piece) - tail.count(b'"', end)
    # An odd count of quotes means a cell that runs on, or else, if it lasts, a stray quote.
    cut = end
    while quotes % 2 and (opening := tail.rfind(b'"', 0, cut)) >= 0:
        earlier = tail.rfind(b"\n", 0, opening) + 1
        quotes, cut = quotes - tail.count(b'"', earlier, cut), earlier
    return cut if quotes % 2 == 0 and cut else end if len(held) > 4 else 0


def _line_count(text: bytes) -> int:
    return text.count(b"\n") or text.count(b"\r")


def _newlines(text: bytes) -> bytes:
    return re.sub(rb"\r(?!\n)", b"\n", text) if b"\r" in text else text
