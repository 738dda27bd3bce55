"""Workbooks."""

import openpyxl
import pytest
from numpy.testing import assert_array_equal

import eigenlens as el

TABLE = [["name", "a", "b"], ["w", 1.5, 735], ["x", 2.25, 1065], ["y", -1, 2]]
VALUES = [row[1:] for row in TABLE[1:]]


@pytest.fixture
def read(tmp_path):
    def run(*sheets, **options):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for number, rows in enumerate(sheets, 1):
            sheet = book.create_sheet(f"Part {number}")
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.XLSX")
        return el.read(tmp_path / "book.XLSX", **options)

    return run


def test_the_table_is_found_past_notes_titles_and_margins(read):
    offset = [["Report"], [], *([None, *row] for row in TABLE)]
    source = read([["Notes"], ["Version", 2]], [], offset)
    assert_array_equal(source.values, VALUES)
    assert 'sheet "Part 3"' in source.notes[0]
    offset[4][2] = "oops"
    with pytest.raises(el.InputError, match='"a" holds "oops" in row 5'):
        read(offset)


def test_a_sheet_by_name_or_number(read):
    for sheet in ("part 2", 2):
        assert read(TABLE, TABLE[:3], sheet=sheet).shape == (2, 2)
    with pytest.raises(el.InputError, match='Its sheets are "Part 1"'):
        read(TABLE, sheet="Data")


def test_numbers_keep_every_digit(read):
    rows = [[1.234567890123e-12, 0.1234567890123], [3e-13, "NA"], [1 / 8, 1.234]]
    values = read([["a", "b"], *rows]).values
    assert_array_equal(values, [rows[0], [3e-13, float("nan")], rows[2]])


def test_text_with_thousands_points_is_not_read_as_a_fraction(read):
    european = [TABLE[0], ["w", "1,5", 735], ["x", "2,25", "1.065"], ["y", -1, 2]]
    assert_array_equal(read(european).values, VALUES)
    with pytest.raises(el.InputError, match=r'"1\.065" in row 3.*--decimal'):
        read([TABLE[0], TABLE[1], ["x", 2.25, "1.065"]])
    assert read([TABLE[0], TABLE[1], ["x", 2.25, 1.065]]).values[1, 1] == 1.065


def test_a_stray_cell_in_the_far_corner_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(el.TooLargeError, match="stray cells"):
        el.read(tmp_path / "far.xlsx")


def test_text_named_like_a_workbook(tmp_path):
    (tmp_path / "text.xlsx").write_text("a,b\n1,2\n")
    with pytest.raises(el.InputError, match="not a workbook"):
        el.read(tmp_path / "text.xlsx")
