"""Vectors to and from PostgreSQL in binary. As text, they take longer to format than to search."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa
from psycopg.rows import namedtuple_row

from learnmart.storage import digest

_HEADER = struct.Struct(">HH")


def space_name(space: str, dimensions: int) -> str:
    """A space as the tables name it: in hexadecimal, so that it may stand in a statement."""
    return digest(f"{dimensions} {space}".encode())[:16]


def fetch(connection: sa.Connection, statement: str, **values: object) -> list[Any]:
    with connection.connection.cursor(binary=True, row_factory=namedtuple_row) as cursor:  # type: ignore[attr-defined]
        rows: list[Any] = cursor.execute(statement, values).fetchall()
    return rows


def run(connection: sa.Connection, statement: str, **values: object) -> None:
    connection.exec_driver_sql(statement, values)


def copy(connection: sa.Connection, table: str, types: dict[str, str], rows: Iterable[Sequence[Any]]) -> None:
    """Insert rows, given the type of each column. A `halfvec` goes as the `bytea` from `to_binary`."""
    cursor = connection.connection.cursor()
    with cursor.copy(f"COPY {table} ({', '.join(types)}) FROM STDIN (FORMAT BINARY)") as stream:
        stream.set_types(list(types.values()))
        for row in rows:
            stream.write_row(row)


def to_binary(vector: np.ndarray) -> bytes:
    return _HEADER.pack(len(vector), 0) + vector.astype(">f2").tobytes()


def to_binary_arrays(connection: sa.Connection, stacks: np.ndarray) -> Iterator[bytes]:
    """A `halfvec[]` for each matrix."""
    ((element,),) = fetch(connection, "SELECT 'halfvec'::regtype::oid")
    _, rows, dimensions = stacks.shape
    header = struct.pack(">iiIii", 1, 0, element, rows, 1)
    each = struct.pack(">i", _HEADER.size + 2 * dimensions) + _HEADER.pack(dimensions, 0)
    return (header + b"".join(each + row.tobytes() for row in stack) for stack in stacks.astype(">f2"))


def from_binary(vectors: Sequence[bytes], dimensions: int) -> np.ndarray:
    """One row for each result of `halfvec_send`."""
    joined = b"".join(vector[_HEADER.size :] for vector in vectors)
    return np.frombuffer(joined, ">f2").reshape(-1, dimensions).astype(np.float32)


def from_binary_arrays(arrays: bytes, length: int) -> np.ndarray:
    """One row for each `array_send` of that many `float8`, given end to end."""
    layout = np.dtype([("header", "V20"), ("elements", [("size", ">i4"), ("value", ">f8")], (length,))])
    return np.frombuffer(arrays, layout)["elements"]["value"].astype(np.float32)


def to_text(vector: np.ndarray) -> str:
    """For the one vector of a query."""
    return f"[{','.join(['%.5g'] * len(vector))}]" % tuple(vector.tolist())


def to_array(keys: Iterable[int]) -> str:
    """For a parameter that is cast to an array. The driver is slow to convert a list."""
    return f"{{{','.join(map(str, keys))}}}"
