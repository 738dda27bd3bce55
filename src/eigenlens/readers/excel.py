"""Excel workbooks."""

import re
import zipfile
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path

import fastexcel
import polars as pl

from eigenlens.data.inputs.names import find, listed, quoted
from eigenlens.data.inputs.source import Source
from eigenlens.errors import InputError
from eigenlens.readers.cells import TABLE_OPTIONS, Cells
from eigenlens.readers.header import find_head
from eigenlens.readers.numerals import is_numeral
from eigenlens.readers.options import Request
from eigenlens.readers.roles import may_be_label
from eigenlens.readers.tables import table_source
from eigenlens.runtime import memory

_EXTENT = re.compile(rb'<(?:\w+:)?dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_GROUPED = r"^-?[1-9]\d{0,2}\.\d{3}$"
_DATE_OR_TIME = r"^(\d{4}-\d\d-\d\d) 00:00:00$|^1899-12-31 (\d\d:\d\d.*)$"
_DAMAGE = (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, UnicodeDecodeError)
_MEMORY_PER_CELL, _MEMORY_PER_BYTE = 64, 4


def read_excel(path: Path, request: Request) -> Source:
    """The table on the chosen sheet, or else on the first visible one that holds a table."""
    options = request.options
    options.allow("a workbook", *TABLE_OPTIONS, "sheet")
    try:
        _require_memory(path)
        book = fastexcel.read_excel(path)
        sheet, texts = _sheet(book, options.sheet)
        head = find_head(
            ([cell or "" for cell in row] for row in texts.iter_rows(buffer_size=8)), request
        )
        body = slice(head.start, options.last_row)
        as_text = may_be_label(head.names, texts.width, request)
        columns = _columns(texts[body], lambda dtype: _load(book, sheet, dtype)[body], as_text)
    except PermissionError:
        raise
    except (fastexcel.FastExcelError, *_DAMAGE) as error:
        raise InputError(
            f"It is not a workbook that can be read ({''.join(str(error).splitlines()[:1])}). "
            "Save it again as .xlsx, without a password."
        ) from error
    cells = Cells(pl.DataFrame(columns), head.names, head.start + 1, doubt_points=True)
    among = f" of {listed(book.sheet_names)}" if len(book.sheet_names) > 1 else ""
    found = ", ".join([f"sheet {quoted(sheet)}{among}", *head.notes])
    return table_source([cells], request).noting(f"Read as: {found}")


def _require_memory(path: Path) -> None:
    """A sheet is loaded as a full rectangle, however few of its cells are filled."""
    with zipfile.ZipFile(path) as archive:
        need = _MEMORY_PER_BYTE * sum(member.file_size for member in archive.infolist())
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                with archive.open(name) as sheet:
                    extent = _EXTENT.search(sheet.read(4096))
                if extent:
                    width = sum((c - 64) * 26**i for i, c in enumerate(reversed(extent[1])))
                    need = max(need, _MEMORY_PER_CELL * width * int(extent[2]))
    memory.require(need, "Its largest sheet", "Delete any stray cells far from the table.")


def _sheet(book: fastexcel.ExcelReader, wanted: str | None) -> tuple[str, pl.DataFrame]:
    names = book.sheet_names
    if wanted is not None:
        [at] = find(names, [wanted])
        if at is None and not (wanted.isdecimal() and 0 < int(wanted) <= len(names)):
            raise InputError(f"It has no sheet {quoted(wanted)}. Its sheets are {listed(names)}.")
        names = [names[int(wanted) - 1 if at is None else at]]
    passed = []
    for name in names:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        texts = sheet.to_polars()
        counts = [
            sum(is_numeral((cell or "").strip()) for cell in row[:100])
            for row in texts.head(300).iter_rows()
        ]
        rows = sum(count > 1 for count in counts) if sheet.visible == "visible" else 0
        if rows > 1:
            return name, texts
        passed.append((rows, sum(counts), name, texts))
    if not passed:
        raise InputError("It has no sheets.")
    return max(passed, key=lambda found: found[:2])[2:]


def _load(book: fastexcel.ExcelReader, sheet: str, dtype: fastexcel.DType) -> pl.DataFrame:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()


def _columns(
    texts: pl.DataFrame, load: Callable[[fastexcel.DType], pl.DataFrame], as_text: set[int]
) -> list[pl.Series]:
    """Each column as numbers if that is all it holds, and else as text with every digit.

    No one reading of a sheet tells all. As text, numbers are rounded to nine decimals. As floats,
    the text "1.065" passes for a number, though it may mean 1065. As booleans, text is null.
    """
    columns, booleans = [], cache(lambda: load("boolean"))
    for index, (text, number) in enumerate(zip(texts, load("float"), strict=True)):
        number = number.set(text.is_in(["true", "false"]).fill_null(False), None)
        plain = index not in as_text and number.null_count() == text.null_count()
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        text = number.cast(pl.String).zip_with(rounded, text)
        grouped = text.str.contains(_GROUPED).fill_null(False)
        if grouped.any() and not (plain and ((number % 1 != 0) & ~grouped).any()):
            true_number = booleans().to_series(index).is_not_null()
            plain &= (true_number | ~grouped).all()
            text = (text + "0").zip_with(grouped & true_number, text)
        columns.append(number if plain else text.str.replace(_DATE_OR_TIME, "$1$2"))
    return columns
