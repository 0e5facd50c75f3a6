"""The specification of a Spark frame, from sums that its partitions make."""

import pickle
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from learnmart.data.dataset import as_dataset
from learnmart.data.labels import as_labels, infer_task
from learnmart.data.schema import Schema, TaskName
from learnmart.encoders.registry import Choice, choose_encoder
from learnmart.spark.frames import find_columns, gathered, named, require_frame, rows_of
from learnmart.spark.sampling import even_sample_of
from learnmart.spark.shipping import as_task, shipped
from learnmart.specs import specify as specifying
from learnmart.specs.sampling import Labelled
from learnmart.specs.specification import Specification

# The first rows settle each column's type and the language of text, as they do for a file.
_FIRST_ROWS, _FIRST_PICTURES = 10_000, 16


def specify(
    frame: DataFrame,
    label: str | None = None,
    *,
    task: TaskName | None = None,
    encoder: Choice = None,
    epsilon: float | None = None,
    exact: bool = False,
) -> Specification:
    """The specification that one process would make of these rows, to give to `market.search`.

    All columns but `label` count. A single column of prose is text, and one of bytes is pictures.
    """
    require_frame(frame)
    label = label and find_columns(frame, [label])[0]
    names = [name for name in frame.columns if name != label]
    features = frame.select(*map(named, names))
    if [kind for _, kind in features.dtypes] == ["binary"]:
        first = rows_of(features.limit(_FIRST_PICTURES).toArrow(), Schema(kind="image"))
    else:
        first = features.limit(_FIRST_ROWS).toArrow()
    first = as_dataset(first)
    inputs, chosen = first.schema, choose_encoder(first, encoder)

    def piece(table: pa.Table) -> Labelled:
        labels = as_labels(table[label].to_pandas(), len(table)) if label else None
        return rows_of(table.select(names), inputs), labels

    edges = None
    if label:
        labels = frame.select(named(label))
        task = task or infer_task(
            as_labels((some := even_sample_of(labels, _FIRST_ROWS).to_pandas()), len(some))
        )
    if chosen.costly and epsilon is None:
        sample = even_sample_of(frame, specifying.OWNER_SAMPLE if label else specifying.USER_SAMPLE)
        return specifying.specify(*piece(sample), task=task, encoder=chosen)
    if label and task == "regression" and epsilon is None:
        quartiles = sql.percentile(named(label).cast("double"), specifying.QUARTILES.tolist())
        edges = np.array(frame.agg(quartiles).first()[0])
    summariser = specifying.Summariser(inputs, chosen, task if label else None, edges, epsilon)
    broadcast = shipped(frame.sparkSession.sparkContext, summariser)

    def summing(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        with as_task():
            sums = broadcast.value.sums(map(piece, gathered(batches, inputs.kind)))
        # Spark itself passes the user's functions and values between their own processes as pickles.
        yield pa.record_batch({"sums": [pickle.dumps(sums)]})

    parts = frame.mapInArrow(summing, "sums binary").collect()
    return summariser.specification(pickle.loads(part.sums) for part in parts)
