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

LONE_SLOPE, LONE_ODDS = 0.7, -3.0
"""A class that is set against "other" is usually rare, and its name says less than a choice among names."""
LABEL_SPREAD = 1.2
"""The standard deviation that its name gives the logit of one of several labels."""

Encode = Callable[[list[str]], np.ndarray | None]


class ClassNames(Prior):
    """`encoders` put phrases into the space of each source of vectors. `phrases` go by `class_key`."""

    name, cost = "the class names", 0

    def __init__(self, encoders: Mapping[str, Encode], phrases: Mapping[str, Sequence[str]]) -> None:
        self.encoders, self.phrases = encoders, phrases

    def opinion(self, pool: Pool, task: Task, source: str) -> Opinion | None:
        places, phrases = self._phrases(task.classes)
        encoders = {name: each for name, each in self.encoders.items() if f"centred {name}" in pool.views}
        if not (phrases and encoders) or len(task.classes) < 2:
            return None
        members = np.eye(task.width, dtype=np.float32)[:, places]
        named, directions = members.sum(axis=1) > 0, {}
        for name, encode in encoders.items():
            if (encoded := encode(phrases)) is None:
                continue
            vectors = unit_rows(members @ encoded)
            # What all names share is that they are names. A lone one can only be set against the pool.
            shared = vectors[named].mean(axis=0) if named.sum() > 1 else -pool.views[f"centred {name}"].bias
            directions[f"centred {name}"] = unit_rows((vectors - shared) * named[:, None]).T
        if not directions:
            return None
        anchors = Linear(directions, np.zeros(task.width))
        scores = standardised(anchors, pool.sample)
        if task.independent:
            spread = scores.scores(pool.sample).std(axis=0).clip(1e-6)
            # The shift keeps a label about as common as it was.
            scores = scores * (LABEL_SPREAD / spread) + Linear({}, -(LABEL_SPREAD**2) / 2 * named)
            return Opinion(scores, self.trust, 1.0, named.astype(float))
        if named.sum() > 1:
            return Opinion(scores, self.trust, 1.0, anchors=anchors)
        return Opinion(scores * LONE_SLOPE + Linear({}, LONE_ODDS * named), self.trust, 1.0, rough=True)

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


def as_words(label: Label) -> str:
    """`card_arrival`, `CardArrival` and `card.arrival` as "card arrival"; nothing for `c17`, `0` or `yes`."""
    words = re.sub(r"[_./|:-]+", " ", _CAMEL.sub(" ", str(label))).lower().split()
    telling = (word for word in _WORD.findall(" ".join(words)) if word not in _EMPTY_WORDS)
    # One letter says nothing, but one character of a script without letters is a word.
    return " ".join(words) if any(len(word) > 1 or not word.isascii() for word in telling) else ""
