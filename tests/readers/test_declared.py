"""What a file says of its own values: fill values, packing, signs, categories and gaps."""

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
import tifffile
import xarray as xr
import zarr
from numpy.testing import assert_allclose, assert_array_equal

import eigenlens as el
from tests.oracle import normal

CELLS = np.arange(-3000, 3000).reshape(1000, 6)
GAPS = CELLS % 7 == 0


def values_of(source):
    return source.values.whole() if source.streamed else source.values


@pytest.mark.parametrize("memory", [None, "20kB"])
@pytest.mark.parametrize("suffix", [".h5", ".zarr"])
@pytest.mark.parametrize(
    ("dtype", "fill", "attributes"),
    [
        ("f4", 1e20, {"_FillValue": 1e20}),
        (">f8", -9999, {"missing_value": [-9998, -9999]}),
        ("i2", -32768, {"_FillValue": -32768, "scale_factor": 0.01, "add_offset": 273.15}),
        ("i2", -9999, {"_FillValue": -9999, "scale_factor": 100}),
        ("f4", -9999, {"missing_value": "-9999.f"}),
    ],
)
def test_fill_values_are_gaps_and_packing_is_undone(
    tmp_path, memory, suffix, dtype, fill, attributes
):
    path, stored = tmp_path / f"x{suffix}", np.where(GAPS, fill, CELLS).astype(dtype)
    if suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.create_dataset("sst", data=stored).attrs.update(attributes)
    else:
        zarr.create_array(path, data=stored.astype(stored.dtype.type), attributes=attributes)
    source = el.read(path, memory=memory)
    unpacked = CELLS * attributes.get("scale_factor", 1) + attributes.get("add_offset", 0)
    assert_allclose(values_of(source), np.where(GAPS, np.nan, unpacked))
    assert source.streamed == bool(memory)
    assert source.notes[0].startswith("Decoded as it declares")


@pytest.mark.parametrize(
    "attributes",
    [
        {"scale_factor": np.float32(1), "add_offset": np.int8(0)},
        {"missing_value": "none", "_FillValue": h5py.Empty("f8")},
        {"_FillValue": -1},
    ],
)
@pytest.mark.parametrize("stored", [CELLS / 7, CELLS + 17 * 10**17], ids=["floats", "times"])
def test_attributes_that_change_no_cell_round_none(tmp_path, attributes, stored):
    stored = stored[stored[:, 0] > 0]
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("x", data=stored).attrs.update(attributes)
    assert not (el.read(tmp_path / "x.h5").values - stored).any()


def test_a_scale_factor_for_each_column_is_refused(tmp_path):
    zarr.create_array(tmp_path / "x.zarr", data=CELLS, attributes={"scale_factor": [1, 2, 3] * 2})
    with pytest.raises(el.InputError, match="scale_factor is 6 numbers"):
        el.read(tmp_path / "x.zarr")


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("encoding", [{}, {"dtype": "i2", "scale_factor": 0.5}])
def test_zarr_as_xarray_writes_it(tmp_path, version, encoding):
    field = np.where(GAPS, np.nan, CELLS)
    xr.Dataset({"sst": (("time", "cell"), field)}).to_zarr(
        tmp_path / "x.zarr",
        zarr_format=version,
        encoding={"sst": {"_FillValue": -9999} | encoding},
        consolidated=False,
    )
    assert_array_equal(el.read(tmp_path / "x.zarr").values, field)


@pytest.mark.parametrize(
    ("version", "attributes"), [(2, {}), (3, {"_ARRAY_DIMENSIONS": ["a", "b"]})]
)
def test_the_fill_value_that_zarr_gives_every_array_is_data(tmp_path, version, attributes):
    zarr.create_array(
        tmp_path / "x.zarr", data=np.eye(3), zarr_format=version, attributes=attributes
    )
    assert_array_equal(el.read(tmp_path / "x.zarr").values, np.eye(3))


@pytest.mark.parametrize("dtype", ["u4", "i1", "i2", "i4", "u2"])
def test_a_tiffs_levels_do_not_wrap_around(tmp_path, dtype):
    limits = np.iinfo(dtype)
    pixels = np.array([[limits.min, 1], [limits.max, limits.max // 2 + 1]], dtype)
    tifffile.imwrite(tmp_path / "0.tif", pixels)
    tifffile.imwrite(tmp_path / "1.tif", pixels.T, compression="zlib", byteorder=">")
    assert_array_equal(el.read(tmp_path).values, [pixels.ravel(), pixels.T.ravel()])


@pytest.mark.parametrize("memory", [None, "20kB"])
def test_a_categorical_of_integers_in_parquet_is_a_label(tmp_path, memory):
    frame = pd.DataFrame(normal(900), columns=list("abc"))
    frame.assign(site=pd.Categorical([3, 1, 2] * 300)).to_parquet(tmp_path / "x.parquet")
    source = el.read(tmp_path / "x.parquet", memory=memory)
    assert (source.columns, source.label_names) == (("a", "b", "c"), ("site",))
    assert el.read(tmp_path / "x.parquet", columns="a,site").columns == ("a", "site")


def test_a_parquet_folder_holds_what_pyarrow_finds_in_it(tmp_path):
    frame = pd.DataFrame(normal(9), columns=list("abc"))
    for name in ("part-0", "more/part-1", "_delta_log/0", "more/_staging/0", "_extra"):
        (path := tmp_path / f"{name}.parquet").parent.mkdir(exist_ok=True)
        frame.to_parquet(path)
    assert_array_equal(el.read(tmp_path).values, pd.read_parquet(tmp_path))


@pytest.mark.parametrize("contain", [np.asarray, sp.coo_array])
def test_matrix_market_with_gaps(tmp_path, contain):
    data = np.array([[1.5, np.nan], [-np.inf, 2], [0, 4]])
    scipy.io.mmwrite(tmp_path / "x.mtx", contain(data))
    values = el.read(tmp_path / "x.mtx").values
    assert_array_equal(values.toarray() if sp.issparse(values) else values, data)


@pytest.mark.parametrize("symbol", "₂βδ€°µ²‰Ωéü±–≥α한")
def test_one_symbol_in_utf_8(tmp_path, symbol):
    for name in (f"{symbol}13C", f"CO{symbol}", f"price ({symbol})"):
        rows = "".join(f"s{i},{i}.5,{i * i}\n" for i in range(8))
        (tmp_path / "x.csv").write_text(f"site,{name},depth\n{rows}", encoding="utf-8")
        source = el.read(tmp_path / "x.csv")
        assert (source.columns[0], source.notes[0]) == (name, "Read as: comma-separated")


def test_utf_8_in_a_header_longer_than_a_piece(tmp_path):
    for padding in "", "x":
        names = [f"{padding * (i == 0)}{'β' * 20}{i}" for i in range(3000)]
        pd.DataFrame(normal(3, np.ones(3000)), columns=names).to_csv(
            tmp_path / "x.csv", index=False
        )
        assert el.read(tmp_path / "x.csv", memory="20MB").columns == tuple(names)


def test_the_made_up_cases(shared):
    assert "δ13C" in el.read(shared / "cases/utf8_names.csv").columns
    assert np.isnan(el.read(shared / "cases/fill_value.h5").values).sum() == 2


@pytest.mark.parametrize(
    ("cells", "gaps"),
    [
        ("Yes NA No N/a Yes NULL ? -", "NA N/a NULL ? -"),
        ("None Mild Severe None NA", "NA"),
        ("+ - + - NA", "NA"),
        ("Na K Na Ca", ""),
        ("FR NA DE US", ""),
        ("1 2 None 1 NA", "None NA"),
    ],
)
def test_gaps_among_labels(tmp_path, cells, gaps):
    rows = "".join(f"{i},{cell},{i * i}\n" for i, cell in enumerate(cells.split()))
    (tmp_path / "x.csv").write_text(f"a,group,b\n{rows}")
    found = el.read(tmp_path / "x.csv", label="group").labels["group"].to_list()
    assert [label is None for label in found] == [cell in gaps.split() for cell in cells.split()]


@pytest.mark.parametrize("memory", [None, "2MB"])
def test_a_label_means_the_same_in_every_run_of_rows(tmp_path, memory):
    groups = ["Mild", "None", "NA"] * 5000 + ["1", "None", "NA"] * 15000
    pd.DataFrame(normal(len(groups))).add_prefix("v").assign(group=groups).to_csv(
        tmp_path / "x.csv", index=False
    )
    source = el.read(tmp_path / "x.csv", label="group", memory=memory)
    found = source.labels.lazy().collect()
    assert found["group"].to_list() == [None if group == "NA" else group for group in groups]


def test_those_who_did_not_answer_are_no_group(shared):
    survey, frame = (read(shared / "data/nhanes.csv") for read in (el.read, pd.read_csv))
    for label in survey.labels:
        assert_array_equal(label.is_null(), frame[label.name].isna())


def test_a_blank_id_goes_by_its_place(tmp_path):
    frame = pd.DataFrame(normal(40), columns=list("abc")).assign(id=[f"s{i}" for i in range(40)])
    frame.loc[5, ["a", "id"]] = 90, None
    frame.to_csv(tmp_path / "x.csv", index=False)
    source = el.read(tmp_path / "x.csv")
    model = el.PCA(2).fit(source)
    assert list(el.describe(model, source).scores.index[4:7]) == ["s4", "row 7", "s6"]
    odd = el.report(model, source).findings.partition("Which rows are odd")[2]
    assert "\nrow 7 " in odd
    assert "\nNone  " not in odd
