"""Pictures of every mode and source, opened as upright RGB."""

import io
import os
import struct
import warnings
from typing import Any

import numpy as np
import pyarrow as pa
from PIL import Image, ImageOps

from learnmart.errors import DataError, LimitError

MAX_PIXELS = 64_000_000
SUFFIXES = (".avif", ".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")

# Pillow picks a decoder by content, and some of its others start outside programs.
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "AVIF")
_UNREADABLE = (
    OSError,
    ValueError,
    TypeError,
    SyntaxError,
    EOFError,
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
        with warnings.catch_warnings(action="ignore"):
            stream = io.BytesIO(source) if isinstance(source, bytes) else os.fspath(source)
            with Image.open(stream, formats=_FORMATS) as picture:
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


def to_eight_bits(levels: np.ndarray, brightest: float) -> np.ndarray:
    """Levels on the smallest usual scale that holds `brightest` (1, 255 or 65,535), as 0 to 255."""
    if levels.dtype == np.uint8:
        return levels
    if levels.min() < -0.01:
        raise DataError("Some pixels are negative. Give pictures as 0 to 1 or 0 to 255, not standardised.")
    if levels.dtype == np.uint16 or brightest > 255:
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
    if picture.getexif():
        picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith(("I", "F")):
        # Pillow's own conversion clips deep pictures to white instead of scaling them.
        levels = np.asarray(picture)
        picture = _from_array(levels.astype(np.uint16) if picture.mode.startswith("I;16") else levels)
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture if picture.mode == "RGB" else picture.convert("RGB")


def _too_large(name: str) -> LimitError:
    return LimitError(f"Cannot open {name}: it has more than {MAX_PIXELS:,} pixels. Scale it down.")
