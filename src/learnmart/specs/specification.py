"""A specification: all that a market learns about a data set. Light to import."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, ValidationError, field_validator, model_validator

from learnmart.data.schema import Kind, Record, Schema, TaskName, name_key
from learnmart.encoders.spaces import BLOCK, TABLE_SPACE, TEXT_DIMENSIONS, TEXT_SPACE
from learnmart.errors import FormatError, LimitError, PrivacyError, UsageError
from learnmart.specs.privacy import MIN_ROWS, NoiseLevels, Privacy
from learnmart.specs.rkme.embedding import Rkme
from learnmart.specs.summary import MAX_ROWS, Space, Summary, cut
from learnmart.storage import PathLike, write_whole
from learnmart.validation import newer_format, one_line

MAX_BYTES = 32 * 2**20
# Bounds the parser's memory, which is many times the file's size when the values are short.
MAX_VALUES = 100_000
MAX_SPECNET_SPACES = 32
MAX_SUMMARIES = 8

Vector = Annotated[tuple[Annotated[float, Field(ge=-1e6, le=1e6)], ...], Field(min_length=2, max_length=2048)]


class FreeText(Record):
    """A table's one column of free text, described as text."""

    summaries: tuple[Summary, ...] = Field(min_length=1, max_length=MAX_SUMMARIES)
    privacy: Privacy | None = None


class Specification(Record):
    """A data set's schema and the vectors that describe its rows. `specify` makes one.

    `summary` is in the space that its maker prefers, and `other_summaries` describe the same rows in others.
    One that is `inferred` describes rows that were made up from a model, since its owner gave none.
    With `text`, a search for a table also finds models of text.
    """

    format: Literal[1, 2, 3] = 3
    inputs: Schema
    task: TaskName | None = Field(default=None, exclude_if=lambda task: task is None)
    rows: int = Field(ge=1, le=MAX_ROWS)
    summary: Summary | None = None
    specnet: dict[Space, Vector] = Field(default={}, max_length=MAX_SPECNET_SPACES, repr=False)
    rkme: Rkme | None = None
    privacy: Privacy | None = None
    other_summaries: tuple[Summary, ...] = Field(
        default=(), max_length=MAX_SUMMARIES - 1, exclude_if=lambda summaries: not summaries
    )
    inferred: bool = Field(default=False, exclude_if=lambda inferred: not inferred)
    text: FreeText | None = Field(default=None, exclude_if=lambda text: text is None)

    @property
    def kind(self) -> Kind:
        return self.inputs.kind

    @property
    def summaries(self) -> tuple[Summary, ...]:
        return () if self.summary is None else (self.summary, *self.other_summaries)

    @property
    def noise(self) -> NoiseLevels:
        """That of `summary`."""
        if self.privacy is None or self.summary is None:
            return NoiseLevels()
        shared, contrast, rows = self.privacy.levels(len(self.summary.counts))
        return NoiseLevels(shared * self.summary.noise_factor, contrast * self.summary.noise_factor, rows)

    def as_text(self) -> "Specification | None":
        """The specification of the table's free text alone, if it has one."""
        if self.text is None:
            return None
        first, *others = self.text.summaries
        return Specification(
            inputs=Schema(kind="text"),
            rows=sum(first.counts),
            summary=first,
            other_summaries=tuple(others),
            privacy=self.text.privacy,
        )

    def by_space(self) -> list[Self]:
        """One specification for each summary. The RKME stays with the first, in whose space it is."""
        if not self.other_summaries:
            return [self]
        alone = [
            {"summary": self.summary},
            *({"summary": each, "rkme": None} for each in self.other_summaries),
        ]
        return [self.model_copy(update=each | {"other_summaries": ()}) for each in alone]

    def in_space(self, space: str) -> Self | None:
        """This specification with only its summary in `space`, if it has one."""
        return next((each for each in self.by_space() if each.summary and each.summary.space == space), None)

    @property
    def shows_rows(self) -> bool:
        """Whether a mean rests on too few rows to hide them, so that it must stay on this machine."""
        summaries = (*self.summaries, *(self.text.summaries if self.text else ()))
        return any(min(summary.counts) < MIN_ROWS for summary in summaries)

    @property
    def is_public(self) -> bool:
        """Whether its maker chose to add no noise. Before format 3, nobody had to."""
        return self.privacy is None and self.format >= 3

    def check_shareable(self, exact: bool, way_out: str) -> None:
        """Refuse one without noise, unless its data was called public, now or when it was made."""
        if not (self.privacy or self.is_public or exact):
            raise PrivacyError(
                "This specification has no noise, so it shows which rows it was made from. "
                f"{way_out}, or add --exact (exact=True) if they are public."
            )

    def to_bytes(self) -> bytes:
        """JSON that is the same for equal specifications."""
        return self.model_dump_json().encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Read a specification from anyone, refusing what is damaged, too large or too new."""
        if len(content) > MAX_BYTES or content.count(b",") > MAX_VALUES:
            raise LimitError(
                f"The specification is over the limit of {MAX_BYTES >> 20} MB or {MAX_VALUES:,} values. "
                "Make it again from fewer columns or classes."
            )
        try:
            return cls.model_validate_json(content, strict=True)
        except ValidationError as error:
            if newer_format(error):
                raise FormatError("The specification is in a newer format. Upgrade learnmart.") from error
            raise FormatError(
                f"This is not a whole specification ({one_line(error)}). Make it again with `learnmart spec`."
            ) from error

    def save(self, path: PathLike) -> None:
        write_whole(path, self.to_bytes())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        return cls.from_bytes(read_start(path))

    def with_specnet(self, other: "Specification") -> Self:
        """This specification, plus the vectors that `other` has in SpecNet spaces that this one lacks."""
        if other.kind != self.kind:
            raise UsageError(
                f"The specification is of {self.kind} data, not {other.kind}. Give its own data."
            )
        vectors = dict(sorted({**other.specnet, **self.specnet}.items()))
        if len(vectors) > MAX_SPECNET_SPACES:
            raise LimitError(
                f"A specification holds at most {MAX_SPECNET_SPACES} SpecNet vectors. Publish a new version."
            )
        if self.privacy is None or vectors == self.specnet:
            return self.model_copy(update={"specnet": vectors})
        if other.privacy is None:
            raise PrivacyError(
                "A SpecNet vector without noise would undo this specification's. Leave out --exact."
            )
        return self.model_copy(update={"specnet": vectors, "privacy": self.privacy.plus(other.privacy)})

    @field_validator("specnet")
    @classmethod
    def _in_order(cls, vectors: dict[str, Vector]) -> dict[str, Vector]:
        return dict(sorted(vectors.items()))

    @model_validator(mode="after")
    def _check(self) -> Self:
        columns = len(column_keys(self.inputs))
        if (self.kind == "table") != bool(columns):
            raise ValueError("tables, and only tables, have columns")
        if (text := self.as_text()) and (self.kind != "table" or bool(text.privacy) != bool(self.privacy)):
            raise ValueError("free text belongs to a table, and has noise if that has")
        if self.privacy is not None and self.rkme is not None:
            raise ValueError("a specification with noise has no RKME")
        if self.summary is None:
            if self.rkme is None or not self.rkme.is_raw or self.other_summaries:
                raise ValueError("it has no summary")
            return self
        if not all(_belongs(summary, self.kind, columns) for summary in self.summaries):
            raise ValueError("its summary does not belong to its inputs")
        if len({summary.space for summary in self.summaries}) < len(self.summaries):
            raise ValueError("two summaries are in one space")
        if self.rkme and not self.rkme.is_raw and self.rkme.points.shape[1] != self.summary.dimensions:
            raise ValueError("its RKME is not as wide as its summary")
        return self


class LocalSpecification(Specification):
    """An exact one for a search on this machine, which nobody has called public."""

    def to_bytes(self) -> bytes:
        raise PrivacyError(
            "This specification was made for a search on this machine, so it has no noise and cannot be "
            "saved or sent. `market.specify` makes one that can."
        )


def read_start(path: PathLike, size: int = MAX_BYTES + 1) -> bytes:
    """By default, enough of a file to show that it is over the limit."""
    try:
        with Path(path).open("rb") as stream:
            return stream.read(size)
    except OSError as error:
        raise FormatError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _belongs(summary: Summary, kind: Kind, columns: int) -> bool:
    fixed = {TABLE_SPACE: ("table", BLOCK * columns), TEXT_SPACE: ("text", TEXT_DIMENSIONS)}
    if summary.space in fixed:
        return fixed[summary.space] == (kind, summary.dimensions)
    return kind == "image" or (kind == "text" and summary.encoder is not None)


def column_keys(schema: Schema) -> tuple[str, ...]:
    """A table's column keys in the order of their blocks."""
    return _sorted_keys(tuple([column.name for column in schema.columns]))


def over_columns(vectors: np.ndarray, own: Schema, wanted: Schema) -> np.ndarray:
    """Vectors of data with the schema `own`, cut to the columns of `wanted` if they are tables."""
    keys, places = column_keys(wanted), {key: place for place, key in enumerate(column_keys(own))}
    if len(keys) == len(places):
        return vectors
    return cut(vectors, np.array([places[key] for key in keys]))


@lru_cache(maxsize=64)
def _sorted_keys(names: tuple[str, ...]) -> tuple[str, ...]:
    keys = tuple(sorted(set(map(name_key, names))))
    if len(keys) != len(names):
        raise ValueError("two columns have the same name")
    return keys
