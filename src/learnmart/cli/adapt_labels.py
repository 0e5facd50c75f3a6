"""Reads the data of `learnmart adapt`, with the labels that it already has."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from learnmart.cli.common import note
from learnmart.cli.reading import Reading, read
from learnmart.data.dataset import Table
from learnmart.data.labels import as_labels, classes_of
from learnmart.data.reading import Loaded, ReadOptions, read_file
from learnmart.data.schema import Label, label_key, name_key
from learnmart.errors import DataError, LearnmartError

SURE_NAMES, LIKELY_NAMES = ("label", "labels"), ("class", "target", "answer", "category")
MOSTLY = 0.5
"""A column by another name than "label" must have more gaps than this, or it is taken for a feature."""
_FLAGS = {"yes", "no", "y", "n", "true", "false", "0", "1"}


def read_with_labels(
    path: Path, reading: Reading, oracle: str | None, label: str | None, classes: Sequence[Label]
) -> tuple[Loaded, Any]:
    """The rows with the oracle's column as their labels, and the labels known at the start."""
    if oracle and label:
        known = read(path, reading, label=label, allow_missing=True, ignore=(oracle,))
        return read(path, reading, label=oracle, allow_missing=True, ignore=(label,)), known.labels
    if oracle or label:
        loaded = read(path, reading, label=oracle or label, allow_missing=True)
        return loaded, loaded.labels if label else None
    loaded = read_file(path, ReadOptions(**reading))
    if (found := _label_column(_other_columns(path, reading, loaded), reading, classes)) is None:
        for line in loaded.notes:
            note(line)
        return loaded, None
    loaded = read(path, reading, label=found, allow_missing=True)
    if count := int(pd.notna(np.asarray(loaded.labels)).sum()):
        note(f"Starting from the {count:,} labels in the column {found!r} (--keep makes it a feature).")
    return loaded, loaded.labels


def _other_columns(path: Path, reading: Reading, loaded: Loaded) -> pd.DataFrame:
    """The columns that may hold labels, which reading texts or pictures leaves out."""
    if isinstance(loaded.data, Table):
        return loaded.data.frame
    with suppress(LearnmartError):
        if "text" in reading:
            whole = read_file(path, replace(ReadOptions(**reading), text=None)).data
            return whole.frame if isinstance(whole, Table) else pd.DataFrame()
        if loaded.data.kind == "image":
            labels = read_file(path, ReadOptions(**reading, label="label", allow_missing=True)).labels
            return pd.DataFrame({"label": labels} if pd.isna(np.asarray(labels)).any() else {})
    return pd.DataFrame()


def _label_column(frame: pd.DataFrame, reading: Reading, classes: Sequence[Label]) -> str | None:
    """The one column that has gaps, and a name or values that mark it as the labels."""
    spoken_for = [
        *reading.get("keep", ()),
        *reading.get("ignore", ()),
        reading.get("text"),
        reading.get("id"),
    ]
    free = [name for name in frame.columns if name_key(name) not in map(name_key, spoken_for)]
    keys, found = set(map(label_key, classes)), []
    for name in free if frame.shape[1] > 1 or free == ["label"] else ():
        gaps = (frame[name].isna() | frame[name].isin([""])).mean()
        if name_key(name) in SURE_NAMES:
            if gaps:
                return str(name)
            note(f"The column {name!r} has no gaps, so it is a feature. If it holds labels, add --label.")
        elif gaps > MOSTLY:
            with suppress(DataError):
                values = set(
                    map(label_key, classes_of(as_labels(frame[name], len(frame), allow_missing=True)))
                )
                # Many a feature is a flag with gaps, so such values say nothing.
                telling = values <= keys and bool(values - _FLAGS)
                if telling or (name_key(name) in LIKELY_NAMES and (values <= keys or not keys)):
                    found.append(str(name))
    if len(found) > 1:
        note(f"{' and '.join(map(repr, found))} may hold labels. They are features unless --label names one.")
    return found[0] if len(found) == 1 else None
