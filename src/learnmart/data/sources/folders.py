"""Folders of pictures, of text files or of Parquet shards. Subfolders are labels."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from learnmart.data.names import list_names
from learnmart.data.options import ReadOptions
from learnmart.data.pictures import SUFFIXES as PICTURE_SUFFIXES
from learnmart.data.sources.base import (
    MAX_LINE_LENGTH,
    DataFile,
    RawBatch,
    counted,
    in_batches,
    read_lines,
    unreadable,
)
from learnmart.data.sources.parquet import parquet_source
from learnmart.errors import DataError, LimitError

PARQUET_SUFFIXES = (".parquet", ".pq")

_KINDS = dict.fromkeys(PICTURE_SUFFIXES, "image") | dict.fromkeys(
    (".txt", ".text", ".md", ".eml", ""), "text"
)
_NOT_TEXTS = re.compile(r"(readme|licen[cs]e|_success)(\.\w+)?", re.IGNORECASE)
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation", "dev"}


def folder_source(folder: Path, options: ReadOptions) -> DataFile:
    names = sorted(_walk(folder), key=_natural_order)
    kinds: dict[str | None, list[str]] = {"image": [], "text": []}
    for name in names:
        kinds.setdefault(_kind_of(name), []).append(name)
    if len(kinds.get("parquet", ())) > len(kinds["image"]):
        return parquet_source(folder, [folder / name for name in kinds["parquet"]])
    # Pictures often come with a caption each, and with a few notes.
    kind = "image" if 2 * len(kinds["image"]) > len(kinds["text"]) else "text"
    if not kinds[kind]:
        advice = f"Name one of its files, such as {names[0]!r}." if names else "Check the path."
        raise DataError(f"{folder} holds no pictures, text files or Parquet files. {advice}")
    source = files_source(folder, kinds[kind], kind, options)
    if strays := [name for other, found in kinds.items() if other != kind for name in found]:
        source.notes["strays"] = f"Skipped {counted(len(strays), 'other file')}: {list_names(strays, 3)}."
    return source


def files_source(folder: Path, names: list[str], kind: str, options: ReadOptions) -> DataFile:
    """A row for each of these files, which are named from `folder`."""
    source = DataFile(folder, roles={kind: kind, "id": "path"})
    subfolders = [name.split("/")[:-1] for name in names]
    tops = {parts[0].lower() for parts in subfolders if parts}
    depth = int(tops <= _SPLITS and any(len(parts) > 1 for parts in subfolders))
    labels = [parts[depth] if len(parts) > depth else None for parts in subfolders]
    if any(labels):
        source.roles["label"] = "label"

    def content(name: str) -> str:
        return _read_text(source, folder / name, options.encoding) if kind == "text" else name

    def batches() -> Iterator[RawBatch]:
        rows = zip(map(content, names), names, labels, strict=True)
        for batch in in_batches(rows, lambda row: len(row[0])):
            contents, paths, classes = zip(*batch, strict=True)
            columns = {"path": pa.array([_printable(path) for path in paths])}
            columns[kind] = pa.array(contents) if kind == "text" else columns["path"]
            if "label" in source.roles:
                columns["label"] = pa.array([label and _printable(label) for label in classes], pa.string())
            yield RawBatch(columns, paths)

    source.batches = batches
    return source


def _walk(folder: Path) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise unreadable(Path(error.filename), error)

    visited = set()
    for parent, subfolders, files in os.walk(folder, onerror=refuse, followlinks=True):
        visited.add(os.path.realpath(parent))
        here = Path(parent)
        subfolders[:] = [
            name
            for name in subfolders
            if not name.startswith((".", "__")) and os.path.realpath(here / name) not in visited
        ]
        prefix = "".join(f"{part}/" for part in here.relative_to(folder).parts)
        yield from (prefix + name for name in files if not name.startswith("."))


def _kind_of(name: str) -> str | None:
    path = Path(name)
    suffix = path.suffix.lower()
    return (
        "parquet"
        if suffix in PARQUET_SUFFIXES
        else None
        if _NOT_TEXTS.fullmatch(path.name)
        else _KINDS.get(suffix)
    )


def _natural_order(name: str) -> tuple[str, str]:
    """Sorts `2.png` before `10.png`, as file managers do."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()), name


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode()


def _read_text(source: DataFile, path: Path, encoding: str | None) -> str:
    if not path.is_file():
        raise DataError(f"{path} is not a file that can be read. Remove it.")
    if path.stat().st_size > MAX_LINE_LENGTH:
        raise LimitError(f"{path} is over {MAX_LINE_LENGTH // 10**6} MB, too long for one text. Split it.")
    return "".join(read_lines(source, encoding, path))
