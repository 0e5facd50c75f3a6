"""Find out, in trial searches on held-out rows, where SpecNet improves on the summary."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from learnmart.errors import LearnmartWarning
from learnmart.progress import track
from learnmart.search.index import SpecIndex
from learnmart.search.specnet.corpus import MIN_CLASSES, ClassSet, Corpus, draw_shares
from learnmart.specs.groups import Groups, by_class, one_group
from learnmart.specs.privacy import MIN_ROWS
from learnmart.specs.specification import Specification
from learnmart.specs.specnet.fusion import (
    FEWEST_ROWS,
    MOST_ROWS,
    Calibration,
    fuse,
    share_of_say,
    specnet_distances,
)
from learnmart.specs.specnet.generator import Generator
from learnmart.specs.specnet.pooling import novelty, sampling_error
from learnmart.specs.summary import Summary

MARKETS = 4
TASKS_PER_MARKET = 40
MAX_TRIAL_CLASSES = 10
USER_ROWS, OWNER_ROWS = (FEWEST_ROWS, MOST_ROWS), (100, 200)
WEIGHTS = np.geomspace(0.001, 10, 9)
NOISE_MARGIN = 1.5
WEAK_SUMMARY = 0.6
"""The first hit's overlap in the trials is about 0.7 with ResNet-18, and 0.45 with thumbnails."""


@dataclass(frozen=True)
class Trial:
    """One search: each learnware's two distances, and how far its classes are the user's."""

    summary: np.ndarray
    specnet: np.ndarray
    overlap: np.ndarray
    rows: int = FEWEST_ROWS

    def first_hit_overlap(self, weight: float) -> float:
        fused = fuse(self.summary, self.specnet, weight * share_of_say(self.rows))
        return float(self.overlap[fused.argmin()])


def calibrate(generator: Generator, corpus: Corpus, seed: int = 0) -> Generator:
    """`generator` with a say on data of the corpus's classes. On others it is worse than the summary."""
    random = np.random.default_rng(seed)
    large = [at for at, each in enumerate(corpus.classes) if len(each.validation) >= 2 * MIN_ROWS]
    if len(large) < MIN_CLASSES:
        warnings.warn(
            f"Calibrating SpecNet takes {MIN_CLASSES} classes of about 70 rows. Until it is trained on that "
            "many, the default search ignores it; --method specnet does not.",
            LearnmartWarning,
            stacklevel=3,
        )
        return generator

    trials = list(_trials(generator, corpus.only(large), random))
    weight = best_weight(trials)
    limit, noise = _novelty_limit(corpus, large, random)
    # Few rows can look novel by chance, which should not leave the search to a weak summary.
    excused = noise if np.mean([trial.first_hit_overlap(0) for trial in trials]) < WEAK_SUMMARY else 0.0
    return generator.calibrated(Calibration(novelty_limit=limit, novelty_noise=excused, seen_weight=weight))


def best_weight(trials: Sequence[Trial]) -> float:
    """The least of the best weights that beat the summary by a standard error, or else 0."""
    outcomes = np.array([[trial.first_hit_overlap(weight) for weight in (0, *WEIGHTS)] for trial in trials])
    gains = outcomes[:, 1:] - outcomes[:, :1]
    shortfalls = gains[:, [gains.mean(axis=0).argmax()]] - gains
    # Past some weight SpecNet decides alone, and trials cannot tell how much of the summary that wastes.
    good = WEIGHTS[_clear(gains) & ~_clear(shortfalls)]
    return float(good[0]) if len(good) else 0.0


def _clear(differences: np.ndarray) -> np.ndarray:
    """Whether each column's mean is over its standard error."""
    return differences.mean(axis=0) > differences.std(axis=0) / len(differences) ** 0.5


def _trials(generator: Generator, corpus: Corpus, random: np.random.Generator) -> Iterator[Trial]:
    for _ in track(range(MARKETS), "Calibrating SpecNet"):
        # Few classes make tasks overlap, and telling those apart is what is hard.
        some = corpus.only(random.permutation(len(corpus.classes))[:MAX_TRIAL_CLASSES].tolist())
        yield from _TrialMarket(generator, some, random).searches(random)


class _TrialMarket:
    """Owners' vectors are made from one half of the validation rows, and users from the other."""

    def __init__(self, generator: Generator, corpus: Corpus, random: np.random.Generator) -> None:
        self._generator, self._schema, self._space = generator, corpus.schema, corpus.encoder_space
        rows = np.concatenate([each.validation for each in corpus.classes])
        self._features, self._traits = corpus.features[rows], generator.traits(corpus.rows[rows])
        labels = np.repeat(range(len(corpus.classes)), [len(each.validation) for each in corpus.classes])
        members = [random.permutation(np.flatnonzero(labels == at)) for at in range(len(corpus.classes))]
        self._user_rows = [each[1::2] for each in members]

        self._tasks = sorted({corpus.draw_task(random) for _ in range(2 * TASKS_PER_MARKET)})
        self._index = SpecIndex()
        vectors = []
        for key, task in enumerate(self._tasks):
            counts = _draw_counts(task, OWNER_ROWS, random)
            # A summary may use the training rows, and on the few others it would seem worse than it is.
            summarised = _take([each.training for each in corpus.classes], task, counts, random)
            groups = by_class(np.repeat(task, [len(each) for each in summarised]), None)
            self._index.add(key, self._specify(corpus.features[np.concatenate(summarised)], groups))
            owned = _take([each[::2] for each in members], task, counts, random)
            vectors.append(self._vector(np.concatenate(owned)))
        self._vectors = np.array(vectors)

    def searches(self, random: np.random.Generator) -> list[Trial]:
        return [
            self._search(self._tasks[at], random) for at in random.choice(len(self._tasks), TASKS_PER_MARKET)
        ]

    def _search(self, task: ClassSet, random: np.random.Generator) -> Trial:
        rows = _draw_rows(self._user_rows, task, USER_ROWS, random)
        query = self._specify(self._features[rows], one_group(len(rows), None))
        matches = self._index.search(query, len(self._tasks), method="summary").matches
        keys = [match.key for match in matches]
        overlap = [len({*task} & {*self._tasks[key]}) / len({*task, *self._tasks[key]}) for key in keys]
        specnet = specnet_distances(self._vector(rows), self._vectors[keys])
        return Trial(np.array([match.distance for match in matches]), specnet, np.array(overlap), len(rows))

    def _specify(self, features: np.ndarray, groups: Groups) -> Specification:
        in_group = groups.members == np.arange(len(groups.counts))[:, None]
        means = in_group.astype(features.dtype) @ features / groups.counts[:, None]
        summary = Summary.of(self._space, means, groups.counts, groups.labels)
        named = summary.model_copy(update={"encoder": self._space})  # as a summary of text must be
        return Specification(inputs=self._schema, rows=sum(summary.counts), summary=named)

    def _vector(self, rows: np.ndarray) -> np.ndarray:
        vector = self._generator.vector(self._traits[rows], self._features[rows])
        return np.full(self._generator.dimensions, np.nan) if vector is None else vector


def _draw_rows(
    pools: Sequence[np.ndarray], task: ClassSet, sizes: tuple[int, int], random: np.random.Generator
) -> np.ndarray:
    """Rows of a task in random shares, in a number between `sizes` as far as the pools allow."""
    return np.concatenate(_take(pools, task, _draw_counts(task, sizes, random), random))


def _draw_counts(task: ClassSet, sizes: tuple[int, int], random: np.random.Generator) -> np.ndarray:
    total = np.exp(random.uniform(*np.log(sizes))) * max(1, len(task) / 2)
    return np.ceil(total * draw_shares(len(task), random)).astype(int)


def _take(
    pools: Sequence[np.ndarray], task: ClassSet, counts: np.ndarray, random: np.random.Generator
) -> list[np.ndarray]:
    return [random.permutation(pools[at])[:count] for at, count in zip(task, counts, strict=True)]


def _novelty_limit(corpus: Corpus, large: Sequence[int], random: np.random.Generator) -> tuple[float, float]:
    """A novelty that parts tasks of known classes from the same tasks with their classes held out.

    The second number is more than chance adds to the novelty of the fewest rows.
    """
    known = corpus.only(random.permutation(large)[:100].tolist())
    means = np.stack([corpus.features[each.training].mean(axis=0) for each in known.classes])
    seen: list[float] = []
    unseen: list[float] = []
    noise = 0.0
    for _ in range(100):
        task = known.draw_task(random)
        rows = corpus.features[
            _draw_rows([each.validation for each in known.classes], task, USER_ROWS, random)
        ]
        for found, class_means in ((seen, means), (unseen, np.delete(means, task[: len(means) - 2], axis=0))):
            found.append(novelty(class_means, rows.mean(axis=0), sampling_error(rows)))
        noise = max(noise, NOISE_MARGIN * seen[-1] / share_of_say(len(rows)))
    # Trusting SpecNet wrongly costs more than doubting it wrongly, so the limit lies nearer the seen tasks.
    return float(0.75 * np.quantile(seen, 0.9) + 0.25 * np.quantile(unseen, 0.1)), min(noise, 1)
