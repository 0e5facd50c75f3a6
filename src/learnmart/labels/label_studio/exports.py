"""The replies in Label Studio's exports: JSON, JSON-MIN, CSV and TSV."""

import json
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from learnmart.data.archives import format_suffix, is_file
from learnmart.data.columns import spell
from learnmart.data.names import list_names
from learnmart.data.options import ReadOptions
from learnmart.data.sources.base import read_lines
from learnmart.data.sources.opening import open_source
from learnmart.data.tasks import Task
from learnmart.errors import DataError, LearnmartWarning
from learnmart.labels.importing import NUMBERED
from learnmart.labels.label_studio.tasks import DOLLAR, SUGGESTED
from learnmart.labels.records import Reply
from learnmart.labels.sheets import ANSWER, QUESTION
from learnmart.storage import PathLike

Fields = Mapping[str, Any]
_READ = (QUESTION, ANSWER, SUGGESTED, "annotator", "annotation_id", "created_at", "updated_at")


def read_export(path: PathLike, task: Task) -> list[Reply] | None:
    """One reply for each annotation; None if the file is no export. Tasks that nobody did stay out."""
    if (records := _records(Path(path))) is None:
        return None
    try:
        replies = [reply for record in records for reply in _replies(record, task)]
    except DataError as error:
        raise DataError(f"{path}: {error}") from error
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise DataError(
            f"{path} is not as Label Studio exports it. Export it again, as JSON or CSV."
        ) from error
    ours = [reply for reply in replies if reply.code]
    if not ours:
        cause = "no annotation of a question from learnmart" if replies else "no annotations"
        raise DataError(f"{path} holds {cause}. Label the tasks in Label Studio, and give its export.")
    if foreign := len(replies) - len(ours):
        message = f"Left out {foreign:,} annotations in {path}, whose tasks are not questions from learnmart."
        warnings.warn(message, LearnmartWarning, stacklevel=4)
    # Where the budget cannot take all, every row's first answer goes before any second opinion.
    turns: dict[str, int] = {}
    placed = []
    for reply in sorted(ours, key=lambda reply: reply.at.timestamp() if reply.at else 0):
        turns[reply.code] = turns.get(reply.code, 0) + (reply.label is not None)
        placed.append((turns[reply.code], reply))
    return [reply for _, reply in sorted(placed, key=lambda pair: pair[0])]


def _records(path: Path) -> list[Fields] | None:
    if format_suffix(path) == ".json" and is_file(path):
        try:
            document = json.loads("".join(read_lines(path, None, longest=2**31)))
        except (ValueError, RecursionError):
            return None  # the reader of sheets names the fault, if it is not JSON lines
        listed = document if isinstance(document, list) else [document]
        known = (
            isinstance(each, dict) and (isinstance(each.get("data"), dict) or _is_flat(each))
            for each in listed
        )
        return listed if all(known) else None
    records: list[Fields] = []
    for batch in open_source(path, ReadOptions()).batches():
        if not _is_flat(batch.columns):
            return None
        columns = {name: cells.to_pylist() for name, cells in batch.columns.items() if name in _READ}
        records += [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    return records or None


def _is_flat(names: Mapping[str, object]) -> bool:
    return {"annotation_id", "lead_time", SUGGESTED} <= names.keys()


def _replies(record: Fields, task: Task) -> Iterator[Reply]:
    nested = isinstance(record.get("data"), dict)
    fields = record["data"] if nested else record
    code = str(fields.get(QUESTION) or "")
    suggested = str(fields.get(SUGGESTED)).lower() in ("true", "1", "1.0")
    for annotation in (record.get("annotations") or ()) if nested else [record]:
        skip = bool(annotation.get("was_cancelled") or annotation.get("skipped"))
        value = (
            _result(annotation, ours=bool(code) and not skip) if nested else _cell(record.get(ANSWER), task)
        )
        label = None if skip or not code else _label(value, code, task)
        if skip or label is not None or (value and not code):
            by, at = annotation.get("completed_by" if nested else "annotator"), _time(annotation)
            number = spell(annotation.get("id" if nested else "annotation_id") or "")
            yield Reply(code, label, _name(by), at, suggested, skip, number)


def _result(annotation: Fields, *, ours: bool) -> Any:
    """The value of our control, or else of the only one that could be it under another name."""
    given = annotation.get("result") or ()
    results = [each for each in given if each.get("type") in ("choices", "taxonomy", "number")]
    named = [each for each in results if each.get("from_name") == ANSWER]
    if not named and len(results) == 1:
        named = results
    if ours and given and not named:
        controls = list_names([f"{each.get('type')} {each.get('from_name')}" for each in given])
        raise DataError(
            f"An annotation holds {controls}. Use one Choices, Taxonomy or Number named {ANSWER!r}."
        )
    return [each["value"] for each in named]


def _cell(cell: Any, task: Task) -> Any:
    """A flat export has one class as it is, and anything else as JSON."""
    starts = ('{"choices"', '[{"number"', '[{"taxonomy"') if task.has_classes else "[{"
    if isinstance(cell, str) and cell.startswith(starts):
        return json.loads(cell)
    return cell


def _label(value: Any, code: str, task: Task) -> Any:
    found: list[Any] = []
    for each in value if isinstance(value, list) else [value]:
        if not isinstance(each, dict):
            found.append(each)
        elif "taxonomy" in each:
            found += [branch[-1] for branch in each["taxonomy"]]
        else:
            found += each.get("choices", [each.get("number")])
    found = [
        each.replace(DOLLAR, "$") if isinstance(each, str) else each
        for each in found
        if each not in (None, "")
    ]
    if task.independent:
        return found or None
    if len(found) > 1:
        raise DataError(
            f"Question {code[:40]} has several classes in one annotation. Keep one, and export again."
        )
    return found[0] if found else None


def _name(who: Any) -> str | None:
    """Label Studio's usual exports give a person's number, and its snapshots their address."""
    if isinstance(who, dict):
        who = who.get("email") or who.get("id")
    name = "" if who is None else spell(who).strip()
    return NUMBERED + name if name.isdecimal() else name or None


def _time(annotation: Fields) -> datetime | None:
    # A spreadsheet may have rewritten the time, which is no reason to lose the answer.
    with suppress(ValueError):
        time = datetime.fromisoformat(str(annotation.get("updated_at") or annotation.get("created_at")))
        return time if time.tzinfo else time.replace(tzinfo=UTC)
    return None
