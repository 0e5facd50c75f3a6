"""What the options change in a source's batches, before their columns are looked at."""

import json
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from learnmart.data.columns import column_key
from learnmart.data.flags import sets_of_flags
from learnmart.data.inference.notations import POINT, native_notations
from learnmart.data.inference.roles import label_name
from learnmart.data.names import counted, list_names, place_names
from learnmart.data.options import ReadOptions
from learnmart.data.sources.base import DataFile, RawBatch, check_lengths
from learnmart.errors import DataError

NUMERIC_MARK = re.compile(r"-?(\d+(\.\d+)?|inf)", re.ASCII)
_LISTS = (pa.ListArray, pa.LargeListArray, pa.FixedSizeListArray)


def adjusted_batches(source: DataFile, options: ReadOptions) -> Iterator[RawBatch]:
    """The batches with one label in each row, less the rows that the file itself leaves unlabelled."""
    originals = {column_key(new): column_key(old) for old, new in options.rename.items()}
    kept = skipped = 0
    for batch in _renamed(source, options):
        key = column_key(label_name(source, options) or "")
        if options.task == "multilabel":
            batch = _with_lists_as_text(batch, label_name(source, options) or "")
        if name := next((name for name in batch.columns if column_key(name) == key), None):
            labels = _out_of_lists(source, batch, name)
            batch = RawBatch(batch.columns | {name: labels}, batch.places)
            on_purpose = originals.get(key, key) in source.partly_labelled
            if labels.null_count and on_purpose and not options.allow_missing:
                skipped += labels.null_count
                rows = np.flatnonzero(labels.is_valid()).tolist()
                columns = {name: values.filter(labels.is_valid()) for name, values in batch.columns.items()}
                batch = RawBatch(columns, [batch.places[row] for row in rows])
        kept += len(batch.places)
        if batch.places:
            yield batch
    if skipped and not kept:
        raise DataError(f"No row of {source.path} has a label: all are -1. Give a split that has labels.")
    if skipped:
        source.notes["unlabelled"] = f"Skipped {counted(skipped, 'row')} with no label (-1)."


def _renamed(source: DataFile, options: ReadOptions) -> Iterator[RawBatch]:
    """The source's batches after `rename`, and with null for stored numbers that mark a gap."""
    renames = {column_key(old): new for old, new in options.rename.items()}
    marks = pa.array([float(mark) for mark in options.missing if NUMERIC_MARK.fullmatch(mark)], pa.float64())
    seen: dict[str, str] = {}
    for batch in source.batches():
        names = tuple(renames.get(column_key(name), name) for name in batch.columns)
        place_names(names)
        for name, values in batch.columns.items():
            check_lengths(source.path, name, values)
        if renames:
            seen |= {column_key(name): name for name in batch.columns}
        columns = (_without(marks, values) for values in batch.columns.values())
        yield RawBatch(dict(zip(names, columns, strict=True)), batch.places)
    if seen and (absent := [old for old in options.rename if column_key(old) not in seen]):
        present = list_names(list(seen.values()), 20)
        raise DataError(f"{source.path} has no column {absent[0]!r} for --rename. It has {present}.")


def _without(marks: pa.Array, values: pa.Array) -> pa.Array:
    if not len(marks) or POINT not in native_notations(values.type):
        return values
    return pc.if_else(
        pc.is_in(values.cast(pa.float64(), safe=False), marks), pa.scalar(None, values.type), values
    )


def _with_lists_as_text(batch: RawBatch, label: str) -> RawBatch:
    """Stored lists, or the columns of flags that `label` lists, as one column of JSON."""
    names = {column_key(name): name for name in batch.columns}
    used = [
        names.get(column_key(part)) for part in ([label] if column_key(label) in names else label.split(","))
    ]
    cells = {name: batch.columns[name].to_pylist() for name in used if name}
    if len(cells) > 1 and None not in used:
        lists = sets_of_flags(pd.DataFrame(cells)).tolist()
    elif len(used) == 1 and used[0] and isinstance(batch.columns[used[0]], _LISTS):
        label, lists = used[0], cells[used[0]]
    else:
        return batch
    written = pa.array(
        [None if each is None else json.dumps(each, ensure_ascii=False, default=str) for each in lists],
        pa.string(),
    )
    others = {name: values for name, values in batch.columns.items() if name not in cells}
    return RawBatch(others | {label: written}, batch.places)


def _out_of_lists(source: DataFile, batch: RawBatch, name: str) -> pa.Array:
    """Annotation tools save even one label as a list. An empty list is a gap."""
    labels = batch.columns[name]
    if not isinstance(labels, _LISTS):
        return labels
    lengths = labels.value_lengths().fill_null(0).to_numpy()
    if len(several := np.flatnonzero(lengths > 1)):
        raise DataError(
            f"{source.path}: {source.locate(batch.places[several[0]])} has several labels in column "
            f"{name!r}, and a model predicts one. Keep one label in each row, or add --task multilabel."
        )
    return labels.flatten().take(pa.array(lengths.cumsum() - 1, mask=lengths == 0))
