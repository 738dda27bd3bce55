"""HDF5 files and Zarr stores: plain arrays, and AnnData's matrices with their annotations."""

import json
import math
import posixpath
import zlib
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from eigenlens import memory
from eigenlens.data.names import distinct, listed
from eigenlens.data.source import Source
from eigenlens.errors import InputError
from eigenlens.readers.options import Options, Request
from eigenlens.readers.shapes import ARRAY_OPTIONS, array_source, checked_sparse

_DAMAGE = (OSError, ValueError, KeyError, TypeError, IndexError, RuntimeError, EOFError, zlib.error)


def read_hdf5(path: Path, request: Request) -> Source:
    """An .h5ad file, or an array in any other HDF5 file."""
    h5py = _library("h5py")
    return _read("HDF5", lambda: h5py.File(path, "r"), request.options)


def read_zarr(path: Path, request: Request) -> Source:
    """A Zarr array, or one in a group, which may be AnnData."""
    zarr = _library("zarr")
    store = zarr.storage.LocalStore(path, read_only=True)
    return _read("Zarr", lambda: zarr.open(store, mode="r"), request.options)


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise InputError(f'Reading it needs {name}: install "eigenlens[formats]".') from error


def _read(kind: str, open_root: Any, options: Options) -> Source:
    options.allow(kind, *ARRAY_OPTIONS, "key")
    try:
        root = open_root()
        key = _key(root, options.key)
        source = array_source(_matrix(root[key] if key else root), options)
        if key and all(name in root and "_index" in root[name].attrs for name in ("obs", "var")):
            source = _annotated(source, root, key)
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"It is not {kind} that can be read ({error}). Save it again.") from error
    return source


def _is_matrix(node: Any) -> bool:
    sparse = node.attrs.get("encoding-type") in ("csr_matrix", "csc_matrix")
    return sparse or len(getattr(node, "shape", None) or ()) > 1


def _matrices(group: Any, prefix: str = "") -> list[str]:
    """The paths of the matrices in a group and in its groups."""
    found = []
    for name in sorted(group.keys()):
        if (node := group.get(name)) is None:  # A dangling link.
            continue
        if _is_matrix(node):
            found.append(prefix + name)
        elif hasattr(node, "keys") and prefix.count("/") < 2:
            found += _matrices(node, f"{prefix}{name}/")
    return found


def _key(root: Any, key: str | None) -> str:
    """The path of the matrix to read, or nothing if the root is one."""
    if key is None and (_is_matrix(root) or not hasattr(root, "keys")):
        return ""
    if not hasattr(root, "keys"):
        raise InputError("It holds one array only. Leave --key out.")
    key = key and posixpath.normpath(key).lstrip("/")
    if (key or "X") in root and _is_matrix(root[key or "X"]):
        return key or "X"
    matrices = _matrices(root)
    if key is None and len(matrices) == 1:
        return matrices[0]
    raise InputError(f"Choose one of its arrays with --key: {listed(matrices) or 'it has none'}.")


def _values(node: Any) -> Any:
    """An array's contents, unless reading them would run code or open other files."""
    if hasattr(node, "metadata"):
        codecs = {
            key: value for key, value in node.metadata.to_dict().items() if key != "attributes"
        }
        if "pickle" in json.dumps(codecs, default=str).lower():
            raise InputError(
                "It holds pickled objects, which are never loaded. Save plain numbers."
            )
    elif node.external or node.is_virtual:
        raise InputError("Its data lies in other files. Save it as one HDF5 file.")
    size = math.prod(node.shape) * node.dtype.itemsize
    memory.require(size, "Reading it", "Save the numbers as an .npy file, which is mapped instead.")
    return node[...]


def _matrix(node: Any) -> Any:
    if hasattr(node, "shape"):
        return _values(node)
    from scipy import sparse

    kind = sparse.csr_array if node.attrs["encoding-type"] == "csr_matrix" else sparse.csc_array
    parts = tuple(_values(node[name]) for name in ("data", "indices", "indptr"))
    return checked_sparse(kind(parts, shape=tuple(node.attrs["shape"])))


def _annotated(source: Source, root: Any, key: str) -> Source:
    """With the names of AnnData's variables, and its observations' names and text columns."""
    import polars as pl

    obs = root["obs"]
    columns = {"id": _texts(obs[obs.attrs["_index"]])}
    for name in obs.attrs["column-order"]:
        columns["id (obs)" if name == "id" else name] = _texts(obs[name])
    names = None
    if key in ("X", "raw/X") or key.startswith("layers/"):
        var = root["raw/var" if key == "raw/X" else "var"]
        names = _texts(var[var.attrs["_index"]])
    if source.recording and source.recording[1] == 0:
        names, columns = columns["id"], {"id": names}
    rows, width = source.shape[0], source.shape[1]
    labels = {name: texts for name, texts in columns.items() if texts and len(texts) == rows}
    aside = [f"Set aside: {', '.join(labels)}"] if labels else []
    return replace(
        source,
        columns=distinct(map(str, names)) if names and len(names) == width else None,
        labels=pl.DataFrame(labels) if labels else None,
        notes=(f"Read as: AnnData's {key}", *source.notes, *aside),
    )


def _texts(node: Any) -> list[str | None] | None:
    """A column of text or categories. None for any other."""
    kind = node.attrs.get("encoding-type")
    if kind == "categorical":
        words = _texts(node["categories"]) or list(map(str, _values(node["categories"])))
        return [words[code] if code >= 0 else None for code in _values(node["codes"]).tolist()]
    if kind == "nullable-string-array":
        masked = zip(_texts(node["values"]) or (), _values(node["mask"]), strict=True)
        return [None if gap else text for text, gap in masked]
    if not hasattr(node, "shape") or node.dtype.kind not in "OSUT":
        return None
    cells = np.asarray(_values(node)).tolist()
    return [cell.decode() if isinstance(cell, bytes) else cell for cell in cells]
