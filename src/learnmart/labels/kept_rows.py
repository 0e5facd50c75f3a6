"""The labelled rows, kept in a file beside the answers so that next month's model can learn from them."""

import io
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from learnmart.data.dataset import Dataset, Images, Table, Texts
from learnmart.errors import DataError, FormatError
from learnmart.storage import replacing

MOST_KEPT = 2_000
"""More would slow every question. Past this, the model that has learnt them is carried on in their place."""
LARGEST_PICTURE, LONGEST_SIDE = 100_000, 512
"""A picture of more bytes is kept at this size, which is still more than an encoder looks at."""
_KEY, _CELL = "key", "cell "


def rows_path(state: Path) -> Path:
    return state.with_suffix(".rows.parquet")


def write_rows(path: Path, data: Dataset, rows: Mapping[str, int]) -> None:
    """Keep these rows of `data` under their keys."""
    some = data.take(list(rows.values()))
    if isinstance(some, Table):
        frame = some.select(data.schema.columns).add_prefix(_CELL)
    elif isinstance(some, Texts):
        frame = pd.DataFrame({"text": [text.encode(errors="replace").decode() for text in some.texts]})
    else:
        assert isinstance(some, Images)
        known = _pictures_in(path)
        frame = pd.DataFrame({"image": [known.get(key) or _small(some, at) for at, key in enumerate(rows)]})
    table = pa.Table.from_pandas(frame.assign(**{_KEY: list(rows)}), preserve_index=False)
    with replacing(path) as stream:
        pq.write_table(table, stream)


def read_rows(path: Path, like: Dataset) -> tuple[Dataset, dict[str, int]]:
    """The kept rows in the form of `like`, and the position of each key. Columns that they lack are gaps."""
    frame = _read(path)
    places = {str(key): place for place, key in enumerate(frame.pop(_KEY))}
    if isinstance(like, Table) and all(name.startswith(_CELL) for name in frame):
        kept = Table(frame.rename(columns=lambda name: name.removeprefix(_CELL)))
        there = {column.key for column in kept.schema.columns}
        gaps = {column.name: None for column in like.schema.columns if column.key not in there}
        return Table(Table(kept.frame.assign(**gaps)).select(like.schema.columns), like.schema), places
    if list(frame) != [like.kind]:
        raise DataError(f"{path} holds another kind of rows.")
    return Texts(frame["text"]) if like.kind == "text" else Images(frame["image"].tolist()), places


def with_rows(data: Dataset, more: Dataset | None) -> Dataset:
    """`data` and then `more`, of which a table takes the columns that it has itself."""
    if more is None:
        return data
    if isinstance(data, Table) and isinstance(more, Table):
        both = [each.select(data.schema.columns) for each in (data, more)]
        return Table(pd.concat(both, ignore_index=True), data.schema)
    if isinstance(data, Texts) and isinstance(more, Texts):
        return Texts([*data.texts, *more.texts])
    assert isinstance(data, Images) and isinstance(more, Images)
    names = [*map(data.name, range(len(data))), *[None] * len(more)]
    return Images([*data.sources, *more.sources], names)


def _read(path: Path) -> pd.DataFrame:
    try:
        with path.open("rb") as stream:
            frame: pd.DataFrame = pq.read_table(stream).to_pandas()
    except (OSError, pa.ArrowException) as error:
        raise FormatError(f"{path} is damaged or cannot be read.") from error
    if _KEY not in frame:
        raise FormatError(f"{path} is not a file of kept rows.")
    return frame


def _pictures_in(path: Path) -> dict[str, bytes]:
    """Those that were kept before, since shrinking a photo takes long and its file may have gone."""
    try:
        frame = _read(path)
    except FormatError:
        return {}
    return dict(zip(frame[_KEY], frame.get("image", [b""] * len(frame)), strict=True))


def _small(pictures: Images, row: int) -> bytes:
    if (content := pictures.encoded(row)) and len(content) <= LARGEST_PICTURE:
        return content
    picture, stream = pictures.open(row), io.BytesIO()
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    picture.save(stream, "PNG" if max(picture.size) <= LONGEST_SIDE // 4 else "JPEG", quality=92)
    return stream.getvalue()
