"""A private temporary folder for data that does not fit in memory."""

import itertools
import shutil
import tempfile
import weakref
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from eigenlens.arrays import Array

Loader = Callable[[], Any]


class Spill:
    """Holds matrices on disk, for as long as any of their loaders lives."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="eigenlens-"))
        self._numbers = itertools.count()
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)

    def __reduce__(self) -> Any:
        raise TypeError("Data that was spilled to a temporary folder cannot leave its process.")

    def new_path(self) -> Path:
        return self.folder / str(next(self._numbers))

    def put(self, matrix: Any) -> Loader:
        """Write an array or a CSR matrix, and return the function that maps it again."""
        if isinstance(matrix, np.ndarray):
            return partial(only, self.put_all([matrix]), 0)
        arrays = self.put_all([matrix.data, matrix.indices, matrix.indptr])
        return partial(_csr, arrays, matrix.shape)

    def put_all(self, arrays: list[Array]) -> Callable[..., list[Array]]:
        """Write arrays to one file. A map of it takes memory only where it is read."""
        path, layout = self.new_path(), []
        try:
            with path.open("wb") as file:
                for array in arrays:
                    fortran = np.isfortran(array)
                    layout.append((array.shape, array.dtype, file.tell(), fortran))
                    file.write(np.ascontiguousarray(array.T if fortran else array).reshape(-1).data)
                    file.write(bytes(64 - file.tell() % 64))
        except OSError as error:
            cause = (
                f"Temporary data cannot be written ({error.strerror}). Set TMPDIR to a roomier disk"
            )
            raise OSError(error.errno, cause, str(self.folder.parent)) from error
        return partial(self._mapped, path, layout)

    def _mapped(self, path: Path, layout: list[Any], which: slice = slice(None)) -> list[Array]:
        raw = np.memmap(path, mode="r")
        return [
            np.ndarray(shape, dtype, raw, offset, order="F" if fortran else "C")
            for shape, dtype, offset, fortran in layout[which]
        ]


def only(load: Callable[..., list[Array]], index: int) -> Array:
    """One of the arrays that were put together."""
    return load(slice(index, index + 1))[0]


def _csr(load: Callable[[], list[Array]], shape: tuple[int, int]) -> Any:
    from scipy.sparse import csr_array

    data, indices, indptr = load()
    matrix = csr_array(shape, dtype=data.dtype)  # The constructor might copy the three.
    matrix.data, matrix.indices, matrix.indptr = data, indices, indptr
    return matrix
