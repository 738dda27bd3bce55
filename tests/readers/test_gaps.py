"""Tables with gaps are laid out as complete ones are."""

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

import eigenlens as el
from tests.methods.ppca.oracle import with_gaps
from tests.oracle import normal


@pytest.fixture
def read(tmp_path):
    def of(text, **options):
        (tmp_path / "data.txt").write_text(text)
        return el.read(tmp_path / "data.txt", **options)

    return of


def lines(data):
    return "".join(",".join("" if x != x else f"{x:.4f}" for x in row) + "\n" for row in data)


def test_a_numeric_header_above_rows_that_all_have_gaps(read):
    body = lines(with_gaps(normal(40, [1] * 80), 0.1))
    assert read(",".join(map(str, range(900, 1060, 2))) + "\n" + body).shape == (40, 80)
    assert read(body).shape == (40, 80)
    assert read(lines(with_gaps(np.abs(normal(40, [1] * 80)).cumsum(axis=1), 0.1))).shape == (
        40,
        80,
    )


def test_blank_cells_in_aligned_text_keep_their_columns(read):
    text = "a      b     c\n1.5  2.1  30.3\n2.5       41.1\n4.1  8.4\n"
    assert_array_equal(read(text).values, [[1.5, 2.1, 30.3], [2.5, nan, 41.1], [4.1, 8.4, nan]])
    with pytest.raises(el.InputError, match="Row 3 has too few fields"):
        read("a b c\n1.5 2.1 30.3\n2.5 41.1\n4.1 8.4 1\n")


def test_statistics_below_columns_with_gaps(read):
    with pytest.raises(el.InputError, match="Row 6 is a total or a statistic"):
        read("n,a,b\nu,1,\nv,,4\nw,3,8\nx,8,9\nMean,4,7\n")


def test_row_names_beside_a_column_that_starts_with_gaps(read):
    rows = "".join(f"{i}\t{i}.5\t{'' if i < 8 else 0.25}\n" for i in range(1, 12))
    assert read("a\tb\n" + rows).columns == ("a", "b")


def test_a_column_of_spelt_gaps_is_empty(read):
    assert "Left out: b (empty)" in read("a,b,c\n1.5,NA,3\n2.5,NA,4\n3,n/a,6\n").notes


@pytest.mark.parametrize(
    ("body", "empty"),
    [
        (',\n1,2\n,\n\n3,\n"",""\n5,7\n,\n', [0, 2, 4, 6]),
        ("1,2\n3,\n5,7\n,\n,\n", []),
        ("1,2\n,\n3,4\n5,7\n", []),
    ],
    ids=["among gaps", "a margin", "otherwise complete"],
)
def test_rows_of_separators_are_observations_in_a_table_with_gaps(read, body, empty):
    values = read("a,b\n" + body).values
    assert np.flatnonzero(np.isnan(values).all(axis=1)).tolist() == empty
    assert len(values) == 3 + len(empty)


def test_such_rows_are_kept_across_runs(read):
    data = with_gaps(normal(30_000), 0.1)
    data[:-5:2] = nan
    source = read("a,b,c\n" + lines(data), memory="1MB")
    assert_array_equal(np.isnan(source.values.whole()), np.isnan(data))
