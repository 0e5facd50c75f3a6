"""Rules in a TOML file as a teacher. Patterns run in RE2, whose time is linear in the text."""

import datetime
import operator
import re
import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BeforeValidator, Field, StringConstraints

from learnmart.data.columns import as_dates, as_numbers, as_strings
from learnmart.data.dataset import Dataset, Table
from learnmart.data.schema import Kind, Label, Record, label_key
from learnmart.data.scripts import UNSPACED
from learnmart.errors import DataError, LimitError
from learnmart.learn.pool import SAMPLE_ROWS
from learnmart.learn.teachers.base import Context, RuleReport, Teacher
from learnmart.learn.teachers.columns import as_plain
from learnmart.learn.teachers.opinions import read_opinions
from learnmart.validation import one_line

MAX_BYTES = 2**20
_COMPARISONS = {"above": operator.gt, "at_least": operator.ge, "below": operator.lt, "at_most": operator.le}
_IN_A_SPACED_WORD = re.compile(rf"[^\W_{UNSPACED}]")
_WANTED = {
    "text": "The data is text, so a rule has `words` or a `pattern`, and no `where`",
    "table": "The data is a table, so write `where.COLUMN.words`, or choose one column of text with --text",
    "image": "Rules cannot read pictures, so give another teacher",
}

Bound = float | datetime.date
Word = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class _Cells:
    """The texts, or a column, in the forms that tests read. Each is made once, for all the rules."""

    def __init__(self, rows: Dataset, column: str | None) -> None:
        self.values = rows.column(column) if isinstance(rows, Table) and column else pd.Series(as_plain(rows))
        self.texts = as_strings(self.values).fillna("").astype("string[pyarrow]")
        self.missing = (self.texts.str.strip() == "").to_numpy(bool)

    @cached_property
    def normalised(self) -> pd.Series:
        return self.texts.str.normalize("NFKC")

    @cached_property
    def keys(self) -> pd.Series:
        return self.texts.map(_code_key)


class _Test(Record):
    """What a text or a cell must all be. A gap passes only `missing = true`."""

    words: list[Word] = Field(default=[])
    pattern: str | None = Field(default=None, min_length=1, max_length=1_000)
    one_of: list[Label] | None = None
    none_of: list[Label] | None = None
    above: Bound | None = None
    at_least: Bound | None = None
    below: Bound | None = None
    at_most: Bound | None = None
    missing: bool = False

    def results(self, cells: _Cells) -> Iterator[Any]:
        yield cells.missing == self.missing
        if self.words:
            yield _found(cells.normalised, _any_word(self.words))
        if self.pattern:
            yield _found(cells.texts, self.pattern)
        if self.one_of is not None:
            yield cells.keys.isin(map(_code_key, self.one_of))
        if self.none_of is not None:
            yield ~cells.keys.isin(map(_code_key, self.none_of))
        for name, compare in _COMPARISONS.items():
            if isinstance(bound := getattr(self, name), datetime.date):
                yield compare(as_dates(cells.values).astype("datetime64[D]"), np.datetime64(bound))
            elif bound is not None:
                yield compare(as_numbers(cells.values), bound)


def _code_key(value: Label) -> str:
    """A code is the same with its leading zeros and without."""
    key = label_key(value)
    return key.lstrip("0") or "0" if key.isdecimal() else key


def _as_test(written: Any) -> Any:
    """A value, or a list of them, is short for `one_of`."""
    if isinstance(written, dict):
        return written
    return {"one_of": written if isinstance(written, list) else [written]}


class _Rule(Record):
    label: Label
    name: str | None = None
    words: list[Word] = Field(default=[])
    pattern: str | None = Field(default=None, min_length=1, max_length=1_000)
    where: dict[str, Annotated[_Test, BeforeValidator(_as_test)]] = Field(default={})

    def tests(self, kind: Kind) -> Mapping[str | None, _Test]:
        """By the column that each reads; None for a text."""
        if kind == "text" and (self.words or self.pattern) and not self.where:
            return {None: _Test(words=self.words, pattern=self.pattern)}
        if kind == "table" and self.where and not (self.words or self.pattern):
            return dict(self.where.items())
        raise DataError(_WANTED[kind])

    def __str__(self) -> str:
        return self.name or (", ".join(self.words or self.where) or self.pattern or "")[:60]


class _RuleFile(Record):
    rule: list[_Rule] = Field(min_length=1, max_length=2_000)
    otherwise: Label | None = None


class RulesTeacher(Teacher):
    """Each rule that covers a row has a vote, or adds its label. Other rows get `otherwise`, or are gaps."""

    instant = exhaustive = True

    def __init__(self, path: Path, name: str, context: Context) -> None:
        super().__init__(name, context)
        self._path, stored = path, _read(path)
        self._rules, self._covered = stored.rule, dict[int, np.ndarray]()
        labels = [*(each.label for each in stored.rule), stored.otherwise]
        self.classes, outputs, places = read_opinions(labels, len(labels), self.task, name)
        self._votes, self._otherwise = outputs[places[:-1]], outputs[places[-1]]
        # This also finds a faulty rule before any other teacher has been paid.
        sample = np.random.default_rng(0).permutation(len(self.data))[:SAMPLE_ROWS]
        self._coverage = self._covering(sample.tolist()).mean(axis=0)

    def opinions(self, positions: np.ndarray) -> np.ndarray:
        covering = self._covering(positions.tolist())
        votes, voters = covering @ self._votes, covering.sum(axis=1, keepdims=True)
        shares = votes.clip(0, 1) if self.task.independent else votes / np.maximum(voters, 1)
        return np.where(voters, shares, self._otherwise)

    def rules(self, labels: Mapping[int, Any], named: Callable[[Label], Label]) -> tuple[RuleReport, ...]:
        rows = list(labels)
        covering, reports = self._covering(rows), []
        for place, (rule, vote) in enumerate(zip(self._rules, self._votes, strict=True)):
            truth = [labels[rows[each]] for each in np.flatnonzero(covering[:, place])]
            if self.classes:
                label = named(self.classes[vote.argmax()])
                sets = (each if isinstance(each, list) else [each] for each in truth)
                marks = [label_key(label) in map(label_key, each) for each in sets]
            else:
                label = vote.item()
                marks = [abs(each - label) for each in truth]
            accuracy = float(np.mean(marks)) if marks else None
            coverage = float(self._coverage[place])
            reports.append(RuleReport(str(rule), label, coverage, len(marks), accuracy, not self.classes))
        return tuple(reports)

    def _covering(self, positions: list[int]) -> np.ndarray:
        """(rows, rules). It is kept, since each status asks about the labelled rows again."""
        if new := [row for row in positions if row not in self._covered]:
            cells, columns = cache(partial(_Cells, self.data.take(new))), []
            for number, rule in enumerate(self._rules, 1):
                try:
                    tests = rule.tests(self.data.kind).items()
                    passed = [each for column, test in tests for each in test.results(cells(column))]
                except ValueError as error:
                    raise DataError(f"Correct rule {number} of {self._path}. {one_line(error)}.") from error
                columns.append(np.all(passed, axis=0))
            self._covered.update(zip(new, np.transpose(columns), strict=True))
        return np.reshape([self._covered[row] for row in positions], (len(positions), len(self._rules)))


def _read(path: Path) -> _RuleFile:
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise LimitError(f"{path} is over the limit of {MAX_BYTES >> 20} MB. Give fewer rules.")
        return _RuleFile.model_validate(tomllib.loads(content.decode("utf-8-sig")))
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (ValueError, RecursionError) as error:
        raise DataError(
            f"{path} is not a file of rules ({one_line(error)}). Each starts with [[rule]], and has a "
            "`label` and `words`, a `pattern` or `where`."
        ) from error


def _found(texts: pd.Series, pattern: str) -> np.ndarray:
    return np.array(pc.match_substring_regex(pa.array(texts, pa.large_string()), pattern))


def _any_word(words: list[str]) -> str:
    """Whole words in any case. RE2's own `\\b` knows only ASCII, and some scripts have no spaces."""
    edge, groups = rf"(?:^|$|[^\pL\pM\pN]|[{UNSPACED}])", defaultdict(list)
    for word in (unicodedata.normalize("NFKC", each) for each in words):
        before, after = (edge if _IN_A_SPACED_WORD.match(end) else "" for end in (word[0], word[-1]))
        groups[before, after].append(r"\s+".join(map(re.escape, word.split())))
    return "(?i)" + "|".join(f"{start}(?:{'|'.join(each)}){end}" for (start, end), each in groups.items())
