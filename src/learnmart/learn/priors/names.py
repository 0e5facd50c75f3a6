"""Class names as a prior: each class is the direction of its name in the encoders' spaces."""

import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from learnmart.data.schema import Label, class_key
from learnmart.data.tasks import Task
from learnmart.learn.learners.centres import standardised
from learnmart.learn.linear import Linear
from learnmart.learn.pool import Pool
from learnmart.learn.priors.base import Opinion, Prior
from learnmart.learn.views import unit_rows

_WORD = re.compile(r"[^\W\d_]+")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_EMPTY_WORDS = {"yes", "no", "true", "false", "class", "label", "cluster", "category", "other", "none"}
_NEGATION = re.compile(r"(?:no|non|not) ")

SPREAD = 1.0
"""The standard deviation of the logit of a lone class: one against "other", or one of several labels."""
LONE_ODDS = -3.0
"""A class that is set against "other" is usually rare."""
MOST_WORDS, NEAR, WORDS_SHARE = 1_500, 2.0, 0.3
"""Of the pool's commonest words, those this many standard deviations nearer to a name count for it too."""

WORDS = "plain words"

Encode = Callable[[list[str]], np.ndarray | None]


class ClassNames(Prior):
    """`encoders` put phrases into the space of each source of vectors. `phrases` go by `class_key`.

    `terms` name the columns of the source "words".
    """

    name, cost = "the class names", 0

    def __init__(
        self, encoders: Mapping[str, Encode], phrases: Mapping[str, Sequence[str]], terms: Sequence[str] = ()
    ) -> None:
        self.encoders, self.phrases, self._terms = encoders, phrases, terms

    def opinion(self, pool: Pool, task: Task, source: str) -> Opinion | None:
        places, phrases = self._phrases(task.classes)
        if not phrases or len(task.classes) < 2:
            return None
        members = np.eye(task.width, dtype=np.float32)[:, places]
        named = members.sum(axis=1) > 0
        names = {
            name: unit_rows(members @ encoded)
            for name, encode in self.encoders.items()
            if f"centred {name}" in pool.views and (encoded := encode(phrases)) is not None
        }
        if not names:
            return None
        directions = {
            f"centred {name}": _directions(vectors, named, -pool.views[f"centred {name}"].bias)
            for name, vectors in names.items()
        }
        cosines = Linear(directions, np.zeros(task.width))
        if named.sum() > 1 and not task.independent:
            return Opinion(standardised(cosines, pool.sample), self.trust, 1.0, anchors=cosines)

        scores = _spread(cosines, pool) + self._near_words(pool, names, named) * WORDS_SHARE
        scores = _spread(scores, pool) * SPREAD
        if task.independent:
            # The shift keeps a label about as common as it was.
            return Opinion(
                scores + Linear({}, -(SPREAD**2) / 2 * named), self.trust, 1.0, named.astype(float)
            )
        return Opinion(scores + Linear({}, LONE_ODDS * named), self.trust, 1.0, rough=True)

    def _near_words(self, pool: Pool, names: Mapping[str, np.ndarray], named: np.ndarray) -> Linear:
        """Scores for words near a name, as "thanks" is to gratitude. A whole row's vector may drown them."""
        nothing = Linear({}, np.zeros(len(named)))
        if not self._terms:
            return nothing
        rows = pool.sample[WORDS]
        counts = (rows > 0).sum(axis=0)[: len(self._terms)] * np.array(
            [" " not in each for each in self._terms]
        )
        places = np.argsort(-counts, kind="stable")[: min(MOST_WORDS, np.count_nonzero(counts))]
        if len(places) < 2:
            return nothing
        nearness = np.zeros((len(places), len(named)))
        for source, vectors in names.items():
            words = np.asarray(self.encoders[source]([self._terms[place] for place in places]))
            middle = words.mean(axis=0)
            nearness += _standard(unit_rows(words - middle) @ _directions(vectors, named, middle))
        weights = np.zeros((rows.shape[1], len(named)), np.float32)
        weights[places] = np.maximum(_standard(nearness) - NEAR, 0)
        said = rows @ weights
        spread = np.sqrt(said.var(axis=0)[named].mean())
        return Linear({WORDS: weights}, -said.mean(axis=0)) * (1 / spread) if spread else nothing

    def _phrases(self, classes: Sequence[Label]) -> tuple[list[int], list[str]]:
        names = [as_words(label) for label in classes]
        if len({tuple(_WORD.findall(name)) for name in names}) == 1:  # such as topic_1 and topic_2
            names = [""] * len(names)
        # To an encoder, "not spam" means much the same as "spam".
        names = [
            "" if (no := _NEGATION.match(name)) and name[no.end() :] in names else name for name in names
        ]
        key = class_key(classes)
        pairs = [
            (place, phrase)
            for place, (label, name) in enumerate(zip(classes, names, strict=True))
            for phrase in (name, *self.phrases.get(key(label), ()))
            if phrase
        ]
        return [place for place, _ in pairs], [phrase for _, phrase in pairs]


def _directions(vectors: np.ndarray, named: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """What all names share is that they are names. A lone one can only be set against the `usual` vector."""
    shared = vectors[named].mean(axis=0) if named.sum() > 1 else usual
    return unit_rows((vectors - shared) * named[:, None]).T


def _spread(scores: Linear, pool: Pool) -> Linear:
    """With a standard deviation of one for each class."""
    return scores * (1 / scores.scores(pool.sample).std(axis=0).clip(1e-6))


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / values.std(axis=0).clip(1e-6)


def as_words(label: Label) -> str:
    """`card_arrival`, `CardArrival` and `card.arrival` as "card arrival"; nothing for `c17`, `0` or `yes`."""
    words = re.sub(r"[_./|:-]+", " ", _CAMEL.sub(" ", str(label))).lower().split()
    telling = (word for word in _WORD.findall(" ".join(words)) if word not in _EMPTY_WORDS)
    # One letter says nothing, but one character of a script without letters is a word.
    return " ".join(words) if any(len(word) > 1 or not word.isascii() for word in telling) else ""
