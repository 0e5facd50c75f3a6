"""From a Spark frame's columns to rows that learnmart reads."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, types
from pyspark.sql import functions as sql

from learnmart.data.dataset import Dataset, Images, Table, Texts
from learnmart.data.names import list_names
from learnmart.data.schema import KIND_NAMES, Column, ColumnType, Kind, Schema, name_key
from learnmart.errors import DataError, UsageError


def require_frame(frame: Any) -> None:
    if not isinstance(frame, DataFrame):
        raise UsageError(
            f"Expected a Spark DataFrame, not a {type(frame).__name__}. Use spark.createDataFrame."
        )


def named(name: str) -> Any:
    """The column of this name, even if it holds dots."""
    return sql.col(f"`{name.replace('`', '``')}`")


def readable(field: types.StructField, wanted: ColumnType | None = None) -> Any:
    """The column in a type that keeps its meaning in pandas, where a model reads it as `wanted`."""
    column, kind = named(field.name), field.dataType
    if isinstance(kind, types.TimestampType):
        # Spark holds an instant, and the user wrote and sees the clock of the session's zone.
        column = column.cast("timestamp_ntz")
    elif isinstance(kind, types.LongType) and wanted == "category":
        column = column.cast("string")  # beside a gap, pandas would round a long code
    elif isinstance(kind, types.DecimalType) and wanted == "number":
        column = column.cast("double")
    return column.alias(field.name)


def model_columns(frame: DataFrame, columns: Sequence[Column]) -> list[Any]:
    """The frame's columns that a model reads as these."""
    names = find_columns(frame, [each.name for each in columns])
    return [readable(frame.schema[name], each.type) for name, each in zip(names, columns, strict=True)]


def find_columns(frame: DataFrame, wanted: Sequence[str]) -> list[str]:
    """The frame's own names for these columns."""
    found = [[name for name in frame.columns if name_key(name) == name_key(each)] for each in wanted]
    if missing := [name for name, own in zip(wanted, found, strict=True) if not own]:
        raise DataError(
            f"The frame lacks {list_names(missing)}; it has {list_names(frame.columns)}. Rename columns."
        )
    if twice := next((own for own in found if len(own) > 1), None):
        raise DataError(f"Columns {list_names(twice)} have the same name. Rename one of them.")
    return [own[0] for own in found]


def only_column(frame: DataFrame, kind: Kind, column: str | None) -> str:
    """The column of texts, or of pictures' files."""
    wanted = types.BinaryType if kind == "image" else types.StringType
    fitting = [field.name for field in frame.schema.fields if isinstance(field.dataType, wanted)]
    chosen = fitting if column is None else find_columns(frame, [column])
    if len(chosen) != 1 or chosen[0] not in fitting:
        raise DataError(
            f"Expected {KIND_NAMES[kind]} in one {wanted.typeName()} column, and the frame has "
            f"{list_names(fitting) or 'none'}. Name one with column=."
        )
    return chosen[0]


def rows_of(table: pa.Table, inputs: Schema) -> Dataset:
    """An Arrow table, of one column unless `inputs` are a table's."""
    if inputs.kind == "table":
        return Table(table.to_pandas(), inputs)
    cells = table.column(0).to_pylist()
    if inputs.kind == "image" and None in cells:
        raise DataError(
            f"Column {table.column_names[0]!r} has a row without a picture. Filter such rows out."
        )
    return Images(cells) if inputs.kind == "image" else Texts(cells)
