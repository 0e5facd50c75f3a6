"""A row's picture, at the size that a page shows it."""

import io
from contextlib import suppress

from PIL import Image

from learnmart.data.dataset import Images
from learnmart.data.pictures import open_picture
from learnmart.errors import DataError, NotFoundError
from learnmart.reports.rows import PREVIEW_PIXELS
from learnmart.server.labelling.session import LabellingSession, Visitor

QUESTION_PIXELS = 640


def picture(session: LabellingSession, visitor: Visitor, row: int, *, small: bool) -> tuple[bytes, str]:
    """The picture and its media type. A tiny one is enlarged with its pixels as sharp squares."""
    data, side, content = session.reuse.data, PREVIEW_PIXELS if small else QUESTION_PIXELS, io.BytesIO()
    if not isinstance(data, Images):
        raise NotFoundError("These rows are not pictures.")
    try:
        opened = _open(data, session.visible_row(visitor, row), side)
    except DataError as error:  # its words would tell a guest where the file is
        raise DataError(f"The picture in row {row} cannot be read. Skip it, or restore its file.") from error
    if (factor := side // max(opened.size)) > 1:
        opened = opened.resize((opened.width * factor, opened.height * factor), Image.Resampling.NEAREST)
        opened.save(content, "PNG", compress_level=1)
        return content.getvalue(), "image/png"
    opened.reduce(max(max(opened.size) // side, 1)).save(content, "JPEG", quality=92, subsampling=0)
    return content.getvalue(), "image/jpeg"


def _open(data: Images, row: int, side: int) -> Image.Image:
    # Decoding a camera's photograph at full size would take most of the time between two questions.
    with suppress(OSError), Image.open(io.BytesIO(data.encoded(row) or b""), formats=["JPEG"]) as photograph:
        photograph.draft("RGB", (side // 2, side // 2))
        return open_picture(photograph, "the picture").copy()
    return data.open(row)
