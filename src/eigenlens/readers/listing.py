"""The files in a folder or archive, in the order in which a person would number them."""

import os
import re
from collections.abc import Iterable
from pathlib import Path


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


def folder_files(folder: Path) -> list[str]:
    """The visible files under a folder, relative to it. Linked folders are entered once."""
    names, seen = list[str](), set[str]()

    def fail(error: OSError) -> None:
        raise error

    for parent, folders, files in os.walk(folder, onerror=fail, followlinks=True):
        again = (real := os.path.realpath(parent)) in seen
        seen.add(real)
        folders[:] = [] if again else sorted(name for name in folders if not _is_hidden(name))
        names += [Path(parent, file).relative_to(folder).as_posix() for file in files if not again]
    return visible(names)


def _is_hidden(name: str) -> bool:
    return (name.startswith(".") and name != ".") or name in ("__MACOSX", "_temporary")
