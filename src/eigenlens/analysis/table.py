"""A labelled table that prints well, acts as an array, and converts to a dataframe."""

from __future__ import annotations

import html
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from eigenlens.arrays import Array
from eigenlens.data.inputs.names import distinct, printable

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 30, 10, 40


def _shown(count: int, most: int) -> list[int | None]:
    """The places to print, with None for those left out."""
    if count <= most:
        return list(range(count))
    return [*range(most - most // 3), None, *range(count - most // 3, count)]


def _cells(values: Sequence[Any], least: float = 0) -> list[str]:
    """A column's numbers share one format, which gives the largest, or `least`, four digits."""
    sizes = [abs(float(v)) for v in values if isinstance(v, float | np.floating) and np.isfinite(v)]
    largest = max([*sizes, least]) or 1
    shared = f"z.{max(0, 3 - max(int(np.floor(np.log10(largest))), 0))}f"

    def text(value: Any) -> str:
        if isinstance(value, tuple):
            return ", ".join(map(text, value))
        if not isinstance(value, float | np.floating):
            return "" if value is None else str(value)
        lost = largest >= 100 and 1e-12 * largest < abs(float(value)) < largest / 1000
        return format(value, "z.4g" if lost or not 0.01 <= largest < 1e7 else shared)

    texts = map(text, values)
    return [
        printable(t if len(t) <= _LONGEST_TEXT else f"{t[: _LONGEST_TEXT - 3]}...") for t in texts
    ]


def _is_named(key: Any) -> bool:
    return isinstance(key[0] if isinstance(key, list) and key else key, str)


def _place(key: Any, labels: Any) -> Any:
    """Where a label stands, or all its places, or those of a list of labels."""
    if isinstance(key, slice | np.ndarray):
        return key
    if isinstance(key, list):
        return np.hstack([np.arange(len(labels))[_place(each, labels)] for each in key])
    if hasattr(labels, "get_loc"):
        return labels.get_loc(key)
    if isinstance(labels, range):
        found = [key] if key in labels else []
    else:
        found = [
            at for at, label in enumerate(labels) if key in (label, str(label)) or str(key) == label
        ]
    if not found:
        raise KeyError(key)
    return found if len(found) > 1 else found[0]


@dataclass(frozen=True, eq=False, repr=False)
class Table(NDArrayOperatorsMixin):
    """Values with a label for each row and column. NumPy takes it as its `values`.

    ``table["PC1"]`` is a column or a row, and ``table["Murder", "PC1"]`` a cell. Beside a column's
    name, a number is a row's label too. An index with no name in it goes by position, and other
    attributes are the array's.

    Attributes
    ----------
    values : ndarray
    index, columns : sequence
    title : str

    Examples
    --------
    >>> import eigenlens as el
    >>> X = [[4, 0], [0, 1], [-4, 0], [0, -1]]
    >>> table = el.describe(el.PCA().fit(X), X).variance
    >>> table
    Variance
         variance  percent  cumulative
    PC1     10.67    94.12        94.1
    PC2      0.67     5.88       100.0
    >>> table["percent"].round(), table.to_polars().columns
    (array([94.,  6.]), ['component', 'variance', 'percent', 'cumulative'])
    """

    values: Array
    index: Sequence[Any]
    columns: Sequence[str]
    title: str
    index_name: str = "variable"
    library: str | None = None
    """That of the user's own dataframe."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype, copy=copy)

    def __array_ufunc__(self, function: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(out, Table) for out in options.get("out", ())):
            return NotImplemented
        plain = [each.values if isinstance(each, Table) else each for each in inputs]
        return getattr(function, method)(*plain, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'Table' object has no attribute {name!r}")
        return getattr(self.values, name)

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Array]:
        return iter(self.values)

    def __getitem__(self, key: Any) -> Any:
        if _is_named(key):
            across = key in self.columns if isinstance(key, str) else key[0] in self.columns
            key = (slice(None), key) if across else (key, slice(None))
        if not (isinstance(key, tuple) and len(key) == 2 and any(map(_is_named, key))):
            return self.values[key]
        rows = self.values[_place(key[0], self.index)]
        return rows[..., _place(key[1], self.columns) if _is_named(key[1]) else key[1]][()]

    def _named_columns(self) -> dict[str, Any]:
        names = distinct([*self.columns, self.index_name])
        index: Any = self.index if isinstance(self.index, tuple | list) else np.asarray(self.index)
        if getattr(index, "dtype", None) == np.dtype(object):
            index = [label if label is None else str(label) for label in index]
        columns = [each.tolist() if each.dtype == object else each for each in self.values.T]
        return {names[-1]: index} | dict(zip(names[:-1], columns, strict=True))

    def to_pandas(self) -> Any:
        """A pandas dataframe, with the labels as its index."""
        import pandas as pd

        own = isinstance(self.index, pd.Index)
        index = self.index if own else pd.Index(self.index, name=self.index_name)
        return pd.DataFrame(self.values, index, list(self.columns), copy=True).infer_objects()

    def to_polars(self) -> Any:
        """A polars dataframe, with the labels as its first column."""
        import polars as pl

        return pl.DataFrame(self._named_columns(), strict=False)

    def to_frame(self) -> Any:
        """A dataframe of the data's own kind; or else of pandas, or of polars without that."""
        if self.library == "pyarrow":
            return self.to_polars().to_arrow()
        pandas = self.library != "polars" and find_spec("pandas")
        return self.to_pandas() if pandas else self.to_polars()

    def _grid(self) -> list[list[str]]:
        """Column by column, with headings: at most a screenful."""
        rows = _shown(len(self.values), _MOST_ROWS)
        kept = [at for at in rows if at is not None]
        grid = [["", *_cells([self.index[at] for at in kept])]]
        sizes = np.abs(self.values[kept]) if self.values.dtype.kind == "f" else np.zeros(0)
        least = 0.1 if sizes.max(initial=0) >= 0.1 else 0
        for at in _shown(len(self.columns), _MOST_COLUMNS):
            if at is None:
                grid.append(["..."] * (len(kept) + 1))
            else:
                grid.append(_cells([self.columns[at]]) + _cells(list(self.values[kept, at]), least))
        for column in grid if None in rows else ():
            column.insert(rows.index(None) + 1, "...")
        return grid

    def _caption(self) -> str:
        cut = len(self.values) > _MOST_ROWS or len(self.columns) > _MOST_COLUMNS
        return self.title + (f" ({len(self.values):,} x {len(self.columns):,})" if cut else "")

    def __repr__(self) -> str:
        labels, *grid = self._grid()
        padded = [[text.ljust(max(map(len, labels))) for text in labels]]
        padded += [[text.rjust(max(map(len, column))) for text in column] for column in grid]
        return "\n".join([self._caption(), *map("  ".join, zip(*padded, strict=True))])

    def _repr_html_(self) -> str:
        # The class names keep a notebook from setting text between dollar signs as mathematics.
        head, *body = (
            [html.escape(text) for text in row] for row in zip(*self._grid(), strict=True)
        )
        lines = "".join(
            f"<tr><th>{row[0]}</th>{''.join(f'<td>{text}</td>' for text in row[1:])}</tr>"
            for row in body
        )
        return (
            f'<table class="tex2jax_ignore mathjax_ignore"><caption>{html.escape(self._caption())}'
            f"</caption><thead><tr>{''.join(f'<th>{text}</th>' for text in head)}</tr></thead>"
            f"<tbody>{lines}</tbody></table>"
        )


class Answer:
    """A result that prints as its sentences and its main tables."""

    def _parts(self) -> Sequence[str | Table]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self._parts()))

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{html.escape(part)}</p>" if isinstance(part, str) else part._repr_html_()
            for part in self._parts()
        )
