"""The files in a folder or archive, in the order in which a person would number them."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

PARQUET = (".parquet", ".pq", ".parq")
IMAGES = (
    ".bmp",
    ".gif",
    ".jfif",
    ".jpeg",
    ".jpg",
    ".pbm",
    ".pgm",
    ".png",
    ".pnm",
    ".ppm",
    ".tif",
    ".tiff",
    ".webp",
)


def folder_kind(names: list[str]) -> tuple[str, ...]:
    """The suffixes of the files that a folder is read for: the kind that it has most of."""
    kinds = PARQUET, IMAGES, (".npz",), (".npy",)
    counts = [sum(name.lower().endswith(kind) for name in names) for kind in kinds]
    return kinds[counts.index(max(counts))] if any(counts) else IMAGES


def is_bookkeeping(name: str) -> bool:
    """Whether a Parquet folder's path is its writer's own, as `_delta_log` is, and `_key=1` not."""
    return any(part.startswith("_") and "=" not in part for part in name.split("/"))


def visible(names: Iterable[str]) -> list[str]:
    """The paths of files that are not hidden, with 2 before 10."""
    shown = [
        name
        for name in names
        if not name.endswith("/") and not any(map(_is_hidden, name.split("/")))
    ]
    return sorted(
        shown, key=lambda name: (re.sub(r"\d+", lambda run: run[0].zfill(20), name), name)
    )


def walk(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each visible folder under a folder, and its files. Linked folders are entered once."""
    seen = set[str]()

    def fail(error: OSError) -> None:
        raise error

    for parent, folders, files in os.walk(folder, onerror=fail, followlinks=True):
        again = (real := os.path.realpath(parent)) in seen
        seen.add(real)
        folders[:] = [] if again else sorted(name for name in folders if not _is_hidden(name))
        yield Path(parent), [] if again else files


def folder_files(folder: Path) -> list[str]:
    """The visible files under a folder, relative to it."""
    return visible(
        (parent / file).relative_to(folder).as_posix()
        for parent, files in walk(folder)
        for file in files
    )


def _is_hidden(name: str) -> bool:
    return (name.startswith(".") and name != ".") or name in ("__MACOSX", "_temporary")
