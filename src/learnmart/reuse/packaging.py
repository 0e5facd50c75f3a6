"""What the user takes away from a predictor: one self-contained model, and labels for the pool."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import softmax

from learnmart.data.dataset import Dataset, as_model_sees
from learnmart.data.labels import as_labels
from learnmart.data.schema import Label, label_key
from learnmart.encoders.base import Encoder
from learnmart.encoders.registry import open_encoder
from learnmart.errors import LearnmartWarning
from learnmart.graphs.writer import GraphWriter
from learnmart.models.blueprint import Blueprint
from learnmart.models.decisions import choose_classes
from learnmart.models.features import Features
from learnmart.models.format.manifest import Score, Source
from learnmart.models.model import Model
from learnmart.reuse.session.status import Estimate
from learnmart.reuse.strategies.predictor import Predictor
from learnmart.specs.privacy import MIN_ROWS
from learnmart.specs.specify import specify
from learnmart.specs.specnet.generator import Generator

FEWEST_SCORED_ROWS = 10


def package(
    predictor: Predictor,
    features: Features,
    models: Sequence[Model],
    classes: Sequence[Label],
    rows: int,
    estimate: Estimate | None,
) -> Model:
    """The model that scores rows as `predictor` does, less the views and models that have no weight."""
    blueprint, graph = Blueprint(), GraphWriter()
    pool, weights = predictor.pool, predictor.dense_weights.astype(np.float32)
    feature_weights, bias = pool.linear_form(predictor.support, predictor.dual)
    encoded = blueprint.features(features)
    inputs = {"linear": blueprint.linear(encoded, feature_weights, bias + weights[0])}
    shapes = {"linear": [weights.shape[1]]}
    total = "linear"

    def add_term(name: str, values: str, block: slice) -> str:
        shapes[name] = [block.stop - block.start]
        centred = graph.add("Sub", values, pool.centre[block])
        return graph.add("Add", total, graph.add("MatMul", centred, weights[block]))

    for name, view in pool.views.items():
        if weights[block := pool.view_blocks[name]].any():
            inputs[name] = blueprint.linear(encoded, view.weights, view.bias)
            total = add_term(
                name, graph.unit_rows(name) if view.finish == "unit" else graph.add("Cos", name), block
            )
    sources: list[Source] = []
    for position, (model, block) in enumerate(zip(models, pool.model_blocks, strict=True)):
        if weights[block].any():
            inputs[name := f"model{position}"] = blueprint.model(model)
            total = add_term(name, name, block)
            # A source's own sources are inside it, so their licences apply too.
            sources += [
                Source(name=model_names(models)[position], license=model.license),
                *model.manifest.sources,
            ]
    output = graph.add("Softmax", total, axis=1) if classes else graph.add("Identity", total)
    return blueprint.build(
        blueprint.graph(graph.finish(shapes, output, weights.shape[1]), inputs=list(inputs.values())),
        task="classification" if classes else "regression",
        classes=tuple(classes),
        sources=tuple(dict.fromkeys(sources)),
        rows=rows,
        score=_score(estimate),
    )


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
) -> pd.DataFrame:
    """Every row's label, whether it is given or inferred, and for a class how sure that is."""
    scores = np.concatenate([predictor.scores(rows) for rows in predictor.pool.chunks()], dtype=np.float64)
    rows = np.arange(len(scores))
    is_given = np.isin(rows, list(given))
    if classes:
        probabilities = softmax(scores, axis=1)
        places = {label_key(label): place for place, label in enumerate(classes)}
        codes = choose_classes(probabilities, positive, threshold)
        codes[list(given)] = [places[label_key(label)] for label in given.values()]
        labels = as_labels(classes, len(classes))[codes]
    else:
        labels = scores[:, 0]
        labels[list(given)] = list(given.values())
    table = pd.DataFrame({"row": rows, "label": labels, "source": np.where(is_given, "given", "inferred")})
    if classes:
        table["confidence"] = np.where(is_given, 1, probabilities[rows, codes]).round(4)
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
