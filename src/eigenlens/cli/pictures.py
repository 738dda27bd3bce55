"""Writing rebuilt rows as PNG images: in a folder, in a zip, or a single one."""

import io
import os
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from eigenlens.arrays import Array
from eigenlens.cli import outputs
from eigenlens.cli.results import Result
from eigenlens.data.inputs.names import folded
from eigenlens.data.inputs.pictures import picture_shape, quantized
from eigenlens.data.inputs.source import Source
from eigenlens.errors import InputError
from eigenlens.model import Model
from eigenlens.readers.listing import IMAGES
from eigenlens.runtime.atomic import check_empty, new_folder, replacing


def wants_pictures(output: Path) -> bool:
    named = output.suffix.lower() in ("", ".zip", *IMAGES) or output.is_dir()
    return named and not outputs.is_stream(output)


def _is_folder(output: Path) -> bool:
    return output.is_dir() or not output.suffix


def check_output(inputs: Sequence[Path], output: Path) -> None:
    if not _is_folder(output):
        if output.suffix.lower() not in (".png", ".zip"):
            raise InputError(
                f"{output}: Images are written as PNG. Name a .png, a .zip or a folder."
            )
        outputs.check_outputs(inputs, None, False, output)
        return
    check_empty(output)
    target = Path(os.path.realpath(output))
    if any(path.is_dir() and target.is_relative_to(os.path.realpath(path)) for path in inputs):
        raise InputError(f"{output}: This would change an input. Name a folder outside it.")


def _file_names(source: Source) -> Iterator[str]:
    """Each image's own path, kept inside the output and distinct; or else its index."""
    if source.labels is None or "file" not in source.label_names:
        digits = len(str(len(source) - 1))
        yield from (f"{index:0{digits}}.png" for index in range(len(source)))
        return
    used = set[str]()
    for index, file in enumerate(source.labels.lazy().select("file").collect().to_series()):
        parts = PurePosixPath(
            str(file).replace("\\", "/").replace(":", "_").replace("\0", "")
        ).parts
        path = PurePosixPath(*([part for part in parts if part.strip("./")] or [str(index)]))
        stem, copy = str(path.with_suffix("")), 1
        while folded(name := f"{stem}{f' ({copy})' if copy > 1 else ''}.png") in used:
            copy += 1
        used.add(folded(name))
        yield name


def _levels(model: Model, source: Source, first: Array) -> tuple[int, type]:
    """The value that is white, and the depth to write."""
    given = source.values.dtype if source.item_shape else None
    if given in (np.uint8, np.uint16):
        return np.iinfo(given).max, np.dtype(given).type
    # What is rebuilt may overshoot the originals, but not by as much again.
    peak = max(first.max(), model.preprocessing.invert(np.zeros(model.shape[1])).max())
    if peak > 2 * 65_535 or first.min() < -0.75 * peak:
        raise InputError("Its values lie outside those of an image. Write an .npy file.")
    return (65_535, np.uint16) if peak > 2 * 255 else (255 if peak > 2 else 1, np.uint8)


def _encoded(model: Model, result: Result, shape: tuple[int, ...]) -> Iterator[bytes]:
    from PIL import Image

    levels = None
    for run in result.runs():
        white, depth = levels = levels or _levels(model, result.source, run)
        if depth is np.uint16 and len(shape) > 2:
            raise InputError("It is 16-bit colour, which cannot be written. Write an .npy file.")
        for pixels in quantized(run, 0, white, depth).reshape(-1, *shape):
            Image.fromarray(pixels).save(file := io.BytesIO(), "png", compress_level=3)
            yield file.getvalue()


def write_pictures(output: Path, model: Model, result: Result) -> None:
    if (shape := picture_shape(model.schema.item_shape or result.item_shape)) is None:
        raise InputError(
            f"Its rows are not pictures, so {output} must end in .csv, .tsv, .parquet or .npy."
        )
    files = zip(_file_names(result.source), _encoded(model, result, shape), strict=True)
    if _is_folder(output):
        with new_folder(output) as folder:
            for name, contents in files:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(contents)
    elif output.suffix.lower() == ".zip":
        with replacing(output) as file, zipfile.ZipFile(file, "w") as archive:
            for name, contents in files:
                archive.writestr(name, contents)
    elif len(result.source) == 1:
        with replacing(output) as file:
            file.write(next(files)[1])
    else:
        raise InputError(f"It has {len(result.source):,} images. Name a folder or a .zip for them.")
