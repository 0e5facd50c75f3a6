"""The score that a market shows for a model, from rows that its owner set aside."""

from typing import Any

from learnmart.data.dataset import Dataset
from learnmart.errors import DataError, UsageError
from learnmart.evaluation.outcomes import Outcomes
from learnmart.evaluation.repeats import FEWEST_ROWS, fresh_rows, occurrences
from learnmart.evaluation.uncertainty import effective_rows
from learnmart.models.decisions import fit_margins
from learnmart.models.format.manifest import Score
from learnmart.models.intervals import LEVEL
from learnmart.models.model import Model, dataset_for


def with_test_score(model: Model, test: Any, training: Dataset | None) -> Model:
    """`model` with its score on `test`, a pair of rows and labels; a regression also with its margins."""
    if not (isinstance(test, tuple | list) and len(test) == 2):
        raise UsageError("Give the test as a pair: test=(X_test, y_test).")
    data = dataset_for(test[0], model.manifest.inputs)
    labels = model.labels_for(data, test[1])
    if len(data) < FEWEST_ROWS:
        raise DataError(f"There are only {len(data)} test rows. Give at least {FEWEST_ROWS}, or no test.")
    kept, cases = fresh_rows(
        [(model, data)], labels, training and dataset_for(training, model.manifest.inputs)
    )
    outcomes = Outcomes.of(model, data.take(kept), labels[kept])
    rows, metric = outcomes.rows, outcomes.rows.task.listed_metric
    if not rows.task.has_classes:
        model = model.replace(margins=fit_margins(rows.decided, rows.truth))
    value = outcomes.measure((metric,), LEVEL)[0].get(metric, 0.0)
    # A listing's interval follows from its rows, so copies must not add to them.
    worth = round(effective_rows(occurrences(cases)))
    return model.replace(score=Score(metric=metric, value=round(value, 4), rows=worth))
