"""From whatever the user gives as `teachers=` to teachers."""

import numbers
import os
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import NAType

from learnmart.conversion.wrappers import Estimator
from learnmart.data.columns import as_strings
from learnmart.data.dataset import Dataset, Table, as_dataset
from learnmart.data.labels import require_distinct
from learnmart.data.pairing import in_row_order
from learnmart.data.schema import Label, name_key
from learnmart.data.tasks import Task
from learnmart.encoders.networks.hub import SCHEME
from learnmart.errors import DataError, LearnmartWarning, UsageError
from learnmart.learn.priors.base import Prior
from learnmart.learn.teachers.base import Context, Teacher
from learnmart.learn.teachers.columns import ColumnTeacher, EstimatorTeacher, FunctionTeacher, PriorTeacher
from learnmart.learn.teachers.language_models import LanguageModel, LanguageModelTeacher
from learnmart.learn.teachers.models import ModelTeacher, hub_teacher
from learnmart.learn.teachers.rules import RulesTeacher
from learnmart.models.model import Model


def open_teachers(
    given: Any,
    data: Dataset,
    task: Task,
    descriptions: Mapping[str, Sequence[str]],
    *,
    calls: int | None = None,
) -> list[Teacher]:
    """`given` is one teacher, a list, or a dict by name. No row is sent anywhere yet."""
    if calls is not None and not (isinstance(calls, numbers.Integral) and calls > 0):
        raise UsageError(f"teacher_calls is {calls!r}. Give a whole number, 1 or more.")
    context, teachers, uses = Context(data, task, descriptions, calls), [], Counter[str]()
    for name, each in list_teachers(given, len(data)):
        require_distinct(task.classes)  # teachers name classes in any case
        teacher = _opened(each, name, context)
        uses[teacher.name] += 1
        if uses[teacher.name] > 1:
            teacher.name += f" ({uses[teacher.name]})"
        teachers.append(teacher)
    return teachers


def without_teachers(data: Dataset, given: Any) -> Dataset:
    """The rows without the columns that were given as teachers. One column of prose that is left is text."""
    if not isinstance(data, Table):
        return data
    taught = [name for _, each in list_teachers(given, len(data)) for name in _columns_of(each, data)]
    if not taught:
        return data
    if set(taught) == set(data.frame.columns):
        raise DataError("Every column of the data is a teacher. Add the columns to learn from.")
    kept = as_dataset(data.frame.drop(columns=taught))
    kept.index = data.index
    return kept


def list_teachers(given: Any, rows: int) -> list[tuple[str | None, Any]]:
    """Each teacher, with its name if the user gave one. A list of opinions on each row is one teacher."""
    if isinstance(given, Mapping):
        return [(str(name), each) for name, each in given.items()]
    if not isinstance(given, list | tuple):
        return [] if given is None else [(None, given)]
    if len(given) == rows and isinstance(
        given[0], Label | np.generic | np.ndarray | list | dict | NAType | None
    ):
        return [(None, given)]
    return [(None, each) for each in given]


def _opened(given: Any, name: str | None, context: Context) -> Teacher:
    if isinstance(given, Prior):
        return PriorTeacher(given, name or given.name, context)
    if isinstance(given, LanguageModel):
        return LanguageModelTeacher(given, name or given.model or "the language model", context.in_order())
    if isinstance(given, Model):
        return ModelTeacher(given, name or given.ref or "model", context)
    if isinstance(given, str | os.PathLike):
        return _named(os.fspath(given), name, context)
    if isinstance(given, Estimator) or (hasattr(given, "predict") and not hasattr(given, "__array__")):
        return _fitted(given, name or type(given).__name__, context)
    if callable(given):
        return FunctionTeacher(given, name or getattr(given, "__name__", "function").strip("<>"), context)
    if isinstance(given, list | tuple) or hasattr(given, "__array__"):
        own = given.name if isinstance(given, pd.Series) else None
        return ColumnTeacher(given, name or str(own or "column"), context)
    raise UsageError(
        f"{str(given)[:60]!r} is not a teacher. Give a label for each of the {len(context.data):,} rows, a "
        "function, a model or a LanguageModel."
    )


def _fitted(given: Any, name: str, context: Context) -> Teacher:
    """If an estimator fails on the rows, conversion finds its types and its text, or says what is wrong."""
    from learnmart.conversion.boosters import is_booster
    from learnmart.conversion.convert import convert_model

    if not (isinstance(given, Estimator) or (is_booster(given) and not hasattr(given, "get_params"))):
        teacher = EstimatorTeacher(given, name, context)
        if not hasattr(given, "get_params"):
            return teacher if teacher.classes else FunctionTeacher(given.predict, name, context)
        with suppress(Exception):
            teacher.opinions(np.arange(1))
            return teacher
    return ModelTeacher(convert_model(given, context.data, allow_rows=True), name, context)


def _named(source: str, name: str | None, context: Context) -> Teacher:
    path = Path(source)
    if source.startswith(SCHEME):
        return hub_teacher(source, name or source, context.in_order())
    if path.suffix.lower() == ".toml":
        return RulesTeacher(path, name or path.name, context)
    if path.suffix.lower() == ".lw":
        return ModelTeacher(Model.load(path), name or path.name, context)
    if path.is_dir() and (path / "config.json").is_file():
        return hub_teacher(source, name or path.resolve().name, context.in_order())
    raise UsageError(
        f"{source[:60]!r} is not a teacher. Give a .toml file of rules, a .lw file or hf://ORG/NAME. Labels "
        "go in a column of the data (--teacher column:NAME), or in a list with one for each row."
    )


def _columns_of(teacher: Any, table: Table) -> Iterator[str]:
    """The table's columns that hold this teacher's values, or the categories that it gives other names."""
    if not (isinstance(teacher, list | tuple) or hasattr(teacher, "__array__")):
        return
    said = in_row_order(table, teacher, "teacher's labels", allow_missing=True)
    said = (
        pd.DataFrame(said)
        if hasattr(said, "ndim") and np.ndim(said) in (1, 2)
        else pd.Series(said).to_frame()
    )
    for own, values in said.items() if len(said) == len(table) else ():
        for column in table.schema.columns:
            named = isinstance(own, str) and name_key(own) == column.key
            if _holds(table.frame[column.name], values, named):
                yield column.name
            elif named and column.type == "category":
                message = (
                    f"Left out {column.name!r}, since a teacher has its name. To keep it, rename the Series."
                )
                warnings.warn(message, LearnmartWarning, stacklevel=2)
                yield column.name


def _holds(column: pd.Series, values: pd.Series, named: bool) -> bool:
    """A teacher of the column's name may have gaps where the column has none."""
    compared = np.flatnonzero(values.notna()) if named else np.arange(len(values))
    # Most columns differ within the first few rows.
    return all(
        as_strings(column.iloc[rows]).array.equals(as_strings(values.iloc[rows]).array)
        for rows in (compared[:20], compared)
    )
