"""One row of the user's data, as the `excerpt` macro in pieces.html shows it."""

import base64
import io
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

import pandas as pd
from PIL import Image

from learnmart.data.columns import spell
from learnmart.data.dataset import Dataset, Images, Table, Texts
from learnmart.data.schema import Kind

PREVIEW_CHARACTERS, PREVIEW_CELLS, PREVIEW_PIXELS = 400, 40, 160


@dataclass(frozen=True)
class Excerpt:
    """A gap among `cells` is None. `picture` is an address, and "" until the picture has been given one."""

    row: int
    noun: str
    text: str = ""
    cells: tuple[tuple[str, str | None], ...] = ()
    picture: str | None = None
    document: str | None = None
    """The name of a text's file, without the folder, which may be its label."""


def view(
    data: Dataset, row: int, characters: int = PREVIEW_CHARACTERS, cells: int = PREVIEW_CELLS
) -> Excerpt:
    """The row with at most so many `cells`, and so many `characters` in each text."""
    return _VIEWS[data.kind](data, row, characters, cells)


def excerpt(data: Dataset, row: int) -> Excerpt:
    """A preview that needs no server, since it holds its picture."""
    shown = view(data, row)
    if isinstance(data, Images):
        return replace(shown, picture=picture_address(data.open(row), PREVIEW_PIXELS))
    return shown


def picture_address(picture: Image.Image, side: int) -> str:
    """A data URL of the picture, at no more than `side` pixels."""
    picture, content = picture.convert("RGB"), io.BytesIO()
    picture.thumbnail((side, side))
    picture.save(content, "JPEG", quality=90)
    return "data:image/jpeg;base64," + base64.b64encode(content.getvalue()).decode()


def _text(data: Texts, row: int, characters: int, _: int) -> Excerpt:
    name = data.name(row)
    return Excerpt(row, "text", _cut(data.texts[row], characters), document=name and PurePath(name).name)


def _table(data: Table, row: int, characters: int, most: int) -> Excerpt:
    # As a tuple, since a row taken whole would turn its integers into floats.
    values = next(data.frame.iloc[row : row + 1, :most].itertuples(index=False, name=None))
    cells = [None if pd.isna(value) is True else _cut(spell(value), characters) for value in values]
    hidden = data.frame.shape[1] - len(cells)
    more = f"and {hidden:,} more columns" if hidden else ""
    return Excerpt(row, "row", more, tuple(zip(data.frame.columns, cells, strict=False)))


def _picture(data: Images, row: int, characters: int, _: int) -> Excerpt:
    return Excerpt(row, "picture", _cut(data.name(row) or "", characters), picture="")


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[:longest]}… ({len(text) - longest:,} more characters)"


_VIEWS: dict[Kind, Callable[[Any, int, int, int], Excerpt]] = {
    "text": _text,
    "table": _table,
    "image": _picture,
}
