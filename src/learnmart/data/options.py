"""What a caller can say about a file, where detection is not enough."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from learnmart.data.schema import Label, Schema, TaskName


@dataclass(frozen=True)
class ReadOptions:
    """Columns are matched by `name_key`, under their names after `rename`."""

    label: str | None = None
    group: str | None = None
    labelled: bool = False
    """Labels are needed. With no `label`, they are the subfolders."""
    allow_missing: bool = False
    """Gaps among the labels become None."""
    like: Schema | None = None
    """A model's inputs: only its columns are read, under its types."""
    classes: Sequence[Label] = ()
    """Those known to exist. A label that spells one is that class, even `NA`, or `7` for `007`."""
    task: TaskName | None = None
    """For multilabel, a cell is a list, and `label` may name a column of 0 and 1 for each, as `a,b,c`."""

    id: str | None = None
    text: str | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    """Features that look like ids."""
    category: Sequence[str] = ()
    """Columns of codes that look like numbers or dates."""
    number: Sequence[str] = ()
    """Columns of numbers that look like codes."""
    rename: Mapping[str, str] = field(default_factory=dict)

    separator: str | None = None
    """One character, where a space stands for any run of white space; or "none" for a text on each line."""
    quote: Literal["double", "single", "backslash", "none"] | None = None
    encoding: str | None = None
    header_row: int | None = None
    """The line or row of the column names, from 1; 0 if there is none."""
    data_row: int | None = None
    """Where the data starts, if there are more headings below the names."""
    sheet: str | None = None
    skip_unreadable: bool = False
    decimal: Literal[".", ","] | None = None
    dates: Literal["dmy", "mdy"] | None = None
    latest_year: int | None = None
    """Years of two digits are in the hundred that end with this one."""
    missing: Sequence[str] = ()
    """More marks for a gap. An empty one turns the usual marks off."""
