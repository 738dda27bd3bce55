"""The container: a zip of .npy arrays, a JSON description and a checksum.

Members are stored uncompressed, so loading never takes much more memory than the file's size.
"""

import hashlib
import io
import json
import math
import zipfile
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np

from eigenlens.arrays import Array
from eigenlens.errors import InputError
from eigenlens.model.record import Record, require
from eigenlens.runtime import memory

VERSION = 2
_FORMAT, _DESCRIPTION, _CHECKSUM = "eigenlens-model", "model.json", "sha256.txt"


def write_archive(file: BinaryIO, facts: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    description = {"format": _FORMAT, "version": VERSION, **facts}
    members = {_DESCRIPTION: json.dumps(description, indent=1, allow_nan=False).encode()}
    for name, array in arrays.items():
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        members[f"{name}.npy"] = buffer.getvalue()
    members[_CHECKSUM] = _checksum(members)
    with zipfile.ZipFile(file, "w") as archive:
        for name, contents in members.items():
            archive.writestr(zipfile.ZipInfo(name), contents)


def read_archive(archive: zipfile.ZipFile, size: int) -> tuple[Any, dict[str, Array]]:
    """The description and the arrays of a file of `size` bytes."""
    if _DESCRIPTION not in archive.namelist():
        raise InputError("It is not an eigenlens model. Make one with fit --model, or with save.")
    require(
        all(item.compress_type == zipfile.ZIP_STORED for item in archive.infolist())
        and sum(max(item.file_size, item.compress_size) for item in archive.infolist()) <= size,
        "its members are compressed, or declare more bytes than it has",
    )
    memory.require(2 * size, "Loading it", "Fit fewer components.")
    description = json.loads(archive.read(_DESCRIPTION))
    require(description["format"] == _FORMAT, "its description is not a model's")
    version = Record(description).integer("version", 1)
    if version > VERSION:
        raise InputError(
            f"It has model format {version}, and this eigenlens reads up to format {VERSION}. "
            "Upgrade eigenlens."
        )
    members = {name: archive.read(name) for name in archive.namelist()}
    require(members.pop(_CHECKSUM) == _checksum(members), "its checksum does not match")
    del members[_DESCRIPTION]
    arrays = {name.removesuffix(".npy"): _array(members.pop(name)) for name in list(members)}
    return description, arrays


def _checksum(members: Mapping[str, bytes]) -> bytes:
    """The lines that sha256sum prints for the members, in the order of their names."""
    return "".join(
        f"{hashlib.sha256(members[name]).hexdigest()}  {name}\n" for name in sorted(members)
    ).encode()


def _array(contents: bytes) -> Array:
    """An .npy member, of which no more is allocated than it holds."""
    file = io.BytesIO(contents)
    require(np.lib.format.read_magic(file) == (1, 0), "an array has a foreign header")
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(file)
    require(dtype.str in ("<f4", "<f8") and not fortran, "an array is not of plain floats")
    size = math.prod(shape) * dtype.itemsize
    require(size == len(contents) - file.tell(), f"an array is not of its declared shape {shape}")
    return np.frombuffer(contents, dtype, offset=file.tell()).reshape(shape).copy()
