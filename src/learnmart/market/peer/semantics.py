"""The `learnware` package's semantic specification: the description that travels with a learnware."""

import json
from typing import Self

from pydantic import ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_pascal

from learnmart.data.schema import MAX_COLUMNS, MAX_NAME_LENGTH, Record, TaskName, name_key
from learnmart.data.tasks import TASKS
from learnmart.errors import FormatError
from learnmart.market.protocol import Card
from learnmart.validation import checked, one_line

# The package accepts no other words in these two places.
LICENSES = (
    *("MIT", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "GPL-2.0", "GPL-3.0", "LGPL-2.1", "LGPL-3.0"),
    *("AGPL-3.0", "ECL-2.0", "AFL-3.0", "CC-BY-4.0", "CC-BY-SA-4.0"),
)
SCENARIOS = (
    *("Business", "Financial", "Health", "Politics", "Computer", "Internet", "Traffic", "Nature"),
    *("Fashion", "Industry", "Agriculture", "Education", "Entertainment", "Architecture"),
)
OTHERS = "Others"


class _Entry(Record):
    model_config = ConfigDict(extra="ignore", alias_generator=to_pascal)


class _Choices(_Entry):
    values: tuple[str, ...] = Field(default=(), fail_fast=True)


class _Phrase(_Entry):
    values: str = ""


class _Shape(_Entry):
    dimension: int = Field(ge=0)
    description: dict[int, str] = Field(default={})


class Semantics(_Entry):
    """What learnmart uses of a semantic specification. Every entry may be absent."""

    task: _Choices = _Choices()
    license: _Choices = _Choices()
    scenario: _Choices = _Choices()
    name: _Phrase = _Phrase()
    description: _Phrase = _Phrase()
    input: _Shape | None = None
    output: _Shape | None = None

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        try:
            semantics = cls.model_validate_json(content.decode("utf-8-sig", "replace"))
        except ValidationError as error:
            raise _damaged(one_line(error)) from error
        if not semantics.model_fields_set:
            raise _damaged("it has no Name, Task or the like")
        return semantics

    @property
    def known_task(self) -> TaskName | None:
        """The task, if it is one of learnmart's."""
        return next((name for name in TASKS if self.task.values == (name.capitalize(),)), None)

    @property
    def column_names(self) -> list[str] | None:
        """The inputs' descriptions, if each column has one of its own that can serve as its name."""
        if self.input is None or not 0 < self.input.dimension <= MAX_COLUMNS:
            return None
        names = [self.input.description.get(at, "").strip() for at in range(self.input.dimension)]
        distinct = len(set(map(name_key, names))) == len(names)
        return names if distinct and all(0 < len(name) <= MAX_NAME_LENGTH for name in names) else None

    def card(self) -> Card:
        """The name, description, licence and scenarios, as a market lists them."""
        paragraphs = [": ".join(filter(None, [self.name.values, self.description.values]))]
        if self.output and self.output.description:
            meanings = (f"{at}: {meaning}" for at, meaning in sorted(self.output.description.items()))
            paragraphs.append(f"Outputs. {'; '.join(meanings)}")
        return checked(
            Card,
            description="\n\n".join(filter(None, paragraphs))[:10_000],
            license=next((name for name in self.license.values if name != OTHERS), None),
            tags=tuple(name.lower() for name in self.scenario.values if name != OTHERS),
        )


def format_semantics(name: str, card: Card, task: TaskName, inputs: list[str], outputs: list[str]) -> bytes:
    """The semantic specification of a table model, given a description of each input and output."""
    tags = {tag.casefold() for tag in card.tags}
    license = next((each for each in LICENSES if each.casefold() == (card.license or "").casefold()), OTHERS)
    description = card.description or name
    if card.license and license == OTHERS:
        description += f"\n\nLicence: {card.license}"
    entries = {
        "Data": ("Class", ["Table"]),
        "Task": ("Class", [task.capitalize()]),
        "Model": ("Optional", [OTHERS]),
        "Library": ("Class", [OTHERS]),
        "License": ("Class", [license]),
        "Scenario": ("Tag", [each for each in SCENARIOS if each.casefold() in tags] or [OTHERS]),
        "Name": ("String", name),
        "Description": ("String", description),
    }
    shapes = {
        title: {"Dimension": len(meanings), "Description": dict(enumerate(meanings))}
        for title, meanings in (("Input", inputs), ("Output", outputs))
    }
    typed = {title: {"Type": kind, "Values": values} for title, (kind, values) in entries.items()}
    return json.dumps(typed | shapes, indent=2).encode()


def _damaged(cause: str) -> FormatError:
    return FormatError(
        f"This is not a whole semantic specification ({cause}). Save it again, or name another."
    )
