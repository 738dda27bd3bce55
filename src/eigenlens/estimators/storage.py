"""Saving and loading estimators."""

import os
from pathlib import Path

import numpy as np

from eigenlens.atomic import replacing
from eigenlens.errors import InputTypeError
from eigenlens.estimators.base import Estimator
from eigenlens.estimators.incremental_pca import IncrementalPCA
from eigenlens.estimators.kernel_pca import KernelPCA
from eigenlens.estimators.pca import PCA
from eigenlens.estimators.probabilistic_pca import ProbabilisticPCA
from eigenlens.estimators.truncated_svd import TruncatedSVD
from eigenlens.methods.model import Model
from eigenlens.modelfile import Parameter, Saved, read_model, write_model

_CLASSES: dict[str, type[Estimator]] = {
    kind.__name__: kind for kind in (PCA, IncrementalPCA, TruncatedSVD, KernelPCA, ProbabilisticPCA)
}


def save(model: Estimator, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator to a file that `load` and the command line read.

    The file holds no pickle, and is written whole or not at all. That of an exact `KernelPCA`
    holds every training row, and that of an `IncrementalPCA` may hold some.

    Parameters
    ----------
    model : any eigenlens estimator
        A ``random_state`` that is a generator is saved as None.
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
    name = type(model).__name__
    if _CLASSES.get(name) is not type(model):
        raise InputTypeError(
            f"save takes one of eigenlens's own {', '.join(_CLASSES)} and then a path, "
            f"not a {type(model).__module__}.{name}."
        )
    parameters = {key: _plain(value) for key, value in model.get_params().items()}
    saved = Saved(name, parameters, model._model(), vars(model).get("_summary"))
    with replacing(Path(path)) as file:
        write_model(file, saved)


def load(path: str | os.PathLike[str]) -> Estimator:
    """Read a model that `save` or ``eigenlens fit --model`` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    estimator
        Fitted, with the parameters and attributes that were saved. See `save` for an example.
    """
    saved = read_model(Path(path))
    estimator = _CLASSES[saved.estimator](**saved.parameters)
    if isinstance(estimator, IncrementalPCA) and isinstance(saved.model, Model):
        estimator._resume(saved.model, saved.summary)
    else:
        estimator._adopt(saved.model)
    return estimator


def _plain(value: object) -> Parameter:
    if isinstance(value, np.generic):
        value = value.item()
    return value if isinstance(value, Parameter) else None
