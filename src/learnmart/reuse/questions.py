"""Which rows the default strategy asks about: doubtful ones that stand for many, and some at random."""

from collections.abc import Callable, Collection

import numpy as np

from learnmart.reuse.pool import Pool, Rows
from learnmart.reuse.predictor import Predictor
from learnmart.reuse.strategy import Answers

FIRST_RANDOM, RANDOM_EVERY = 7, 4
"""The eighth question, and every fourth after it, is drawn at random for the estimate."""
TYPICAL_QUESTIONS = 3
"""The first questions ignore doubt: only a row of which a model is sure can show it to be flipped."""
WIDEST, NARROWEST, HALF_LIFE = 500, 30, 6
"""The shortlist of doubtful rows narrows as labels come in, from covering the pool to refining a boundary."""
REACH = 0.5
DOUBT_DECAY = 3.0
SEEK = 0


def choose(
    pool: Pool, fitted: Callable[[], Predictor], answers: Answers, skipped: Collection[int], count: int
) -> list[int]:
    """Uncertainty herding (Bae et al., 2025): each row adds the most to the coverage of the doubtful ones."""
    chosen: list[int] = []
    covering = _directions(pool, pool.at(list(answers)))
    while len(chosen) < count:
        positions, rows, is_open = pool.open_rows([*answers, *skipped, *chosen])
        if not is_open.any():
            break
        directions, margins = _directions(pool, rows), None
        while len(chosen) < count and is_open.any():
            turn = len(answers) + len(chosen)
            if turn >= FIRST_RANDOM and (turn - FIRST_RANDOM) % RANDOM_EVERY == 0:
                best = int(is_open.argmax())
            else:
                if margins is None:
                    margins = _margins(fitted().scores(rows), answers)
                best = _most_covering(directions, covering, margins, is_open, turn)
            chosen.append(int(positions[best]))
            is_open[best] = False
            covering = np.vstack([covering, directions[best]])
    return chosen


def _directions(pool: Pool, rows: Rows) -> np.ndarray:
    block = pool.view_blocks.get("leading", slice(0))
    return rows.dense[:, block] + pool.centre[block]


def _margins(scores: np.ndarray, answers: Answers) -> np.ndarray:
    """How far the likeliest class leads the next; zero for values, where every row is as doubtful."""
    if scores.shape[1] == 1 or len(answers) < TYPICAL_QUESTIONS:
        return np.zeros(len(scores))
    seen = np.isin(np.arange(scores.shape[1]), list(answers.values()))
    if seen.sum() == 1 or (SEEK and not seen.all() and len(answers) % 2):
        # With one class so far, the rows to ask are those likeliest to be of another.
        return np.maximum(scores[:, seen].max(axis=1) - scores[:, ~seen].max(axis=1), 0)
    best_two = np.partition(scores, -2, axis=1)[:, -2:]
    return best_two[:, 1] - best_two[:, 0]


def _most_covering(
    directions: np.ndarray, covering: np.ndarray, margins: np.ndarray, is_open: np.ndarray, turn: int
) -> int:
    candidates = np.flatnonzero(is_open)
    if margins.any():
        size = int(NARROWEST + (WIDEST - NARROWEST) * 0.5 ** (turn / HALF_LIFE))
        shortlist = candidates[np.argsort(margins[candidates], kind="stable")[:size]]
    else:
        shortlist = candidates[:WIDEST]
    near = directions[shortlist]
    closeness = np.exp((near @ near.T - 1) / REACH)
    covered = np.exp(((near @ covering.T).max(axis=1, initial=-np.inf) - 1) / REACH)
    gains = np.maximum(closeness - covered, 0) @ np.exp(-DOUBT_DECAY * margins[shortlist]).astype(np.float32)
    return int(shortlist[gains.argmax()])
