"""The records in one JSON document, in any layout that pandas' `to_json` writes."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from learnmart.data.columns import column_key, spell
from learnmart.data.names import list_names, place_names
from learnmart.data.options import ReadOptions
from learnmart.data.sources.base import DataFile
from learnmart.data.sources.grid import UNNAMED, known_names
from learnmart.data.sources.subfolders import split_named_in
from learnmart.errors import DataError

_INDEX = f"{UNNAMED}0"


def records_in(source: DataFile, document: Any, options: ReadOptions) -> Iterable[Any]:
    if isinstance(document, list):
        return _from_lists(source, document, options) if _all(list, document) else document
    if not isinstance(document, dict):
        return [document]
    if isinstance(document.get("columns"), list) and _all(list, document.get("data")):
        rows = _named(source, document["columns"], document["data"])
        index = document.get("index")
        return (
            _indexed(index, rows) if isinstance(index, list) and len(index) == len(document["data"]) else rows
        )
    if isinstance(schema := document.get("schema"), dict) and _all(dict, document.get("data")):
        if schema.get("primaryKey") != ["index"]:
            return list(document["data"])
        return _indexed([row.pop("index", None) for row in document["data"]], document["data"])
    if splits := _splits_in(document, options):
        return _from_splits(source, splits, options)
    if _all(dict, parts := list(document.values())) and (table := _from_nested(source, document, options)):
        return table
    if len(lists := [name for name, value in document.items() if _all(dict, value)]) > 1:
        raise DataError(
            f"{source.path} holds several lists of records: {list_names(lists)}. Save one by itself."
        )
    if lists:
        source.notes["layout"] = f"Read the records under {lists[0]!r}."
        return document[lists[0]]
    if _all(list, parts) and len(set(map(len, parts))) == 1:
        return _named(source, list(document), zip(*parts, strict=True))
    return [document]


def _all(kind: Any, values: Any) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(value, kind) for value in values)


def _splits_in(document: dict[str, Any], options: ReadOptions) -> dict[str, Any]:
    """The document's rows by split, if it is made of splits. Each is a list, or an object of columns."""
    parts = {name: part for name, part in document.items() if part and isinstance(part, list | dict)}
    if len(parts) == 1 and isinstance(inner := next(iter(parts.values())), dict):  # as under "data"
        return _splits_in(inner, options) if len(inner) > 1 else {}
    named = all(split_named_in(name) and column_key(name) not in known_names(options) for name in parts)
    # Lists of plain values may as well be columns, such as `test_score`.
    nested = any(
        _all(dict | list, [*part.values()] if isinstance(part, dict) else part) for part in parts.values()
    )
    return parts if named and nested else {}


def _from_splits(source: DataFile, splits: dict[str, Any], options: ReadOptions) -> list[Any]:
    splits = {
        name: part if isinstance(part, list) else list(records_in(source, part, options))
        for name, part in splits.items()
    }
    names = [name for name, rows in splits.items() for _ in rows]
    if len(splits) > 1:
        source.split_at = lambda record: names[record - 1]
        source.notes["splits"] = f"Joined the splits {list_names(list(splits))}."
    rows = [row for held in splits.values() for row in held]
    if not _all(list, rows):
        return rows
    header = list(map(str, range(len(rows[0]))))
    if all(len(row) == 2 for row in rows):  # the labels are the ones that repeat
        firsts, seconds = (set(map(str, cells)) for cells in zip(*rows, strict=True))
        header = ["label", "text"] if len(firsts) < len(seconds) else ["text", "label"]
    source.notes["layout"] = f"The columns have no names, so they are called {list_names(header)}."
    return list(_named(source, header, rows))


def _from_lists(source: DataFile, rows: list[list[Any]], options: ReadOptions) -> Iterator[dict[str, Any]]:
    named = not known_names(options).isdisjoint(column_key(spell(cell)) for cell in rows[0])
    detected = _all(str, rows[0]) and len(rows) > 1 and (named or not _all(str, rows[1]))
    header = int(detected) if options.header_row is None else min(options.header_row, len(rows))
    if not header:
        source.notes["layout"] = "The columns have no names, so they are numbered from 0 (--header-row)."
    return _named(source, rows[header - 1] if header else range(len(rows[0])), rows[header:])


def _named(source: DataFile, header: Iterable[Any], rows: Iterable[Any]) -> Iterator[dict[str, Any]]:
    place_names(names := tuple(map(spell, header)))
    for number, row in enumerate(rows, 1):
        if len(row) != len(names):
            raise DataError(
                f"{source.path}: record {number:,} has {len(row):,} values for {len(names):,} columns. "
                "Mend it."
            )
        yield dict(zip(names, row, strict=True))


def _indexed(index: list[Any], rows: Iterable[dict[str, Any]]) -> Iterable[dict[str, Any]]:
    """An index that says more than the rows' order becomes their id."""
    if list(map(spell, index)) == list(map(str, range(len(index)))):
        return rows
    return ({_INDEX: spell(key)} | row for key, row in zip(index, rows, strict=True))


def _from_nested(
    source: DataFile, document: dict[str, dict[str, Any]], options: ReadOptions
) -> Iterable[dict[str, Any]] | None:
    """Objects in an object are columns of rows, or rows of columns; or else one record, which gives None."""
    rows: dict[str, dict[str, Any]] = {}
    for name, part in document.items():
        for key, value in part.items():
            rows.setdefault(key, {})[name] = value
    if len(document) > 1 and max(map(len, rows.values()), default=0) < 2 and not _numbered(document):
        return None
    known = known_names(options)
    for are_columns in (
        lambda parts: not known.isdisjoint(map(column_key, parts)),
        lambda parts: not _numbered(parts),
        lambda parts: all(map(_of_one_type, parts.values())),
    ):
        if are_columns(document) != are_columns(rows):
            rows = rows if are_columns(document) else document
            return _indexed(list(rows), rows.values())
    if _numbered(document) and len(rows) > len(document):  # pandas' default layout, of a table with no names
        source.notes["layout"] = "Took the outer keys as the columns, and the inner ones as the rows."
        return _indexed(list(rows), rows.values())
    if len(document) == 1 or len(rows) < 2:
        return None
    raise DataError(
        f"{source.path}: either {list_names(list(document), 2)} or {list_names(list(rows), 2)} could be the "
        "columns. Name one with --label or --keep, or save the table with orient='records'."
    )


def _numbered(keys: Collection[str]) -> bool:
    return all(map(str.isdecimal, keys))


def _of_one_type(part: dict[str, Any]) -> bool:
    return len({float if type(value) is int else type(value) for value in part.values()} - {type(None)}) < 2
