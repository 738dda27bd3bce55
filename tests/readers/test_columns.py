"""Which columns are variables and which are labels, alike in every table format."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import eigenlens as el

A, B = [4.5, -4, 2.25, -2, 1], [2, 7, 0, -2, 3]


@pytest.fixture(params=["csv", "xlsx", "parquet"])
def read(request, tmp_path):
    def run(extra, **options):
        frame = pd.DataFrame({"a": A, "b": B, **extra})
        writer = {"csv": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}
        writer[request.param](path := tmp_path / f"table.{request.param}", index=False)
        return el.read(path, **options)

    return run


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("species", list("aabbc")),
        ("flag", [True, False, True, True, False]),
        ("when", [dt.date(2020, 1, day) for day in range(1, 6)]),
        ("Datum", [f"0{day}.02.2020" for day in range(1, 6)]),
        ("ID", [7, 9, 12, 40, 41]),
        ("store_id", [1, 1, 2, 2, 3]),
        ("PassengerId", [5, 4, 3, 2, 1]),
        ("id", ["1", "2", "3a", "4", "5"]),
        ("No.", [1, 2, 3, 4, 5]),
        ("Year", [2007, 2007, 2008, 2009, 2009]),
        ("month", [1, 2, 3, 1, 2]),
    ],
)
def test_labels_are_set_aside_and_reported(read, name, cells):
    source = read({name: cells})
    assert_array_equal(source.values, np.c_[A, B])
    assert [str(cell).lower()[:10] for cell in source.labels[name]] == [
        str(cell).lower() for cell in cells
    ]
    assert f"Set aside: {name} (" in "".join(source.notes)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("lipid", [1, 2, 3, 4, 5]),
        ("ACID", [1, 2, 3, 4, 5]),
        ("NO", [12, 40, 7, 9, 11]),
        ("index", [1.33, 1.52, 1.4, 1.47, 1.6]),
        ("day", [0.5, 1, 1.5, 2, 2.5]),
    ],
)
def test_measurements_with_names_like_ids_stay(read, name, cells):
    assert read({name: cells}).columns == ("a", "b", name)


def test_the_user_decides(read):
    extra = {"c, d": B[::-1], "year": [1, 2, 3, 4, 6], "code": ["1", "2", "3", "x", "007"]}
    with pytest.raises(el.InputError, match='"code" holds "x"'):
        read(extra)
    source = read(extra, label=["code", "B"], exclude="c, d")
    assert (source.columns, source.labels.columns) == (("a",), ["b", "year", "code"])
    assert source.labels["code"][-1] == "007"
    assert read(extra, columns="year,1").columns == ("a", "year")
    assert read(extra, columns="b:year").columns == ("b", "c, d", "year")
    with pytest.raises(el.InputError, match='--label needs the column "nope"'):
        read(extra, label="nope")
    with pytest.raises(el.InputError, match="--key does not apply"):
        read(extra, key="x")


def test_transposed(read):
    source = read({"gene": ["p", "q", "r", "s", "p"]}, transpose=True)
    assert_array_equal(source.values, [A, B])
    assert source.columns == ("p", "q", "r", "s", "p (2)")
    assert source.labels["id"].to_list() == ["a", "b"]


def test_an_empty_column_is_reported(read):
    source = read({"nothing": [None] * 5})
    assert source.columns == ("a", "b")
    assert "Left out: nothing (empty)" in source.notes
