"""Train an encoder's later layers and a linear head together, from the best head on its frozen vectors."""

import os
import time
from collections.abc import Callable, Iterator

import numpy as np
import torch
from sklearn.linear_model import RidgeCV
from torch.nn import functional

from learnmart.data.dataset import Dataset
from learnmart.data.names import counted
from learnmart.encoders.network import NetworkEncoder
from learnmart.graphs.writer import GraphWriter
from learnmart.learn.fine_tuning.inputs import INPUTS
from learnmart.learn.fine_tuning.lessons import Lessons
from learnmart.learn.fine_tuning.network import Network
from learnmart.learn.pool import take
from learnmart.learn.predictor import Predictor
from learnmart.learn.strategy import Problem
from learnmart.models.blueprint import Blueprint
from learnmart.models.model import Model
from learnmart.progress import announce, track

EPOCHS, BATCH_ROWS = 3, 16
TRAINED_SHARE = 0.5
RATE, HEAD_RATE = 2e-4, 1e-2
WARM_UP = 0.1
HEAD_ROWS = 2_000
SORTED_BATCHES = 16
"""So many batches at a time are sorted by length, which saves most of the padding."""
TIMED_STEPS = 4

_LOSSES: dict[str, Callable[..., torch.Tensor]] = {
    "classification": functional.cross_entropy,
    "regression": functional.mse_loss,
}


def trained_model(
    encoder: NetworkEncoder, data: Dataset, problem: Problem, frozen: Predictor, lessons: Lessons
) -> Model:
    """The encoder's network with a head, which starts near `frozen` and learns the lessons."""
    task, pool, device = problem.task, problem.pool, _device()
    inputs = INPUTS[data.kind](encoder, data.take(lessons.positions))
    sample = take(pool.sample, slice(HEAD_ROWS))
    scores = frozen.linear.scores(sample) if task.has_classes else frozen.outputs(sample)
    level, unit = (0.0, 1.0) if task.has_classes else (lessons.wanted.mean(), lessons.wanted.std())
    vectors = encoder.encode(data.take(pool.sampled[:HEAD_ROWS]))
    head = Network(_head(vectors, (scores - level) / unit, inputs.centre), 1.0, device)
    body = Network(encoder.parts[encoder.definition.graph], TRAINED_SHARE, device)

    wanted = torch.tensor((lessons.wanted - level) / unit, dtype=torch.float32, device=device)
    batches = list(_batches(lessons, inputs.lengths, np.random.default_rng(pool.seed)))
    groups = [
        {"params": body.weights.values(), "lr": RATE},
        {"params": head.weights.values(), "lr": HEAD_RATE},
    ]
    optimiser = torch.optim.AdamW(groups, weight_decay=0, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (WARM_UP * len(batches)), 1 - step / len(batches))
    )
    started = time.perf_counter()
    for step, places in enumerate(track(batches, "Fine-tuning"), 1):
        _LOSSES[task.name](head(body(*inputs.batch(places))), wanted[places]).backward()
        torch.nn.utils.clip_grad_norm_(body.weights.values(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        if step == min(TIMED_STEPS, len(batches)):
            minutes = round((time.perf_counter() - started) / step * len(batches) / 60)
            takes = f"about {counted(minutes, 'minute')}" if minutes else "under a minute"
            where = "CPU" if device == "cpu" else "GPU"
            announce(f"Fine-tuning {encoder.name} takes {takes} on this {where}.", always=True)

    blueprint = Blueprint()
    output = blueprint.graph(head.written(), [inputs.write(blueprint, body.written())])
    if task.has_classes:
        output = blueprint.probabilities(output)
    else:
        output = blueprint.linear(output, np.array([unit]), level, dtype=np.float64)
    return blueprint.build(output, task=task.name, classes=task.classes)


def _device() -> str:
    found = torch.accelerator.current_accelerator(check_available=True)
    return os.environ.get("LEARNMART_DEVICE") or (found.type if found else "cpu")


def _head(vectors: np.ndarray, scores: np.ndarray, centre: np.ndarray) -> bytes:
    """The graph from a network's output to the encoder's vector, and on to about these scores."""
    graph, ridge, width = GraphWriter(), RidgeCV().fit(vectors, scores), scores.shape[1]
    rows = graph.unit_rows(graph.add("Sub", graph.unit_rows("rows"), centre))
    product = graph.add("MatMul", rows, ridge.coef_.reshape(width, -1).T.astype(np.float32))
    output = graph.add("Add", product, ridge.intercept_.astype(np.float32))
    return graph.to_bytes({"rows": [len(centre)]}, output, width)


def _batches(lessons: Lessons, lengths: np.ndarray, rng: np.random.Generator) -> Iterator[list[int]]:
    """Each answer comes in every epoch, and each opinion once."""
    for opinions in np.array_split(np.arange(lessons.answered, len(lengths)), EPOCHS):
        order = rng.permutation(np.append(np.arange(lessons.answered), opinions))
        for group in np.array_split(order, -(-len(order) // (BATCH_ROWS * SORTED_BATCHES))):
            batches = np.array_split(
                group[np.argsort(lengths[group], kind="stable")], -(-len(group) // BATCH_ROWS)
            )
            yield from (batches[place].tolist() for place in rng.permutation(len(batches)))
