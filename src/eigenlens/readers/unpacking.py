"""From a file's bytes to UTF-8 text: whole if it fits in memory, and else in runs of lines."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from io import BufferedReader
from itertools import chain

from eigenlens import memory
from eigenlens.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# The encoding is judged by this much of the text.
_SAMPLE_BYTES = 2**24
_BINARY = (b"PAR1", b"PK\x03\x04", b"\x93NUMPY", b"\x89HDF")
_FIRST_LINES = 12


def raw_pieces(file: BufferedReader, size: int | None) -> Iterator[bytes]:
    """The bytes of an open file, gunzipped if they are gzip. `size` is its length, if known."""
    packed = file.peek(2).startswith(b"\x1f\x8b")
    if size and not packed and memory.holds(2 * size):
        yield file.read()
        return
    stream = gzip.GzipFile(fileobj=file) if packed else file
    step = max(memory.piece_bytes() // 4, 2**16)
    room = 0 if size and not packed else memory.held_bytes() // 2
    held, ended = list[bytes](), False
    try:
        while not ended and len(held) * step <= room:
            held.append(stream.read(step))
            ended = len(held[-1]) < step
        if ended:
            held = [b"".join(held)]
        while held:
            yield held.pop(0)
        while not ended and (piece := stream.read(step)):
            yield piece
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"Its gzip compression is damaged ({error}). Copy it again.") from error


def decoded(pieces: Iterator[bytes], encoding: str | None) -> tuple[Iterator[bytes], str]:
    """The pieces as UTF-8, and the encoding that they had."""
    first = next(pieces)
    if first.startswith(_BINARY):
        raise InputError("It is not text. Name it as a file, with its format's suffix.")
    if encoding is None:
        from charset_normalizer import from_bytes

        end = first.rfind(b"\n", 0, _SAMPLE_BYTES) if len(first) >= 2**16 else -1
        sample = first[: end + end % 2 if end > 0 else _SAMPLE_BYTES]  # Cuts no character in two.
        match = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=100).best()
        if match is None:
            raise InputError(
                "It is not text in UTF-8, UTF-16 or Windows-1252. Pass its --encoding."
            )
        encoding = match.encoding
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

    The first reaches well past line `top`, and the last is never a short one.
    """
    text, lines = next(pieces).removeprefix(codecs.BOM_UTF8), top + _FIRST_LINES
    following = next(pieces, None)
    for later in pieces:
        end = max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1
        # An odd count of quotes means a cell that runs on, or else, if it lasts, a stray quote.
        closed = text.count(b'"', 0, end) % 2 == 0 or len(text) > 3 * len(later)
        if end and closed and (not lines or max(text.count(b"\n"), text.count(b"\r")) > lines):
            yield _newlines(text[:end]), False
            text, lines = text[end:], 0
        memory.require(8 * len(text), "One row of it", "Check that it is a table.")
        text, following = text + (following or b""), later
    yield _newlines(text + following if following else text), True


def _newlines(text: bytes) -> bytes:
    return re.sub(rb"\r(?!\n)", b"\n", text) if b"\r" in text else text
