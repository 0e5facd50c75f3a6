"""An even sample of a Spark frame."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame, types

from learnmart.errors import DataError, UsageError
from learnmart.spark.frames import readable, require_frame

POOL_ROWS = 20_000
_DRAW, _POSITION = "learnmart_draw", "learnmart_position"


def pool(frame: DataFrame, rows: int = POOL_ROWS, *, seed: int = 0) -> pd.DataFrame:
    """At most `rows` rows, each as likely as any other, for `ActiveReuse` or `learnmart adapt`.

    Rows in the same order give the same pool however they are partitioned, so saved answers stay valid.
    """
    require_frame(frame)
    if rows < 1:
        raise UsageError(f"rows is {rows}. Ask for at least one.")
    return even_sample_of(frame, rows, seed).to_pandas()


def even_sample_of(frame: DataFrame, rows: int, seed: int = 0) -> pa.Table:
    """The rows that `specs.sampling.even_sample` takes: those with the least draws, in their order."""
    # `mapInArrow` takes a dot in a column's name for a field of a struct.
    names = frame.columns
    frame = frame.toDF(*(f"c{place}" for place in range(len(names))))
    frame = frame.select(*map(readable, frame.schema.fields))

    # Spark's own count may be planned with other partitions than those that `drawing` will get.
    def counting(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        yield pa.record_batch(
            {"partition": [TaskContext.get().partitionId()], "rows": [sum(map(len, batches))]}
        )

    sizes = dict(frame.mapInArrow(counting, "partition long, rows long").collect())
    if not any(sizes.values()):
        raise DataError("The data has no rows. Give at least one.")
    order = sorted(sizes)
    starts = dict(zip(order, np.cumsum([0, *map(sizes.get, order)]).tolist(), strict=False))
    # Enough draws lie under this in all but one case in 10**15.
    limit = (rows + 8 * rows**0.5 + 64) / sum(sizes.values())

    def drawing(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        start = starts.get(TaskContext.get().partitionId(), 0)
        random = np.random.Generator(np.random.PCG64(seed).advance(start))
        for batch in batches:
            draws = random.random(len(batch))
            low = np.flatnonzero(draws < limit)
            yield (
                batch.take(low)
                .append_column(_DRAW, pa.array(draws[low]))
                .append_column(_POSITION, pa.array(start + low))
            )
            start += len(batch)

    extra = [types.StructField(_DRAW, types.DoubleType()), types.StructField(_POSITION, types.LongType())]
    drawn = frame.mapInArrow(drawing, types.StructType([*frame.schema.fields, *extra])).toArrow()
    return (
        drawn.sort_by(_DRAW)[:rows].sort_by(_POSITION).drop_columns([_DRAW, _POSITION]).rename_columns(names)
    )
