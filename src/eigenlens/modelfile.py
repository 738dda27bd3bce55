"""The model file: a zip of .npy arrays, a JSON description and a checksum. See docs/model-file.md.

Members are stored uncompressed, so loading never takes much more memory than the file's size.
"""

import hashlib
import io
import json
import math
import tokenize
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from eigenlens import memory
from eigenlens.arrays import Array
from eigenlens.data.moments import Moments
from eigenlens.data.summary import Summary
from eigenlens.errors import InputError, blaming
from eigenlens.linalg.certificate import Certificate
from eigenlens.methods.model import Model

VERSION = 1
_SHARED = {"n_components", "scale", "ddof", "tol", "n_oversamples", "random_state"}
_SHARED |= {"power_iteration_normalizer"}
PARAMETERS = {
    "PCA": _SHARED | {"copy", "whiten", "svd_solver", "iterated_power"},
    "TruncatedSVD": _SHARED | {"algorithm", "n_iter"},
    "IncrementalPCA": {"n_components", "scale", "ddof", "copy", "whiten", "batch_size"},
}
_FORMAT, _DESCRIPTION, _CHECKSUM = "eigenlens-model", "model.json", "sha256.txt"
_PER_COMPONENT = ("explained_variance", "explained_variance_ratio", "singular_values")
_PER_COLUMN = ("mean", "scale")
_STATE, _MOMENTS = "state/", ("origin", "offset", "squares", "summed")
_ACCURACY = ("residuals", "errors")
_CERTIFICATE = {"solver": str, "reason": str, "passes": int, "tolerance": float, "converged": bool}
_DAMAGE = (ValueError, TypeError, KeyError, EOFError, OverflowError, RuntimeError)

Parameter = bool | int | float | str | None


@dataclass(frozen=True)
class Saved:
    """A model, and the estimator that it is the state of."""

    estimator: str
    parameters: Mapping[str, Parameter]
    model: Model
    summary: Summary | None = None
    """What lets an incremental fit go on."""

    @property
    def whiten(self) -> bool:
        return bool(self.parameters.get("whiten"))


def write_model(file: BinaryIO, saved: Saved) -> None:
    """Write a model, provided that it could be read back. Equal models give equal bytes."""
    model, certificate = saved.model, saved.model.certificate
    description = {
        "format": _FORMAT,
        "version": VERSION,
        "estimator": saved.estimator,
        "parameters": dict(saved.parameters),
        "n_samples": int(model.n_samples),
        "noise_variance": float(model.noise_variance),
        "columns": None if model.columns is None else list(model.columns),
        "labels": list(model.labels),
        "item_shape": None if model.item_shape is None else list(model.item_shape),
        "certificate": {key: kind(getattr(certificate, key)) for key, kind in _CERTIFICATE.items()},
    }
    found = {name: getattr(model, name) for name in ("components", *_PER_COMPONENT, *_PER_COLUMN)}
    found |= {name: getattr(certificate, name) for name in _ACCURACY}
    if saved.summary is not None:
        description["state"], state = _state_parts(saved.summary)
        found |= {_STATE + name: array for name, array in state.items()}
    arrays = {name: _portable(array) for name, array in found.items() if array is not None}
    try:
        _saved(description, arrays)
    except _DAMAGE as error:
        raise InputError(f"The model cannot be saved: {error}. Fit it again.") from error
    members = {_DESCRIPTION: json.dumps(description, indent=1, allow_nan=False).encode()}
    for name, array in arrays.items():
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        members[f"{name}.npy"] = buffer.getvalue()
    members[_CHECKSUM] = _checksum(members)
    with zipfile.ZipFile(file, "w") as archive:
        for name, contents in members.items():
            archive.writestr(zipfile.ZipInfo(name), contents)


def read_model(path: Path) -> Saved:
    """A saved model, checked through. Nothing in the file is run."""
    with blaming(path):
        if not path.is_file():
            raise InputError("It is not a file." if path.exists() else "There is no such file.")
        try:
            with zipfile.ZipFile(path) as archive:
                return _read(archive, path.stat().st_size)
        except (InputError, PermissionError):
            raise
        except (*_DAMAGE, OSError, zipfile.BadZipFile, tokenize.TokenError) as error:
            raise InputError(
                f"It is not a whole eigenlens model: it is cut short, altered, or another kind of "
                f"file ({error}). Copy or fit the model again."
            ) from error


def _read(archive: zipfile.ZipFile, size: int) -> Saved:
    if _DESCRIPTION not in archive.namelist():
        raise InputError("It is not an eigenlens model. Make one with fit --model, or with save.")
    _require(
        all(item.compress_type == zipfile.ZIP_STORED for item in archive.infolist())
        and sum(max(item.file_size, item.compress_size) for item in archive.infolist()) <= size,
        "its members are compressed, or declare more bytes than it has",
    )
    memory.require(2 * size, "Loading it", "Fit fewer components.")
    description = json.loads(archive.read(_DESCRIPTION))
    _require(description["format"] == _FORMAT, "its description is not a model's")
    version = _typed(description, "version", int)
    if version > VERSION:
        raise InputError(
            f"It has model format {version}, and this eigenlens reads up to format {VERSION}. "
            "Upgrade eigenlens."
        )
    members = {name: archive.read(name) for name in archive.namelist()}
    _require(members.pop(_CHECKSUM) == _checksum(members), "its checksum does not match")
    del members[_DESCRIPTION]
    arrays = {name.removesuffix(".npy"): _array(members.pop(name)) for name in list(members)}
    return _saved(description, arrays)


def _checksum(members: Mapping[str, bytes]) -> bytes:
    """The lines that sha256sum prints for the members, in the order of their names."""
    return "".join(
        f"{hashlib.sha256(members[name]).hexdigest()}  {name}\n" for name in sorted(members)
    ).encode()


def _portable(array: Any) -> Array:
    values = np.asarray(array)
    return np.ascontiguousarray(values, "<f4" if values.dtype == np.float32 else "<f8")


def _array(contents: bytes) -> Array:
    """An .npy member, of which no more is allocated than it holds."""
    file = io.BytesIO(contents)
    _require(np.lib.format.read_magic(file) == (1, 0), "an array has a foreign header")
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(file)
    _require(dtype.str in ("<f4", "<f8") and not fortran, "an array is not of plain floats")
    size = math.prod(shape) * dtype.itemsize
    _require(size == len(contents) - file.tell(), f"an array is not of its declared shape {shape}")
    return np.frombuffer(contents, dtype, offset=file.tell()).reshape(shape).copy()


def _saved(description: Any, arrays: dict[str, Array]) -> Saved:
    """The parts as a model, once they are known to fit together."""
    estimator = description["estimator"]
    if estimator not in PARAMETERS:
        raise InputError(f"It holds a {estimator!r} model, which needs a newer eigenlens.")
    count, width = arrays["components"].shape
    state = {n.removeprefix(_STATE): array for n, array in arrays.items() if n.startswith(_STATE)}
    arrays = {name: array for name, array in arrays.items() if not name.startswith(_STATE)}
    for name, array in arrays.items():
        shape = (
            (count, width) if name == "components" else (width if name in _PER_COLUMN else count,)
        )
        _require(array.shape == shape, f"{name} has shape {array.shape}, not {shape}")
        _require(name in _ACCURACY or np.isfinite(array).all(), f"{name} is not finite")
        _require(name not in _PER_COMPONENT or (array >= 0).all(), f"{name} is negative")
    _require((arrays.get("scale", np.ones(1)) > 0).all(), "scale is not positive")
    _require(
        width > 0 and ("mean" in arrays) == (estimator != "TruncatedSVD"),
        "its mean is out of place",
    )
    parameters = _typed(description, "parameters", dict)
    if unknown := set(parameters) - PARAMETERS[estimator]:
        raise InputError(f"Its parameter {min(unknown)!r} needs a newer eigenlens.")
    _require(all(isinstance(v, Parameter) for v in parameters.values()), "a parameter is a list")
    columns, item_shape = (
        _items(description, "columns", str),
        _items(description, "item_shape", int),
    )
    _require(columns is None or len(set(columns)) == len(columns) == width, "its names do not fit")
    _require(
        item_shape is None
        or (len(item_shape) < 64 and min(item_shape) > 0 and math.prod(item_shape) == width),
        "its item shape does not fit",
    )
    noise = _typed(description, "noise_variance", float)
    _require(0 <= noise < math.inf, "noise_variance is not a variance")
    facts = {
        key: _typed(description["certificate"], key, kind) for key, kind in _CERTIFICATE.items()
    }
    model = Model(
        components=arrays["components"],
        **{name: arrays[name] for name in _PER_COMPONENT},
        mean=arrays.get("mean"),
        scale=arrays.get("scale"),
        noise_variance=noise,
        n_samples=_typed(description, "n_samples", int),
        certificate=Certificate(**facts, residuals=arrays["residuals"], errors=arrays["errors"]),
        columns=columns,
        labels=_items(description, "labels", str) or (),
        item_shape=item_shape,
    )
    summary = _summary(description["state"], state, model) if state else None
    return Saved(estimator, parameters, model, summary)


def _state_parts(summary: Summary) -> tuple[dict[str, float], dict[str, Array | None]]:
    moments = summary.moments
    facts = {
        "weight": float(moments.weight),
        "n_weighted": summary.n_weighted,
        "single": summary.single,
    }
    return facts, {name: getattr(moments, name) for name in _MOMENTS} | {
        "resolutions": summary.resolutions,
        "factor": np.vstack([np.empty((0, summary.width)), *summary.factors]),
        "formed": summary.formed,
        "formed_sums": summary.formed_sums,
    }


def _summary(facts: Any, arrays: dict[str, Array], model: Model) -> Summary:
    width = model.components.shape[1]
    for name, array in arrays.items():
        rows = {"factor": (len(arrays["factor"]),), "formed": (width,)}.get(name, ())
        _require(array.shape == (*rows, width) and np.isfinite(array).all(), f"its {name} is unfit")
    weight, n_weighted = _typed(facts, "weight", float), _typed(facts, "n_weighted", int)
    _require(0 < weight < math.inf and 0 < n_weighted <= model.n_samples, "its weight is unfit")
    return Summary(
        Moments(weight, **{name: arrays[name] for name in _MOMENTS}, scatter=None),
        model.n_samples,
        n_weighted,
        arrays["resolutions"],
        _typed(facts, "single", bool),
        (arrays["factor"],),
        arrays.get("formed"),
        arrays["formed_sums"],
    )


def _typed(record: Any, key: str, kind: type) -> Any:
    _require(type(record[key]) is kind, f"{key} is not of type {kind.__name__}")
    return record[key]


def _items(record: Any, key: str, kind: type) -> tuple[Any, ...] | None:
    if record[key] is None:
        return None
    items = _typed(record, key, list)
    _require(all(isinstance(item, kind) for item in items), f"{key} has an item of the wrong type")
    return tuple(items)


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)
