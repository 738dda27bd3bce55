"""Whose faces some images show."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from eigenlens.analysis.inputs import RowLabels
from eigenlens.analysis.table import Answer, Table
from eigenlens.arrays import Array


@dataclass(frozen=True, repr=False)
class Matches(Answer):
    """What `Eigenfaces.match` gives.

    Attributes
    ----------
    answers : ndarray of shape (n_images,)
        A name, "unknown" or "not a face".
    names, distances : ndarray of shape (n_images, top)
        The nearest people, whatever the answer, and how far each one's nearest photograph is:
        0 for the same direction in face space, and 1 for an unrelated one.
    oddness : ndarray of shape (n_images,)
        How unlike a face an image is, as a share of its contrast. Infinite if it is blank.
    table : Table
        All of them.
    """

    answers: Array
    names: Array
    distances: Array
    oddness: Array
    _labels: RowLabels

    @property
    def table(self) -> Table:
        columns = {"answer": self.answers, "oddness": self.oddness}
        for rank in range(self.names.shape[1]):
            columns[f"name{rank + 1}"] = self.names[:, rank]
            columns[f"distance{rank + 1}"] = self.distances[:, rank]
        values = np.array(list(columns.values()), object).T
        return self._labels.by_row(values, list(columns), "Nearest people")

    def _parts(self) -> list[Table]:
        return [self.table]
