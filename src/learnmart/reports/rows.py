"""One row of the user's data, cut down to fit a report."""

import base64
import io
from typing import NamedTuple

import pandas as pd
from PIL import Image

from learnmart.data.columns import spell
from learnmart.data.dataset import Dataset, Images, Table, Texts

LONGEST_TEXT, LONGEST_CELL, MOST_CELLS, PICTURE_SIDE = 600, 200, 40, 160


class Excerpt(NamedTuple):
    text: str = ""
    cells: tuple[tuple[str, str], ...] = ()
    picture: str = ""
    """A data URL."""


def excerpt(data: Dataset, row: int) -> Excerpt:
    if isinstance(data, Texts):
        return Excerpt(_cut(data.texts[row], LONGEST_TEXT))
    if isinstance(data, Table):
        # As tuples, since a row taken whole would turn its integers into floats.
        shown = data.frame.iloc[row : row + 1, :MOST_CELLS]
        cells = zip(shown.columns, next(shown.itertuples(index=False, name=None)), strict=True)
        hidden = data.frame.shape[1] - shown.shape[1]
        return Excerpt(
            f"and {hidden:,} more columns" if hidden else "",
            tuple((name, _cell(value)) for name, value in cells),
        )
    assert isinstance(data, Images)
    return Excerpt(
        _cut(data.name(row) or "", LONGEST_CELL), picture=picture_address(data.open(row), PICTURE_SIDE)
    )


def picture_address(picture: Image.Image, side: int) -> str:
    """A data URL of the picture, at no more than `side` pixels."""
    picture, content = picture.convert("RGB"), io.BytesIO()
    picture.thumbnail((side, side))
    picture.save(content, "JPEG", quality=90)
    return "data:image/jpeg;base64," + base64.b64encode(content.getvalue()).decode()


def _cell(value: object) -> str:
    if pd.isna(value) is True:
        return "-"
    return f"{value:.10g}" if isinstance(value, float) else _cut(spell(value), LONGEST_CELL)


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[:longest] + "…"
