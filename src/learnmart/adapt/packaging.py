"""What the user takes away from a predictor: one self-contained model, and labels for the pool."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import softmax

from learnmart.adapt.credits import credits
from learnmart.adapt.pooling import Readers
from learnmart.data.dataset import Dataset, as_model_sees
from learnmart.data.labels import as_labels
from learnmart.data.schema import Label, label_key
from learnmart.encoders.base import Encoder
from learnmart.encoders.registry import open_encoder
from learnmart.errors import LearnmartWarning
from learnmart.graphs.writer import GraphWriter
from learnmart.learn.estimates import Estimate
from learnmart.learn.pool import LEAST_PROBABILITY
from learnmart.learn.predictor import Predictor
from learnmart.learn.projections import Projection
from learnmart.models.blueprint import Blueprint
from learnmart.models.decisions import choose_classes
from learnmart.models.format.manifest import Score
from learnmart.models.model import Model
from learnmart.specs.privacy import MIN_ROWS
from learnmart.specs.specify import specify
from learnmart.specs.specnet.generator import Generator

FEWEST_SCORED_ROWS = 10


def package(
    predictor: Predictor,
    readers: Readers,
    models: Sequence[Model],
    classes: Sequence[Label],
    rows: int,
    estimate: Estimate | None,
) -> Model:
    """The model that scores rows as `predictor` does, less the views and models that have no weight."""
    blueprint, graph, pool = Blueprint(), GraphWriter(), predictor.pool
    weights, inputs, terms = predictor.dense_weights, dict[str, int](), list[str]()
    features = blueprint.features(readers.features)

    def take(handle: int) -> str:
        inputs[name := f"input{len(inputs)}"] = handle
        return name

    def add_term(values: str, block: slice, centred: bool = False) -> None:
        values = values if centred else graph.add("Sub", values, pool.centre[block].astype(np.float32))
        terms.append(graph.add("MatMul", values, weights[block].astype(np.float32)))

    for name, view in pool.views.items():
        if weights[block := pool.view_blocks[name]].any():
            source = blueprint.features(readers.vectors) if readers.vectors and view.of_vectors else features
            add_term(_finished(graph, take(blueprint.linear(source, view.weights, view.bias)), view), block)
    used = []
    for position, model in enumerate(models):
        if not weights[pool.columns_of(position)].any():
            continue
        block, output = pool.model_blocks[position], blueprint.model(model)
        if theirs := len(model.manifest.classes):
            add_term(said := take(output), block)
            raised = graph.add("Add", said, np.float32(LEAST_PROBABILITY / theirs))
            add_term(graph.add("Log", raised), pool.logit_blocks[position])
        else:
            # A value may lie far from zero, so it is centred before the graph's single precision.
            gain = 1 / pool.scale[block]
            standard = blueprint.linear(output, gain, -pool.centre[block] * gain, dtype=np.float64)
            add_term(take(standard), block, centred=True)
        used.append(position)
    if predictor.dual.any() or not terms:
        terms.append(take(blueprint.linear(features, *pool.linear_form(predictor.support, predictor.dual))))
    total = graph.add("Sum", *terms)
    if classes:
        total = graph.add("Softmax", graph.add("Add", total, weights[0].astype(np.float32)), axis=1)
    shapes = {name: [blueprint.size(handle)] for name, handle in inputs.items()}
    output = blueprint.graph(graph.finish(shapes, total, weights.shape[1]), inputs=list(inputs.values()))
    built = blueprint.build(
        output if classes else blueprint.linear(output, np.ones(1), weights[0], dtype=np.float64),
        task="classification" if classes else "regression",
        classes=tuple(classes),
        rows=rows,
        score=_score(estimate),
    )
    if not used:
        return built
    names = model_names(models)
    return built.replace(
        **credits([models[at] for at in used], predictor.reliance()[used], [names[at] for at in used])
    )


def _finished(graph: GraphWriter, mapped: str, view: Projection) -> str:
    if view.finish in ("cosine", "tanh"):
        return graph.add("Cos" if view.finish == "cosine" else "Tanh", mapped)
    return graph.unit_rows(graph.add("Softmax", mapped, axis=1) if view.finish == "membership" else mapped)


def model_names(models: Sequence[Model]) -> list[str]:
    return [model.ref or f"model {position}" for position, model in enumerate(models, 1)]


def _score(estimate: Estimate | None) -> Score | None:
    if estimate is None or estimate.metric != "accuracy" or estimate.rows < FEWEST_SCORED_ROWS:
        return None
    return Score(metric=estimate.metric, value=estimate.value, rows=estimate.rows)


def label_pool(
    predictor: Predictor,
    classes: Sequence[Label],
    given: Mapping[int, Label],
    positive: int | None = None,
    threshold: float | None = None,
    rows: np.ndarray | None = None,
) -> pd.DataFrame:
    """The label of these rows or all, whether it is given or inferred, and for a class how sure that is."""
    rows = np.arange(predictor.pool.size) if rows is None else rows
    scores = np.concatenate([predictor.scores(chunk) for chunk in predictor.pool.chunks(rows)])
    is_given = np.isin(rows, list(given))
    answers = [given[row] for row in rows[is_given].tolist()]
    if classes:
        probabilities = softmax(scores, axis=1)
        places = {label_key(label): place for place, label in enumerate(classes)}
        codes = choose_classes(probabilities, positive, threshold)
        codes[is_given] = [places[label_key(label)] for label in answers]
        labels = as_labels(classes, len(classes))[codes]
    else:
        labels = scores[:, 0]
        labels[is_given] = answers
    table = pd.DataFrame({"row": rows, "label": labels, "source": np.where(is_given, "given", "inferred")})
    if classes:
        table["confidence"] = np.where(is_given, 1, probabilities[np.arange(len(rows)), codes]).round(4)
    return table


def specified(
    model: Model,
    data: Dataset,
    labels: np.ndarray,
    encoder: Encoder,
    generators: Sequence[Generator],
) -> Model:
    """`model` with the specification of the columns that it reads, if some class can hide a row."""
    task, inputs, kept = model.manifest.task, model.manifest.inputs, np.arange(len(labels))
    if task == "classification":
        # These labels are mostly inferred, so a class that is too small is nothing to warn the user of.
        codes = pd.factorize(labels)[0]
        kept = kept[np.bincount(codes)[codes] >= MIN_ROWS]
    if len(kept) < MIN_ROWS:
        warnings.warn(
            f"With only {len(data):,} rows the adapted model gets no specification. "
            "It predicts as usual; publishing it needs more rows.",
            LearnmartWarning,
            stacklevel=3,
        )
        return model
    rows = as_model_sees(data.take(kept), inputs)
    # Words need no download, so a second summary in their space lets anyone find the model.
    spaces = [encoder, open_encoder("words")] if encoder.kind == "text" and encoder.definition else [encoder]
    specification = specify(rows, labels[kept], task=task, encoder=spaces, generators=generators)
    return model.replace(specification=specification.to_bytes())
