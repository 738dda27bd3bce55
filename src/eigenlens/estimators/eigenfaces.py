"""`Eigenfaces`."""

from __future__ import annotations

import os
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from eigenlens.analysis.inputs import RowLabels
from eigenlens.analysis.matches import Matches
from eigenlens.arrays import Array
from eigenlens.data.inputs.source import Source
from eigenlens.errors import InputError
from eigenlens.estimators.pca import PCA
from eigenlens.methods.faces import Name
from eigenlens.model import parameters
from eigenlens.readers.files import read_request
from eigenlens.readers.options import Request
from eigenlens.readers.portraits import people_of, portraits


class Eigenfaces(ClassifierMixin, PCA):
    """Recognise faces by their principal components.

    Each photograph should show one face, framed about as the others are. Images may be a path
    to a folder, a zip or one file; a list of paths, Pillow images or arrays; or an array of
    shape (n, height, width), (n, height, width, channels) or (n, pixels). They are made grey,
    turned upright, and cut and resized to one shape.

    Parameters
    ----------
    n_components : int, float or str, optional
        As for `PCA`. The default is 50, or as many as fewer images give.

    Attributes
    ----------
    mean_face_, eigenfaces_ : ndarray of shape (height, width) and (n_components, height, width)
        `PCA`'s ``mean_`` and ``components_``, which are here too, with its other attributes.
    classes_ : ndarray
        The people.
    names_, scores_ : ndarray of shape (n_images,) and (n_images, n_components)
        Each known face: whose it is, and its scores at the common brightness and contrast.
    distance_limit_, oddness_limit_ : float
        Beyond these, an image is "unknown" or "not a face". Both come from held-out images, and
        may be set.

    Examples
    --------
    >>> import numpy as np
    >>> from eigenlens import Eigenfaces
    >>> rng = np.random.default_rng(0)
    >>> people = rng.uniform(0, 255, (3, 12, 10))
    >>> photographs = people.repeat(4, axis=0) + rng.normal(0, 20, (12, 12, 10))
    >>> faces = Eigenfaces().fit(photographs, np.repeat(["A", "B", "C"], 4))
    >>> faces.predict([people[1], np.zeros((24, 20))])
    array(['B', 'not a face'], dtype=object)
    """

    _method = "faces"

    def __init__(self, n_components: int | float | str | None = None) -> None:
        self.n_components = n_components

    def _source(self, images: Any, fitting: bool = False) -> Source:
        if not fitting:
            self._model()
        shape, width = ((), None) if fitting else (self.item_shape_ or (), self.n_features_in_)
        if isinstance(images, str | os.PathLike):
            images = read_request(Path(images), Request(portraits=shape))
        return portraits(images, shape, width)

    def fit(self, images: Any, names: Any = None) -> Self:  # type: ignore[override]
        """Learn the eigenfaces, and keep each face as its scores.

        Parameters
        ----------
        images : see `Eigenfaces`
        names : sequence of str or int, optional
            Whose face each is. For a folder, the default is each image's sub-folder.

        Returns
        -------
        self
        """
        source = self._source(images, fitting=True)
        people = people_of(source) if names is None else _names(names)
        self._fit(source, source=source, names=people)
        return self

    def _set_fitted(self, model: Any) -> None:
        super()._set_fitted(model)
        gallery = model.gallery
        self.classes_, self.scores_ = np.array(gallery.names, object), gallery.scores
        self.names_ = self.classes_[gallery.people]
        self.distance_limit_, self.oddness_limit_ = gallery.distance_limit, gallery.oddness_limit
        self.mean_face_ = self.mean_.reshape(self.item_shape_ or -1)
        self.eigenfaces_ = self.components_.reshape(-1, *self.mean_face_.shape)

    def _model(self) -> Any:
        """With the limits as they now stand, since a user may set them."""
        model = super()._model()
        distance = parameters.not_negative("distance_limit_", min(self.distance_limit_, 2))
        oddness = parameters.not_negative("oddness_limit_", min(self.oddness_limit_, 1e300))
        gallery = replace(model.gallery, distance_limit=distance, oddness_limit=oddness)
        return replace(model, gallery=gallery)

    def _predictions(self, data: Any) -> dict[str, Array]:
        return {"recognised as": self.predict(data).astype(str)}

    def match(self, images: Any, top: int = 3) -> Matches:
        """The nearest people to each image, with their distances.

        Parameters
        ----------
        images : see `Eigenfaces`
        top : int, default=3
            How many people to list.

        Returns
        -------
        Matches
        """
        source, top = self._source(images), parameters.whole("top", top, 1)
        model = self._model()
        ranking = model.gallery.match(model, source.values, top)
        return Matches(**vars(ranking), _labels=RowLabels.of(source, len(source)))

    def predict(self, images: Any) -> Array:
        """Each image's name, "unknown" or "not a face", in an array of objects."""
        return self.match(images, 1).answers

    def score(self, images: Any, names: Any = None) -> float:  # type: ignore[override]
        """The share of the images that `predict` names rightly."""
        source = self._source(images)
        truth = people_of(source) if names is None else _names(names)
        if len(truth) != len(source):
            raise InputError(f"There are {len(source):,} images and {len(truth):,} names.")
        if names is None and not set(truth) & set(self.classes_):
            raise InputError("No image is in the folder of someone known. Pass the names.")
        return float(np.mean(self.predict(source) == np.array(truth, object)))

    def transform(self, X: Any) -> Any:
        """Each image's scores, from which `inverse_transform` gives a flattened image."""
        return super().transform(self._source(X))

    def fit_transform(self, images: Any, names: Any = None) -> Any:  # type: ignore[override]
        """Fit, and return exactly what ``transform(images)`` would."""
        source = self._source(images, fitting=True)
        return self.fit(source, names).transform(source)

    def _chart_input(self, data: Any) -> Source:
        return self._source(data)


def _names(names: Any) -> list[Name]:
    given = np.asarray(names, object)
    if given.ndim != 1:
        raise InputError("names must be a sequence with one name for each image.")
    if gaps := [at for at, name in enumerate(given) if name is None or name != name]:
        raise InputError(f"The image at index {gaps[0]} has no name.")
    given = [name.decode(errors="replace") if isinstance(name, bytes) else name for name in given]  # type: ignore[assignment]
    whole = (int(n) if isinstance(n, float) and n.is_integer() else n for n in given)
    return [int(name) if isinstance(name, Integral) else str(name) for name in whole]
