"""The specification of a Spark frame, from the sample that one process would take of it."""

from pyspark.sql import DataFrame

from learnmart.data.dataset import as_dataset
from learnmart.data.labels import as_labels
from learnmart.data.schema import Schema, TaskName
from learnmart.encoders.registry import Choice, choose_encoder
from learnmart.spark.frames import find_columns, readable, require_frame, rows_of
from learnmart.spark.sampling import even_sample_of
from learnmart.specs.privacy import chosen_epsilon
from learnmart.specs.sampling import Sampling
from learnmart.specs.specification import Specification
from learnmart.specs.specify import specify_sample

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
    epsilon = chosen_epsilon(epsilon, exact)
    label = label and find_columns(frame, [label])[0]
    names = [name for name in frame.columns if name != label]
    features = frame.select(*(readable(frame.schema[name]) for name in names))
    if [kind for _, kind in features.dtypes] == ["binary"]:
        first = rows_of(features.limit(_FIRST_PICTURES).toArrow(), Schema(kind="image"))
    else:
        first = features.limit(_FIRST_ROWS).toArrow()
    first = as_dataset(first)
    encoders = [choose_encoder(first, encoder)]
    sampling = Sampling.of(encoders, bool(label), epsilon)
    sample = even_sample_of(frame, sampling.count(frame.count()), sampling.seed)
    labels = as_labels(sample[label].to_pandas(), len(sample), task=task) if label else None
    rows = rows_of(sample.select(names), first.schema)
    return specify_sample([(rows, labels)], first.schema, encoders, task, epsilon)
