"""Noticing that a file has changed between two of its reads."""

from __future__ import annotations

import platform
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from eigenlens.errors import InputError


def _facts(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
        if path.is_dir():
            files = [file.stat() for file in path.rglob("*") if file.is_file()]
            newest = max((file.st_mtime_ns for file in files), default=0)
            return sum(file.st_size for file in files), newest, len(files)
    except FileNotFoundError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ino


@dataclass(frozen=True)
class Stamp:
    """The size, time and identity of a file or a folder, taken before it is first read."""

    path: Path
    host: str
    facts: tuple[int, ...]

    @classmethod
    def of(cls, path: Path) -> Stamp:
        return cls(path.absolute(), platform.node(), _facts(path))

    def check(self) -> None:
        """A worker on another machine may have a copy, of which only the size is known."""
        known = None if platform.node() == self.host else 1
        if (facts := _facts(self.path))[:known] != self.facts[:known]:
            raise InputError(
                f"{self.path.name} was {'changed' if facts else 'removed'} while it was being "
                "read. Run this again once it is written."
            )

    def guarding(self, load: Callable[..., Any]) -> Callable[..., Any]:
        """`load`, whose result or failure counts only if the file is still the same afterwards."""
        return partial(_guarded, self, load)


def _guarded(stamp: Stamp, load: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return load(*arguments)
    finally:
        stamp.check()
