"""The model file. docs/model-file.md gives its format."""

import math
import tokenize
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

from eigenlens.arrays import Array
from eigenlens.errors import InputError, blaming
from eigenlens.linalg.certificate import Certificate
from eigenlens.methods.model import Fitted
from eigenlens.modelfile.archive import portable, read_archive, write_archive
from eigenlens.modelfile.checks import items, require, typed

_SHARED = {"n_components", "scale", "ddof", "tol", "n_oversamples", "random_state"}
_SHARED |= {"power_iteration_normalizer"}
PARAMETERS = {
    "PCA": _SHARED | {"copy", "whiten", "svd_solver", "iterated_power"},
    "TruncatedSVD": _SHARED | {"algorithm", "n_iter"},
    "IncrementalPCA": {"n_components", "scale", "ddof", "copy", "whiten", "batch_size"},
    "ProbabilisticPCA": {"n_components", "scale", "whiten", "ddof", "unstored", "solver", "tol"}
    | {"max_iter", "random_state"},
    "KernelPCA": {"n_components", "kernel", "gamma", "degree", "coef0", "kernel_params", "scale"}
    | {"n_landmarks", "alpha", "fit_inverse_transform", "eigen_solver", "tol", "max_iter"}
    | {"iterated_power", "remove_zero_eig", "random_state", "copy_X", "n_jobs"},
    "FastICA": {"n_components", "algorithm", "whiten", "fun", "fun_args", "alpha", "max_iter"}
    | {"tol", "w_init", "whiten_solver", "scale", "random_state"},
    "HebbianPCA": {"n_components", "learning_rate", "forgetting_factor", "n_passes", "batch_size"}
    | {"whiten", "scale", "random_state"},
    "Eigenfaces": {"n_components"},
    "PCAKMeans": {"n_clusters", "n_components", "scale", "n_init", "max_iter", "tol"}
    | {"random_state"},
}
RESUMABLE = {"IncrementalPCA": "incremental", "HebbianPCA": "hebbian"}
_CODECS = {"KernelPCA": "kernel", "FastICA": "ica", "HebbianPCA": "hebbian"}
_CODECS |= {"Eigenfaces": "faces", "PCAKMeans": "clusters"}
_ALWAYS_WITH_STATE = ("HebbianPCA", "Eigenfaces", "PCAKMeans")
_STATE, _ACCURACY = "state/", ("residuals", "errors")
_CERTIFICATE = {"solver": str, "reason": str, "passes": int, "tolerance": float, "converged": bool}
_DAMAGE = (ValueError, TypeError, KeyError, EOFError, OverflowError, RuntimeError)

Parameter = bool | int | float | str | None


@dataclass(frozen=True)
class Saved:
    """A model, and the estimator that it is the state of."""

    estimator: str
    parameters: Mapping[str, Parameter]
    model: Fitted
    state: object = None
    """An incremental fit's `Summary`, a Hebbian `Network`, a `Gallery` of faces, or `Clusters`."""

    @property
    def whiten(self) -> bool:
        return bool(self.parameters.get("whiten"))

    @property
    def unstored_missing(self) -> bool:
        return self.parameters.get("unstored") == "missing"


def _codec(estimator: str) -> Any:
    """The module whose `parts` takes such a model apart, and whose `model` puts it together."""
    return import_module(f"{__name__}.{_CODECS.get(estimator, 'linear')}")


def write_model(file: BinaryIO, saved: Saved) -> None:
    """Write a model, provided that it could be read back. Equal models give equal bytes."""
    model, certificate = saved.model, saved.model.certificate
    own, found = _codec(saved.estimator).parts(model)
    description = {
        "estimator": saved.estimator,
        "parameters": dict(saved.parameters),
        "n_samples": int(model.n_samples),
        **own,
        "columns": None if model.columns is None else list(model.columns),
        "labels": list(model.labels),
        "item_shape": None if model.item_shape is None else list(model.item_shape),
        "certificate": {key: kind(getattr(certificate, key)) for key, kind in _CERTIFICATE.items()},
    }
    if model.numbers is not None:
        description["numbers"] = list(model.numbers)
    if certificate.left_out:
        description["certificate"]["left_out"] = float(certificate.left_out)
    found |= {name: getattr(certificate, name) for name in _ACCURACY}
    if saved.state is not None:
        description["state"], state = _codec(saved.estimator).state_parts(saved.state)
        found |= {_STATE + name: array for name, array in state.items()}
    arrays = {name: portable(array) for name, array in found.items() if array is not None}
    try:
        _saved(description, arrays)
    except _DAMAGE as error:
        raise InputError(f"The model cannot be saved: {error}. Fit it again.") from error
    write_archive(file, description, arrays)


def read_model(path: Path) -> Saved:
    """A saved model, checked through. Nothing in the file is run."""
    with blaming(path):
        if not path.is_file():
            raise InputError("It is not a file." if path.exists() else "There is no such file.")
        try:
            with zipfile.ZipFile(path) as archive:
                return _saved(*read_archive(archive, path.stat().st_size))
        except (InputError, PermissionError):
            raise
        except (*_DAMAGE, OSError, zipfile.BadZipFile, tokenize.TokenError) as error:
            raise InputError(
                f"It is not a whole eigenlens model: it is cut short, altered, or another kind of "
                f"file ({error}). Copy or fit the model again."
            ) from error


def _saved(description: Any, arrays: dict[str, Array]) -> Saved:
    """The parts as a model, once they are known to fit together."""
    estimator = description["estimator"]
    if estimator not in PARAMETERS:
        raise InputError(f"It holds a {estimator!r} model, which needs a newer eigenlens.")
    parameters = typed(description, "parameters", dict)
    if unknown := set(parameters) - PARAMETERS[estimator]:
        raise InputError(f"Its parameter {min(unknown)!r} needs a newer eigenlens.")
    require(all(isinstance(v, Parameter) for v in parameters.values()), "a parameter is a list")
    state = {n.removeprefix(_STATE): array for n, array in arrays.items() if n.startswith(_STATE)}
    arrays = {name: array for name, array in arrays.items() if not name.startswith(_STATE)}
    record = description["certificate"]
    facts = {key: typed(record, key, kind) for key, kind in _CERTIFICATE.items()}
    facts |= {name: arrays.pop(name) for name in _ACCURACY}
    facts["left_out"] = typed(record, "left_out", float) if "left_out" in record else 0.0
    columns, item_shape = items(description, "columns", str), items(description, "item_shape", int)
    numbers = items(description, "numbers", int | float) if "numbers" in description else None
    model: Fitted = _codec(estimator).model(
        description,
        arrays,
        n_samples=typed(description, "n_samples", int),
        certificate=Certificate(**facts),
        columns=columns,
        labels=items(description, "labels", str) or (),
        item_shape=item_shape,
        numbers=numbers,
    )
    count, width = model.shape
    require(width > 0, "it has no variables")
    for name in _ACCURACY:
        require(facts[name].shape == (count,), f"{name} has shape {facts[name].shape}")
    for names in (columns, numbers):
        require(names is None or len(set(names)) == len(names) == width, "its names do not fit")
    require(
        item_shape is None
        or (len(item_shape) < 64 and min(item_shape) > 0 and math.prod(item_shape) == width),
        "its item shape does not fit",
    )
    if estimator not in _ALWAYS_WITH_STATE:
        if not state:
            return Saved(estimator, parameters, model)
        require(estimator in RESUMABLE, "it has a state that its kind of model cannot have")
    resumed = _codec(estimator).state(description["state"], state, model)
    return Saved(estimator, parameters, model, resumed)
