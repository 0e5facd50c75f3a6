"""Folders of pictures, of documents or of Parquet shards. Subfolders are labels."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa

from learnmart.data import archives
from learnmart.data.columns import column_key
from learnmart.data.names import counted, list_names
from learnmart.data.options import ReadOptions
from learnmart.data.pictures import SUFFIXES as PICTURE_SUFFIXES
from learnmart.data.sources import documents
from learnmart.data.sources.base import DataFile, RawBatch, as_cells, in_batches, unreadable
from learnmart.data.sources.metadata import Details, is_metadata, read_details
from learnmart.data.sources.parquet import parquet_source
from learnmart.data.sources.subfolders import sort_subfolders
from learnmart.data.text import clean_text
from learnmart.errors import DataError, UsageError

PARQUET_SUFFIXES = (".parquet", ".pq")

_KINDS = dict.fromkeys(PICTURE_SUFFIXES, "image") | dict.fromkeys(
    (".txt", ".text", ".md", "", *documents.SUFFIXES), "text"
)
_NOT_TEXTS = re.compile(r"(readme|licen[cs]e|_success|table_of_contents)(\.\w+)?", re.IGNORECASE)
_HIDDEN = re.compile(r"(^|/)(\.|~\$|(__[^/]*|_temporary|@eaDir|\$RECYCLE\.BIN)/)")
"""What programs leave among the data: locks, unfinished output, thumbnails and deleted files."""
_TABLE_LOGS = ("_delta_log/*", "metadata/*.metadata.json", ".hoodie/*")
_LABEL_NAMES = ("label", "labels", "class")
_OUTLINES = {"masks", "labels", "annotations"}


def files_in(folder: Path) -> list[str]:
    """The paths of the visible files under a folder, which may be an archive or lie in one."""
    names = _walk(folder) if archives.archive_of(folder) is None else archives.members(folder)
    return sorted((name for name in names if not _HIDDEN.search(name)), key=_natural_order)


def is_about_the_data(name: str) -> bool:
    """Whether this is a file such as a README or a licence."""
    return _NOT_TEXTS.fullmatch(Path(name).name) is not None


def folder_source(folder: Path, options: ReadOptions, open_table: Callable[[Path], DataFile]) -> DataFile:
    names = files_in(folder)
    kinds: dict[str | None, list[str]] = {"image": [], "text": []}
    for name in names:
        kinds.setdefault(_kind_of(name), []).append(name)
    if len(kinds.get("parquet", ())) > len(kinds["image"]):
        return parquet_source(folder, _shards(folder, names, kinds["parquet"]))
    # Pictures often come with a caption each, and with a few notes.
    kind = "image" if 2 * len(kinds["image"]) > len(kinds["text"]) else "text"
    if not kinds[kind]:
        first = next((name for name in names if not is_about_the_data(name)), None)
        advice = f"Join its files into one, or name one, such as {first!r}." if first else "Check the path."
        raise DataError(f"{folder} holds no pictures, documents or Parquet files. {advice}")
    # A table can only add labels and groups, so a fault in it stops nothing else.
    tables = list(filter(is_metadata, names)) if options.labelled or options.label or options.group else []
    source = files_source(
        folder, kinds[kind], kind, options, read_details(folder, tables, kinds[kind], open_table)
    )
    others = (name for other, found in kinds.items() if other != kind for name in found)
    if strays := [name for name in others if not is_metadata(name)]:
        source.notes["strays"] = f"Skipped {counted(len(strays), 'other file')}: {list_names(strays, 3)}."
    return source


def files_source(
    folder: Path, names: list[str], kind: str, options: ReadOptions, details: Details
) -> DataFile:
    """A row for each of these files, which are named from `folder`."""
    source = DataFile(folder, roles={kind: kind, "id": "path"})
    subfolders = sort_subfolders(names)
    named = {label.lower() for label in subfolders.classes.values()}
    if kind == "image" and "images" in named and named & _OUTLINES:
        raise DataError(
            f"{folder} has {list_names(sorted(named & _OUTLINES))} beside its images, as for segmentation, "
            "and those are no classes. Name a folder that holds only the pictures."
        )
    # Mail programs export a mailbox, or a folder of its name, for each label.
    mailboxes = {name: Path(name).name for name in names if name.lower().endswith(documents.MAILBOXES)}
    classes = {name: each.removesuffix(".mbox") for name, each in (mailboxes | subfolders.classes).items()}
    details = _choose_labels(source, details, classes, options)
    if (options.labelled or options.label) and not options.allow_missing and source.label:
        labelled = {subfolders.splits.get(name) for name in details[source.label]}
        if bare := set(filter(None, set(subfolders.splits.values()) - labelled)):
            names = [name for name in names if subfolders.splits.get(name) not in bare]
            source.notes["unlabelled"] = f"Skipped {list_names(sorted(bare))}, where no file has a label."
    if len(splits := sorted({subfolders.splits.get(name, "") for name in names} - {""})) > 1:
        source.notes["splits"] = f"Joined the splits {list_names(splits)}; to use one, name its folder."
        source.split_at = lambda place: subfolders.splits.get(
            place, subfolders.splits.get(place.split("#")[0], "")
        )

    def batches() -> Iterator[RawBatch]:
        rows = (
            documents.read_texts(source, names, options)
            if kind == "text"
            else zip(names, names, names, strict=True)
        )
        for batch in in_batches(rows, lambda row: len(row[0])):
            contents, places, files = zip(*batch, strict=True)
            columns = {name: as_cells([cells.get(file) for file in files]) for name, cells in details.items()}
            columns["path"] = pa.array([clean_text(place) for place in places])
            columns[kind] = pa.array(contents) if kind == "text" else columns["path"]
            yield RawBatch(columns, places)

    source.batches = batches
    return source


def _shards(folder: Path, names: list[str], shards: list[str]) -> list[Path]:
    """As Spark and pyarrow do, this leaves out `_tmp/` and the like."""
    # The folder may be one partition of such a table, or hold it deeper down.
    around = {parent for name in shards for parent in (folder / name).absolute().parents}
    on_disk = (file for parent in around for log in _TABLE_LOGS for file in parent.glob(log))
    if any(on_disk) or any(Path(name).match(log) for name in names for log in _TABLE_LOGS):
        raise DataError(
            f"{folder} is a Delta, Iceberg or Hudi table, whose folder also keeps rows that were deleted or "
            "replaced. Export the table as plain Parquet."
        )
    return [folder / name for name in shards if not re.search(r"(^|/)_[^/=]*(/|$)", name)]


def _choose_labels(
    source: DataFile, details: Details, classes: dict[str, str], options: ReadOptions
) -> Details:
    """Set the source's label, from a table or else the subfolders, and give the columns that are needed."""
    columns = {column_key(name): name for name in details if column_key(name) not in source.roles.values()}
    wanted = [column_key(options.label)] if options.label else _LABEL_NAMES
    source.label = next((columns[key] for key in wanted if key in columns), None)
    group = columns.get(column_key(options.group or ""))
    needed = {name: details[name] for name in (source.label, group) if name}
    offered = list_names(list(columns.values()), 20)
    if source.label:
        source.notes["labels"] = f"Took the labels from column {source.label!r} of the metadata (--label)."
    elif classes and not (columns and options.label and wanted != ["label"]):
        source.label = source.roles["label"] = "label"
        needed["label"] = classes
        if columns:
            source.notes["labels"] = f"Took the subfolders as labels; the metadata has {offered} (--label)."
    elif columns:
        raise UsageError(f"Say which column holds the labels with --label. The metadata has {offered}.")
    return needed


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
            if not _HIDDEN.search(f"{name}/") and os.path.realpath(here / name) not in visited
        ]
        prefix = "".join(f"{part}/" for part in here.relative_to(folder).parts)
        yield from (prefix + name for name in files)


def _kind_of(name: str) -> str | None:
    suffix = Path(name).suffix.lower()
    if suffix in PARQUET_SUFFIXES:
        return "parquet"
    return None if is_about_the_data(name) else _KINDS.get(suffix)


def _natural_order(name: str) -> tuple[str, str]:
    """Sorts `2.png` before `10.png`, as file managers do."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()), name
