"""A folder or zip of images, one to a row."""

import os
import posixpath
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
import polars as pl
from PIL import Image, ImageOps, UnidentifiedImageError

from eigenlens import memory
from eigenlens.arrays import Array
from eigenlens.data.names import quoted
from eigenlens.data.source import Source
from eigenlens.data.stored import collected
from eigenlens.errors import InputError
from eigenlens.readers.listing import IMAGES, visible
from eigenlens.readers.options import Request

# Pillow goes by content, and would hand a disguised PostScript file to an interpreter.
_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")
_DEEP_GREY = {"I;16": np.uint16, "I;16B": np.uint16, "I": np.int32, "F": np.float32}
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)

Opener = Callable[[str], IO[bytes]]


def read_zip(path: Path, request: Request) -> Source:
    try:
        with zipfile.ZipFile(path) as archive:
            names = visible(archive.namelist())
            if twice := [name for name, after in pairwise(names) if name == after]:
                raise InputError(f"It holds {quoted(twice[0])} twice. Zip the folder again.")
            return read_images(names, archive.open, request)
    except zipfile.BadZipFile as error:
        raise InputError(f"It is not a whole zip file ({error}). Copy it again.") from error


def read_images(files: list[str], opener: Opener, request: Request) -> Source:
    """Grey levels if every image is grey, and else red, green and blue for all."""
    request.options.allow("images")
    names = [name for name in files if name.lower().endswith(IMAGES)]
    if not names:
        raise InputError("It holds no images. Other data is read from its own file, unzipped.")
    modes, area = {}, 0
    for name in names:
        with _opened(name, opener) as image:
            modes[_mode(image)] = name
            area = max(area, image.width * image.height)
    deep = [mode for mode in modes if mode in _DEEP_GREY]
    if 0 < len(deep) < len(modes):
        first, second = modes[deep[0]], modes.get("L") or modes["RGB"]
        raise InputError(f"{quoted(first)} and {quoted(second)} differ in bit depth. Convert one.")
    mode = "RGB" if "RGB" in modes else next(iter(modes))
    dtype = np.result_type(np.uint8, *map(_DEEP_GREY.__getitem__, deep))
    size = area * (3 if mode == "RGB" else dtype.itemsize)
    memory.require(8 * size, "Reading its largest image", "Make the images smaller.")
    shape = _pixels(names[0], opener, mode).shape

    def batch(some: list[str]) -> Array:
        pixels = np.empty((len(some), *shape), dtype)
        for index, name in enumerate(some):
            if (item := _pixels(name, opener, mode)).shape != shape:
                raise InputError(
                    f"{quoted(name)} is {item.shape[1]} x {item.shape[0]} pixels, and "
                    f"{quoted(names[0])} is {shape[1]} x {shape[0]}. Give them one size."
                )
            pixels[index] = item
        return pixels.reshape(len(some), -1)

    step = len(names) if memory.holds(size * len(names)) else memory.piece_bytes() // size + 1
    values = collected(batch(names[start : start + step]) for start in range(0, len(names), step))
    kind = "colour" if mode == "RGB" else "deep grey" if deep else "grey"
    note = f"Read as: {kind} images of {shape[1]} x {shape[0]} pixels"
    if others := len(files) - len(names):
        note += f", passing over {others:,} other file{'s' * (others > 1)}"
    return Source(values, labels=_labels(names), item_shape=shape, notes=(note,))


def _pixels(name: str, opener: Opener, mode: str) -> Array:
    with _opened(name, opener) as image:
        ImageOps.exif_transpose(image, in_place=True)
        return np.asarray(image if mode in _DEEP_GREY else _converted(image, mode))


@contextmanager
def _opened(name: str, opener: Opener) -> Iterator[Image.Image]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # Memory is checked.
            with opener(name) as file, Image.open(file, formats=_FORMATS) as image:
                if getattr(image, "is_animated", False) and image.format != "MPO":
                    raise ValueError("it has several frames")
                if image.mode not in _DEEP_GREY and re.search(";16[BLN]", str(image.tile)):
                    raise ValueError("it is 16-bit colour, of which 8 bits would be lost")
                yield image
    except UnidentifiedImageError as error:
        raise InputError(f"{quoted(name)} is not an image. Replace or remove it.") from error
    except (*_DAMAGE, Image.DecompressionBombError) as error:
        raise InputError(
            f"{quoted(name)} cannot be read ({error}). Replace or remove it."
        ) from error


def _mode(image: Image.Image) -> str:
    """The mode that keeps an image's information."""
    if image.mode in _DEEP_GREY:
        return image.mode
    if image.mode == "P":
        palette = np.reshape(image.getpalette() or [], (-1, 3))
        return "L" if (palette == palette[:, :1]).all() else "RGB"
    return "L" if image.mode in ("1", "L", "LA") else "RGB"


def _converted(image: Image.Image, mode: str) -> Image.Image:
    """As it looks on white paper: the colour under a transparent pixel is arbitrary."""
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)


def _labels(names: list[str]) -> pl.DataFrame:
    """Each image's path, and its sub-folder below the folder that holds them all."""
    names = [os.fsencode(name).decode(errors="replace") for name in names]
    parents = [posixpath.dirname(name.lstrip("/")) for name in names]
    folders = [PurePosixPath(parent).parts for parent in parents]
    shared = len(PurePosixPath(posixpath.commonpath(parents)).parts)
    if all(len(parts) == shared for parts in folders):
        shared = max(shared - 1, 0)
    labels = ["/".join(parts[shared:]) or None for parts in folders]
    return pl.DataFrame({"file": names} | ({"label": labels} if any(labels) else {}))
