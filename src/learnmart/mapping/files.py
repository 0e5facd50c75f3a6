"""A mapping as a TOML file that a person can correct. See docs/formats/map.md."""

import tomllib
from pathlib import Path

import tomlkit
from pydantic import Field

from learnmart.data.mapping import ColumnMapping, ColumnRule, Name, Value
from learnmart.data.schema import Record, Schema
from learnmart.errors import DataError, LimitError
from learnmart.mapping.proposal import Proposal
from learnmart.storage import PathLike, write_whole
from learnmart.validation import one_line

MAX_BYTES = 2**22

_HEADER = """\
How your columns become the model's. Correct what is wrong, then pass this file as --map.
  from = "your column"                where the model's column comes from
  scale = 0.01, offset = 0            the model gets yours * scale + offset
  values = {"your code" = "its code"} the model gets these codes in place of yours
  absent = true, fill = 40            you have no such column; every row gets the fill, or else a gap"""


class _Column(Record):
    source: Name | None = Field(default=None, alias="from")
    values: dict[Name, Value] = Field(default={})
    scale: float = 1.0
    offset: float = 0.0
    absent: bool = False
    fill: Value | None = None

    def rule(self, name: str) -> ColumnRule:
        if self.absent and self.source is not None:
            raise ValueError(f"{name!r} is absent, yet comes from {self.source!r}; remove one of those lines")
        source = None if self.absent else self.source or name
        fill = self.fill if self.absent else None
        return ColumnRule(
            column=name, source=source, values=self.values, scale=self.scale, offset=self.offset, fill=fill
        )


class _MapFile(Record):
    model: str | None = None
    columns: dict[Name, _Column] = Field(default={})


def write_map(path: PathLike, proposal: Proposal, inputs: Schema, ref: str | None) -> None:
    """Write a table for each of the model's columns, with the evidence as a comment."""
    document, columns = tomlkit.document(), tomlkit.table(is_super_table=True)
    for line in _HEADER.splitlines():
        document.add(tomlkit.comment(line))
    if ref is not None:
        document["model"] = ref
    guesses = {guess.rule.column: guess for guess in proposal.guesses}
    for column in inputs.columns:
        table, guess = tomlkit.table(), guesses.get(column.name)
        if guess is not None:
            table.add(tomlkit.comment(f"{'Sure' if guess.sure else 'CHECK'}: {guess.evidence}"))
        table.update(_as_written(guess.rule if guess else ColumnRule(column=column.name, source=column.name)))
        if guess and guess.otherwise and guess.otherwise.converts:
            table.add(tomlkit.comment("If your unit does differ, use these lines instead:"))
            for line in tomlkit.dumps(_as_written(guess.otherwise)).splitlines():
                table.add(tomlkit.comment(line))
        columns[column.name] = table
    document["columns"] = columns
    write_whole(path, tomlkit.dumps(document).encode(), private=True)  # it lists the user's codes


def _as_written(rule: ColumnRule) -> dict[str, object]:
    source = {"absent": True} if rule.source is None else {"from": rule.source}
    return {**source, **rule.model_dump(exclude={"column", "source"})}


def read_map(path: PathLike) -> tuple[ColumnMapping, str | None]:
    """The mapping in a file, and the model that it was written for if it names one."""
    try:
        with Path(path).open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise LimitError(
                f"{path} is over {MAX_BYTES >> 20} MB. Give the file that `learnmart map` wrote."
            )
        stored = _MapFile.model_validate(tomllib.loads(content.decode("utf-8-sig")))
        rules = tuple(column.rule(name) for name, column in stored.columns.items())
        return ColumnMapping(rules=rules), stored.model
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Write one with `learnmart map`.") from error
    except (ValueError, RecursionError) as error:
        raise DataError(
            f"{path} is not a mapping ({one_line(error)}). Correct it, or run `learnmart map` again."
        ) from error
