"""What the user takes away from a session: one self-contained model, and labels for the pool."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from learnmart.adapt.credits import credits
from learnmart.adapt.feature_sources import Reader
from learnmart.adapt.session import Learning
from learnmart.data.dataset import Dataset, as_model_sees
from learnmart.data.labels import as_labels, classes_of
from learnmart.data.tasks import Task
from learnmart.data.tasks.label_sets import LabelSet
from learnmart.encoders.base import Encoder
from learnmart.encoders.registry import open_encoder
from learnmart.errors import LearnmartWarning, PrivacyError, UsageError
from learnmart.labels.pictures import unreadable_rows
from learnmart.learn.assessment import Assessor
from learnmart.learn.priors.models import ModelPrior, source_of
from learnmart.models.blueprint import Blueprint
from learnmart.models.format.manifest import Score
from learnmart.models.model import Model
from learnmart.specs.specify import specify
from learnmart.specs.specnet.generator import Generator

SPECIFIED_ROWS, FEWEST_SCORED_ROWS = 20_000, 10
LEAST_GAIN = 0.02
"""An encoder ships only if it accounts for this share of how the outputs vary."""


def package(now: Learning, readers: Mapping[str, Reader], asked: Task) -> Model:
    """The adapted model, which decides as suits the metric and the positive class that were `asked` for."""
    now = leanest(now, readers)
    threshold = now.assessor.threshold(asked, now.answers) if asked.classes else None
    if isinstance(threshold, tuple):  # the model has its classes sorted
        threshold = tuple(threshold[asked.classes.index(label)] for label in LabelSet(asked.classes))
    chosen = asked.positive is not None or asked.metric is not None or threshold is not None
    return _written(now, readers).replace(
        smallest_class=now.smallest_class(),
        metric=asked.metric,
        positive=now.completed(asked).positive if chosen else None,
        threshold=threshold,
        margins=now.assessor.margins(now.answers),
    )


def scored(model: Model, now: Learning, asked: Task) -> Model:
    """`model` with the session's estimate as its listed score, if that rests on enough rows."""
    if not now.task.has_classes:
        return model
    metric = now.task.listed_metric
    found = now.assessor.estimate(now.answers, now.marks, asked, now.task.choosing(metric))
    if not found or found.rows < FEWEST_SCORED_ROWS:
        return model
    return model.replace(score=Score(metric=metric, value=found.value, rows=found.rows))


def labelled_sample(now: Learning, data: Dataset) -> tuple[Dataset, np.ndarray]:
    """A uniform sample of this month's readable rows, with the learner's labels for them."""
    pool, task = now.problem.pool, now.task
    rows = pool.drawn[pool.drawn < len(data)][:SPECIFIED_ROWS]
    rows = np.setdiff1d(rows, unreadable_rows(data, rows))
    thresholds = now.assessor.threshold(task, now.answers) if task.independent else None
    return data.take(rows), task.decode(task.decide(now.fit().outputs(pool.at(rows)), thresholds))


def leanest(now: Learning, readers: Mapping[str, Reader]) -> Learning:
    """The same, less the encoders that add next to nothing to the others. Each would run on every row."""
    if now.students.keys() & now.fit().borrowed.keys():  # a student reads them all
        return now
    sources = [name for name, reader in readers.items() if reader.encoder]
    whole = now.assessor.outputs(now.answers)
    while len(sources) > 1:
        leaner = {source: _without(now, source) for source in sources}
        changes = {
            source: np.square(each.assessor.outputs(now.answers) - whole).mean()
            for source, each in leaner.items()
        }
        least = min(sources, key=changes.__getitem__)
        if changes[least] > LEAST_GAIN * whole.var(axis=0).mean():
            break
        now = leaner[least]
        sources.remove(least)
    return now


def _without(now: Learning, source: str) -> Learning:
    problem = replace(now.problem, pool=now.problem.pool.without(source))
    strategy = type(now.strategy)(problem)
    return now._replace(problem=problem, strategy=strategy, assessor=Assessor(problem, strategy))


def _written(now: Learning, readers: Mapping[str, Reader]) -> Model:
    """The model that gives the learner's outputs, less the views and the priors that have no weight."""
    predictor, task, priors, blueprint = now.fit(), now.task, now.problem.priors, Blueprint()
    if task.classes == ("",):
        raise UsageError("No class is known yet. Name the classes or the task, or answer a question first.")
    if not (now.answers or predictor.linear.weights):
        raise UsageError(
            "There is no label yet, and no model, teacher or class name that says anything of these rows, so "
            "the model would know nothing. Answer some questions first."
        )

    def write_source(source: str) -> int:
        if source in readers:
            return blueprint.features(readers[source].features)
        prior = next(each for place, each in enumerate(priors) if source_of(place) == source)
        return prior.write(blueprint, write_source)

    for reader in readers.values():
        blueprint.order_columns(reader.features.inputs)
    # Sorted, as scikit-learn's metrics take for granted.
    classes = classes_of(np.array(task.classes, object))
    order = [task.classes.index(label) for label in classes] or [0]
    output = predictor.write(blueprint, now.problem.pool, write_source)
    if order != sorted(order):
        output = blueprint.select(output, np.array(order))
    model = blueprint.build(output, task=task.name, classes=classes)
    shares = predictor.reliance(now.problem.pool)
    used = [
        (each, shares[at]) for at, each in enumerate(priors) if isinstance(each, ModelPrior) and at in shares
    ]
    taught = [(each.teacher, shares.get(at, 0.0)) for at, each in now.students.items()]
    if not (used or taught):
        return model
    names = [each.model.ref or each.name for each, _ in used]
    return model.replace(
        **credits([each.model for each, _ in used], np.array([share for _, share in used]), names, taught)
    )


def specified(
    model: Model,
    rows: Dataset,
    labels: np.ndarray,
    encoders: Sequence[Encoder],
    generators: Sequence[Generator],
    exact: bool,
) -> Model:
    """`model` with the specification of these rows, in the columns that it reads."""
    rows = as_model_sees(rows, model.manifest.inputs)
    if rows.kind == "text" and encoders[0].definition:
        encoders = [*encoders, open_encoder("words")]  # which needs no download, so anyone can find the model
    try:
        found = specify(
            rows,
            labels,
            task=model.manifest.task,
            encoder=encoders,
            generators=generators,
            exact=exact,
            for_drift=True,
        )
    except PrivacyError:
        warnings.warn(
            "With so few rows the adapted model gets no specification. It predicts as usual; publishing it "
            "needs more rows.",
            LearnmartWarning,
            stacklevel=3,
        )
        return model
    return model.replace(specification=found.to_bytes())


def label_table(
    model: Model, outputs: np.ndarray, given: Mapping[int, Any], gone: Sequence[int]
) -> pd.DataFrame:
    """Each row's label, whether it is given or inferred, and for a class how sure that is."""
    task = model.manifest.target
    truth, is_given = (
        task.decide(outputs, model.manifest.threshold),
        np.isin(np.arange(len(outputs)), list(given)),
    )
    if given:
        truth[list(given)] = task.encode(list(given.values()))
    labels = as_labels(task.decode(truth), len(outputs))
    table = pd.DataFrame(
        {"row": range(len(outputs)), "label": labels, "source": np.where(is_given, "given", "inferred")}
    )
    if task.has_classes:
        table["confidence"] = np.where(is_given, 1, np.exp(-task.loss(outputs, truth))).round(4)
    if unread := [row for row in gone if row not in given]:
        table = table.astype({"label": object})
        table.loc[unread, table.columns[1:]] = None
        table.loc[unread, "source"] = "unreadable"
    return table
