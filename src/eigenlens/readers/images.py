"""A folder or zip of images, one to a row."""

import os
import posixpath
import zipfile
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import polars as pl
from PIL import Image, ImageOps

from eigenlens.arrays import Array
from eigenlens.data.inputs.names import counted, quoted
from eigenlens.data.inputs.source import Source
from eigenlens.data.rows.stored import collected
from eigenlens.errors import InputError
from eigenlens.readers.decoding import Opener, converted, deep_dtype, deep_levels, opened
from eigenlens.readers.listing import IMAGES, visible
from eigenlens.readers.options import Request
from eigenlens.readers.portraits import read_portraits
from eigenlens.runtime import memory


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
    request.options.allow("images")
    names = [name for name in files if name.lower().endswith(IMAGES)]
    if not names:
        raise InputError("It holds no images. Other data is read from its own file, unzipped.")
    if request.portraits is None:
        values, shape, note = _as_they_are(names, opener)
    else:
        pixels, note = read_portraits(names, opener, request.portraits)
        values, shape = pixels.reshape(len(names), -1), pixels.shape[1:]
    if others := len(files) - len(names):
        note += f", passing over {counted(others, 'other file')}"
    return Source(values, labels=_labels(names), item_shape=shape, notes=(f"Read as: {note}",))


def _as_they_are(names: list[str], opener: Opener) -> tuple[Any, tuple[int, ...], str]:
    """Grey levels if every image is grey, and else red, green and blue for all."""
    modes, area = {}, 0
    for name in names:
        with opened(name, opener) as image:
            modes[_mode(image)] = name
            area = max(area, image.width * image.height)
    deep = [mode for mode in modes if mode not in ("L", "RGB")]
    if 0 < len(deep) < len(modes):
        first, second = modes[deep[0]], modes.get("L") or modes["RGB"]
        raise InputError(f"{quoted(first)} and {quoted(second)} differ in bit depth. Convert one.")
    mode = "RGB" if "RGB" in modes else next(iter(modes))
    dtype = np.result_type(*deep or ["uint8"])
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
    return values, shape, f"{kind} images of {shape[1]} x {shape[0]} pixels"


def _pixels(name: str, opener: Opener, mode: str) -> Array:
    with opened(name, opener) as image:
        if (levels := deep_levels(image)) is not None:
            return levels
        ImageOps.exif_transpose(image, in_place=True)
        return np.asarray(converted(image, mode))


def _mode(image: Image.Image) -> str:
    """The mode that keeps an image's information; for deep grey, the dtype."""
    if (dtype := deep_dtype(image)) is not None:
        return dtype.name
    if image.mode == "P":
        palette = np.reshape(image.getpalette() or [], (-1, 3))
        return "L" if (palette == palette[:, :1]).all() else "RGB"
    return "L" if image.mode in ("1", "L", "LA") else "RGB"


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
