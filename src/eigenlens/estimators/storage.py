"""Saving and loading estimators."""

import copy
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from eigenlens.analysis.monitoring import Monitor
from eigenlens.errors import InputTypeError
from eigenlens.estimators.base import Estimator
from eigenlens.methods.registry import METHODS
from eigenlens.modelfile import read_model, write_model
from eigenlens.runtime.atomic import replacing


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
    estimator = model.model if isinstance(model, Monitor) else model
    method = METHODS.get(getattr(estimator, "_method", ""))
    if method is None or method.estimator_class is not type(estimator):
        raise InputTypeError(
            "save takes one of eigenlens's own estimators and then a path, "
            f"not a {type(estimator).__module__}.{type(estimator).__name__}."
        )
    # Some parameters, such as whiten, take effect without a new fit.
    fitted = replace(
        model._model(), method=method.name, options=cast(Estimator, estimator)._options()
    )
    with replacing(Path(path)) as file:
        write_model(file, fitted)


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
    model = read_model(Path(path))
    parameters = {name: getattr(model.options, name) for name in model.options.names()}
    estimator = METHODS[model.method].estimator_class(**parameters)
    linear = model.as_linear_model
    if linear is None or linear.limits is None:
        estimator._set_fitted(model)
        return estimator
    estimator._set_fitted(replace(linear, limits=None))
    return Monitor(estimator, copy.deepcopy(linear))
