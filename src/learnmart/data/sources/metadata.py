"""Tables such as `metadata.csv`, which lie among a folder's files and give their labels."""

import posixpath
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import pandas as pd

from learnmart.data.columns import column_key, spell
from learnmart.data.flags import sets_of_flags
from learnmart.data.names import list_names
from learnmart.data.sources.base import DataFile
from learnmart.errors import DataError

Details = dict[str, dict[str, Any]]
"""By column, then by file name."""

_TABLES = re.compile(r"(metadata|labels|_classes)\.(csv|tsv|jsonl|parquet)", re.IGNORECASE)
_FILE_COLUMNS = ("file name", "filename", "file", "path", "image", "id")


def is_metadata(name: str) -> bool:
    return _TABLES.fullmatch(posixpath.basename(name)) is not None


def read_details(
    folder: Path, tables: list[str], files: Collection[str], open_table: Callable[[Path], DataFile]
) -> Details:
    """What the tables say of the files. A table names a file from its own folder, or by its name alone."""
    details: Details = {}
    for table in tables:
        known = _ways_to_name(files, posixpath.dirname(table))
        source, listed = open_table(folder / table), set()
        for batch in source.batches():
            keys = sorted(batch.keyed, key=lambda key: key not in _FILE_COLUMNS)
            key = next((key for key in keys if _written(batch.keyed[key][0].as_py()) in known), keys[0])
            names = []
            for place, cell in zip(batch.places, batch.keyed[key].to_pylist(), strict=True):
                if (name := known.get(_written(cell))) is None or name in listed:
                    fault = "twice" if name else f"but {source.path.parent} has no one file of that name"
                    raise DataError(
                        f"{source.path}: {source.locate(place)} lists {list_names([cell])} {fault}. "
                        "Give each file one row, with its path in a column 'file_name'."
                    )
                listed.add(name)
                names.append(name)
            columns = {
                name: each.to_pylist() for name, each in batch.columns.items() if column_key(name) != key
            }
            if Path(table).stem == "_classes":
                columns = {
                    "label": [
                        None if each is None else list(each) for each in sets_of_flags(pd.DataFrame(columns))
                    ]
                }
            for column, cells in columns.items():
                details.setdefault(column, {}).update(zip(names, cells, strict=True))
    return details


def _written(cell: Any) -> str:
    return posixpath.normpath(spell(cell).strip().replace("\\", "/"))


def _ways_to_name(files: Collection[str], parent: str) -> dict[str, str | None]:
    """None stands for a short name that several files share."""
    prefix = f"{parent}/" if parent else ""
    inside = {name.removeprefix(prefix): name for name in files if name.startswith(prefix)}
    short: dict[str, str | None] = {}
    for path, name in inside.items():
        base = posixpath.basename(path)
        for way in {base, posixpath.splitext(base)[0]}:
            short[way] = None if way in short else name
    return {**short, **inside}
