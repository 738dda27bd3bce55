"""Principal component analysis that is fast, exact by default, and certified."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from eigenlens.runtime import forking as _forking  # noqa: F401 (it must see every fork)

if TYPE_CHECKING:
    from eigenlens import plot
    from eigenlens.analysis.choice import choose_k
    from eigenlens.analysis.description import describe
    from eigenlens.analysis.monitoring import Monitor, monitor
    from eigenlens.analysis.projection import project
    from eigenlens.analysis.rotation import rotate
    from eigenlens.analysis.stability import stability
    from eigenlens.analysis.table import Table
    from eigenlens.data.inputs.source import Source
    from eigenlens.data.inputs.weights import Frequencies
    from eigenlens.errors import (
        AccuracyWarning,
        EigenlensError,
        InputError,
        KernelWarning,
        SeparationWarning,
        TooLargeError,
    )
    from eigenlens.estimators.eigenfaces import Eigenfaces
    from eigenlens.estimators.fast_ica import FastICA
    from eigenlens.estimators.hebbian_pca import HebbianPCA
    from eigenlens.estimators.incremental_pca import IncrementalPCA
    from eigenlens.estimators.kernel_pca import KernelPCA
    from eigenlens.estimators.pca import PCA
    from eigenlens.estimators.pca_kmeans import PCAKMeans
    from eigenlens.estimators.probabilistic_pca import ProbabilisticPCA
    from eigenlens.estimators.storage import load, save
    from eigenlens.estimators.truncated_svd import TruncatedSVD
    from eigenlens.linalg.certificate import Certificate
    from eigenlens.readers.files import read
    from eigenlens.reporting.page import Report, report

__all__ = [
    "PCA",
    "AccuracyWarning",
    "Certificate",
    "Eigenfaces",
    "EigenlensError",
    "FastICA",
    "Frequencies",
    "HebbianPCA",
    "IncrementalPCA",
    "InputError",
    "KernelPCA",
    "KernelWarning",
    "Monitor",
    "PCAKMeans",
    "ProbabilisticPCA",
    "Report",
    "SeparationWarning",
    "Source",
    "Table",
    "TooLargeError",
    "TruncatedSVD",
    "choose_k",
    "describe",
    "load",
    "monitor",
    "plot",
    "project",
    "read",
    "report",
    "rotate",
    "save",
    "stability",
]

# Names load on first use: scikit-learn takes longer to import than most commands take to run.
_HOMES = {
    "Eigenfaces": "estimators.eigenfaces",
    "PCAKMeans": "estimators.pca_kmeans",
    "FastICA": "estimators.fast_ica",
    "HebbianPCA": "estimators.hebbian_pca",
    "IncrementalPCA": "estimators.incremental_pca",
    "KernelPCA": "estimators.kernel_pca",
    "ProbabilisticPCA": "estimators.probabilistic_pca",
    "PCA": "estimators.pca",
    "TruncatedSVD": "estimators.truncated_svd",
    "choose_k": "analysis.choice",
    "describe": "analysis.description",
    "rotate": "analysis.rotation",
    "stability": "analysis.stability",
    "monitor": "analysis.monitoring",
    "Monitor": "analysis.monitoring",
    "project": "analysis.projection",
    "Table": "analysis.table",
    "Certificate": "linalg.certificate",
    "Source": "data.inputs.source",
    "Frequencies": "data.inputs.weights",
    "read": "readers.files",
    "report": "reporting.page",
    "Report": "reporting.page",
    "save": "estimators.storage",
    "load": "estimators.storage",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'eigenlens' has no attribute {name!r}")
    if name == "plot":
        return import_module("eigenlens.plot")
    value = getattr(import_module(f"eigenlens.{_HOMES.get(name, 'errors')}"), name)
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return __all__
