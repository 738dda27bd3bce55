"""Saving and loading estimators."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from eigenlens.analysis.monitor import Monitor
from eigenlens.atomic import replacing
from eigenlens.errors import InputTypeError
from eigenlens.estimators.base import Estimator
from eigenlens.estimators.eigenfaces import Eigenfaces
from eigenlens.estimators.fast_ica import FastICA
from eigenlens.estimators.hebbian_pca import HebbianPCA
from eigenlens.estimators.incremental_pca import IncrementalPCA
from eigenlens.estimators.kernel_pca import KernelPCA
from eigenlens.estimators.pca import PCA
from eigenlens.estimators.pca_kmeans import PCAKMeans
from eigenlens.estimators.probabilistic_pca import ProbabilisticPCA
from eigenlens.estimators.truncated_svd import TruncatedSVD
from eigenlens.modelfile import Parameter, Saved, read_model, write_model

_CLASSES: dict[str, type[Estimator]] = {
    kind.__name__: kind
    for kind in (
        PCA,
        IncrementalPCA,
        TruncatedSVD,
        KernelPCA,
        ProbabilisticPCA,
        FastICA,
        HebbianPCA,
        Eigenfaces,
        PCAKMeans,
    )
}


def save(model: Estimator | Monitor, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator to a file that `load` and the command line read.

    The file holds no pickle, and is written whole or not at all. That of an exact `KernelPCA`
    holds every training row, that of an `IncrementalPCA` may hold some, and that of `Eigenfaces`
    holds each face's name and scores.

    Parameters
    ----------
    model : any eigenlens estimator, or a `Monitor`
        A ``random_state`` that is a generator is saved as None, and so is a ``w_init``. A
        `FastICA` with a callable ``fun`` loads as one that transforms alike, but cannot refit.
    path : str or path
        Used as given; the customary suffix is .npz.

    Examples
    --------
    >>> import eigenlens
    >>> path = getfixture("tmp_path") / "model.npz"
    >>> eigenlens.save(eigenlens.PCA(1).fit([[4, 0], [0, 1], [-4, 0], [0, -1]]), path)
    >>> eigenlens.load(path).transform([[3, 5]])
    array([[3.]])
    """
    whole, model = model, model.model if isinstance(model, Monitor) else model
    name = type(model).__name__
    if _CLASSES.get(name) is not type(model):
        raise InputTypeError(
            f"save takes one of eigenlens's own {', '.join(_CLASSES)} and then a path, "
            f"not a {type(model).__module__}.{name}."
        )
    parameters = {key: _plain(value) for key, value in model.get_params().items()}
    if isinstance(model, FastICA) and "alpha" in (model.fun_args or {}):
        parameters["alpha"] = _plain((model.fun_args or {})["alpha"])
    saved = Saved(name, parameters, whole._model(), model._saved_state())
    with replacing(Path(path)) as file:
        write_model(file, saved)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` or ``eigenlens fit --model`` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    estimator or Monitor
        Fitted, with the parameters and attributes that were saved. A file with limits gives a
        `Monitor`, whose ``model`` is the estimator. See `save` for an example.
    """
    saved = read_model(Path(path))
    parameters: dict[str, object] = dict(saved.parameters)
    if saved.estimator == "FastICA" and "alpha" in parameters:
        parameters["fun_args"] = {"alpha": parameters.pop("alpha")}
    estimator = _CLASSES[saved.estimator](**parameters)
    estimator._resume(saved.model, saved.state)
    limits = getattr(saved.model, "limits", None)
    if limits is None:
        return estimator
    return Monitor.of(estimator, limits)


def _plain(value: object) -> Parameter:
    if isinstance(value, np.generic):
        value = value.item()
    return value if isinstance(value, Parameter) else None
