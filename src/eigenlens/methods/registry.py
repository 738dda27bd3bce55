"""The methods by name. The command line, the estimators and the model file all go through here."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from typing import Any, cast

from eigenlens.data.rows import Rows
from eigenlens.model import Model, Schema
from eigenlens.model.options import Options


@cache
def _imported(reference: str) -> Any:
    module, _, name = reference.partition(":")
    return getattr(import_module(module, __package__), name)


def _resolved(part: Any) -> Any:
    return _imported(part) if isinstance(part, str) else part


@dataclass(frozen=True)
class Method:
    """A way of fitting. A part may be named as "module:name", and is then imported when needed."""

    name: str
    title: str
    options: type[Options] | str
    fit: Callable[..., Model] | str
    """Takes the rows and the options."""
    model: type[Model] | str
    estimator: type | str
    resume: Callable[..., Model] | str | None = None
    """Takes an earlier model, further rows and the options."""
    takes_gaps: bool = False
    in_fit_command: bool = True

    @cached_property
    def options_class(self) -> type[Options]:
        return cast("type[Options]", _resolved(self.options))

    @cached_property
    def model_class(self) -> type[Model]:
        return cast("type[Model]", _resolved(self.model))

    @cached_property
    def estimator_class(self) -> type:
        return cast(type, _resolved(self.estimator))

    def fit_model(self, rows: Rows, options: Options, data: object, **targets: Any) -> Model:
        """A model of the rows, which came from `data`. The caller issues its warnings.

        `targets` are passed on to a fit that needs more than rows, such as the names of faces.
        """
        model: Model = _resolved(self.fit)(rows, options, **targets)
        if (weights := rows.weights()) is not None:
            model.fingerprint.weighted = bool((weights != 1).any())
        return self.with_metadata(model, options, Schema.of(data, rows.profile))

    def resume_model(self, earlier: Model, rows: Rows, options: Options) -> Model:
        """A model of the earlier one's rows and these. The earlier one is left as it is."""
        return self.with_metadata(
            _resolved(self.resume)(earlier, rows, options), options, earlier.schema
        )

    def with_metadata(self, model: Model, options: Options, schema: Schema) -> Model:
        """A new model, with what it is and what it was fitted on filled in."""
        model.method, model.options, model.schema = self.name, options, schema
        return model


METHODS: dict[str, Method] = {}


def score_stems() -> list[str]:
    """What the estimators call their scores, before the number: "pca" for "pca0", and so on."""
    estimators = (method.estimator for method in METHODS.values())
    return [getattr(e, "__name__", str(e)).rpartition(":")[2].lower() for e in estimators]


def register(method: Method) -> Method:
    if method.name in METHODS:
        raise ValueError(f"There is a method called {method.name!r} already.")
    METHODS[method.name] = method
    return method


_LINEAR, _PCA_TITLE = "eigenlens.model.linear:LinearModel", "Principal component analysis"

# fmt: off
DEFAULT = register(Method(
    "pca", _PCA_TITLE,
    ".pca:PCAOptions", ".pca.fit:fit_pca", _LINEAR, "eigenlens:PCA",
))
register(Method(
    "incremental", _PCA_TITLE,
    ".incremental:IncrementalOptions", ".incremental:fit_incremental",
    ".incremental:IncrementalModel", "eigenlens:IncrementalPCA",
    resume=".incremental:resume_incremental",
))
register(Method(
    "kernel", "Kernel PCA",
    ".kernel:KernelOptions", ".kernel.fit:fit_kernel", ".kernel.model:KernelModel",
    "eigenlens:KernelPCA",
))
DEFAULT_FOR_GAPS = register(Method(
    "ppca", "Probabilistic PCA",
    ".ppca:PPCAOptions", ".ppca.fit:fit_ppca", _LINEAR, "eigenlens:ProbabilisticPCA",
    takes_gaps=True,
))
register(Method(
    "ica", "Independent component analysis",
    ".ica:ICAOptions", ".ica.fit:fit_ica", ".ica.model:ICAModel", "eigenlens:FastICA",
))
register(Method(
    "hebbian", "Hebbian PCA",
    ".hebbian:HebbianOptions", ".hebbian.fit:fit_hebbian", ".hebbian.network:HebbianModel",
    "eigenlens:HebbianPCA", resume=".hebbian.fit:resume_hebbian",
))
register(Method(
    "svd", "Truncated SVD",
    ".svd:SVDOptions", ".svd:fit_svd", ".svd:SVDModel", "eigenlens:TruncatedSVD",
    in_fit_command=False,
))
FACES = register(Method(
    "faces", _PCA_TITLE,
    ".faces:FaceOptions", ".faces:fit_faces", ".faces:FaceModel",
    "eigenlens:Eigenfaces", in_fit_command=False,
))
KMEANS = register(Method(
    "kmeans", _PCA_TITLE,
    ".clustering:KMeansOptions", ".clustering:fit_kmeans", ".clustering:ClusterModel",
    "eigenlens:PCAKMeans", in_fit_command=False,
))
# fmt: on
