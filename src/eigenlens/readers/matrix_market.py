"""Matrix Market files, plain or gzipped."""

import zlib
from pathlib import Path

from scipy.io import mminfo, mmread

from eigenlens import memory
from eigenlens.data.source import Source
from eigenlens.errors import InputError
from eigenlens.readers.options import Request
from eigenlens.readers.shapes import ARRAY_OPTIONS, array_source, checked_sparse


def read_matrix_market(path: Path, request: Request) -> Source:
    """A sparse matrix from the coordinate form, or an array from the dense one."""
    request.options.allow("a Matrix Market file", *ARRAY_OPTIONS)
    try:
        _, _, entries, form, _, symmetry = mminfo(path)
        each = (32 if form == "coordinate" else 8) * (1 if symmetry == "general" else 2)
        memory.require(each * entries, "Reading it", "Save fewer rows.")
        matrix = mmread(path, spmatrix=False)
    except (ValueError, EOFError, OverflowError, RuntimeError, zlib.error) as error:
        raise InputError(f"It is not a whole Matrix Market file ({error}).") from error
    return array_source(checked_sparse(matrix) if form == "coordinate" else matrix, request.options)
