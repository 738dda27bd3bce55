"""HDF5 files and Zarr stores: plain arrays, and AnnData's matrices with their annotations."""

from __future__ import annotations

import json
import math
import posixpath
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from eigenlens.arrays import Array
from eigenlens.data.inputs.names import distinct, listed
from eigenlens.data.inputs.source import Source
from eigenlens.data.inputs.stamp import Stamp
from eigenlens.data.rows.stored import Stored, sparse_spans
from eigenlens.errors import InputError, TooLargeError
from eigenlens.readers.options import Request
from eigenlens.readers.packing import Packing
from eigenlens.readers.shapes import ARRAY_OPTIONS, Sliced, array_source, checked_sparse
from eigenlens.runtime import memory
from eigenlens.runtime.forking import require_polars

if TYPE_CHECKING:
    import polars as pl

_MOST_PIECES = 1_000_000
_DAMAGE = (OSError, ValueError, KeyError, TypeError, IndexError, RuntimeError, EOFError, zlib.error)


def read_hdf5(path: Path, request: Request) -> Source:
    """An .h5ad file, or an array in any other HDF5 file."""
    return _read(_Store("HDF5", Stamp.of(path)), request)


def read_zarr(path: Path, request: Request) -> Source:
    """A Zarr array, or one in a group, which may be AnnData."""
    return _read(_Store("Zarr", Stamp.of(path)), request)


@dataclass(frozen=True)
class _Store:
    kind: str
    stamp: Stamp

    @contextmanager
    def root(self) -> Iterator[Any]:
        try:
            if self.kind == "Zarr":
                zarr = _library("zarr")
                yield zarr.open(zarr.storage.LocalStore(self.stamp.path, read_only=True), mode="r")
            else:
                with _library("h5py").File(self.stamp.path, "r") as file:
                    yield file
        except InputError:
            raise
        except _DAMAGE as error:
            memory.raise_if_exhausted(error)
            message = f"It is not {self.kind} that can be read ({error}). Save it again."
            raise InputError(message) from error

    def guarding(self, load: Callable[..., Any], last: bool) -> Callable[..., Any]:
        """A folder's files may be many, so they are looked over only after the last piece."""
        return self.stamp.guarding(load) if last or self.kind == "HDF5" else load

    def slab(self, key: str, packing: Packing | None, count: int, span: slice) -> Any:
        """Some of an array's `count` rows."""

        def load() -> Any:
            with self.root() as root:
                values = _values(root[key] if key else root, span)
                return values if packing is None else packing.decoded(values)

        return self.guarding(load, span.stop >= count)()

    def sparse_rows(self, key: str, pointers: Array, width: int) -> Any:
        from scipy.sparse import csr_array

        with self.root() as root:
            stretch = slice(int(pointers[0]), int(pointers[-1]))
            data, indices = (_values(root[key][name], stretch) for name in ("data", "indices"))
            shape = len(pointers) - 1, width
            indptr = (pointers - pointers[0]).astype(np.int32 if len(data) < 2**31 else np.int64)
            return checked_sparse(csr_array((data, indices, indptr), shape=shape))


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise InputError(f'Reading it needs {name}: install "eigenlens[formats]".') from error


def _read(store: _Store, request: Request) -> Source:
    request.options.allow(store.kind, *ARRAY_OPTIONS, "key")
    with store.root() as root:
        key = _key(root, request.options.key)
        node = root[key] if key else root
        packing = Packing.of(node) if hasattr(node, "shape") else None
        source = array_source(_matrix(store, key, node, packing, request), request.options)
        if packing is not None:
            source = source.noting(packing.note)
        if key and all(name in root and "_index" in root[name].attrs for name in ("obs", "var")):
            return _annotated(source, root, key)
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


def _values(node: Any, span: slice | None = None) -> Any:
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
    count = node.shape[0] if span is None else span.stop - span.start
    size = count * math.prod(node.shape[1:]) * node.dtype.itemsize
    memory.require(size, "Reading it", "Check its shape.")
    return node[span or ...]


def _matrix(store: _Store, key: str, node: Any, packing: Packing | None, request: Request) -> Any:
    if hasattr(node, "shape"):
        dtype = node.dtype
        if packing is not None:
            _library("xarray")
            dtype = packing.decoded(np.zeros(1, dtype)).dtype
        size = math.prod(node.shape) * dtype.itemsize
        if request.holds(size) or len(node.shape) < 2:
            return _values(node) if packing is None else packing.decoded(_values(node))
        _refuse_absurd(size)
        load = partial(store.slab, key, packing, node.shape[0])
        return Sliced(tuple(node.shape), dtype, load, decoded=True)
    by_columns = node.attrs["encoding-type"] == "csc_matrix"
    rows, width = map(int, node.attrs["shape"][:: -1 if by_columns else 1])
    pointers, dtype = _values(node["indptr"]), node["data"].dtype
    if len(pointers) != rows + 1 or not rows or pointers[0] or (np.diff(pointers) < 0).any():
        raise ValueError("its row pointers do not fit its shape")
    entries = int(pointers[-1])
    if request.holds(entries * (dtype.itemsize + 4)):
        matrix = store.sparse_rows(key, pointers, width)
    else:
        _refuse_absurd(entries * dtype.itemsize)
        spans = sparse_spans(pointers)
        loaders = [
            store.guarding(
                partial(store.sparse_rows, key, pointers[s.start : s.stop + 1], width),
                s.stop == rows,
            )
            for s in spans
        ]
        matrix = Stored(spans, loaders, width, dtype, entries, True, portable=True, decoded=True)
    return matrix.T if by_columns else matrix


def _refuse_absurd(size: int) -> None:
    if size > _MOST_PIECES * memory.piece_bytes():
        raise TooLargeError(
            f"It declares {size / 1e9:,.0f} GB, more than {_MOST_PIECES:,} pieces of "
            f"{memory.piece_bytes() / 1e6:.3g} MB. Check its shape, or raise --memory."
        )


def _annotated(source: Source, root: Any, key: str) -> Source:
    """With the names of AnnData's variables, and its observations' names and text columns."""
    import polars as pl

    require_polars()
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
    labels = {
        name: texts for name, texts in columns.items() if texts is not None and len(texts) == rows
    }
    aside = [f"Set aside: {', '.join(labels)}"] if labels else []
    return replace(
        source,
        columns=distinct(map(str, names)) if names is not None and len(names) == width else None,
        labels=pl.DataFrame(labels) if labels else None,
        notes=(f"Read as: AnnData's {key}", *source.notes, *aside),
    )


def _texts(node: Any) -> pl.Series | None:
    """A column of text or categories. None for any other."""
    import polars as pl

    kind = node.attrs.get("encoding-type")
    if kind == "categorical":
        words = _texts(node["categories"])
        if words is None:
            words = pl.Series(_values(node["categories"])).cast(pl.String)
        codes = pl.Series(_values(node["codes"])).replace(-1, None)
        return words.cast(pl.Categorical).gather(codes)
    if kind == "nullable-string-array" and (texts := _texts(node["values"])) is not None:
        return texts.set(pl.Series(_values(node["mask"])), None)
    if not hasattr(node, "shape") or node.dtype.kind not in "OSUT":
        return None
    count, parts = node.shape[0], [pl.Series([], dtype=pl.String)]
    memory.require(32 * count, "Its labels", "Raise --memory.")
    for start in range(0, count, 2**16):
        cells = np.asarray(_values(node, slice(start, min(start + 2**16, count)))).tolist()
        parts.append(
            pl.Series([c.decode() if isinstance(c, bytes) else c for c in cells], dtype=pl.String)
        )
    return pl.concat(parts)
