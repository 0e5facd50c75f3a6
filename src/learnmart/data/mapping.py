"""How a user's columns become a model's. Light to import."""

from __future__ import annotations

import re
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, model_validator

from learnmart.data.schema import (
    MAX_COLUMNS,
    MAX_NAME_LENGTH,
    Column,
    Record,
    Schema,
    by_number,
    label_key,
    name_key,
    plain_number,
)

if TYPE_CHECKING:
    from collections.abc import Sequence

    import pandas as pd

    from learnmart.data.dataset import Table

MAX_CODES = 10_000

Name = Annotated[str, Field(max_length=MAX_NAME_LENGTH)]
Value = float | Name

_TRUTH = {"true": "1", "false": "0"}
_WHOLE = re.compile(r"(-?\d+)\.0+")


def code_key(value: object) -> str:
    """What a code stays whether its file is read as numbers or as strings: `TRUE`, `1.0` and `1` are one."""
    key = label_key(value)
    return whole[1] if (whole := _WHOLE.fullmatch(key)) else _TRUTH.get(key, key)


def _unless(default: object) -> Any:
    return Field(default=default, exclude_if=lambda value: value == default)


class ColumnRule(Record):
    """Where a model's `column` comes from.

    It is the user's column `source`, with `values` respelled, or else times `scale` plus `offset`. With no
    source it is absent, and every row holds `fill`, or a gap.
    """

    column: Name
    source: Name | None = _unless(None)
    values: dict[Name, Value] = _unless({})
    scale: float = _unless(1.0)
    offset: float = _unless(0.0)
    fill: Value | None = _unless(None)

    @property
    def converts(self) -> bool:
        return (self.scale, self.offset) != (1, 0)

    @property
    def changes(self) -> bool:
        """Whether the model would get anything else without this rule."""
        same_name = self.source is not None and name_key(self.source) == name_key(self.column)
        return not same_name or self.converts or bool(self.values)

    @cached_property
    def _codes(self) -> dict[str | None, Value]:
        codes = {code_key(code): value for code, value in self.values.items()}
        return by_number(codes) | codes

    def value_of(self, cell: Value) -> Value:
        """What the model gets for one cell of the source."""
        if self.converts and not isinstance(cell, str):
            return cell * self.scale + self.offset
        return self._codes.get(key := code_key(cell), self._codes.get(plain_number(key), cell))

    def reads(self, wanted: Column) -> Column | None:
        """The source, under the type that it must be read as to give `wanted`."""
        if self.source is None:
            return None
        return Column(
            name=self.source, type="category" if self.values else "number" if self.converts else wanted.type
        )

    def after(self, earlier: ColumnRule) -> ColumnRule:
        """One rule that does what `earlier`, which makes this rule's source, and then this one do."""
        if earlier.source is None:
            fill = None if earlier.fill is None else self.value_of(earlier.fill)
            return ColumnRule(column=self.column, fill=fill)
        values = self.values | {code: self.value_of(value) for code, value in earlier.values.items()}
        scale, offset = earlier.scale * self.scale, earlier.offset * self.scale + self.offset
        change: dict[str, Any] = {"values": values} if values else {"scale": scale, "offset": offset}
        return ColumnRule(column=self.column, source=earlier.source, **change)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.values and self.converts:
            raise ValueError(f"{self.column!r} has both values and a scale or offset")
        if (self.values or self.converts) if self.source is None else self.fill is not None:
            raise ValueError(f"{self.column!r} must either come from a column, or be absent with a fill")
        if len(self.values) > MAX_CODES:
            raise ValueError(f"{self.column!r} has over {MAX_CODES:,} values")
        return self


class ColumnMapping(Record):
    """A rule for some of a model's columns. The others are found by name, as they are without a mapping."""

    rules: tuple[ColumnRule, ...] = Field(default=(), max_length=MAX_COLUMNS)

    def __bool__(self) -> bool:
        return bool(self.rules)

    @cached_property
    def _by_key(self) -> dict[str, ColumnRule]:
        return {name_key(rule.column): rule for rule in self.rules}

    def __contains__(self, column: str) -> bool:
        return name_key(column) in self._by_key

    def rule(self, column: str) -> ColumnRule:
        return self._by_key.get(name_key(column)) or ColumnRule(column=column, source=column)

    def of_columns(self, columns: Sequence[Column]) -> ColumnMapping:
        """The rules for these columns of a model, without those for other models'."""
        keys = {column.key for column in columns}
        return ColumnMapping(rules=tuple(rule for key, rule in self._by_key.items() if key in keys))

    def reads(self, wanted: Schema) -> Schema:
        """The user's columns that give these columns of the model."""
        sources = (self.rule(column.name).reads(column) for column in wanted.columns)
        return Schema(kind="table", columns=tuple({each.key: each for each in sources if each}.values()))

    def after(self, earlier: ColumnMapping, columns: Sequence[Column]) -> ColumnMapping:
        """For these columns, one mapping that does what `earlier` and then this one do."""
        rules = (self.rule(column.name) for column in columns)
        joined = (rule if rule.source is None else rule.after(earlier.rule(rule.source)) for rule in rules)
        return ColumnMapping(rules=tuple(rule for rule in joined if rule.changes))

    def apply(self, table: Table, wanted: Schema) -> Table:
        """These columns of the model, made from the user's table."""
        import pandas as pd

        table.require(self.reads(wanted).columns)
        made, kept = {}, {}
        for column in wanted.columns:
            rule = self.rule(column.name)
            if rule.source is None or rule.converts or rule.values:
                made[column.name] = _made(rule, table, column)
            else:
                kept[column.name] = Column(name=rule.source, type=column.type)
        frame = table.frame.take(table.require(list(kept.values())), axis=1).set_axis(list(kept), axis=1)
        return type(table)(pd.concat([frame, pd.DataFrame(made, frame.index)], axis=1), wanted)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({name_key(rule.column) for rule in self.rules}) < len(self.rules):
            raise ValueError("two rules are for one column")
        return self


def _made(rule: ColumnRule, table: Table, wanted: Column) -> Any:
    import numpy as np
    import pandas as pd

    if rule.source is None:
        return _typed([rule.fill], wanted).take(np.zeros(len(table), np.intp))
    if rule.converts:
        return table.numbers([Column(name=rule.source, type="number")])[:, 0] * rule.scale + rule.offset
    places, distinct = pd.factorize(table.column(rule.source))
    return _typed([*map(rule.value_of, distinct.tolist()), None], wanted).take(places)


def _typed(values: list[Any], wanted: Column) -> pd.api.extensions.ExtensionArray:
    import pandas as pd

    from learnmart.data.columns import as_strings

    cells = pd.Series(values, dtype=object)
    # A code that the rule does not list is a gap to a model that takes numbers.
    return (pd.to_numeric(cells, errors="coerce") if wanted.type == "number" else as_strings(cells)).array
