"""Writing a file whole or not at all."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from eigenlens.errors import InputError


def check_writable(path: Path) -> None:
    """Refuse a path where no file can be put."""
    folder = Path(os.path.realpath(path)).parent
    if not folder.is_dir():
        raise InputError(f"{path}: Its folder does not exist.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: This is a folder or a device. Name a file.")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise InputError(f"{path}: There is no permission to write it.")


def _draft(target: Path) -> Path:
    return target.with_name(f".eigenlens-{os.urandom(6).hex()}.tmp")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path`, and its permissions, if the block succeeds."""
    check_writable(path)
    target = Path(os.path.realpath(path))
    draft = _draft(target)
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename not in (None, os.fspath(draft)):
            raise
        cause = f"It could not be written, and is left as it was ({error.strerror or error})"
        raise OSError(error.errno or errno.EIO, cause, os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def check_empty(path: Path) -> None:
    """Refuse a path where a new folder would take the place of anything."""
    target = Path(os.path.realpath(path))
    if target.exists() and (not target.is_dir() or any(target.iterdir()) or target == Path.cwd()):
        raise InputError(f"{path}: It exists already. Name a new or an empty folder.")
    if not (target.parent.is_dir() and os.access(target.parent, os.W_OK)):
        raise InputError(f"{path}: The folder that should hold it is missing, or is read-only.")


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A folder to fill, which appears at `path` if the block succeeds."""
    check_empty(path)
    target = Path(os.path.realpath(path))
    (draft := _draft(target)).mkdir()
    try:
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
            target.rmdir()
        draft.rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
