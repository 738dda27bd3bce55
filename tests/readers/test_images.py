"""Folders and zips of images."""

import shutil
import struct
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import eigenlens as el

GREY = np.arange(4 * 2 * 3, dtype=np.uint8).reshape(4, 2, 3)
NAMES = ["s2/1.png", "s2/2.pgm", "s2/10.BMP", "s10/1.tif"]


@pytest.fixture
def folder(tmp_path):
    for name, pixels in zip(NAMES, GREY, strict=True):
        (path := tmp_path / "faces" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path)
    for stray in (".DS_Store", "s2/._1.png", "README"):
        (tmp_path / "faces" / stray).write_text("not an image")
    return tmp_path / "faces"


@pytest.mark.parametrize("zipped", [False, True])
def test_grey_images_in_natural_order_with_their_folders(folder, zipped):
    path = shutil.make_archive(folder, "zip", folder.parent, folder.name) if zipped else folder
    source = el.read(path)
    assert_array_equal(source.values, GREY.reshape(4, 6))
    assert source.item_shape == (2, 3)
    assert source.labels["label"].to_list() == ["s2", "s2", "s2", "s10"]


def test_one_colour_image_makes_all_colour(folder):
    Image.new("RGB", (3, 2), (9, 8, 7)).save(folder / NAMES[0])
    source = el.read(folder)
    assert source.item_shape == (2, 3, 3)
    assert_array_equal(source.values[:2], [[9, 8, 7] * 6, GREY[1].repeat(3)])


def test_sixteen_bits_are_kept(tmp_path):
    for index, pixels in enumerate(deep := GREY.astype(np.uint16) * 1000):
        Image.fromarray(pixels).save(tmp_path / f"{index}.png")
    assert_array_equal(el.read(tmp_path).values, deep.reshape(4, 6))


def test_a_photograph_is_turned_upright(folder):
    (exif := Image.Exif())[0x0112] = 6
    Image.fromarray(np.rot90(GREY[0])).save(folder / NAMES[0], exif=exif)
    assert_array_equal(el.read(folder).values[0], GREY[0].ravel())


def test_the_image_at_fault_is_named(folder):
    Image.new("L", (5, 5)).save(folder / NAMES[1])
    with pytest.raises(el.InputError, match=r'"s2/2.pgm" is 5 x 5 pixels, and "s2/1.png" is 3 x 2'):
        el.read(folder)
    (folder / NAMES[1]).write_text("words")
    with pytest.raises(el.InputError, match=r'"s2/2.pgm" is not an image'):
        el.read(folder)


def test_one_image_and_a_folder_with_a_table_of_notes(folder):
    (folder / "metadata.parquet").touch()
    assert el.read(folder).shape == (4, 6)
    assert_array_equal(el.read(folder / NAMES[1]).values, GREY[1].reshape(1, 6))


def test_sixteen_bit_colour_is_not_cut_to_eight(tmp_path):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0)
    chunks = map(chunk, (header, b"IDAT" + zlib.compress(bytes(7)), b"IEND"))
    (tmp_path / "x.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))
    with pytest.raises(el.InputError, match="16-bit colour"):
        el.read(tmp_path)
