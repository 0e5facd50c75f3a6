"""How the default search lets SpecNet correct the summary's ranking.

A SpecNet vector is the network's output followed by one number, its *novelty*: how far the data lies
from every mix of the classes that the generator was trained on. Novelty decides how much say SpecNet has.
"""

import numpy as np
from pydantic import Field

from learnmart.data.schema import Record

# The sizes of the users in a generator's trials.
FEWEST_ROWS, MOST_ROWS = 30, 200


class Calibration(Record):
    """What a generator's held-out trials showed. The default gives SpecNet no say."""

    novelty_limit: float = Field(default=0.0, ge=0, le=1)
    novelty_noise: float = Field(default=0.0, ge=0, le=1, exclude_if=lambda noise: not noise)
    seen_weight: float = Field(default=0.0, ge=0, le=1000)
    unseen_weight: float = Field(default=0.0, ge=0, le=1000)

    def recognises(self, vector: np.ndarray, rows: int = MOST_ROWS) -> bool:
        """Whether the data behind `vector` looks like classes that the generator was trained on."""
        return bool(vector[-1] <= self.novelty_limit + self.novelty_noise * share_of_say(rows))

    def weight(self, vector: np.ndarray, rows: int = FEWEST_ROWS) -> float:
        """The say that SpecNet has in a search with `vector`, which was made from so many rows."""
        weight = self.seen_weight if self.recognises(vector, rows) else self.unseen_weight
        return weight * share_of_say(rows)


def share_of_say(rows: int) -> float:
    """SpecNet makes up for the summary's sampling noise, so its say falls as that does."""
    return FEWEST_ROWS / min(max(rows, FEWEST_ROWS), MOST_ROWS)


def specnet_distances(query: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """The paper's Euclidean distance from `query` to each row of `vectors`, novelty aside."""
    return np.linalg.norm(vectors[:, :-1] - query[:-1], axis=1)


def fuse(summary: np.ndarray, specnet: np.ndarray, weight: float) -> np.ndarray:
    """Candidates' distances on the summary's scale. `specnet` is NaN for those without a vector.

    Candidates with a vector trade summary distances among themselves, the least going to the best by
    both measures. One without a vector therefore keeps exactly the place that the summary gives it.
    """
    fused = np.array(summary, dtype=float)
    if weight > 0:
        holders = np.flatnonzero(np.isfinite(specnet) & np.isfinite(fused))
        order = np.argsort(fused[holders] + weight * specnet[holders] ** 2, kind="stable")
        fused[holders[order]] = np.sort(fused[holders])
    return fused
