"""The `.lw` file: a zip of a manifest, its parts and a specification. See docs/formats/lw.md."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from learnmart.data.schema import Record
from learnmart.errors import FormatError, LimitError, NotFoundError
from learnmart.models.format.manifest import MAX_MANIFEST_BYTES, MAX_MODEL_BYTES, Manifest
from learnmart.storage import PathLike, replacing
from learnmart.validation import one_line, read_record

MAX_SPECIFICATION_BYTES = 64 * 2**20
MAX_ORIGIN_BYTES = 8192
MAX_ARCHIVE_BYTES = MAX_MODEL_BYTES + MAX_MANIFEST_BYTES + MAX_SPECIFICATION_BYTES + 2**22


class Origin(Record):
    """Where a pulled model came from."""

    ref: str | None = Field(default=None, max_length=500)
    license: str | None = Field(default=None, max_length=200)


class Bundle(NamedTuple):
    manifest: Manifest
    parts: Mapping[str, bytes]
    specification: bytes | None
    ref: str | None
    license: str | None


def write_archive(path: PathLike, bundle: Bundle) -> None:
    entries = {"manifest.json": bundle.manifest.to_bytes()}
    if bundle.specification is not None:
        entries["specification.json"] = bundle.specification
    if bundle.ref or bundle.license:
        entries["origin.json"] = Origin(ref=bundle.ref, license=bundle.license).model_dump_json().encode()
    entries |= {f"parts/{name}": content for name, content in sorted(bundle.parts.items())}
    with replacing(path, seekable=True) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, content in entries.items():
            # No date, system or compression, so that the bytes depend on the model alone.
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o644 << 16
            archive.writestr(entry, content)


def starts_as_archive(path: PathLike) -> bool:
    """Whether a file is a `.lw` file, even one that is cut short or too new: a zip led by its manifest."""
    with Path(path).open("rb") as stream:
        head = stream.read(43)
    return head.startswith(b"PK\x03\x04") and head.endswith(b"manifest.json")


def read_archive(path: PathLike) -> Bundle:
    """Read the entries that the manifest names, each up to its limit. Nothing is extracted to disk."""
    path = Path(path)
    if not path.is_file():
        raise NotFoundError(f"There is no model file at {path}. Check the path.")
    if path.stat().st_size > MAX_ARCHIVE_BYTES:
        raise LimitError(f"{path} is over the limit of 1 GiB for a model. Use a smaller one.")
    try:
        with zipfile.ZipFile(path) as archive:
            return _unbundle(archive)
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, OSError, EOFError, RuntimeError) as error:
        raise FormatError(
            f"{path} is damaged or is not a .lw file ({one_line(error)}). Pull or save it again."
        ) from error


def _unbundle(archive: zipfile.ZipFile) -> Bundle:
    names = set(archive.namelist())
    if len(names) != len(archive.namelist()):
        raise ValueError("two entries have one name")

    def read(name: str, limit: int) -> bytes:
        entry = archive.getinfo(name)
        if entry.file_size > limit:
            raise LimitError(f"{name} in the model file is over its limit of {limit:,} bytes. Save it again.")
        # zipfile bounds what these two methods expand to, but not the others.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("unknown compression")
        with archive.open(entry) as stream:
            return stream.read(entry.file_size + 1)

    manifest = Manifest.from_bytes(read("manifest.json", MAX_MANIFEST_BYTES))
    parts = {name: read(f"parts/{name}", size) for name, size in manifest.parts.items()}
    specification = (
        read("specification.json", MAX_SPECIFICATION_BYTES) if "specification.json" in names else None
    )
    origin = read("origin.json", MAX_ORIGIN_BYTES) if "origin.json" in names else b"{}"
    known = read_record(Origin, origin, "The model's origin", MAX_ORIGIN_BYTES)
    return Bundle(manifest, parts, specification, known.ref, known.license)
