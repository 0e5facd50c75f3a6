"""One row of the user's data, as the `excerpt` macro in pieces.html shows it."""

from dataclasses import dataclass, replace
from pathlib import PurePath

import pandas as pd

from learnmart.data.columns import spell
from learnmart.data.dataset import Dataset, Images, Table, Texts
from learnmart.reports.pictures import PREVIEW_PIXELS, picture_address

PREVIEW_CHARACTERS, PREVIEW_CELLS = 400, 40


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
    data: Dataset, row: int, characters: int = PREVIEW_CHARACTERS, most_cells: int = PREVIEW_CELLS
) -> Excerpt:
    """The row with at most so many cells, and so many `characters` in each text."""

    def cut(text: str) -> str:
        more = len(text) - characters
        return f"{text[:characters]}… ({more:,} more characters)" if more > 0 else text

    name = data.name(row)
    if isinstance(data, Texts):
        return Excerpt(row, "text", cut(data.texts[row]), document=name and PurePath(name).name)
    if isinstance(data, Table):
        # As a tuple, since a row taken whole would turn its integers into floats.
        values = next(data.frame.iloc[row : row + 1, :most_cells].itertuples(index=False, name=None))
        cells = [None if pd.isna(value) is True else cut(spell(value)) for value in values]
        hidden = data.frame.shape[1] - len(cells)
        remark = f"and {hidden:,} more columns" if hidden else ""
        return Excerpt(row, "row", remark, tuple(zip(data.frame.columns, cells, strict=False)))
    return Excerpt(row, "picture", cut(name or ""), picture="")


def excerpt(data: Dataset, row: int) -> Excerpt:
    """A preview that needs no server, since it holds its picture."""
    shown = view(data, row)
    if isinstance(data, Images):
        return replace(shown, picture=picture_address(data, row, PREVIEW_PIXELS))
    return shown
