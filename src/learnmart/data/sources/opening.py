"""Chooses the source for a path."""

from pathlib import Path

from learnmart.data import archives
from learnmart.data.names import list_names
from learnmart.data.options import ReadOptions
from learnmart.data.pictures import is_picture_path
from learnmart.data.schema import name_key
from learnmart.data.sources import documents
from learnmart.data.sources.arff import arff_source, starts_like_arff
from learnmart.data.sources.base import DataFile, unreadable
from learnmart.data.sources.delimited import delimited_source, head_lines
from learnmart.data.sources.dialects import detect_dialect, head_rows
from learnmart.data.sources.folders import (
    PARQUET_SUFFIXES,
    files_in,
    files_source,
    folder_source,
    is_about_the_data,
)
from learnmart.data.sources.grid import has_header_over_numbers
from learnmart.data.sources.json_lines import json_source
from learnmart.data.sources.lines import has_fasttext_labels, lines_source
from learnmart.data.sources.metadata import is_metadata
from learnmart.data.sources.parquet import parquet_source
from learnmart.data.sources.quoting import SPACES
from learnmart.data.sources.workbook import workbook_source
from learnmart.errors import DataError

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_ARCHIVES = (".zip", ".tar", ".tgz", ".7z", ".rar", ".zst")
_TABLES = (".csv", ".tsv", ".data", ".dat", ".arff", ".json", ".jsonl", ".ndjson", ".xlsx", ".xlsm", ".xls")


def open_source(path: Path, options: ReadOptions) -> DataFile:
    try:
        if archives.archive_of(path) and not archives.is_file(path):
            return _archive_source(path, options)
        if path.is_dir():
            return _folder_source(path, options)
        if not archives.is_file(path):
            if path.exists():
                raise DataError(f"{path} is a pipe or device, which cannot be read twice. Save it to a file.")
            raise DataError(f"There is no file or folder {path}. Check the path.")
        archives.check_expansion(path)
        with archives.open_bytes(path) as stream:
            start = stream.read(4)
    except archives.UNREADABLE as error:
        raise unreadable(path, error) from error
    if not start:
        raise DataError(f"{path} is empty. Give a file that has rows.")
    suffix = archives.format_suffix(path)
    if is_picture_path(path):
        return files_source(path.parent, [path.name], "image", options, {})
    if suffix in documents.SUFFIXES:
        return files_source(path.parent, [path.name], "text", options, {})
    if suffix in PARQUET_SUFFIXES or (start == b"PAR1" and suffix not in (".csv", ".tsv", ".txt")):
        return parquet_source(path, [path])
    if suffix in _OTHER_ARCHIVES:
        raise DataError(f"{path} is an archive that learnmart does not open. Unpack it first.")
    if start in _WORKBOOK_STARTS and suffix in (".ods", ".xlsb", ".numbers", ".lw", ".npz"):
        raise DataError(
            f"{path} is not in a format for data. Give CSV, xlsx, Parquet, JSON Lines or a folder."
        )
    if start in _WORKBOOK_STARTS or suffix in (".xlsx", ".xlsm"):
        return workbook_source(path, options)
    if suffix in (".jsonl", ".ndjson", ".json"):
        return json_source(path, options)
    return _text_source(path, options)


def _folder_source(folder: Path, options: ReadOptions) -> DataFile:
    for_tables = ReadOptions(label=options.label, id="file_name", encoding=options.encoding)
    return folder_source(folder, options, lambda table: open_source(table, for_tables))


def _archive_source(folder: Path, options: ReadOptions) -> DataFile:
    """The one file of data in a zip archive, or else the archive as a folder."""
    names = [name for name in files_in(folder) if not is_about_the_data(name)]
    if not names:
        raise DataError(f"There is no data in {folder}. Check the path.")
    if len(names) == 1:
        return open_source(folder / names[0], options)
    tables = [
        name for name in names if archives.format_suffix(Path(name)) in _TABLES and not is_metadata(name)
    ]
    if tables:  # otherwise Parquet files are shards
        tables = sorted(tables + [name for name in names if name.lower().endswith(PARQUET_SUFFIXES)])
    # A table often comes with a few pages about it, while a folder of texts or pictures has many files.
    if not tables or len(names) > 10 * len(tables):
        return _folder_source(folder, options)
    if len(tables) > 1 or any(map(is_picture_path, names)):
        raise DataError(f"{folder} holds {list_names(names)}. Name one, as in {folder / tables[0]}.")
    return open_source(folder / tables[0], options)


def _text_source(path: Path, options: ReadOptions) -> DataFile:
    suffix, head = archives.format_suffix(path), head_lines(path, options)
    if suffix == ".arff" or starts_like_arff(head):
        return arff_source(path, options)
    if options.separator == "none":
        return lines_source(path, options)
    if not options.separator and options.header_row is None and has_fasttext_labels(head):
        return lines_source(path, options, fasttext=True)
    if suffix in (".txt", ".text") and not _has_columns(head, options):
        return lines_source(path, options)
    return delimited_source(path, options)


def _has_columns(head: list[str], options: ReadOptions) -> bool:
    if options.label or options.text or options.id or options.separator or options.header_row is not None:
        return True
    head = [line for line in head if line.strip()]
    needed = [column.key for column in options.like.columns] if options.like else []
    if needed and head and all(key in name_key(head[0]) for key in needed):
        return True
    # Excel saves "Text" with tabs between the columns.
    if len(head) > 1 and all("\t" in line.strip() for line in head):
        return True
    if options.like is not None:
        return False
    separator = detect_dialect(head, ",", options).separator
    return separator == SPACES or has_header_over_numbers(head_rows(head, separator))
