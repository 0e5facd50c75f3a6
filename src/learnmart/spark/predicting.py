"""Predictions for every row of a Spark frame."""

import os
from collections.abc import Iterator
from weakref import WeakKeyDictionary

import pyarrow as pa
from pyspark import Broadcast, SparkContext, TaskContext
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema
from threadpoolctl import threadpool_limits

from learnmart.data.dataset import Table
from learnmart.data.names import list_names
from learnmart.encoders import cache
from learnmart.errors import DataError
from learnmart.models.model import Model
from learnmart.models.outputs import Outputs
from learnmart.progress import showing_progress
from learnmart.spark.frames import find_columns, model_columns, named, only_column, require_frame, rows_of
from learnmart.storage import PathLike

_RESULT = "learnmart_result"
_JUDGED_ROWS = 10_000
_broadcasts: WeakKeyDictionary[Model, tuple[str, Broadcast]] = WeakKeyDictionary()


def predict(
    model: Model | PathLike, frame: DataFrame, *, column: str | None = None, coverage: float | None = None
) -> DataFrame:
    """The frame with the columns that `learnmart predict` writes: `prediction`, and a probability per class.

    No row is predicted until Spark is asked for it. `column` names the texts or pictures, if several could
    be. With `coverage`, a regression adds `low` and `high`.
    """
    require_frame(frame)
    model = model if isinstance(model, Model) else Model.load(model)
    inputs, outputs = model.manifest.inputs, Outputs(model.manifest, coverage)
    read = model_columns(frame, inputs.columns) or [named(only_column(frame, inputs.kind, column))]
    added = pa.record_batch(outputs.columns(outputs.example))
    if taken := [name for name in frame.columns if name.lower() in map(str.lower, added.schema.names)]:
        raise DataError(f"The frame already has {list_names(taken)}. Rename or drop that first.")
    streaming = frame.isStreaming
    if model.checks_codes and model.code_check.columns and not streaming:
        _require_known_codes(model, frame)
    broadcast = _broadcast(frame.sparkSession.sparkContext, model)

    # Only the columns that the model reads cross to Python, and only the new ones come back.
    def predicting(batches: Iterator[pa.Array]) -> Iterator[pa.Array]:
        own = broadcast.value
        own_outputs = Outputs(own.manifest, coverage)
        # A stream has no whole to judge the codes of, so each of its batches is judged.
        run = own.checked_outputs if streaming else own.outputs
        # A task keeps to the cores that Spark gave it, and leaves no vectors on the executor's disk.
        cores = max(int(TaskContext.get().cpus()), 1)
        os.environ["LEARNMART_THREADS"] = str(cores)
        with threadpool_limits(cores), cache.unused(), showing_progress(False):
            for batch in batches:
                results = run(rows_of(pa.Table.from_struct_array(batch), inputs))
                yield pa.record_batch(own_outputs.columns(results), added.schema).to_struct_array()

    function = sql.arrow_udf(predicting, from_arrow_schema(added.schema))
    predicted = frame.withColumn(_RESULT, function(sql.struct(*read)))
    return predicted.select("*", f"{_RESULT}.*").drop(_RESULT)


def _broadcast(context: SparkContext, model: Model) -> Broadcast:
    """All jobs of a model share one, and a worker loads it once for all its tasks."""
    if model not in _broadcasts or _broadcasts[model][0] != context.applicationId:
        _broadcasts[model] = context.applicationId, context.broadcast(model)
    return _broadcasts[model][1]


def _require_known_codes(model: Model, frame: DataFrame) -> None:
    """The frame is judged whole, since a partition may well hold only one new code."""
    coded = frame.select(*model_columns(frame, model.code_check.columns))

    def pieces() -> Iterator[Table]:
        if not len(first := Table(coded.limit(_JUDGED_ROWS).toArrow().to_pandas())):
            return
        yield first
        for name in find_columns(coded, list(model.code_check.unknown([first]))):
            yield Table(coded.dropDuplicates([name]).limit(_JUDGED_ROWS).toArrow().to_pandas())

    model.code_check.require_known(pieces())
