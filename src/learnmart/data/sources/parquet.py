"""Parquet: one file, or a folder of shards."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from learnmart.data.names import list_names, place_names
from learnmart.data.pictures import is_picture_struct
from learnmart.data.sources.base import BATCH_BYTES, BATCH_ROWS, DataFile, RawBatch, unreadable
from learnmart.errors import DataError

_BUFFER_BYTES = 65_536
_PROBE_ROWS = 64


def parquet_source(path: Path, shards: Sequence[Path]) -> DataFile:
    source = DataFile(path, unit="row", exact_strings=True, exact_values=True, decimal=".")
    if len(shards) > 1:
        source.notes["shards"] = f"Joined {len(shards):,} files: {list_names([s.name for s in shards], 4)}."

    def batches() -> Iterator[RawBatch]:
        done, first_names = 0, None
        for shard in shards:
            for columns in _read(shard):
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


def _read(shard: Path) -> Iterator[dict[str, pa.Array]]:
    try:
        # A small buffer keeps even a file with one huge row group from being read whole.
        with (
            shard.open("rb") as stream,
            pq.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file,
        ):
            place_names(tuple(file.schema_arrow.names))
            probe = next(file.iter_batches(_PROBE_ROWS, use_threads=False), None)
            if probe is None or not probe.num_rows:
                return
            rows = BATCH_BYTES * (1 + probe.num_columns // 100) * probe.num_rows // max(probe.nbytes, 1)
            for batch in file.iter_batches(min(max(rows, _PROBE_ROWS), BATCH_ROWS), use_threads=False):
                batch.validate(full=True)
                yield {
                    name: column
                    for outer, nested in zip(batch.schema.names, batch.columns, strict=True)
                    for name, column in _flattened(outer, nested)
                    if not name.startswith("__index_level_")
                }
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise unreadable(shard, error) from error


def _flattened(name: str, column: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_struct(column.type) and not is_picture_struct(column.type):
        for field, inner in zip(column.type, column.flatten(), strict=True):
            yield from _flattened(f"{name}.{field.name}", inner)
    elif pa.types.is_decimal(column.type):
        yield name, column.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_duration(column.type):
        yield name, pa.array(column.to_pandas().dt.total_seconds())
    elif pa.types.is_fixed_size_binary(column.type) or pa.types.is_binary_view(column.type):
        yield name, column.cast(pa.large_binary())
    elif pa.types.is_float16(column.type):
        yield name, column.cast(pa.float32())
    else:
        yield name, column


def _partitions(shard: Path, rows: int, present: dict[str, pa.Array]) -> dict[str, pa.Array]:
    """The columns that folders such as `year=2024` stand for."""
    pairs = (map(unquote, folder.split("=", 1)) for folder in shard.parts[:-1] if "=" in folder)
    return {name: pa.repeat(_partition_value(value), rows) for name, value in pairs if name not in present}


def _partition_value(text: str) -> int | str | None:
    if text == "__HIVE_DEFAULT_PARTITION__":
        return None
    return int(text) if text.isdecimal() and len(text) < 16 and str(int(text)) == text else text
