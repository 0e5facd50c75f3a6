"""What data looks like, without the data. Light to import, since searches by specification need it."""

import unicodedata
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Kind = Literal["table", "text", "image"]
TaskName = Literal["classification", "regression"]
ColumnType = Literal["number", "category", "date", "text"]
Label = bool | int | float | str

KIND_NAMES: dict[Kind, str] = {"table": "a table", "text": "text", "image": "pictures"}
MAX_COLUMNS = 10_000
MAX_NAME_LENGTH = 500
LARGEST_VALUE = 1e30
"""The limit on a number to predict: single precision, in which graphs run, ends at 3e38."""


class Record(BaseModel):
    """The base of everything that is stored or sent as JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def name_key(name: object) -> str:
    """What two spellings of one column name share: case, spacing and underscores do not count."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().replace("_", " ").split())


def label_key(label: object) -> str:
    """What two spellings of one class share: `1`, `1.0` and `"1"`, or `"Spam "` and `"spam"`."""
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    return " ".join(unicodedata.normalize("NFKC", str(label)).casefold().split())


class Column(Record):
    """One column of a table."""

    name: str = Field(max_length=MAX_NAME_LENGTH)
    type: ColumnType

    @property
    def key(self) -> str:
        return name_key(self.name)


class Schema(Record):
    """The kind of a data set and, for a table, its columns."""

    kind: Kind
    columns: tuple[Column, ...] = Field(default=(), max_length=MAX_COLUMNS)

    def missing_from(self, offered: "Schema") -> list[str]:
        """The names of the columns here that `offered` lacks."""
        present = {column.key for column in offered.columns}
        return [column.name for column in self.columns if column.key not in present]
