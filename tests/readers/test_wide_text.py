"""Text of thousands of columns is parsed as one matrix, and must read as a narrow table does."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import eigenlens as el
from eigenlens.readers import delimited

WIDTH = delimited.WIDE + 7
NAMES = tuple(f"g{index}" for index in range(WIDTH))


@pytest.fixture(autouse=True)
def _no_frame_of_all_columns(monkeypatch):
    monkeypatch.delattr(delimited.Parser, "_frame")


def written(tmp_path, values, separator=",", edit=lambda rows: None, end="\n"):
    rows = [["sample", *NAMES[:50], "tissue", *NAMES[50:]]]
    for index, row in enumerate(values):
        cells = ["NA" if np.isnan(value) else repr(value) for value in row.tolist()]
        cells = [cell.replace(".", ",") for cell in cells] if separator == ";" else cells
        rows.append([f'"00{index}"', *cells[:50], "ab"[index % 2], *cells[50:]])
    edit(rows)
    path = tmp_path / "wide.csv"
    path.write_text(end.join(map(separator.join, rows)) + end, newline="")
    return path


@pytest.fixture
def values():
    rng = np.random.default_rng(0)
    values = rng.normal(0, 50, (9, WIDTH)).round(2)
    values[rng.random(values.shape) < 0.03] = np.nan
    return values


@pytest.mark.parametrize(("separator", "end"), [(",", "\n"), (";", "\r\n"), ("\t", "\n")])
def test_numbers_gaps_labels_and_margins(tmp_path, values, separator, end):
    def edit(rows):
        rows[3][200] = " " + rows[3][200]
        rows[5:5] = [[""]]
        rows += [[""], ["Source: a laboratory"]]

    source = el.read(written(tmp_path, values, separator, edit, end))
    assert source.columns == NAMES
    assert_array_equal(source.values, values)
    assert source.labels["sample"].to_list() == [f"00{index}" for index in range(9)]
    assert source.labels["tissue"].to_list() == list("ababababa")


def test_a_stray_cell_is_named(tmp_path, values):
    def edit(rows):
        rows[7][2002] = "1.2.3"

    with pytest.raises(el.InputError, match=r'"g2000" holds "1.2.3" in row 8'):
        el.read(written(tmp_path, values, edit=edit))


def test_an_empty_column_and_a_row_of_one_number(tmp_path, values):
    values[:, 900] = values[4] = np.nan
    values[4, 1500] = 2.5

    def edit(rows):
        rows[0][0] = "id"
        rows[5] = ["2.5" if cell == "2.5" else "" for cell in rows[5]]

    source = el.read(written(tmp_path, values, edit=edit))
    assert_array_equal(source.values, np.delete(values, 900, axis=1))
