"""A row's picture, at the size that a page shows it."""

import base64
import io
from contextlib import suppress

from PIL import Image

from learnmart.data.dataset import Images
from learnmart.data.pictures import open_picture

PREVIEW_PIXELS, QUESTION_PIXELS = 240, 640
TINY = 64
"""A picture up to this size is sent without loss, since each of its pixels can be seen."""


def picture_file(data: Images, row: int, side: int) -> tuple[bytes, str]:
    """The picture at up to `side` pixels, and its media type. A small one's pixels become sharp squares."""
    picture, content = _open(data, row, side).convert("RGB"), io.BytesIO()
    size = max(picture.size)
    if (factor := side // size) > 1:
        picture = picture.resize((picture.width * factor, picture.height * factor), Image.Resampling.NEAREST)
    if size <= TINY:
        picture.save(content, "PNG", compress_level=1)
        return content.getvalue(), "image/png"
    picture.thumbnail((side, side))
    picture.save(content, "JPEG", quality=90, subsampling=0)
    return content.getvalue(), "image/jpeg"


def picture_address(data: Images, row: int, side: int) -> str:
    """The same as a data URL, for a page that has no server."""
    content, media_type = picture_file(data, row, side)
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _open(data: Images, row: int, side: int) -> Image.Image:
    # Decoding a camera's photograph at full size would take most of the time between two questions.
    with suppress(OSError), Image.open(io.BytesIO(data.encoded(row) or b""), formats=["JPEG"]) as photograph:
        photograph.draft("RGB", (side // 2, side // 2))
        return open_picture(photograph, "the picture").copy()
    return data.open(row)
