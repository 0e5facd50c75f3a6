"""Reads the file that is adapted to: with the labels that it has, and as it was read before."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from learnmart.adapt.leaks import LABEL_NAMES, LIKELY_NAMES, are_telling
from learnmart.adapt.months import Previous
from learnmart.data.dataset import Dataset, Table
from learnmart.data.labels import as_labels, classes_of
from learnmart.data.names import list_names, split_lists
from learnmart.data.reading import Loaded, ReadOptions, column_names, read_file
from learnmart.data.schema import Label, label_key, name_key, plain_number
from learnmart.errors import DataError, LearnmartError, UsageError
from learnmart.labels.journal import stored_settings

MOSTLY = 0.5
"""A column by another name than "label" must have more gaps than this, or it is taken for a feature."""
_ONE_COLUMN, _COLUMNS = ("id", "text", "label"), ("ignore", "keep", "category", "number")
"""The choices that are about the data, and not about how one file of it was saved."""


class PoolFile(NamedTuple):
    data: Dataset
    ids: pd.Series | None
    labels: np.ndarray | None
    oracle: np.ndarray | None
    choices: dict[str, Any]
    """What a later run must know to read the same columns."""
    notes: list[str]
    taught: dict[str, pd.Series]
    """The columns that are teachers, by the names given."""


def read_pool(
    path: Path,
    reading: Mapping[str, Any],
    label: str | None,
    oracle: str | None,
    classes: Sequence[Label],
    state: Path,
    previous: Previous | None,
    teachers: Sequence[str] = (),
) -> PoolFile:
    """Choices that are left out are those stored with the answers in `state`, or else with last month's.

    The columns that are `teachers` are ignored as features, in later runs too.
    """
    if any("," in name for name in reading.get("ignore", ())):  # each is remembered by itself
        whole = set(map(name_key, column_names(path, ReadOptions(**reading))))
        reading = {**reading, "ignore": split_lists(reading["ignore"], whole)}
    taken = set(map(name_key, [label, *reading.get("keep", ())]))
    if both := [name for name in teachers if name_key(name) in taken]:
        raise UsageError(f"{both[0]!r} is a teacher, so it cannot be the labels or a feature. Choose one.")
    if teachers:
        names = column_names(path, ReadOptions(**reading))
        if names and (lacking := [each for each in teachers if name_key(each) not in map(name_key, names)]):
            raise DataError(f"{path} has no column {lacking[0]!r} for --teacher. It has {list_names(names)}.")
        reading = {**reading, "ignore": list(dict.fromkeys([*reading.get("ignore", ()), *teachers]))}
    given = {**reading, "label": label} if label else reading
    settings = stored_settings(state)
    if not settings and previous and previous.state:
        settings = stored_settings(previous.state)
    choices, notes = _remembered(given, oracle, settings.get("reading", {}))
    present = column_names(path, ReadOptions(**reading)) if settings.get("reading") else ()
    usable = _usable(given, choices, present)
    label, options = usable.pop("label", None), ReadOptions(**usable)
    options = replace(options, ignore=[each for each in options.ignore if name_key(each) != name_key(oracle)])
    if label and oracle and name_key(label) == name_key(oracle):
        label = None
    # Plain numbers and truth values take the type that the file gives them.
    spelt = () if all(map(_is_plain, classes)) else classes

    def read(labels: str, *without: str | None) -> Loaded:
        ignore = [each for each in (*options.ignore, *without) if each and name_key(each) != name_key(labels)]
        return read_file(
            path, replace(options, label=labels, allow_missing=True, ignore=ignore, classes=spelt)
        )

    if oracle:
        loaded = read(oracle, label)
        known = read(label, oracle).labels if label else None
    elif label:
        loaded = read(label)
        known = loaded.labels
    else:
        loaded, known = read_file(path, options), None
        if label := _label_column(_other_columns(path, options, loaded), options, classes):
            loaded = read(label)
            known = loaded.labels
            if count := int(pd.notna(np.asarray(known)).sum()):
                notes.append(
                    f"Starting from the {count:,} labels in the column {label!r} (--keep makes it a feature)."
                )
    if options.id is None:
        choices.pop("id", None)
    if "reading" not in settings and (unread := _unread_before(loaded.data, settings, options.keep)):
        choices = {**reading, "ignore": [*reading.get("ignore", ()), *unread]}
        again = read_pool(path, choices, label, oracle, classes, state, previous, teachers)
        return again._replace(notes=[_left_out(unread), *again.notes])
    taught = {name: pd.Series(read(name, label, oracle).labels, name=name) for name in teachers}
    truth = loaded.labels if oracle else None
    return PoolFile(loaded.data, loaded.ids, known, truth, choices, notes + loaded.notes, taught)


def _remembered(
    given: Mapping[str, Any], oracle: str | None, stored: Mapping[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    """A column keeps its part until it is given another. An oracle's stays out of the features for good."""
    recast = {name_key(given[name]) for name in _ONE_COLUMN if name in given}
    recast |= {name_key(each) for name in _COLUMNS for each in given.get(name, ())}
    choices: dict[str, Any] = {
        name: each for name in _ONE_COLUMN if (each := stored.get(name)) and name_key(each) not in recast
    }
    choices |= {
        name: [each for each in stored.get(name, ()) if name_key(each) not in recast] for name in _COLUMNS
    }
    left_out = [each for each in choices["ignore"] if name_key(each) != name_key(oracle)]
    notes = [_left_out(left_out)] if left_out else []
    if "label" in given and "label" in choices:
        left_out.append(choices["label"])
    choices["ignore"] = [*left_out, *filter(None, [oracle])]
    choices |= {name: given[name] for name in _ONE_COLUMN if name in given}
    choices |= {name: [*choices[name], *given.get(name, ())] for name in _COLUMNS}
    choices["encoder"] = stored.get("encoder")
    return {name: each for name, each in choices.items() if each}, notes


def _usable(given: Mapping[str, Any], choices: Mapping[str, Any], columns: Sequence[str]) -> dict[str, Any]:
    """The options that were given, and the remembered choices that are about these columns."""
    present = set(map(name_key, columns))

    def is_present(name: str) -> bool:
        return name_key(name) in present or present.issuperset(map(name_key, name.split(",")))

    usable = {name: choices[name] for name in _ONE_COLUMN if name in choices and is_present(choices[name])}
    usable |= given
    for name in _COLUMNS:
        usable[name] = list(dict.fromkeys([*filter(is_present, choices.get(name, ())), *given.get(name, ())]))
    return usable


def _is_plain(label: Label) -> bool:
    text = str(label).lower()
    return plain_number(text) == text or text in ("true", "false")


def _unread_before(data: Dataset, settings: Mapping[str, Any], keep: Sequence[str]) -> list[str]:
    """Answers that store no choices say only which columns were read. Any other may have been left out."""
    before, now = set(settings.get("columns", ())), data.schema.columns
    if not before or not before <= {column.key for column in now}:
        return []
    return [column.name for column in now if column.key not in {*before, *map(name_key, keep)}]


def _left_out(names: Sequence[str]) -> str:
    return f"Leaving out {list_names(names)}, as before (--keep makes a column a feature)."


def _other_columns(path: Path, options: ReadOptions, loaded: Loaded) -> pd.DataFrame:
    """The columns that may hold labels, which reading texts or pictures leaves out."""
    if isinstance(loaded.data, Table):
        return loaded.data.frame
    with suppress(LearnmartError):
        if options.text:
            whole = read_file(path, replace(options, text=None)).data
            return whole.frame if isinstance(whole, Table) else pd.DataFrame()
        if loaded.data.kind == "image":
            labels = read_file(path, replace(options, label="label", allow_missing=True)).labels
            return pd.DataFrame({"label": labels} if pd.isna(np.asarray(labels)).any() else {})
    return pd.DataFrame()


def _label_column(frame: pd.DataFrame, options: ReadOptions, classes: Sequence[Label]) -> str | None:
    """The one column that has gaps, and a name or values that mark it as the labels."""
    spoken_for = set(map(name_key, [*options.keep, *options.ignore, options.text, options.id]))
    free = [name for name in frame.columns if name_key(name) not in spoken_for]
    if frame.shape[1] == 1 and free != ["label"]:
        return None
    keys, found = set(map(label_key, classes)), []
    for name in free:
        gaps = (frame[name].isna() | frame[name].isin([""])).mean()
        if name_key(name) in LABEL_NAMES and gaps:
            return str(name)
        if gaps > MOSTLY:
            with suppress(DataError):
                labels = as_labels(frame[name], len(frame), allow_missing=True)
                values = set(map(label_key, classes_of(labels)))
                telling = values <= keys and are_telling(values)
                if telling or (name_key(name) in LIKELY_NAMES and (values <= keys or not keys)):
                    found.append(str(name))
    return found[0] if len(found) == 1 else None
