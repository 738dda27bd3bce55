"""Ratings in long form, one (user, item, value) to a row, as a sparse matrix."""

from collections.abc import Iterator
from typing import NoReturn

import numpy as np
import polars as pl

from eigenlens.arrays import DOUBLE, Array
from eigenlens.data.inputs.names import quoted
from eigenlens.data.inputs.source import Source
from eigenlens.data.rows.spill import Spill
from eigenlens.data.rows.stored import assembled, regrouped
from eigenlens.errors import InputError
from eigenlens.readers.cells import Part
from eigenlens.readers.columns import whole_if_unchanged
from eigenlens.readers.options import Request
from eigenlens.readers.roles import selected
from eigenlens.runtime import memory

_BYTES_AN_ENTRY = 48
# What the table of ids may take beyond its present size, as it grows and becomes the labels.
_BYTES_AN_ID = 100


class _Codes:
    """Numbers for ids, in the order of their first appearance."""

    def __init__(self, known: tuple[str, ...] | None = None) -> None:
        self.codes = {name: code for code, name in enumerate(known or ())}
        self._closed = known is not None

    def of(self, ids: pl.Series) -> Array:
        """-1 for an id that a fixed list lacks."""
        seen, codes = ids.unique(maintain_order=True), self.codes
        memory.require(_BYTES_AN_ID * len(codes), "Keeping its ids", "Raise --memory.")
        found = [
            codes.get(i, -1) if self._closed else codes.setdefault(i, len(codes))
            for i in seen.to_list()
        ]
        return ids.replace_strict(seen, pl.Series(found, dtype=pl.Int32)).to_numpy()

    @property
    def ids(self) -> list[str]:
        return list(self.codes)


def triplet_source(parts: Iterator[Part], request: Request) -> Source:
    """A row for each user and a column for each item: a model's items, if there is a model."""
    users, items = _Codes(), _Codes(request.variables)
    batches, spill = [], None
    counts, total, unknown = np.zeros(0, np.int64), 0, 0
    for part in parts:
        user, item, value = (
            part.names[selected(part.names, [name], "--triplets")[0]]
            for name in request.options.triplets or ()
        )
        values = part.values[:, 0].astype(DOUBLE, copy=False)
        ids = [part.labels.get_column(name).alias("id").cast(pl.String) for name in (user, item)]
        unfit = np.isinf(values) if request.unstored_missing else ~np.isfinite(values)
        gaps = [*(column.is_null().to_numpy() for column in ids), unfit]
        for name, gap in zip((user, item, value), gaps, strict=True):
            if gap.any():
                row = part.places[gap.argmax()]
                raise InputError(f"Column {quoted(name)} has no value in row {row}. Drop that row.")
        batch = [users.of(ids[0]), items.of(ids[1]), values]
        if not (known := batch[1] >= 0).all():
            unknown, batch = unknown + int((~known).sum()), [array[known] for array in batch]
        counts = np.pad(counts, (0, len(users.codes) - len(counts)))
        counts += np.bincount(batch[0], minlength=len(counts))
        total += len(batch[0])
        if spill is None and not memory.holds(_BYTES_AN_ENTRY * total):
            spill = Spill()
        batches.append(spill.put_all(batch) if spill else batch.copy)
        notes = part.notes

    def refuse(row: int, column: int) -> NoReturn:
        raise InputError(
            f"{user} {quoted(users.ids[row])} has more than one value for {item} "
            f"{quoted(items.ids[column])}. Keep one of them, or add them up."
        )

    entries, width = ((a, b, c) for a, b, c in (load() for load in batches)), len(items.codes)
    if spill:
        matrix = regrouped(entries, counts, width, DOUBLE, refuse)
    else:
        rows, columns, values = map(np.concatenate, zip(*entries, strict=True))
        matrix = assembled(rows, columns, values, slice(0, len(counts)), width, refuse)
    others = "are missing" if request.unstored_missing else "count as 0"
    found = [f"Read as: {total:,} values of {value}, by {user} and {item}; all others {others}"]
    found += [f"Left out: {unknown:,} values for items that the model lacks"] if unknown else []
    labels = pl.DataFrame([whole_if_unchanged(pl.Series(users.ids)).alias(user)])
    kept = [note for note in notes if not note.startswith("Set aside")]
    return Source(matrix, tuple(items.ids), labels, notes=(*kept, *found))
