"""What data looks like, without the data. Light to import, since searches by specification need it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

T = TypeVar("T")
Kind = Literal["table", "text", "image"]
TaskName = Literal["classification", "regression", "multilabel"]
ColumnType = Literal["number", "category", "date", "text"]
Label = bool | int | float | str

KIND_NAMES: dict[Kind, str] = {"table": "a table", "text": "text", "image": "pictures"}
MAX_COLUMNS = 10_000
MAX_NAME_LENGTH = 500
LARGEST_VALUE = 1e30
"""The limit on a number to predict: single precision, in which graphs run, ends at 3e38."""

_DECIMAL = re.compile(r"(-?)([0-9]+)(?:\.([0-9]*))?")


class Record(BaseModel):
    """The base of everything that is stored or sent as JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def name_key(name: object) -> str:
    """What two spellings of one column name share: case, spacing and underscores do not count."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().replace("_", " ").split())


def label_key(label: object) -> str:
    """What two spellings of one class share: `1`, `1.0` and `"1"`, or `"Spam "` and `"spam"`."""
    return _cased(label).casefold()


def class_key(*lists: Iterable[object]) -> Callable[[object], str]:
    """`label_key`, except that case counts where it alone tells two classes of one list apart."""
    cased = {label_key(label) for classes in lists for label in case_twins(classes)}
    if not cased:
        return label_key
    return lambda label: _cased(label) if label_key(label) in cased else label_key(label)


def case_twins(classes: Iterable[object]) -> list[str]:
    """Those of `classes` that differ from another only in case, as `Mb` and `MB` do."""
    names = dict.fromkeys(map(_cased, classes))
    uses = Counter(map(str.casefold, names))
    return [name for name in names if uses[name.casefold()] > 1]


def plain_number(text: str) -> str | None:
    """A decimal number without the zeros that spreadsheets drop and pandas adds: `7` for `007` or `7.0`."""
    if (found := _DECIMAL.fullmatch(text)) is None:
        return None
    sign, whole, fraction = found.groups("")
    return f"{sign}{whole.lstrip('0') or 0}.{fraction.rstrip('0')}".removesuffix(".")


def by_number(codes: Mapping[str, T]) -> dict[str | None, T]:
    """The codes of keys that are numbers, by `plain_number`. 7 means `007`, unless `7` or `07` is a key."""
    numbers = {key: plain_number(key) for key in codes}
    uses = Counter(numbers.values())
    return {
        number: codes[key]
        for key, number in numbers.items()
        if number and (key == number or uses[number] == 1)
    }


def _cased(label: object) -> str:
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    return " ".join(unicodedata.normalize("NFKC", str(label)).split())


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
