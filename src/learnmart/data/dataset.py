"""Tables, text and images behind one interface, and the way from whatever the caller has to one of them."""

import contextlib
import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from PIL import Image

from learnmart.data.archives import UNREADABLE, open_bytes
from learnmart.data.columns import STRINGS, as_dates, as_numbers, as_strings, column_key, spell
from learnmart.data.inference.survey import type_of
from learnmart.data.names import list_names, place_names
from learnmart.data.pictures import is_picture_path, open_picture, to_eight_bits
from learnmart.data.schema import MAX_COLUMNS, Column, Kind, Schema, label_key
from learnmart.data.text import clean_text
from learnmart.errors import ColumnsError, DataError, LimitError

Positions = Sequence[int] | np.ndarray

MAX_DENSE_BYTES = 10**9
"""Tables are dense, and training holds a few copies. Sparse input that would take more is refused."""


class Dataset(ABC):
    """Rows of one kind, in a fixed order."""

    kind: ClassVar[Kind]
    index: pd.Index | None = None
    """The index of the caller's DataFrame or Series, by which `data.pairing` finds each label's row."""

    @property
    def schema(self) -> Schema:
        return Schema(kind=self.kind)

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _take(self, positions: Positions) -> Self: ...

    @abstractmethod
    def _content(self) -> Iterator[bytes]: ...

    def name(self, position: int) -> str | None:
        """The row's file, to show to a person. It may give the label away, so it is never a feature."""
        return None

    def take(self, positions: Positions) -> Self:
        """The rows at `positions`, in that order."""
        part = self._take(positions)
        if self.index is not None:
            part.index = self.index[_indexer(positions)]
        return part

    def chunks(self, size: int) -> Iterator[Self]:
        """The rows in order, `size` at a time."""
        for start in range(0, len(self), size):
            yield self if size >= len(self) else self.take(range(start, min(start + size, len(self))))

    def fingerprint(self) -> str:
        """A digest of the rows and their order."""
        total = hashlib.sha256(self.kind.encode())
        for piece in self._content():
            total.update(hashlib.sha256(piece).digest())
        return total.hexdigest()


class Table(Dataset):
    """Named columns. `frame` holds them as they came; `select` gives them as a model wants them."""

    kind = "table"

    def __init__(self, frame: pd.DataFrame, schema: Schema | None = None) -> None:
        if not isinstance(frame.columns.dtype, pd.StringDtype):
            frame = frame.set_axis([clean_text(str(name)) for name in frame.columns], axis="columns")
        self.frame = frame
        self._schema = schema
        self._whole: Table | None = None
        self._places = place_names(tuple(frame.columns.tolist()))

    @property
    def schema(self) -> Schema:
        if self._schema is None and self._whole is not None:
            return self._whole.schema
        if self._schema is None:
            columns = (
                Column(name=name, type="number" if dtype.kind in "biuf" else type_of(self.frame[name]))
                for name, dtype in self.frame.dtypes.items()
            )
            self._schema = Schema(kind="table", columns=tuple(columns))
        return self._schema

    def __len__(self) -> int:
        return len(self.frame)

    def _take(self, positions: Positions) -> Self:
        part = type(self)(self.frame.iloc[_indexer(positions)], self._schema)
        if self._schema is None:
            # A few rows could suggest other types than all of them do, and most callers never ask.
            part._whole = self if self._whole is None else self._whole
        return part

    def numbers(self, columns: Sequence[Column]) -> np.ndarray:
        """These columns as one float64 array, with NaN for gaps. It may be a read-only view."""
        places = self.require(columns)
        block = self.frame if places == list(range(self.frame.shape[1])) else self.frame.take(places, axis=1)
        if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in set(block.dtypes.tolist())):
            return block.to_numpy("float64")
        return np.array([as_numbers(values) for _, values in block.items()]).T

    def select(self, columns: Sequence[Column], *, fold: bool = False) -> pd.DataFrame:
        """These columns, matched by name, under the names and types asked for.

        With `fold`, categories come as their `label_key`, so that spellings of one category are equal.
        """
        others: dict[str, Any] = {}
        for column, place in zip(columns, self.require(columns), strict=True):
            if column.type == "date":
                others[column.name] = as_dates(self.frame.iloc[:, place])
            elif column.type != "number":
                speller = _folded if fold and column.type == "category" else spell
                others[column.name] = as_strings(self.frame.iloc[:, place], speller).array
        if others and len(others) == len(columns):
            return pd.DataFrame(others, copy=False)
        numeric = [column for column in columns if column.type == "number"]
        numbers = pd.DataFrame(self.numbers(numeric), columns=[c.name for c in numeric], copy=False)
        if not others:
            return numbers
        return pd.concat([numbers, pd.DataFrame(others, copy=False)], axis=1)[[c.name for c in columns]]

    def column(self, name: str) -> pd.Series:
        """One column as it came."""
        return self.frame.iloc[:, self.require([Column(name=name, type="text")])[0]]

    def require(self, columns: Sequence[Column]) -> list[int]:
        """Where these columns are. The error names all that are missing."""
        places = [self._places.get(column_key(column.name), -1) for column in columns]
        if -1 in places:
            missing = [column.name for column, place in zip(columns, places, strict=True) if place < 0]
            wanted = set(places)
            unused = [name for place, name in enumerate(self.frame.columns) if place not in wanted]
            instead = f"; its other columns are {list_names(unused)}" if unused else ""
            raise ColumnsError(f"The data lacks {list_names(missing)}{instead}. Add or rename columns.")
        return places

    def as_written(self, columns: Sequence[Column]) -> list[Column]:
        """These columns, typed so that times such as `22:45` stay the words that stored digests know."""
        dtypes = self.frame.dtypes.to_numpy()[self.require(columns)]
        return [
            Column(name=column.name, type="text") if column.type == "number" and dtype == STRINGS else column
            for column, dtype in zip(columns, dtypes, strict=True)
        ]

    def _content(self) -> Iterator[bytes]:
        columns = sorted(self.as_written(self.schema.columns), key=lambda column: column.key)
        yield "\0".join(column.key for column in columns).encode()
        yield pd.util.hash_pandas_object(self.select(columns), index=False).to_numpy().tobytes()


class Texts(Dataset):
    """One string per row. A missing text is an empty one."""

    kind = "text"
    source_of: Callable[[str], str | None] | None = None
    """The whole source of a message, by its name."""

    def __init__(self, texts: Iterable[Any], names: Sequence[str] | None = None) -> None:
        self.names = names
        values = texts.tolist() if isinstance(texts, pd.Series | np.ndarray) else texts
        self.texts: Sequence[str] = [
            text if type(text) is str and text.isascii() else _as_text(text) for text in values
        ]

    def __len__(self) -> int:
        return len(self.texts)

    def _take(self, positions: Positions) -> Self:
        part = type(self)((), self.names and [self.names[position] for position in positions])
        part.texts = [self.texts[position] for position in positions]
        part.source_of = self.source_of
        return part

    def name(self, position: int) -> str | None:
        return self.names[position] if self.names else None

    def _content(self) -> Iterator[bytes]:
        return (text.encode() for text in self.undecoded())

    def undecoded(self) -> Iterator[str]:
        """The texts, with each mail as its source, which is what files of answers know it by."""
        if self.source_of is None or self.names is None:
            return iter(self.texts)
        return (self.source_of(name) or text for name, text in zip(self.names, self.texts, strict=True))


class Images(Dataset):
    """Pictures, decoded one at a time. A source is a path, encoded bytes, an array or a PIL image."""

    kind = "image"

    def __init__(
        self, sources: Sequence[Any] | np.ndarray, names: Sequence[str | None] | None = None
    ) -> None:
        self.sources = sources
        self._names = names

    def __len__(self) -> int:
        return len(self.sources)

    def _take(self, positions: Positions) -> Self:
        names = None if self._names is None else [self._names[position] for position in positions]
        return type(self)([self.sources[position] for position in positions], names)

    def open(self, position: int) -> Image.Image:
        """The picture, upright and in RGB, with any transparency laid on white."""
        return open_picture(self.sources[position], self.name(position) or "one of the pictures")

    def name(self, position: int) -> str | None:
        name = (self.sources if self._names is None else self._names)[position]
        return clean_text(os.fsdecode(name)) if isinstance(name, str | os.PathLike) else None

    def encoded(self, position: int) -> bytes | None:
        """The bytes of the picture's file, or None for a picture that was given as pixels."""
        source = self.sources[position]
        if not isinstance(source, str | os.PathLike):
            return source if isinstance(source, bytes) else None
        try:
            with open_bytes(Path(source)) as stream:
                return stream.read()
        except UNREADABLE as error:
            cause = getattr(error, "strerror", None) or "it is damaged"
            raise DataError(f"Cannot read {source}: {cause}. Check the path.") from error

    def _content(self) -> Iterator[bytes]:
        for position in range(len(self)):
            yield self.encoded(position) or self.open(position).tobytes()


def as_dataset(X: Any, like: Schema | None = None) -> Dataset:
    """Whatever the caller has, as a Dataset.

    `like` is what a model expects. It settles the one doubtful case, a single column of strings.
    """
    data = X if isinstance(X, Dataset) else _recognise(X, like)
    if like is not None and like.kind == "text" and isinstance(data, Table):
        prose = [column for column in data.schema.columns if column.type == "text"]
        prose = prose or [column for column in data.schema.columns if column.type == "category"]
        if len(prose) == 1 and (prose[0].type == "text" or len(data.schema.columns) == 1):
            data = Texts(data.frame[prose[0].name])
    if len(data) == 0:
        raise DataError("The data has no rows. Give at least one.")
    data.index = index_of(X)
    return data


def index_of(X: Any) -> pd.Index | None:
    """The pandas index that these rows came with, if any."""
    return X.index if isinstance(X, Dataset | pd.DataFrame | pd.Series) else None


def as_model_sees(data: Dataset, inputs: Schema) -> Dataset:
    """The rows with only the columns that a model reads: the others are nobody's business."""
    data = as_dataset(data, like=inputs)
    if not isinstance(data, Table):
        return data
    seen = Table(data.select(inputs.columns), inputs)
    seen.index = data.index
    return seen


def _indexer(positions: Positions) -> slice | np.ndarray:
    if isinstance(positions, range) and positions.step == 1:
        return slice(positions.start, positions.stop)
    return np.asarray(positions, dtype=np.intp)


def _as_text(value: Any) -> str:
    return spell(value) if isinstance(value, str) or pd.isna(value) is not True else ""


def _folded(value: Any) -> str:
    return label_key(spell(value))


def _recognise(X: Any, like: Schema | None) -> Dataset:
    if isinstance(X, str | bytes | os.PathLike) or not (isinstance(X, Iterable) or hasattr(X, "shape")):
        raise DataError(
            f"Expected rows, not one {type(X).__name__}. "
            "Give a DataFrame, an array, or a list of texts or pictures."
        )
    if hasattr(X, "to_pandas"):  # Arrow, Polars and Hugging Face tables
        X = X.to_pandas()
    elif hasattr(X, "toarray"):
        _check_dense_size(X.shape[0], X.shape[-1] if X.ndim > 1 else 1)
        X = X.toarray()
    elif isinstance(X, pd.DataFrame) and any(isinstance(dtype, pd.SparseDtype) for dtype in X.dtypes):
        _check_dense_size(*X.shape)
    if isinstance(X, pd.DataFrame | Mapping):
        return _from_frame(X if isinstance(X, pd.DataFrame) else _framed(X), like)
    if hasattr(X, "__array__") and not isinstance(X, pd.Series):
        X = np.asarray(X)
        if X.ndim == 2 or X.dtype.names:
            return _from_frame(_framed(X), like)
        if X.ndim in (3, 4) and X.dtype.kind in "biuf" and X.size:
            # One scale for all, so that a dark picture is not taken for one in the range 0 to 1.
            return Images(to_eight_bits(X, np.nanmax(X)))
        X = np.atleast_1d(X)
    return _from_rows(X.tolist() if getattr(X, "ndim", 0) == 1 else list(X), like)


def _check_dense_size(rows: int, columns: int) -> None:
    size = 8 * rows * columns
    if size > MAX_DENSE_BYTES or columns > MAX_COLUMNS:
        raise LimitError(
            f"The sparse data has {rows:,} rows by {columns:,} columns. As a table it would take "
            f"{size / 10**9:,.1f} GB, and is over the limit of {MAX_DENSE_BYTES // 10**9} GB or "
            f"{MAX_COLUMNS:,} columns. Give the texts or categories that it was made from, fewer rows at a "
            "time, or fewer columns (as from TruncatedSVD)."
        )


def _from_rows(rows: list[Any], like: Schema | None) -> Dataset:
    first = next(
        (row for row in rows if row is not None and row is not pd.NA and not isinstance(row, float)), None
    )
    if isinstance(first, Image.Image | bytes | os.PathLike) or getattr(first, "ndim", 0) in (2, 3):
        return Images([np.asarray(row) if hasattr(row, "ndim") else row for row in rows])
    if isinstance(first, str) or not rows:
        paths = all(map(is_picture_path, rows)) if like is None else like.kind == "image"
        return Images(rows) if paths else Texts(rows)
    if isinstance(first, Iterable):
        return _from_frame(_framed(rows), like)
    raise DataError("The data is one list of values. Give a 2-d array, with a row for each example.")


def _framed(rows: Any) -> pd.DataFrame:
    try:
        with contextlib.suppress(UnicodeEncodeError):  # pandas' strings hold no half of a surrogate pair
            frame = pd.DataFrame(rows, copy=False).infer_objects()
            # In records, a gap makes floats of whole numbers, which would round a long code.
            floats = frame.select_dtypes(float) if isinstance(rows, list) and len(rows) > 1 else {}
            if rounded := [name for name in floats if frame[name].abs().max() >= 2**53]:
                frame[rounded] = pd.DataFrame(rows, dtype=object)[rounded]
            return frame
        cells = pd.DataFrame(rows, dtype=object)
        return cells.map(lambda cell: clean_text(cell) if isinstance(cell, str) else cell).infer_objects()
    except (ValueError, TypeError) as error:
        raise DataError(
            f"The data does not form a table ({error}). Give a DataFrame, or one record as [record]."
        ) from error


def _from_frame(frame: pd.DataFrame, like: Schema | None) -> Dataset:
    if frame.shape[1] == 0:
        raise DataError("The data has no columns. Give at least one.")
    if frame.shape[1] == 1 and len(frame) and (like is None or like.kind != "table"):
        values = frame.iloc[:, 0]
        if isinstance(values.iloc[0], Image.Image) or all(map(is_picture_path, values)):
            return Images(values.tolist())
        if type_of(values, alone=True) == "text":
            return Texts(values)
    return Table(frame)
