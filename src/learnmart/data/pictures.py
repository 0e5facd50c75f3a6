"""Pictures of every mode and source, opened as upright RGB."""

import io
import os
import struct
import warnings
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from PIL import Image, ImageOps

from learnmart.data.archives import UNREADABLE, open_bytes
from learnmart.errors import DataError, LimitError

MAX_PIXELS = 64_000_000
SUFFIXES = (
    *(".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jpeg", ".jpg"),
    *(".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"),
)

# Pillow picks a decoder by content, and some of its others start outside programs.
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "AVIF")
_HEIC_BRANDS = {b"ftyp" + brand for brand in (b"heic", b"heix", b"heim", b"heis", b"hevc", b"mif1", b"msf1")}
_UNREADABLE = (
    *UNREADABLE,
    ValueError,
    TypeError,
    SyntaxError,
    RuntimeError,
    OverflowError,
    struct.error,
)


def is_picture_path(value: object) -> bool:
    """Whether `value` is a path or string that ends like the name of a picture."""
    return isinstance(value, str | os.PathLike) and os.fsdecode(value).lower().endswith(SUFFIXES)


def is_picture_struct(kind: pa.DataType) -> bool:
    """Encoded bytes with a path, as Hugging Face's datasets store pictures."""
    return bool(pa.types.is_struct(kind)) and {field.name for field in kind} == {"bytes", "path"}


def is_encoded_picture(content: bytes) -> bool:
    """Whether these bytes start like a picture's file."""
    if content[4:12] in _HEIC_BRANDS:
        return True
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(content), formats=_FORMATS):
            return True
    except Image.DecompressionBombError:
        return True
    except _UNREADABLE:
        return False


def open_picture(source: Any, name: str) -> Image.Image:
    """Decode a path, encoded bytes, an array or a PIL image."""
    try:
        if isinstance(source, np.ndarray):
            source = _from_array(source)
        if isinstance(source, Image.Image):
            return _as_rgb(source, name)
        # Pillow's remarks on size and odd metadata give the user nothing to act on.
        opened = io.BytesIO(source) if isinstance(source, bytes) else open_bytes(Path(source))
        with warnings.catch_warnings(action="ignore"), opened as stream, _identified(stream, name) as picture:
            return _as_rgb(picture, name).copy()
    except DataError:
        raise
    except Image.DecompressionBombError as error:
        raise _too_large(name) from error
    except FileNotFoundError as error:
        raise DataError(f"There is no picture at {name}. Check the path.") from error
    except _UNREADABLE as error:
        raise DataError(
            f"Cannot read {name} as a picture: it is damaged or of another kind. Remove it."
        ) from error


def _identified(stream: IO[bytes], name: str) -> Image.Image:
    brand = stream.read(12)[4:]
    try:
        return Image.open(stream, formats=_FORMATS)
    except Image.UnidentifiedImageError:
        if brand not in _HEIC_BRANDS:
            raise
    try:
        from pillow_heif import HeifImageFile
    except ImportError as error:
        raise DataError(
            f"{name} is a HEIC picture. Install its decoder with: pip install 'learnmart[heic]'"
        ) from error
    stream.seek(0)
    return HeifImageFile(stream)


def to_eight_bits(levels: np.ndarray, brightest: float) -> np.ndarray:
    """Levels on the smallest usual scale that holds `brightest` (1, 255, 4,095 or 65,535), as 0 to 255."""
    if levels.dtype == np.uint8:
        return levels
    if levels.min() < -0.01:
        raise DataError("Some pixels are negative. Give pictures as 0 to 1 or 0 to 255, not standardised.")
    if 255 < brightest < 2**12:  # cameras and scanners store their 12 bits in 16
        scale = 255 / (2**12 - 1)
    elif levels.dtype == np.uint16 or brightest > 255:
        scale = 1 / 257
    else:
        scale = 255 if levels.dtype.kind in "bf" and brightest <= 1 else 1
    return np.clip(np.rint(np.nan_to_num(levels.astype(np.float32)) * scale), 0, 255).astype(np.uint8)


def _from_array(levels: np.ndarray) -> Image.Image:
    if levels.ndim == 3 and levels.shape[2] > 4 and levels.shape[0] <= 4:
        levels = levels.transpose(1, 2, 0)
    if levels.ndim == 3 and levels.shape[2] == 1:
        levels = levels[:, :, 0]
    return Image.fromarray(to_eight_bits(levels, levels.max()))


def _as_rgb(picture: Image.Image, name: str) -> Image.Image:
    if picture.width * picture.height > MAX_PIXELS:
        raise _too_large(name)
    deep_colour = picture.mode == "RGB" and any(
        ";16" in str(tile[3]) for tile in getattr(picture, "tile", ())
    )
    if picture.getexif():
        picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith(("I", "F")):
        # Pillow's own conversion clips deep pictures to white instead of scaling them.
        levels = np.asarray(picture)
        if picture.mode == "I" and levels.min() < 0:  # signed, as from a CT scanner
            levels = (levels.astype(np.float32) - levels.min()) / max(
                int(levels.max()) - int(levels.min()), 1
            )
        picture = _from_array(levels.astype(np.uint16) if picture.mode.startswith("I;16") else levels)
    if deep_colour and (levels := np.asarray(picture)).max() < 2**4:
        # Of 12 bits stored in 16, Pillow keeps the top four.
        picture = Image.fromarray(levels * 17)
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture if picture.mode == "RGB" else picture.convert("RGB")


def _too_large(name: str) -> LimitError:
    return LimitError(f"Cannot open {name}: it has more than {MAX_PIXELS:,} pixels. Scale it down.")
