import io
import struct
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from learnmart.data.dataset import as_dataset
from learnmart.errors import DataError, LimitError

GREY, RED, WHITE = (100, 100, 100), (255, 0, 0), (255, 255, 255)


def encoded(picture, format="PNG", **options):
    stream = io.BytesIO()
    picture.save(stream, format, **options)
    return stream.getvalue()


def palette(**options):
    picture = Image.new("P", (3, 3))
    picture.putpalette(RED)
    return encoded(picture, **options)


@pytest.mark.parametrize(
    ("source", "colour"),
    [
        (encoded(Image.new("L", (3, 3), 100)), GREY),
        (encoded(Image.new("1", (3, 3), 1)), WHITE),
        (encoded(Image.new("LA", (3, 3), (0, 0))), WHITE),
        (encoded(Image.new("RGBA", (3, 3), (255, 0, 0, 255))), RED),
        (encoded(Image.new("RGBA", (3, 3), (0, 0, 0, 155))), GREY),
        (palette(), RED),
        (palette(transparency=0), WHITE),
        (palette(format="GIF"), RED),
        (encoded(Image.new("I;16", (3, 3), 100 * 257)), GREY),
        (encoded(Image.new("I;16", (3, 3), 200)), (1, 1, 1)),
        (encoded(Image.new("I;16B", (3, 3), 100 * 257), "TIFF"), GREY),
        (encoded(Image.new("I", (3, 3), 100 * 257), "TIFF"), GREY),
        (encoded(Image.new("F", (3, 3), 100 / 255), "TIFF"), GREY),
        (encoded(Image.new("CMYK", (3, 3), (0, 255, 255, 0)), "TIFF"), RED),
        (Image.new("HSV", (3, 3), (0, 255, 255)), RED),
        (np.full((5, 5, 3), 100 / 255), GREY),
        (np.full((3, 5, 5), 100), GREY),
        (np.full((5, 5, 1), 100, np.uint8), GREY),
    ],
    ids=lambda value: type(value).__name__,
)
def test_every_mode_opens_in_its_true_colour(source, colour):
    picture = as_dataset([source]).open(0)
    assert (picture.mode, picture.getpixel((1, 1))) == ("RGB", colour)


def test_a_photo_is_turned_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = Image.new("RGB", (4, 2))
    sideways.putpixel((0, 0), RED)
    upright = as_dataset([encoded(sideways, exif=exif)]).open(0)
    assert (upright.size, upright.getpixel((1, 0))) == ((2, 4), RED)


def test_an_array_of_pictures_has_one_scale():
    levels = np.stack([np.full((5, 5), 1.0), np.full((5, 5), 200.0)])
    assert as_dataset(levels).open(0).getpixel((0, 0)) == (1, 1, 1)


@pytest.mark.parametrize("side", [9_000, 60_000])
def test_a_huge_picture_is_refused_from_its_header(side):
    small = encoded(Image.new("L", (1, 1)))
    header = b"IHDR" + struct.pack(">II", side, side) + small[24:29]
    with pytest.raises(LimitError, match="pixels"):
        as_dataset([small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]]).open(0)


def test_a_damaged_or_absent_picture_is_named(tmp_path):
    (tmp_path / "cut.png").write_bytes(encoded(Image.effect_mandelbrot((40, 40), (-2, -1, 1, 1), 50))[:90])
    pictures = as_dataset([tmp_path / "cut.png", tmp_path / "gone.png"])
    with pytest.raises(DataError, match=r"cut\.png as a picture"):
        pictures.open(0)
    with pytest.raises(DataError, match=r"no picture at .*gone\.png"):
        pictures.open(1)


def deep_png(colour):
    def chunk(kind, content):
        return (
            struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(struct.pack(">B3H", 0, *colour)))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


@pytest.mark.parametrize("format", ["PNG", "TIFF", "PPM", None])
@pytest.mark.parametrize("bits", [12, 16])
def test_deep_pictures_run_from_black_to_white(format, bits):
    levels = (np.array([[0, 0.4, 1]] * 5) * (2**bits - 1)).astype(np.uint16)
    picture = as_dataset([encoded(Image.fromarray(levels), format) if format else levels]).open(0)
    assert np.asarray(picture)[0, :, 0].tolist() == [0, 102, 255]
    assert as_dataset([deep_png(levels[0])]).open(0).getpixel((0, 0)) == (0, 102, 255)


def test_signed_levels_are_spread_from_black_to_white():
    scan = encoded(Image.fromarray(np.array([[-1000, -200, 1000]], np.int32)), "TIFF")
    assert np.asarray(as_dataset([scan]).open(0))[0, :, 0].tolist() == [0, 102, 255]


def test_a_phones_heic_photo_opens_upright_or_names_its_extra(tmp_path, monkeypatch):
    exif = Image.Exif()
    exif[0x0112] = 6
    pillow_heif.from_pillow(Image.new("RGB", (128, 64), RED)).save(tmp_path / "a.HEIC", exif=exif.tobytes())
    picture = as_dataset([tmp_path / "a.HEIC"]).open(0)
    assert (picture.size, picture.getpixel((5, 5))) == ((64, 128), pytest.approx(RED, abs=4))
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(DataError, match=r"learnmart\[heic\]"):
        as_dataset([tmp_path / "a.HEIC"]).open(0)
