"""Photographs of any size and colour mode, as grey pictures of one size."""

import math
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from eigenlens.arrays import Array
from eigenlens.data.inputs.names import folded, quoted
from eigenlens.data.inputs.source import Source
from eigenlens.errors import InputError, InputTypeError
from eigenlens.readers.decoding import Opener, converted, deep_levels, opened
from eigenlens.runtime import memory

Shape = tuple[int, ...]

# More pixels than this add time and no accuracy.
_MOST_PIXELS = 128 * 128
_SIDEWAYS = (5, 6, 7, 8)
_COUNTER = re.compile(r"(?:[\W_]*+\d++|[\W_]++copy)+\W*$", re.IGNORECASE)
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601, as Pillow converts.


def _upright_shape(image: Image.Image) -> Shape:
    sideways = image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS
    return image.size if sideways else image.size[::-1]


def _common(shapes: Sequence[Shape]) -> Shape:
    height, width = Counter(shapes).most_common(1)[0][0]
    factor = min(1, math.sqrt(_MOST_PIXELS / (height * width)))
    return max(1, round(height * factor)), max(1, round(width * factor))


def _fitted(image: Image.Image, shape: Shape) -> Array:
    """Cut to the shape's proportions about the centre, and resized."""
    if image.size != shape[::-1]:
        image = ImageOps.fit(image, (shape[1], shape[0]), Image.Resampling.LANCZOS)
    return np.asarray(image)


def _grey(image: Image.Image, shape: Shape) -> Array:
    """In 8 bits."""
    if (levels := deep_levels(image)) is None:
        image = ImageOps.exif_transpose(image)
    else:
        levels = np.nan_to_num(levels.astype(np.float32)).clip(0)
        image = Image.fromarray((levels * (255 / (levels.max() or 1))).round().astype(np.uint8))
    return _fitted(converted(image, "L"), shape)


def _file_shape(name: str, opener: Opener) -> Shape:
    with opened(name, opener, exact=False) as image:
        return _upright_shape(image)


def _file_pixels(name: str, opener: Opener, shape: Shape) -> Array:
    with opened(name, opener, exact=False) as image:
        image.draft(None, (2 * max(shape),) * 2)  # A JPEG decodes far faster at a lower scale.
        memory.require(16 * image.width * image.height, "Reading an image", "Make it smaller.")
        return _grey(image, shape)


def _room(count: int, shape: Shape, dtype: Any) -> Array:
    memory.require(8 * count * math.prod(shape), f"Holding {count:,} faces", "Give fewer.")
    return np.empty((count, *shape), dtype)


def read_portraits(names: list[str], opener: Opener, shape: Shape) -> tuple[Array, str]:
    """The pictures, in `shape` or else in their commonest one, and a note of what was done."""
    shapes = [_file_shape(name, opener) for name in names]
    shape = shape or _common(shapes)
    pixels = _room(len(names), shape, np.uint8)
    for index, name in enumerate(names):
        pixels[index] = _file_pixels(name, opener, shape)
    resized = sum(own != shape for own in shapes)
    note = f"grey images of {shape[1]} x {shape[0]} pixels"
    return pixels, note + (f" ({resized:,} resized)" if resized > 0 else "")


def _plane(array: Any) -> Array:
    """One picture's grey levels, in its own units."""
    array = np.asarray(array)
    coloured = array.ndim == 3 and array.shape[2] <= 4
    if array.dtype.kind not in "fiub" or not array.size or not (array.ndim == 2 or coloured):
        raise InputTypeError(
            f"An image must be a path, a Pillow image, or numbers of shape (height, width) or "
            f"(height, width, channels). One has shape {array.shape} and dtype {array.dtype}."
        )
    if coloured:
        array = array[..., :3] @ _LUMA if array.shape[2] >= 3 else array[..., 0]
    return np.asarray(array, np.float32)


def _open(name: str) -> Any:
    if not Path(name).is_file():
        raise InputError(f"{quoted(name)} is not a file. A list takes images, and no folders.")
    return Path(name).open("rb")


def _of_items(items: Sequence[Any], shape: Shape) -> Array:
    def shape_of(item: Any) -> Shape:
        if isinstance(item, str | os.PathLike):
            return _file_shape(os.fspath(item), _open)
        return _upright_shape(item) if isinstance(item, Image.Image) else _plane(item).shape

    if not len(items):
        raise InputError("There are no images.")
    shape = shape or _common([shape_of(item) for item in items])
    pixels = _room(len(items), shape, np.float32)
    for index, item in enumerate(items):
        if isinstance(item, str | os.PathLike):
            pixels[index] = _file_pixels(os.fspath(item), _open, shape)
        elif isinstance(item, Image.Image):
            pixels[index] = _grey(item, shape)
        else:
            pixels[index] = _fitted(Image.fromarray(_plane(item)), shape)
    return pixels


def _stacked(images: Any, shape: Shape, width: int | None) -> Any:
    """One or many images as a sequence of them, or as an array of flattened ones."""
    if isinstance(images, Image.Image):
        return [images]
    if not hasattr(images, "__array__"):
        items = list(images)
        if not items or isinstance(items[0], str | os.PathLike | Image.Image):
            return items
        if np.ndim(items[0]) > 1:
            return items
        images = items
    array = np.asarray(images)
    if array.ndim == 0 or array.dtype.kind not in "fiub":
        return array.tolist() if array.ndim == 1 else [array]
    if array.ndim == 1:
        return array[None]
    # A model is never fitted on one image, but may be asked about one.
    if width is None or math.prod(array.shape[1:]) == width:
        return array
    lone = bool(shape) if array.ndim == 2 else array.ndim == 3 and array.shape[2] <= 4
    return [array] if lone else array


def portraits(images: Any, shape: Shape = (), width: int | None = None) -> Source:
    """Images in memory as rows: of a model's `shape` and `width`, where there is a model."""
    labels = None
    if type(images) is Source:
        labels, own = images.labels, images.item_shape
        images = np.asarray(images).reshape(len(images), *(own or (-1,)))
    stack = _stacked(images, shape, width)
    whole = isinstance(stack, np.ndarray)
    if not (whole and (stack.ndim == 2 or (stack.ndim == 3 and shape in ((), stack.shape[1:])))):
        if width and not shape and len(stack) and isinstance(stack[0], np.ndarray):
            shape = stack[0].shape[:2]
        stack = _of_items(stack, shape)
    rows = stack.reshape(len(stack), math.prod(stack.shape[1:]))
    if width not in (None, rows.shape[1]):
        raise InputError(
            f"An image has {rows.shape[1]:,} pixels, and the model's have {width:,}. Only a model "
            "that was fitted on images with a height and a width can resize others."
        )
    return Source(rows, labels=labels, item_shape=stack.shape[1:] if stack.ndim > 2 else None)


def people_of(source: Source) -> list[str]:
    """Each image's sub-folder; or, if they share one folder, its name without a final number."""
    if source.labels is None or "file" not in source.label_names:
        raise InputError("Nothing says whose face each is. Give a folder of images, or names.")
    table = source.labels.lazy().collect()
    files = table["file"].to_list()
    folders = (
        table["label"].fill_null("").to_list() if "label" in table.columns else [""] * len(files)
    )
    if len(set(folders)) > 1:
        if "" in folders:
            raise InputError(f"{quoted(files[folders.index('')])} is in nobody's folder. Move it.")
        return [folder.partition("/")[0] for folder in folders]
    stems = [PurePosixPath(file).stem for file in files]
    named = [_COUNTER.sub("", stem) for stem in stems]
    if not all(named):
        return folders if folders[0] else stems
    spellings = {folded(name): name for name in reversed(named)}
    return [spellings[folded(name)] for name in named]
