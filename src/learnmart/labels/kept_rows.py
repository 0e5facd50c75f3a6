"""The labelled rows, kept beside the answers so that next month's model can learn from them.

One file holds those of the last saved model. A row that is answered after that goes into a small file of its
own at once, so that it does not depend on another save.
"""

import io
import shutil
from collections.abc import Mapping
from contextlib import suppress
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


class KeptRows:
    """The rows beside the answers in `state`, each under the key that its answers have."""

    def __init__(self, state: Path) -> None:
        self.path, self._unsaved = state.with_suffix(".rows.parquet"), state.with_suffix(".rows.unsaved")

    def add(self, data: Dataset, rows: Mapping[str, int]) -> None:
        """Keep these rows of `data` beside those that are there."""
        _write(self._unsaved / f"{min(rows)}+{len(rows)}.parquet", _frame(data, rows))

    def replace(self, data: Dataset, rows: Mapping[str, int]) -> None:
        """Keep these rows of `data` in the main file. Unsaved ones that are not among them stay."""
        parts = {path: _pictures_by_key(path) for path in self._parts()}
        # Shrinking a photo takes long, and its file may have gone.
        known = {key: image for part in parts.values() for key, image in part.items()}
        pictures = {key: image for key, image in known.items() if image and key in rows}
        fresh = _frame(data, {key: row for key, row in rows.items() if key not in pictures})
        kept = pd.DataFrame(pictures.items(), columns=[_KEY, "image"])
        _write(self.path, pd.concat([fresh, kept]) if pictures else fresh)
        for path, part in parts.items():
            if path != self.path and part.keys() <= rows.keys():
                path.unlink(missing_ok=True)
        with suppress(OSError):
            self._unsaved.rmdir()

    def delete(self) -> None:
        self.path.unlink(missing_ok=True)
        shutil.rmtree(self._unsaved, ignore_errors=True)

    def read(self, like: Dataset) -> tuple[Dataset, dict[str, int]] | None:
        """The rows in the form of `like`, and the position of each key. Columns that they lack are gaps."""
        frames = [frame for path in self._parts() if len(frame := _read(path))]
        if not frames:
            return None
        frame = pd.concat(frames, ignore_index=True)
        places = {str(key): place for place, key in enumerate(frame.pop(_KEY))}
        if {"table" if name.startswith(_CELL) else name for name in frame} != {like.kind}:
            raise DataError(f"{self.path} holds another kind of rows.")
        return _restored(frame, like), places

    def _parts(self) -> list[Path]:
        return [path for path in (self.path, *sorted(self._unsaved.glob("*.parquet"))) if path.exists()]


def with_rows(data: Dataset, more: Dataset | None) -> Dataset:
    """`data` and then `more`, of which a table takes the columns that it has itself."""
    if isinstance(data, Table) and isinstance(more, Table):
        both = [each.select(data.schema.columns) for each in (data, more)]
        return Table(pd.concat(both, ignore_index=True), data.schema)
    if isinstance(data, Texts) and isinstance(more, Texts):
        return Texts([*data.texts, *more.texts])
    if isinstance(data, Images) and isinstance(more, Images):
        names = [*map(data.name, range(len(data))), *[None] * len(more)]
        return Images([*data.sources, *more.sources], names)
    return data


def _frame(data: Dataset, rows: Mapping[str, int]) -> pd.DataFrame:
    some = data.take(list(rows.values()))
    if isinstance(some, Table):
        frame = some.select(some.schema.columns).add_prefix(_CELL)
    elif isinstance(some, Texts):
        frame = pd.DataFrame({"text": some.texts})
    else:
        assert isinstance(some, Images)
        frame = pd.DataFrame({"image": [_small(some, row) for row in range(len(some))]})
    return frame.assign(**{_KEY: list(rows)})


def _write(path: Path, frame: pd.DataFrame) -> None:
    with replacing(path, private=True) as stream:
        pq.write_table(pa.Table.from_pandas(frame, preserve_index=False), stream)


def _read(path: Path) -> pd.DataFrame:
    with suppress(OSError, pa.ArrowException), path.open("rb") as stream:
        frame: pd.DataFrame = pq.read_table(stream).to_pandas()
        if _KEY in frame:
            return frame
    raise FormatError(f"{path} is damaged, or is not a file of kept rows.")


def _pictures_by_key(path: Path) -> dict[str, bytes | None]:
    """It reads no other column, since there may be a file for each answer. A damaged one holds no rows."""
    with suppress(OSError, KeyError, pa.ArrowException), path.open("rb") as stream:
        rows = pq.ParquetFile(stream).read([_KEY, "image"], use_threads=False).to_pylist()
        return {row[_KEY]: row.get("image") for row in rows}
    return {}


def _restored(frame: pd.DataFrame, like: Dataset) -> Dataset:
    if not isinstance(like, Table):
        return Texts(frame["text"]) if like.kind == "text" else Images(frame["image"].tolist())
    kept = Table(frame.rename(columns=lambda name: name.removeprefix(_CELL)))
    there = {column.key for column in kept.schema.columns}
    gaps = {column.name: None for column in like.schema.columns if column.key not in there}
    return Table(Table(kept.frame.assign(**gaps)).select(like.schema.columns), like.schema)


def _small(pictures: Images, row: int) -> bytes:
    if (content := pictures.encoded(row)) and len(content) <= LARGEST_PICTURE:
        return content
    picture, stream = pictures.open(row), io.BytesIO()
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    picture.save(stream, "PNG" if max(picture.size) <= LONGEST_SIDE // 4 else "JPEG", quality=92)
    return stream.getvalue()
