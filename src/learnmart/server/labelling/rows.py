"""A row as a person sees it."""

import io
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd
from PIL import Image

from learnmart.data.columns import spell
from learnmart.data.dataset import Dataset, Images, Table, Texts
from learnmart.data.pictures import open_picture

LONGEST_TEXT = 50_000
PREVIEW_CHARACTERS = 300


@dataclass(frozen=True)
class Shown:
    """One row: its text, its cells with None for gaps, or its picture's name."""

    row: int
    text: str | None = None
    cells: tuple[tuple[str, str | None], ...] | None = None
    picture: str | None = None


def show(data: Dataset, row: int, longest: int = LONGEST_TEXT, *, named: bool = True) -> Shown:
    """The row, cut short. A picture that is not `named` does not say where its file is."""
    if isinstance(data, Texts):
        return Shown(row, text=_cut(data.texts[row], longest))
    if isinstance(data, Table):
        # Column by column, since a row taken whole would turn its integers into floats.
        values = next(data.frame.iloc[row : row + 1].itertuples(index=False, name=None))
        cells = (None if pd.isna(value) is True else _cut(spell(value), longest) for value in values)
        return Shown(row, cells=tuple(zip(data.frame.columns, cells, strict=True)))
    assert isinstance(data, Images)
    return Shown(row, picture=_cut(data.name(row) or "", longest) if named else "")


def picture(data: Images, row: int, side: int) -> tuple[bytes, str]:
    """A picture at about `side` pixels, and its media type. A small one keeps its pixels as sharp squares."""
    opened, content = _open(data, row, side), io.BytesIO()
    if (factor := side // max(opened.size)) > 1:
        opened = opened.resize((opened.width * factor, opened.height * factor), Image.Resampling.NEAREST)
        opened.save(content, "PNG", compress_level=1)
        return content.getvalue(), "image/png"
    if (factor := max(opened.size) // side) > 1:
        opened = opened.reduce(factor)
    opened.save(content, "JPEG", quality=92, subsampling=0)
    return content.getvalue(), "image/jpeg"


def _open(data: Images, row: int, side: int) -> Image.Image:
    # Decoding a camera's photograph at full size would take most of the time between two questions.
    with suppress(OSError), Image.open(io.BytesIO(data.encoded(row) or b""), formats=["JPEG"]) as photograph:
        photograph.draft("RGB", (side // 2, side // 2))
        return open_picture(photograph, data.name(row) or "the picture").copy()
    return data.open(row)


def _cut(text: str, longest: int) -> str:
    shown = text[:longest].encode(errors="replace").decode()
    return shown if len(text) <= longest else f"{shown}… ({len(text) - longest:,} more characters)"
