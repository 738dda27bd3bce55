"""Opening one image file."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.TiffImagePlugin import BITSPERSAMPLE, SAMPLEFORMAT

from eigenlens.arrays import Array, DType
from eigenlens.data.inputs.names import quoted
from eigenlens.errors import InputError

# Pillow goes by content, and would hand a disguised PostScript file to an interpreter.
_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")
# By the mode, the sample format (1 is unsigned, and 2 signed) and the bits.
_TIFF_GREY = {("I", 1, 32): np.uint32, ("L", 2, 8): np.int8}
_DEEP_GREY = {"I;16": np.uint16, "I;16B": np.uint16, "I": np.int32, "F": np.float32}
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)

Opener = Callable[[str], IO[bytes]]


@contextmanager
def opened(name: str, opener: Opener, exact: bool = True) -> Iterator[Image.Image]:
    """Any failure in the block names the file. `exact` refuses one that would lose bits."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # Memory is checked.
            with opener(name) as file, Image.open(file, formats=_FORMATS) as image:
                if getattr(image, "is_animated", False) and image.format != "MPO":
                    raise ValueError("it has several frames")
                deep_colour = image.mode not in _DEEP_GREY and re.search(
                    ";16[BLN]", str(image.tile)
                )
                if exact and deep_colour:
                    raise ValueError("it is 16-bit colour, of which 8 bits would be lost")
                if re.search("'libtiff'.*;(16|32)B", str(image.tile)):
                    raise ValueError("Pillow before 13.1 swaps its bytes")
                yield image
    except InputError:
        raise
    except UnidentifiedImageError as error:
        raise InputError(f"{quoted(name)} is not an image. Replace or remove it.") from error
    except (*_DAMAGE, Image.DecompressionBombError) as error:
        raise InputError(
            f"{quoted(name)} cannot be read ({error}). Replace or remove it."
        ) from error


def deep_dtype(image: Image.Image) -> DType | None:
    """That of grey levels which are not plain bytes. Pillow's mode ignores a TIFF's sign."""
    tags = getattr(image, "tag_v2", {})
    declared = tags.get(SAMPLEFORMAT, (1,))[0], tags.get(BITSPERSAMPLE, (0,))[0]
    kind = _TIFF_GREY.get((image.mode, *declared)) or _DEEP_GREY.get(image.mode)
    return None if kind is None else np.dtype(kind)


def deep_levels(image: Image.Image) -> Array | None:
    """The upright pixels of an image that has a `deep_dtype`."""
    if (dtype := deep_dtype(image)) is None:
        return None
    return np.asarray(ImageOps.exif_transpose(image)).astype(dtype, copy=False)


def converted(image: Image.Image, mode: str) -> Image.Image:
    """As it looks on white paper: the colour under a transparent pixel is arbitrary."""
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)
