"""The training loop: draw tasks, lower Eq. 1, and keep the weights that validate best."""

import copy
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from learnmart.progress import track
from learnmart.search.specnet.checkpoint import TrainingState
from learnmart.search.specnet.corpus import Corpus, draw_shares
from learnmart.search.specnet.loss import specnet_loss
from learnmart.search.specnet.network import SpecNet
from learnmart.specs.specnet.generator import Generator
from learnmart.specs.specnet.layout import Header
from learnmart.storage import digest

SET_SIZE = 10
SETS_PER_TASK = 4
TASKS_PER_STEP = 24
ROWS_PER_STEP = 120
BALANCE = 10.0
MARGIN = 0.5
LEARNING_RATE = 1e-3
MAX_SHIFT = 3
WARM_UP_STEPS = 10
VALIDATE_EVERY = 50
VALIDATION_BATCHES = 4

Batch = tuple[np.ndarray, np.ndarray, np.ndarray]


def fit_generator(corpus: Corpus, *, steps: int, seed: int = 0, checkpoint: Path | None = None) -> Generator:
    """An uncalibrated generator, trained on tasks that the corpus draws at each step."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    run = digest(repr((corpus.fingerprint(), steps, seed, None)).encode())  # checkpoints store this
    random = np.random.default_rng(seed)
    validation = [_draw_batch(corpus, random, validating=True) for _ in range(VALIDATION_BATCHES)]
    with torch.random.fork_rng():
        torch.manual_seed(int(random.integers(2**32)))
        network = SpecNet(corpus).to(device)
        state = TrainingState(network, torch.optim.AdamW(network.parameters(), fused=True), best_weights={})
        if checkpoint and checkpoint.exists():
            state.restore(checkpoint, run)
        for step in track(range(state.step + 1, steps + 1), "Training SpecNet"):
            # Seeding each step by its number makes a resumed run equal an unbroken one.
            random = np.random.default_rng([seed, step])
            torch.manual_seed(int(random.integers(2**32)))
            rate = LEARNING_RATE * min(step / WARM_UP_STEPS, math.cos(math.pi / 2 * (step - 1) / steps))
            _take_step(state, _draw_batch(corpus, random), rate, device)
            if step % VALIDATE_EVERY == 0 or step == steps:
                _keep_if_best(state, validation, device)
                if checkpoint:
                    state.save(checkpoint, run)
    network.load_state_dict(state.best_weights)
    return export_generator(network, corpus)


def export_generator(network: SpecNet, corpus: Corpus) -> Generator:
    header = Header(
        network="features" if corpus.pixels is None else "conv",
        inputs=corpus.schema,
        encoder_space=corpus.encoder_space,
        set_size=SET_SIZE,
    )
    return Generator.from_weights(header, network.export() | {"class_means": corpus.class_means()})


def _take_step(state: TrainingState, batch: Batch, rate: float, device: torch.device) -> None:
    state.network.train()
    state.optimiser.param_groups[0]["lr"] = rate
    state.optimiser.zero_grad()
    _loss(state.network, batch, device).backward()
    state.optimiser.step()
    state.step += 1


def _keep_if_best(state: TrainingState, validation: Sequence[Batch], device: torch.device) -> None:
    state.network.eval()
    with torch.no_grad():
        loss = sum(_loss(state.network, batch, device).item() for batch in validation)
    if loss < state.best_loss:
        state.best_loss, state.best_weights = loss, copy.deepcopy(state.network.state_dict())


def _loss(network: torch.nn.Module, batch: Batch, device: torch.device) -> torch.Tensor:
    rows, sets, indicators = (torch.from_numpy(part).to(device) for part in batch)
    vectors, logits = network(rows, sets)
    return specnet_loss(vectors, logits, indicators, balance=BALANCE, margin=MARGIN)


def _draw_batch(corpus: Corpus, random: np.random.Generator, *, validating: bool = False) -> Batch:
    """Rows, sets and indicators. Tasks share one pool of rows, since running h is what costs."""
    drawn = [corpus.draw_task(random) for _ in range(TASKS_PER_STEP)]
    present = np.unique(np.concatenate(drawn))
    per_class = max(ROWS_PER_STEP // len(present), SET_SIZE)
    pool = [
        random.choice(
            corpus.classes[each].validation if validating else corpus.classes[each].training, per_class
        )
        for each in present
    ]
    # Each task comes twice, in other shares, so that every anchor has a positive with all its classes.
    sets = random.integers(per_class, size=(2 * len(drawn), SETS_PER_TASK, SET_SIZE))
    indicators = np.zeros((len(sets), len(corpus.classes)), np.float32)
    for position, classes in enumerate(2 * drawn):
        counts = random.multinomial(sets[position].size, draw_shares(len(classes), random))
        members = random.permutation(np.repeat(np.searchsorted(present, classes), counts))
        sets[position] += per_class * members.reshape(SETS_PER_TASK, SET_SIZE)
        indicators[position, list(classes)] = 1
    rows = corpus.rows[np.concatenate(pool)]
    return rows if validating or corpus.pixels is None else shifted(rows, random), sets, indicators


def shifted(pictures: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Each picture moved by a few pixels, or the network would learn a small corpus by heart."""
    count, side = pictures.shape[:2]
    moves = random.integers(-MAX_SHIFT, MAX_SHIFT, (2, count, 1), endpoint=True)
    down, across = np.clip(np.arange(side) + moves, 0, side - 1)
    return pictures[np.arange(count)[:, None, None], down[:, :, None], across[:, None, :]]
