"""Text tables as people and programs save them."""

import gzip
import io
import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import eigenlens as el

CLEAN = "name,a,Größe\nw,4.5,2\nx,-4,1250\ny,2.25,0\nz,-2,-2\n"
VALUES = [[4.5, 2], [-4, 1250], [2.25, 0], [-2, -2]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def run(contents, name="table[1].csv", **options):
        data = contents if isinstance(contents, bytes) else contents.encode()
        (tmp_path / name).write_bytes(data)
        return el.read(tmp_path / name, **options)

    return run


def each_line(text, change):
    return "".join(change(line) + "\n" for line in text.splitlines())


SAME = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": each_line(CLEAN, lambda line: "".join(f"{c:>9}" for c in line.split(","))),
    "padded": CLEAN.replace(",", " , "),
    "quoted": each_line(CLEAN, lambda line: '"' + line.replace(",", '","') + '"'),
    "quoted after a space": each_line(CLEAN, lambda line: '"' + line.replace(",", '", "') + '"'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": CLEAN.replace("\n", ",\n").replace("e,\n", "e\n"),
    "empty columns": each_line(CLEAN, lambda line: "," + line.replace(",", ",,")),
    "empty rows": "\n" + CLEAN.replace("\nx", "\n\n,,\n  \nx").replace("\nw", "\n\nw") + "\n\n",
    "decimal commas": EUROPEAN,
    "decimal commas and spaces": EUROPEAN.replace(";", "  "),
    "quoted decimal commas": CLEAN.replace("4.5", '"4,5"').replace("2.25", '"2,25"'),
    "thousands commas": CLEAN.replace("1250", '"1,250"'),
    "thousands points": EUROPEAN.replace("1250", "1.250"),
    "thousands spaces": EUROPEAN.replace("1250", "1\u00a0250"),
    "thousands apostrophes": CLEAN.replace("1250", "1'250"),
    "exponents and minus signs": CLEAN.replace("1250", "1.25D+03").replace("-4", "−4e0"),
    "titles": "Survey 2020\nSamples:,4\n\n" + CLEAN,
    "padded title": "Survey,,\n,,\n" + CLEAN,
    "comments": "# by: A, B, C\n# rate: 50\n" + CLEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "groups above the header": ",size,size\n" + CLEAN,
    "units": CLEAN.replace("\nw", "\n,(cm),[g]\nw"),
    "underline": CLEAN.replace("\nw", "\n----,--,--\nw"),
    "fence": f"```csv\n{CLEAN}```\n",
    "footnote": CLEAN + "\nMeasured in May\nand June\n",
    "sentence below": CLEAN + "Source: ONS, Eurostat, OECD, 2020\n",
    "settings": "Instrument,XR\nRange,400,700\n\n" + CLEAN,
    "psql": CLEAN.replace(",", " | ").replace("\nw", "\n-----+---+---\nw") + "(4 rows)\n",
    "pivot total": CLEAN + "All,0.75,1250\n",
    "total": CLEAN + "Total,0.75,1250\n",
}


@pytest.mark.parametrize("kind", SAME)
def test_a_saved_table_reads_as_the_clean_one(read, kind):
    source = read(SAME[kind])
    assert_array_equal(source.values, VALUES)
    assert source.columns == ("a", "Größe")
    assert source.labels.to_dict(as_series=False) == {"name": list("wxyz")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("-4", "oops"), 'Column "a" holds "oops" in row 3'),
        (CLEAN.replace("\nx,-4", "\n\nx,<0.1"), 'Column "a" holds "<0.1" in row 4'),
        ("a,b\n1%,2\n3%,1\n", 'holds "1%" in row 2'),
        ("a,b\n" + "ND,1\n" * 9 + "1.5,2\n2.5,3\n3.5,4\n", 'holds "ND" in row 2'),
        (EUROPEAN.replace("-4", "-4.5"), 'holds "-4.5" in row 3'),
        ('a,b\n"1,250",2\n7,1\n', "--decimal"),
        ("a;b\n1.250;2\n7;1\n", "--decimal"),
        (CLEAN.replace(".", ","), "Row 2 has 4 fields where 3"),
        ("a,b\n1,5,2,5\n3,5,4,25\n7,1,2,3\n", "Row 2 has 4 fields where 2"),
        (CLEAN + "v,1,2\n" * 400 + "u,1,2,500\n", "Row 406 has 4 fields"),
        ("city  a  b\nRome  1  2\nNew York  3  5\n", "Row 3 has 4 fields"),
        (CLEAN.replace("y,", '"y,'), "Row 4 has a quotation mark"),
        (CLEAN.replace("\nw", "\n,cm,g\nw"), "Rows 1 and 2 both hold words"),
        (CLEAN + "name,a,Größe\nv,1,2\n", 'holds "a" in row 6'),
        (CLEAN + "Mean,0.19,312.5\n", "Row 6 .* summarises"),
        ("a,b\n1,2\n3,1\n2,2\n5,0\n4,4\n15,9\n", "Row 7 .* summarises"),
        ("oops,2\n1.5,3\n2.5,1\n4.5,2\n", 'Row 1 \\("oops", "2"\\) could be the header'),
        (CLEAN.replace("\nw", "\nTotal,0.75,1250\nw"), "Row 2 is a total"),
        (CLEAN.replace("\ny", "\nNorth total,0.5,1252\ny"), "Row 4 is a total"),
        (CLEAN + "\nMin,-4,-2\nMax,4.5,1250\n", "--last-row 5"),
        (CLEAN.replace("\nw", "\n\n,cm,g\nw"), "Rows 1 and 3 both hold words"),
        ("a,b\nnd,1\nnd,2\n9.1,4\nnd,3\n", 'holds "nd" in row 2'),
        ("a\tb\n1.250\t2\n7\t1\n", "--decimal"),
        ("n,3,8,20\nA,9,2,4\nB,7,30,1\nC,5,4,9\n", "could be the header"),
        ("a,b\n", "no rows"),
        ("a,b\nx,y\n", "No column of numbers"),
        ("", "empty"),
        (gzip.compress(CLEAN.encode())[:30], "gzip"),
        (CLEAN.replace("öß", "").encode("utf-16-le"), "--encoding"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(read, text, message):
    with pytest.raises(el.InputError, match=rf"table\[1\].csv: .*{message}"):
        read(text)


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        ('a,b\n"1,250",2\n7,1\n', {"decimal": ","}, [[1.25, 2], [7, 1]]),
        ('a,b\n"1,250",2\n7,1\n', {"decimal": "."}, [[1250, 2], [7, 1]]),
        ("a;b\n1.250;2\n7;1\n", {"decimal": ","}, [[1250, 2], [7, 1]]),
        (CLEAN.replace(",", ":"), {"separator": ":"}, VALUES),
        (CLEAN.replace("Größe", "高さ").encode("cp932"), {"encoding": "cp932"}, VALUES),
        (CLEAN.replace("\nw", "\n,cm,g\nw"), {"header_row": 1, "first_row": 3}, VALUES),
        ("note\n" * 500 + CLEAN, {"header_row": 501}, VALUES),
        (CLEAN + "Mean,0.19,312.5\n", {"last_row": 5}, VALUES),
        (CLEAN, {"first_row": 3, "last_row": 4}, VALUES[1:3]),
        ("\ufeff" + CLEAN, {"encoding": "utf-8-sig"}, VALUES),
        (CLEAN.removeprefix("name,"), {"header_row": 1}, VALUES),
        ("1,2\n3,4\n", {"header_row": 1}, [[3, 4]]),
        (CLEAN, {"header_row": 0, "first_row": 2}, VALUES),
    ],
)
def test_options_override_detection(read, text, options, values):
    assert_array_equal(read(text, **options).values, values)


@pytest.mark.parametrize("gap", ["", " ", "NA", "n/a", "NaN", "#N/A", "null", "?", "-", "."])
@pytest.mark.parametrize("row", ["w", "y"])
def test_gaps_are_nan_and_the_fit_names_their_row(read, gap, row):
    source = read(CLEAN.replace({"w": "4.5", "y": "2.25"}[row], gap))
    assert np.isnan(source.values).sum() == 1
    place = {"w": 2, "y": 4}[row]
    with pytest.raises(el.InputError, match=f'"a" has 1 missing value, the first in row {place}'):
        el.PCA().fit(source)


@pytest.mark.parametrize(
    ("separator", "early", "late", "value"),
    [
        (",", "1", "2.5", 2.5),
        (";", "1", "2,5", 2.5),
        (";", "1,5", "2.500", 2500),
        (",", "1.5", '"2,500"', 2500),
    ],
)
def test_a_column_may_change_its_form_late(read, separator, early, late, value):
    rows = ["a", *[early] * 5_000, late]
    source = read(
        "".join(f"{cell}{separator}{i % 7 if i else 'b'}\n" for i, cell in enumerate(rows))
    )
    assert source.shape == (5_001, 2)
    assert source.values[-1, 0] == value


@pytest.mark.parametrize(
    ("separator", "label"), [("\t", "TP53|7157|x"), (",", "1;2;3;4"), (";", "12:00:01,123")]
)
def test_other_separators_inside_a_label(read, separator, label):
    rows = [["a", "b", "note"], [1, 2, label], [3, 1, label], [2, 9, label]]
    assert read("".join(separator.join(map(str, row)) + "\n" for row in rows)).columns == ("a", "b")


@pytest.mark.parametrize("index", [False, True])
def test_aligned_names_may_hold_spaces(read, index):
    frame = pd.DataFrame(VALUES, columns=["body mass", "b"]).assign(
        at=[f"Plot 1{i}" for i in "1234"]
    )
    source = read(frame.to_string(index=index))
    assert_array_equal(source.values, VALUES)
    assert (source.columns, source.labels["at"][0]) == (("body mass", "b"), "Plot 11")


@pytest.mark.parametrize("above", ["", "Country,Year,Year,Year\n", "Year,2020\n\n"])
def test_years_over_numbers_of_their_size(read, above):
    rows = "A,1500,2100,2700\nB,4200,4800,5000\nC,900,3300,4100\nD,2500,2700,3050\n"
    assert read(f"{above}country,2010,2015,2020\n{rows}").columns == ("2010", "2015", "2020")


def test_comments_and_tiny_values(read):
    values = np.random.default_rng(0).random((9, 3)) * 1e-12
    np.savetxt(
        text := io.StringIO(), values, header="made by a simulation", footer="end of the run"
    )
    assert_array_equal(read(text.getvalue()).values, values)


def test_stray_quotes_lose_no_rows(read):
    source = read(CLEAN.replace("x,", '5" pipe,').replace("z,", '6" pipe,'))
    assert_array_equal(source.values, VALUES)
    assert source.labels["name"][1] == '5" pipe'


@pytest.mark.parametrize(
    "names",
    [range(900, 920, 2), range(1990, 1994), range(6), np.linspace(3998.4, 3990.7, 9).round(2)],
)
@pytest.mark.parametrize("index", [False, True])
def test_numeric_headers(read, names, index):
    frame = pd.DataFrame(np.random.default_rng(0).random((12, len(names))), columns=names)
    source = read(frame.to_csv(index=index))
    assert_array_equal(source.values, frame)
    assert source.columns == tuple(map(str, names))


@settings(max_examples=60)
@given(st.integers(0, 2**16), st.integers(2, 40), st.integers(2, 9), st.sampled_from([0, 1, 6]))
def test_a_first_row_of_data_is_never_taken_for_a_header(tmp_path_factory, seed, n, d, digits):
    rng = np.random.default_rng(seed)
    values = (rng.normal(size=(n, d)) * 10 + rng.normal(size=d) * 30).round(digits)
    np.savetxt(path := tmp_path_factory.mktemp("plain") / "x.txt", values, "%.10g")
    try:
        source = el.read(path)
    except el.InputError as error:
        assert "--header-row 0" in str(error)  # noqa: PT017
        source = el.read(path, header_row=0)
    assert_allclose(source.values, values)
    assert source.columns is None


def test_what_other_programs_write(read):
    frame = pd.DataFrame(VALUES, columns=["a", "b"])
    np.savetxt(numpy := io.StringIO(), VALUES, header="a b")
    r = '"a" "b"\n' + "".join(f'"{i}" {a} {b}\n' for i, (a, b) in enumerate(VALUES, 1))
    for text in (frame.to_csv(), frame.to_string(), numpy.getvalue(), r):
        source = read(text)
        assert_array_equal(source.values, VALUES)
        assert source.columns == ("a", "b")


def test_a_model_matches_names_as_people_retype_them(read):
    model = el.PCA(2).fit(read(CLEAN))
    name = unicodedata.normalize("NFD", "größe")
    retyped = read(f" {name} ,extra,A\n" + "".join(f"{b},7,{a}\n" for a, b in VALUES))
    assert_allclose(model.transform(retyped), model.transform(read(CLEAN)))


@settings(max_examples=150)
@given(st.lists(st.sampled_from([*'a1.,;" \t\n\n\r-#', "2,3", "NA", "Total", "\0"]), max_size=30))
def test_any_text_gives_a_table_or_a_clear_error(tmp_path_factory, pieces):
    (path := tmp_path_factory.mktemp("any") / "x.csv").write_bytes("".join(pieces).encode())
    try:
        source = el.read(path)
    except el.InputError as error:
        assert str(error).startswith(str(path))  # noqa: PT017
    else:
        assert source.labels is None or len(source.labels) == source.shape[0]
