"""Predictions for every row of a Spark frame."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema

from learnmart.data.names import list_names
from learnmart.deployment.outputs import Outputs
from learnmart.errors import DataError
from learnmart.models.model import Model
from learnmart.spark.frames import find_columns, named, only_column, require_frame, rows_of
from learnmart.spark.shipping import as_task, shipped
from learnmart.storage import PathLike

_RESULT = "learnmart_result"


def predict(
    model: Model | PathLike, frame: DataFrame, *, column: str | None = None, coverage: float | None = None
) -> DataFrame:
    """The frame with the columns that `learnmart predict` writes: `prediction`, and a probability per class.

    Nothing is computed until Spark is asked for rows. `column` names the texts or pictures, if several could
    be. With `coverage`, a regression adds `low` and `high`.
    """
    require_frame(frame)
    model = model if isinstance(model, Model) else Model.load(model)
    inputs, outputs = model.manifest.inputs, Outputs(model.manifest, coverage)
    names = find_columns(frame, [each.name for each in inputs.columns]) or [
        only_column(frame, inputs.kind, column)
    ]
    added = _as_columns(model, outputs.example())
    if taken := [name for name in frame.columns if name.lower() in map(str.lower, added.schema.names)]:
        raise DataError(f"The frame already has {list_names(taken)}. Rename or drop that first.")
    broadcast = shipped(frame.sparkSession.sparkContext, model)

    # Only the columns that the model reads cross to Python, and only the new ones come back.
    def predicting(batches: Iterator[pa.Array]) -> Iterator[pa.Array]:
        own = broadcast.value
        own_outputs = Outputs(own.manifest, coverage)
        with as_task():
            for batch in batches:
                results = own.outputs(rows_of(pa.Table.from_struct_array(batch), inputs))
                yield _as_columns(own, own_outputs.of(results)).to_struct_array()

    function = sql.arrow_udf(predicting, from_arrow_schema(added.schema))
    return (
        frame.withColumn(_RESULT, function(sql.struct(*map(named, names))))
        .select("*", f"{_RESULT}.*")
        .drop(_RESULT)
    )


def _as_columns(model: Model, outputs: dict[str, np.ndarray]) -> pa.RecordBatch:
    columns: dict[str, Any] = {}
    for name, values in outputs.items():
        if name == "probabilities":
            columns |= {
                f"probability_{label}": each
                for label, each in zip(model.manifest.classes, values.T, strict=True)
            }
        else:
            columns["prediction" if name in ("label", "value") else name] = values.ravel()
    return pa.record_batch(columns)
