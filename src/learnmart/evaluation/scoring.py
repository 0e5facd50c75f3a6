"""`evaluate`: score a model on labelled rows, beside the baseline that ignores them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset
from learnmart.data.pairing import in_row_order
from learnmart.data.schema import Label
from learnmart.errors import DataError, UsageError
from learnmart.evaluation.contrast import compare
from learnmart.evaluation.outcomes import Outcomes
from learnmart.evaluation.records import Scores
from learnmart.evaluation.repeats import fresh_rows, occurrences
from learnmart.evaluation.report import write_report
from learnmart.evaluation.scores import scores_of
from learnmart.evaluation.unconverted import Unconverted, to_score
from learnmart.models.intervals import LEVEL, check_share
from learnmart.models.model import Model, dataset_for
from learnmart.storage import PathLike


class Rival(NamedTuple):
    """The model to compare with, and the rows as it reads them."""

    model: Model
    data: Dataset
    name: str


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    against: Any = None,
    metric: str | None = None,
    positive: Label | None = None,
    level: float = LEVEL,
    independent: bool = False,
    report: PathLike | None = None,
    ids: Any = None,
    name: str | None = None,
) -> Scores:
    """Every score of `model`, with an interval at `level`. `metric` says which one leads.

    With `against`, the result's `comparison` sets it beside that model on the same rows. Either may be a
    fitted scikit-learn model. Rows that a model learnt from are left out, and copies count as one case,
    unless all are `independent`. `report` is an HTML page to write, on which the model goes by `name` and the
    rows by their `ids`.
    """
    check_share("level", level)
    model = to_score(model, X, y)
    data = dataset_for(X, model.manifest.inputs)
    labels, readers = model.labels_for(data, y), [(model, data)]
    if ids is not None:
        ids = pd.Series(in_row_order(data, ids, "ids"), name=getattr(ids, "name", None) or "id")
        if len(ids) != len(data):
            raise DataError(f"There are {len(data):,} rows but {len(ids):,} ids. Give one id for each row.")
    rival = None if against is None else _rival(against, X, y, model, len(data))
    if rival is not None:
        readers.append((rival.model, rival.data))
    kept = cases = np.arange(len(data))
    if not independent:
        kept, cases = fresh_rows(readers, labels)
    copies = occurrences(cases)

    def outcomes_of(one: Model, rows: Dataset, **choices: Any) -> Outcomes:
        said = (one.said[0][kept], one.said[1][kept]) if isinstance(one, Unconverted) else None
        return Outcomes.of(one, rows.take(kept), labels[kept], copies=copies, said=said, **choices)

    outcomes = outcomes_of(model, data, metric=metric, positive=positive)
    scores = scores_of(outcomes, level)
    found: dict[str, Any] = {"seen_rows": len(data) - len(kept), "copied_rows": len(kept) - len(set(cases))}
    if rival is not None:
        theirs = outcomes_of(rival.model, rival.data)
        names = pd.Series(None if ids is None else ids.iloc[kept].map(str).to_numpy(), kept, object)
        found["comparison"] = compare(outcomes, theirs, rival.name, list(scores.intervals), level, names)
    scores = scores.model_copy(update=found)
    object.__setattr__(scores, "outcomes", outcomes)
    if report is not None:
        write_report(report, name or model.ref or "the model", scores, outcomes, data, kept, ids)
    return scores


def _rival(rival: Any, X: Any, y: Any, model: Model, rows: int) -> Rival:
    if not isinstance(rival, Rival):
        other = to_score(rival, X, y)
        rival = Rival(other, dataset_for(X, other.manifest.inputs), other.ref or "the other model")
    if rival.model.ref is None:  # so that a warning says which model it is about
        rival = rival._replace(model=rival.model.replace(ref=rival.name))
    if rival.model.manifest.task != model.manifest.task:
        raise UsageError(
            f"One model does {model.manifest.task} and {rival.name} does {rival.model.manifest.task}, "
            "so they have no score in common. Compare two that do the same."
        )
    if len(rival.data) != rows:
        raise DataError(
            f"{rival.name} reads {len(rival.data):,} rows where the first model reads {rows:,}. "
            "Give a file that both read alike."
        )
    return rival
