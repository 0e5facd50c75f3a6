"""Reads the data in a learnware's zip. Its Python and pickles are never opened, and nothing is extracted."""

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import yaml
from pydantic import BaseModel, Field

from learnmart.errors import FormatError, LimitError, NotFoundError
from learnmart.market.peer.semantics import Semantics
from learnmart.specs.peer_files import TABLE_TYPE, TABLE_TYPES, is_specification_file, parse_peer_table
from learnmart.specs.specification import MAX_BYTES, Specification
from learnmart.storage import PathLike
from learnmart.validation import one_line

LAYOUT_FILE = "learnware.yaml"
SEMANTICS_FILE = "semantic_specification.json"
SEMANTICS_SUFFIX = ".semantic.json"
MAX_LAYOUT_BYTES = 2**16
MAX_SEMANTICS_BYTES = 2**22


class _Stored(BaseModel):
    class_name: str
    file_name: str


class _Layout(BaseModel):
    stat_specifications: list[_Stored] = Field(fail_fast=True)


@dataclass(frozen=True)
class PeerLearnware:
    """A learnware without its model."""

    specification: Specification
    semantics: Semantics


def read_learnware(path: PathLike, semantic: PathLike | None = None) -> PeerLearnware:
    """Read a learnware's zip, or its table specification alone.

    The description comes from `semantic`, else from inside the zip, else from `NAME.semantic.json` beside it.
    """
    path, description = Path(path), None
    if is_specification_file(path):
        table = _read_file(path, MAX_BYTES)
    else:
        table, description = _read_zip(path)
    beside = path.with_suffix(SEMANTICS_SUFFIX)
    if semantic is not None or (description is None and beside.is_file()):
        description = _read_file(Path(semantic or beside), MAX_SEMANTICS_BYTES)
    specification = parse_peer_table(table)
    semantics = Semantics() if description is None else Semantics.from_bytes(description)
    if semantics.input and semantics.input.dimension != len(specification.inputs.columns):
        raise FormatError(
            f"The description is of {semantics.input.dimension} columns, but the specification has "
            f"{len(specification.inputs.columns)}. Give the two files of one learnware."
        )
    return PeerLearnware(specification, semantics)


def _read_file(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as stream:
            return _within(stream.read(limit + 1), limit, path.name)
    except OSError as error:
        raise NotFoundError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _read_zip(path: Path) -> tuple[bytes, bytes | None]:
    if not path.is_file():
        raise NotFoundError(f"There is no file at {path}. Give a learnware's zip or its specification.")
    try:
        with zipfile.ZipFile(path) as archive:
            return _read_entries(archive)
    except (zipfile.BadZipFile, zlib.error, ValueError, OSError, EOFError, RuntimeError) as error:
        raise FormatError(
            f"{path} is damaged or is not a learnware's zip ({one_line(error)}). Fetch or pack it again."
        ) from error


def _read_entries(archive: zipfile.ZipFile) -> tuple[bytes, bytes | None]:
    entries = {PurePosixPath(entry.filename): entry for entry in archive.infolist()}

    def read(name: PurePosixPath, limit: int) -> bytes:
        if name not in entries:
            raise ValueError(f"it has no {name}")
        # zipfile bounds what these two methods expand to, but not the others.
        if entries[name].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("its compression is not plain deflate")
        with archive.open(entries[name]) as stream:
            return _within(stream.read(limit + 1), limit, name.name)

    # Zipping a folder, rather than its contents, puts everything one level down.
    folders = (name.parent for name in entries if name.name == LAYOUT_FILE)
    folder = min(folders, key=lambda each: len(each.parts), default=PurePosixPath())
    table = read(folder / _table_file(read(folder / LAYOUT_FILE, MAX_LAYOUT_BYTES)), MAX_BYTES)
    described = folder / SEMANTICS_FILE in entries
    return table, read(folder / SEMANTICS_FILE, MAX_SEMANTICS_BYTES) if described else None


def _table_file(layout: bytes) -> str:
    try:
        # This loader makes only strings, lists and dictionaries: it obeys no tag and expands no merge.
        stored = _Layout.model_validate(yaml.load(layout, yaml.BaseLoader)).stat_specifications
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise ValueError(f"its {LAYOUT_FILE} does not list its specifications") from error
    for each in stored:
        if each.class_name in TABLE_TYPES:
            return each.file_name
    raise FormatError(
        f"This learnware has no {TABLE_TYPE}, and only tables can be imported. "
        "Publish its model with its data instead."
    )


def _within(content: bytes, limit: int, name: str) -> bytes:
    if len(content) > limit:
        raise LimitError(f"{name} is over its limit of {limit:,} bytes. Save it again, smaller.")
    return content
