"""Pictures whose files have gone, which must not stop the work on the others."""

import io
import os
import warnings
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

from learnmart.data.archives import UNREADABLE, open_bytes
from learnmart.data.dataset import Dataset, Images
from learnmart.errors import LearnmartWarning


def unreadable_rows(data: Dataset, rows: Iterable[int] | None = None) -> list[int]:
    """Those of these rows, or of all, that are pictures whose file cannot be opened."""
    if not isinstance(data, Images):
        return []
    return [int(row) for row in (range(len(data)) if rows is None else rows) if _gone(data.sources[row])]


def missing_pictures(data: Dataset) -> list[int]:
    """As `unreadable_rows`, with a warning. If no picture is there at all, the paths are wrong."""
    if gone := unreadable_rows(data):
        assert isinstance(data, Images)
        if len(gone) == len(data):
            data.encoded(0)  # which names the cause
        others = f" and {len(gone) - 1:,} more" if len(gone) > 1 else ""
        message = f"Left out, since the file cannot be read: {data.name(gone[0])}{others}."
        warnings.warn(message, LearnmartWarning, stacklevel=3)
    return gone


def with_blanks(data: Dataset) -> Dataset:
    """`data` with a blank picture in place of each that has gone, so that the others keep their positions."""
    if not (gone := set(unreadable_rows(data))):
        return data
    assert isinstance(data, Images)
    Image.new("RGB", (8, 8), "gray").save(blank := io.BytesIO(), "PNG")
    sources = [blank.getvalue() if row in gone else source for row, source in enumerate(data.sources)]
    return Images(sources, [data.name(row) for row in range(len(data))])


def _gone(source: object) -> bool:
    if not isinstance(source, str | os.PathLike):
        return False
    try:
        with open_bytes(Path(source)):
            return False
    except UNREADABLE:
        return True
