"""From a table's cells, whole or run by run, to its variables and labels."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from eigenlens.arrays import Array
from eigenlens.data.inputs.names import distinct, listed
from eigenlens.data.inputs.source import Source, TableLayout
from eigenlens.data.profile import Places
from eigenlens.data.rows.spill import Spill
from eigenlens.data.rows.stored import Stored, collected
from eigenlens.errors import InputError
from eigenlens.readers import margins
from eigenlens.readers.cells import Cells, Part
from eigenlens.readers.columns import Columns, whole_if_unchanged
from eigenlens.readers.numerals import LabelGaps
from eigenlens.readers.options import Request
from eigenlens.readers.roles import Role
from eigenlens.readers.totals import Totals
from eigenlens.runtime import memory
from eigenlens.runtime.parallel import prefetch


def table_source(runs: Iterable[Cells], request: Request) -> Source:
    """Decide what each row and column is, and parse the numbers, which are spilled if many."""
    parts = parts_of(prefetch(iter(runs)), request)
    if request.options.triplets:
        from eigenlens.readers.triplets import triplet_source

        return triplet_source(parts, request)
    gathered = _Gathered()
    values = collected(map(gathered.add, parts))
    source = gathered.source(values)
    return _transposed(source) if request.options.transpose else source


def parts_of(runs: Iterable[Cells], request: Request) -> Iterator[Part]:
    """The first run decides the columns' roles, and the first that can the decimal mark."""
    options = request.options
    roles, mark, totals = None, options.decimal, Totals()
    skipped, report = dict[str, str](), list[str]()
    gappy, label_gaps = request.for_gaps, dict[int, LabelGaps]()
    for cells, rows, last in _filled(runs):
        ends = last and options.last_row is None
        rows = _without_footnotes(cells, rows, ends, skipped)
        columns = Columns(cells, rows, request)
        if cells.by_blanks and (short := columns.column(cells.width - 1).is_null()).any():
            raise InputError(
                f"Row {columns.places[short.arg_true()[0]]} has too few fields, and blanks do "
                "not show which are missing. Write NA for each gap, or save it as CSV."
            )
        if roles is None:
            roles = columns.roles(request)
            report = columns.report(roles)
        else:
            columns.confirm(roles, request)
        variables = _variables(columns, roles)
        values, mark = columns.numbers(variables, mark or cells.mark)
        carried = [at for at, role in enumerate(roles) if role.carried]
        labels = pl.DataFrame([columns.label(at, label_gaps) for at in carried])
        places = columns.places
        if not options.triplets and totals.ends_in_total(values, labels, places, ends):
            skipped["totals"] = f"Skipped: the totals in row {places[-1]}"
            values, labels, places = values[:-1], labels.head(-1), places[:-1]
        table = columns.whole(variables).head(len(values)) if request.whole_table else None
        gappy = gappy or (cells.bare is not None and bool(np.isnan(values).any()))
        if gappy and not carried and len(empty := _rows_of_gaps(cells, places, last)):
            values, table, places = _with_empty_rows(values, table, places, empty)
        if len(gaps := np.flatnonzero(np.diff(places) > 1)):
            first = places[gaps[0]] + 1
            skipped.setdefault("empty", f"Skipped: empty rows, the first of them row {first}")
        named = None if cells.names is None else tuple(columns.names[at] for at in variables)
        notes = (*(["Read with decimal commas"] if mark == "," else []), *skipped.values(), *report)
        yield Part(
            values,
            labels,
            places,
            columns.names,
            roles,
            named,
            columns.resolutions(variables),
            notes,
            () if options.columns else columns.named_empty(roles),
            mark,
            table,
            cells.records,
        )
    if roles is None:
        raise InputError("It has a header but no rows of data.")


def _filled(runs: Iterable[Cells]) -> Iterator[tuple[Cells, Array, bool]]:
    """The runs that hold anything, each with those rows and whether it is the last."""
    previous = None
    for cells in runs:
        rows = np.arange(len(cells.frame)) if cells.records else margins.filled_rows(cells.frame)
        if len(rows):
            if previous is not None:
                yield (*previous, False)
            previous = cells, rows
    if previous is not None:
        yield (*previous, True)


def _without_footnotes(cells: Cells, rows: Array, ends: bool, skipped: dict[str, str]) -> Array:
    """The filled rows that hold data. What is passed over goes into `skipped`."""
    if cells.records:
        return rows
    if ends and (count := margins.footnotes(cells.frame, rows)):
        skipped["notes"] = f"Skipped: the footnotes from row {rows[-count] + cells.first_row} on"
        rows = rows[:-count]
    return rows


def _rows_of_gaps(cells: Cells, places: Array, last: bool) -> Array:
    """The numbers of the bare rows. Several at the very end are only a spreadsheet's margin."""
    if cells.bare is None:
        return places[:0]
    empty = np.setdiff1d(cells.bare + cells.first_row, places)
    after = empty[empty > places[-1]]
    return empty[empty < places[-1]] if last and after.tolist() != [places[-1] + 1] else empty


def _with_empty_rows(
    values: Array, table: pl.DataFrame | None, places: Array, empty: Array
) -> tuple[Array, pl.DataFrame | None, Array]:
    """With observations that have no values, which keeps outputs in line with the file."""
    merged = np.union1d(places, empty)
    at = np.searchsorted(merged, places)
    every = np.full((len(merged), values.shape[1]), np.nan, values.dtype, "F")
    every[at] = values
    if table is not None:
        sources = pl.repeat(None, len(every), dtype=pl.Int64, eager=True)
        table = table.select(pl.all().gather(sources.scatter(at, np.arange(len(at)))))
    return every, table, merged


def _variables(columns: Columns, roles: list[Role]) -> list[int]:
    if Role.VARIABLE not in roles:
        raise InputError(
            f"No column of numbers is left to analyse among {listed(columns.names)}. Check "
            "that those are its columns, or name the variables with --columns."
        )
    return [at for at, role in enumerate(roles) if role is Role.VARIABLE]


class _Frames:
    """Runs of a table's rows, which are spilled if they grow large."""

    def __init__(self) -> None:
        self.held, self.files = list[pl.DataFrame](), list[Path]()
        self.spill: Spill | None = None

    def add(self, frame: pl.DataFrame) -> None:
        if sum(held.estimated_size() for held in self.held) > memory.piece_bytes():
            self._spill()
        self.held.append(frame)

    def _spill(self) -> None:
        self.spill = self.spill or Spill()
        self.files.append(self.spill.new_path())
        pl.concat(self.held).write_parquet(self.files[-1], compression="lz4")
        self.held.clear()

    def joined(self) -> pl.LazyFrame:
        if not self.files:
            return pl.concat(self.held).lazy()
        self._spill()
        return pl.scan_parquet(self.files, glob=False)


class _Gathered:
    """All that the parts have beside their values."""

    def __init__(self) -> None:
        self.part: Part
        self.places, self.count = list[Places](), 0
        self.labels, self.cells = _Frames(), _Frames()

    def add(self, part: Part) -> Array:
        places = Places.of(part.places)
        self.places.append(replace(places, starts=places.starts + self.count))
        self.labels.add(part.labels)
        if part.table is not None:
            self.cells.add(part.table)
        self.part, self.count = part, self.count + len(part.values)
        return part.values

    def source(self, values: Array | Stored) -> Source:
        part = self.part
        labels: pl.DataFrame | pl.LazyFrame = self.labels.joined()
        if not isinstance(values, Stored):
            labels = pl.DataFrame([whole_if_unchanged(c) for c in labels.lazy().collect()])
        starts = np.concatenate([places.starts for places in self.places])
        places = Places(starts, np.concatenate([places.numbers for places in self.places]))
        variables = tuple(at for at, role in enumerate(part.roles) if role is Role.VARIABLE)
        cells = None if part.table is None else self.cells.joined()
        return Source(
            values,
            part.variables,
            labels if part.labels.width else None,
            is_table=True,
            notes=part.notes,
            places=places,
            spills=tuple(frames.spill for frames in (self.labels, self.cells) if frames.spill),
            resolutions=part.resolutions,
            table=TableLayout(
                part.names, variables, places, part.empty, part.mark, cells, part.typed
            ),
        )


def _transposed(source: Source) -> Source:
    """The first label column names the variables, and the header names the observations."""
    names, (rows, columns) = None, source.shape
    if source.labels is not None and source.places is not None:
        first = source.labels.lazy().select(pl.first().cast(pl.String)).collect().to_series()
        names = distinct(name or source.places.name(index) for index, name in enumerate(first))
    ids = source.columns
    numbers = np.array(ids or [str(index + 1) for index in range(columns)], object)
    return replace(
        source,
        values=source.values.T,
        columns=names,
        labels=None if ids is None else pl.DataFrame({"id": ids}),
        notes=(*source.notes, "Transposed: each row of the file is a variable"),
        places=Places(np.arange(columns), numbers),
        resolutions=None if source.resolutions is None else np.full(rows, source.resolutions.max()),
    )
