"""Does SpecNet do better when it learns from how models really score, in place of shared classes?"""

import math

import numpy as np
import torch
from torch.nn import functional

from benchmarks.specnet.market import Market
from benchmarks.specnet.protocol import draw_tasks
from learnmart.search.specnet import fitting
from learnmart.search.specnet.corpus import Corpus
from learnmart.search.specnet.loss import specnet_loss
from learnmart.search.specnet.network import SpecNet
from learnmart.specs.specnet.generator import Generator

SAMPLED_TASKS, STEPS = 400, 400
# One model counts as better than another when it is this much more accurate.
CLEAR_LEAD = 0.02


def _triplet_loss(distances: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
    """Eq. 5, where the positive's model is the more accurate on the anchor's task."""
    other = ~torch.eye(len(scores), dtype=torch.bool)
    valid = (scores[:, :, None] > scores[:, None, :] + CLEAR_LEAD) & other[:, :, None] & other[:, None, :]
    hinges = functional.relu(distances[:, :, None] - distances[:, None, :] + fitting.MARGIN)
    return fitting.BALANCE * (hinges * valid).sum() / valid.sum().clamp(min=1)


def train_on_scores(corpus: Corpus, model_features: np.ndarray, seed: int) -> Generator:
    """Train a model for each sampled task, score it on all the others, and learn those scores."""
    random = np.random.default_rng(seed)
    pools = {at: each.training for at, each in enumerate(corpus.classes)}
    tasks = draw_tasks(pools, SAMPLED_TASKS, (160, 160), True, random)
    held_out = {at: each.validation for at, each in enumerate(corpus.classes)}
    scores = torch.tensor(Market(tasks, corpus.features, model_features).accuracies(tasks, held_out)["name"])
    classes = np.array([task.classes for task in tasks])
    shares = np.array([task.second.mean() for task in tasks])
    twins = (classes[:, None] == classes).all(axis=2)
    indicators = functional.one_hot(torch.tensor(classes), len(pools)).sum(dim=1).float()
    per_class = fitting.ROWS_PER_STEP // len(pools)

    torch.manual_seed(seed)
    network = SpecNet(corpus).train()
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    for step in range(1, STEPS + 1):
        # As in the product, tasks share one pool of rows, and each comes with another of its classes.
        drawn = random.integers(len(tasks), size=fitting.TASKS_PER_STEP)
        drawn = np.r_[drawn, (twins[drawn] * random.random(len(tasks))).argmax(axis=1)]
        shape = (len(drawn), fitting.SETS_PER_TASK, fitting.SET_SIZE)
        second = random.random(shape) < shares[drawn, None, None]
        members = np.where(second, classes[drawn, 1, None, None], classes[drawn, 0, None, None])
        sets = per_class * members + random.integers(per_class, size=shape)
        rows = corpus.rows[np.concatenate([random.choice(pool, per_class) for pool in pools.values()])]
        vectors, logits = network(torch.from_numpy(rows), torch.from_numpy(sets))
        distances = ((vectors[:, None] - vectors).square().sum(dim=2) + 1e-12).sqrt()
        loss = specnet_loss(vectors, logits, indicators[drawn], balance=0, margin=0)
        loss = loss + _triplet_loss(distances, scores[drawn][:, drawn].float())
        rate = min(step / fitting.WARM_UP_STEPS, math.cos(math.pi / 2 * (step - 1) / STEPS))
        optimiser.param_groups[0]["lr"] = fitting.LEARNING_RATE * rate
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return fitting.export_generator(network, corpus)
