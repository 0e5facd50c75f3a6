"""Parquet: one file, or a folder of shards."""

import bisect
import contextlib
import io
import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from learnmart.data.archives import UNREADABLE, check_size, open_bytes
from learnmart.data.columns import column_key
from learnmart.data.names import list_names, place_names
from learnmart.data.pictures import is_picture_struct
from learnmart.data.sources.base import BATCH_BYTES, BATCH_ROWS, DataFile, RawBatch, unreadable
from learnmart.data.sources.subfolders import split_named_in
from learnmart.errors import DataError

_BUFFER_BYTES = 65_536
_PROBE_ROWS = 256
_WORST_BATCH_BYTES = 64_000_000


def parquet_source(path: Path, shards: Sequence[Path]) -> DataFile:
    source = DataFile(path, unit="row", exact_strings=True, exact_values=True, decimal=".")
    if len(shards) > 1:
        source.notes["shards"] = f"Joined {len(shards):,} files: {list_names([s.name for s in shards], 4)}."
    splits = [split_named_in(str(shard.relative_to(path))) for shard in shards]
    starts = [math.inf] * len(shards)
    if len(set(splits)) > 1:
        source.split_at = lambda row: splits[bisect.bisect_left(starts, row) - 1]

    def batches() -> Iterator[RawBatch]:
        done, first_names = 0, None
        for place, shard in enumerate(shards):
            starts[place] = done
            for columns in _read(source, shard):
                rows = len(next(iter(columns.values()), ()))
                columns |= _partitions(shard.relative_to(path), rows, columns)
                first_names = first_names or set(columns)
                if differing := sorted(first_names ^ set(columns)):
                    raise DataError(
                        f"{shard} and {shards[0].name} differ in {list_names(differing)}. Give one of them."
                    )
                yield RawBatch(columns, range(done + 1, done + rows + 1))
                done += rows

    source.batches = batches
    return source


def _read(source: DataFile, shard: Path) -> Iterator[dict[str, pa.Array]]:
    try:
        # Spark's INT96 dates overflow as nanoseconds.
        with (
            open_bytes(shard) as stream,
            _opened(stream, coerce_int96_timestamp_unit="us") as file,
        ):
            place_names(tuple(file.schema_arrow.names))
            classes = _class_names(file.schema_arrow)
            source.partly_labelled |= set(map(column_key, classes))
            source.label = next(iter(classes)) if len(classes) == 1 else None
            if classes:
                source.notes["classes"] = (
                    f"Took the class names of {list_names(list(classes))} from the file."
                )
            size, packed = 0, stream.seek(0, io.SEEK_END)
            for batch in file.iter_batches(_batch_rows(shard, stream, file, packed), use_threads=False):
                batch.validate(full=True)
                columns = {
                    name: _named(shard, name, column, classes[name]) if name in classes else column
                    for outer, nested in zip(batch.schema.names, batch.columns, strict=True)
                    for name, column in _flattened(outer, nested)
                    if not name.startswith("__index_level_")
                }
                size += sum(each.nbytes for each in columns.values() if not pa.types.is_primitive(each.type))
                check_size(shard, size, packed)
                yield columns
    except (pa.ArrowException, UnicodeError, *UNREADABLE) as error:
        raise unreadable(shard, error) from error


def _opened(stream: IO[bytes], **options: Any) -> pq.ParquetFile:
    # A small buffer keeps even a file with one huge row group from being read whole.
    return pq.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False, **options)


def _batch_rows(shard: Path, stream: IO[bytes], file: pq.ParquetFile, packed: int) -> int:
    """A text that is stored once may fill every row, so the longest one sets the size of a batch."""
    groups = [file.metadata.row_group(place) for place in range(file.num_row_groups)]
    chunks = [[group.column(place) for place in range(group.num_columns)] for group in groups]
    size = sum(chunk.total_uncompressed_size + chunk.num_values for each in chunks for chunk in each)
    check_size(shard, size, packed)
    names = [column.path for column in file.schema if column.physical_type == "BYTE_ARRAY"]
    probe, longest = _opened(stream, metadata=file.metadata, read_dictionary=names), 1
    for place, group in enumerate(groups):
        row = 0
        for chunk in (chunk for chunk in chunks[place] if chunk.path_in_schema in names):
            if "DELTA_BYTE_ARRAY" in chunk.encodings:  # which has no dictionary to measure
                row += min(chunk.total_uncompressed_size, BATCH_BYTES // 8)
            elif chunk.has_dictionary_page:
                lengths = _dictionary_lengths(probe, place, chunk.path_in_schema)
                row += max(lengths) * chunk.num_values // max(group.num_rows, 1)
                if chunk.num_values > group.num_rows:  # lists, of which one may hold nearly all the values
                    check_size(shard, sum(lengths) * chunk.num_values // len(lengths), packed)
        longest = max(longest, row)
    usual = BATCH_BYTES * (1 + len(file.schema) // 100) * file.metadata.num_rows // max(size, 1)
    return max(min(usual, _WORST_BATCH_BYTES // longest, BATCH_ROWS), 1)


def _dictionary_lengths(probe: pq.ParquetFile, group: int, name: str) -> list[int]:
    for batch in probe.iter_batches(_PROBE_ROWS, [group], [name], use_threads=False):
        column = batch.column(0)
        while pa.types.is_nested(column.type):
            column = column.field(0) if pa.types.is_struct(column.type) else column.values
        if pa.types.is_dictionary(column.type) and len(column.dictionary):
            return list(pc.binary_length(column.dictionary).to_pylist())
    return [0]


def _class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """By column, the names that Hugging Face's datasets keep beside their numbered classes."""

    def names_in(feature: Any) -> list[str]:
        if isinstance(feature, list):  # the older way to say "a list of"
            return names_in(feature[0])
        if "feature" in feature:
            return names_in(feature["feature"])
        return list(map(str, feature["names"])) if feature.get("_type") == "ClassLabel" else []

    try:
        features = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
    except (KeyError, TypeError, ValueError):
        return {}
    classes = {}
    for name in schema.names:
        with contextlib.suppress(LookupError, TypeError, AttributeError):
            classes[name] = names_in(features[name])
    return {name: names for name, names in classes.items() if names}


def _named(shard: Path, name: str, codes: pa.Array, classes: list[str]) -> pa.Array:
    """Class numbers as their names. -1 stands for no label."""
    if isinstance(codes, pa.ListArray | pa.LargeListArray):
        names = _named(shard, name, codes.values, classes)
        return type(codes).from_arrays(codes.offsets, names, mask=codes.is_null())
    if not pa.types.is_integer(codes.type):
        return codes
    if (highest := pc.max(codes).as_py() or 0) >= len(classes):
        raise DataError(
            f"{shard}: column {name!r} has the class {highest}, but names only {len(classes):,} classes. "
            "Save it again with all their names, or with none."
        )
    codes = pc.if_else(pc.less(codes, 0), pa.scalar(None, codes.type), codes)
    # Names such as MNIST's "0" to "9" add nothing to the numbers.
    return codes if classes == list(map(str, range(len(classes)))) else pa.array(classes).take(codes)


def _flattened(name: str, column: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_struct(column.type) and not is_picture_struct(column.type):
        for field, inner in zip(column.type, column.flatten(), strict=True):
            yield from _flattened(f"{name}.{field.name}", inner)
    elif pa.types.is_decimal(column.type):
        yield name, _from_decimals(column)
    elif pa.types.is_duration(column.type):
        yield name, pa.array(column.to_pandas().dt.total_seconds())
    elif pa.types.is_fixed_size_binary(column.type) or pa.types.is_binary_view(column.type):
        yield name, column.cast(pa.large_binary())
    elif pa.types.is_float16(column.type):
        yield name, column.cast(pa.float32())
    else:
        yield name, column


def _from_decimals(column: pa.Array) -> pa.Array:
    """Databases keep long ids and codes as decimals, whose last digits a float would lose."""
    words = column.cast(pa.string())
    numbers = words.cast(pa.float64())
    if (pc.max(pc.abs(numbers)).as_py() or 0) < 2**53:
        return numbers
    return pc.replace_substring_regex(words, r"\.0+$", "")


def _partitions(shard: Path, rows: int, present: dict[str, pa.Array]) -> dict[str, pa.Array]:
    """The columns that folders such as `year=2024` stand for."""
    pairs = (map(unquote, folder.split("=", 1)) for folder in shard.parts[:-1] if "=" in folder)
    return {name: pa.repeat(_partition_value(value), rows) for name, value in pairs if name not in present}


def _partition_value(text: str) -> int | str | None:
    if text == "__HIVE_DEFAULT_PARTITION__":
        return None
    return int(text) if text.isdecimal() and len(text) < 16 and str(int(text)) == text else text
