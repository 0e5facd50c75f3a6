"""Which rows the default strategy asks about: doubtful ones that stand for many, and some at random."""

from collections.abc import Callable, Collection

import numpy as np

from learnmart.reuse.strategies.pool import Pool, Rows
from learnmart.reuse.strategies.predictor import Predictor
from learnmart.reuse.strategies.strategy import Answers

FIRST_RANDOM, RANDOM_EVERY = 7, 4
"""The eighth question, and every fourth after it, is drawn at random for the estimate."""
TYPICAL_QUESTIONS = 3
"""The first questions ignore doubt: only a row of which a model is sure can show it to be flipped."""
WIDEST, NARROWEST, HALF_LIFE = 500, 30, 6
"""The shortlist of doubtful rows narrows as labels come in, from covering the pool to refining a boundary."""
LOPSIDED, LOPSIDED_FROM = 0.7, 5
"""When one class has this share of at least so many labels, the questions look for the others."""
VOTE_HINT = 0.5
REACH = 0.5
DOUBT_DECAY = 3.0

Fit = Callable[[Answers], Predictor]


def choose(pool: Pool, fit: Fit, answers: Answers, skipped: Collection[int], count: int) -> list[int]:
    """Uncertainty herding: each row adds the most to the coverage of the doubtful ones.

    `fit` gives predictors whose class scores differ as probabilities do.
    """
    chosen: list[int] = []
    covering = _directions(pool, pool.at(list(answers)))
    while len(chosen) < count:
        positions, rows, is_open = pool.open_rows([*answers, *skipped, *chosen])
        if not is_open.any():
            break
        directions, doubts = _directions(pool, rows), None
        while len(chosen) < count and is_open.any():
            turn, candidates = len(answers) + len(chosen), np.flatnonzero(is_open)
            if turn >= FIRST_RANDOM and (turn - FIRST_RANDOM) % RANDOM_EVERY == 0:
                best = candidates[0]
            else:
                margins, widest = doubts = doubts or _doubts(fit, rows, answers)
                size = NARROWEST + (widest - NARROWEST) * (0.5 ** (turn / HALF_LIFE) if margins.any() else 1)
                shortlist = candidates[np.argsort(margins[candidates], kind="stable")[: int(size)]]
                best = shortlist[_gains(directions[shortlist], margins[shortlist], covering).argmax()]
            chosen.append(int(positions[best]))
            is_open[best] = False
            covering = np.vstack([covering, directions[best]])
    return chosen


def _directions(pool: Pool, rows: Rows) -> np.ndarray:
    block = pool.view_blocks.get("leading", slice(0))
    return rows.dense[:, block] + pool.centre[block]


def _doubts(fit: Fit, rows: Rows, answers: Answers) -> tuple[np.ndarray, int]:
    """Each row's margin, the smaller the more worth asking, and the widest shortlist to take by it."""
    scores = fit(answers).scores(rows)
    if scores.shape[1] == 1 or len(answers) < TYPICAL_QUESTIONS:
        return np.zeros(len(scores)), WIDEST
    counts = np.bincount(np.array(list(answers.values()), int))
    if counts.max() < LOPSIDED * len(answers):
        second, first = np.partition(scores, -2, axis=1)[:, -2:].T
        return first - second, WIDEST
    if len(answers) % 2:
        # Labels of one class make even a good model look useless, so its ranking gets every other turn.
        scores = scores + VOTE_HINT * fit({}).scores(rows)
    lead = scores[:, counts.argmax()] - np.delete(scores, counts.argmax(), axis=1).max(axis=1)
    return lead, NARROWEST if len(answers) >= LOPSIDED_FROM else WIDEST


def _gains(directions: np.ndarray, margins: np.ndarray, covering: np.ndarray) -> np.ndarray:
    """How much nearer each row would bring a label to the others, weighed by their doubt."""
    closeness = np.exp((directions @ directions.T - 1) / REACH)
    covered = np.exp(((directions @ covering.T).max(axis=1, initial=-np.inf) - 1) / REACH)
    return np.maximum(closeness - covered, 0) @ np.exp(-DOUBT_DECAY * (margins - margins.min())).astype(
        np.float32
    )
