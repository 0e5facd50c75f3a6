"""How far models' classes mean the user's, going by their names alone."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from learnmart.data.schema import Label
from learnmart.data.tasks.spelling import check_class
from learnmart.encoders.base import Encoder
from learnmart.errors import UsageError
from learnmart.learn.priors.names import as_words

Described = Mapping[Label, Sequence[str]]
"""The user's classes, each with any phrases that describe it."""
NameEncoder = Callable[[], Encoder | None] | None
"""Gives what compares names, if anything does. It may download, so it is called only in case of doubt."""

SAME_WORDS, SAME_TONE, MOST_BY_ENCODER = 1.0, 0.95, 0.9
UNRELATED, SYNONYMS = 0.3, 0.8
"""The cosines of names between which their likeness rises from nothing to the most."""
LEAST_LINK = 0.45

# A sentence encoder knows neither these abbreviations nor what stars stand for.
_TONES = {
    name: tone
    for tone, names in {
        "positive": ("pos", "very positive", "4 stars", "5 stars"),
        "neutral": ("neu", "3 stars"),
        "negative": ("neg", "very negative", "1 star", "1 stars", "2 stars"),
    }.items()
    for name in (tone, *names)
}


def described_classes(classes: Iterable[Label] | None) -> dict[Label, list[str]]:
    """Each class with its phrases, from a list or from `{class: description or list of phrases}`."""
    if isinstance(classes, str) or not isinstance(classes, Iterable | None):
        raise UsageError(f"classes is {classes!r}. Give a list, such as ['negative', 'positive'].")
    described = {}
    for label in () if classes is None else classes:
        said: Any = classes[label] if isinstance(classes, Mapping) else None
        phrases = [said] if isinstance(said, str) else said
        if said is None:
            phrases = []
        elif not (isinstance(phrases, Iterable) and all(isinstance(phrase, str) for phrase in phrases)):
            raise UsageError(
                f"The class {label!r} is described by {said!r}. Give a text, a list of texts or None."
            )
        described[check_class(label)] = [phrase for phrase in phrases if phrase.strip()]
    return described


def spellings(classes: Sequence[str]) -> list[str]:
    """These names in words, and the others that are known to mean the same."""
    words = list(map(as_words, classes))
    return words + [name for name, tone in _TONES.items() if tone in map(_TONES.get, words)]


class Meanings:
    """The classes of some models."""

    def __init__(self, models: Sequence[Sequence[Label]], encoder: NameEncoder = None) -> None:
        places: dict[Label, int] = {}
        self._classes = [[places.setdefault(label, len(places)) for label in each] for each in models]
        self._members = np.array([place for each in self._classes for place in each], int)
        self._owners = np.repeat(np.arange(len(models)), list(map(len, models)))
        self._labels, self._words = list(places), list(map(as_words, places))
        self._tones = np.array([_TONES.get(words, "") for words in self._words], str)
        self._spelt: dict[str, list[int]] = defaultdict(list)
        for label, place in places.items():
            # A name may list synonyms, as ImageNet's do.
            synonyms = str(label).split(",") if "," in str(label) else []
            for words in {self._words[place], *map(as_words, synonyms)} - {""}:
                self._spelt[words].append(place)
        self._encoder = encoder

    def shares(self, classes: Described) -> np.ndarray:
        """For each model, how much of `classes` it has, from 0 to 1. A class counts for one of them only."""
        likeness, found = self._likeness(classes), np.zeros((len(self._classes), len(classes)))
        cells = (self._owners, likeness.argmax(axis=0)[self._members])
        np.maximum.at(found, cells, likeness.max(axis=0)[self._members])
        return found.mean(axis=1)

    def links(self, classes: Described) -> list[dict[Label, Label]]:
        """For each model, those of its classes that clearly mean one of `classes`, with that one."""
        likeness, ours = self._likeness(classes), list(classes)
        found: list[dict[Label, Label]] = [{} for _ in self._classes]
        for places, links in zip(self._classes, found, strict=True):
            own = likeness[:, places]
            for column, row in enumerate(own.argmax(axis=0).tolist()):
                # Opposites lie as near as synonyms, so the encoder links only names that choose each other.
                if own[row, column] >= min(max(own[row].max(), LEAST_LINK), SAME_TONE):
                    links[self._labels[places[column]]] = ours[row]
        return found

    def _likeness(self, classes: Described) -> np.ndarray:
        """A row for each of `classes`, and a column for each distinct class of the models."""
        likeness = np.zeros((len(classes), len(self._labels)))
        for row, label in zip(likeness, classes, strict=True):
            if tone := _TONES.get(as_words(label)):
                row[self._tones == tone] = SAME_TONE
            row[self._spelt.get(as_words(label), [])] = SAME_WORDS
        doubtful = (likeness.max(axis=0) == 0) & np.array(list(map(bool, self._words)), bool)
        for row, (label, phrases) in zip(likeness, classes.items(), strict=True):
            said = [words for words in (as_words(label), *phrases) if words]
            if said and doubtful.any() and (encoded := self._encoded):
                encoder, vectors = encoded
                cosines = (vectors @ np.asarray(encoder.encode_names(said)).T).max(axis=1)
                open_to = doubtful & (self._tones == "") if as_words(label) in _TONES else doubtful
                row[open_to] = np.interp(cosines[open_to], [UNRELATED, SYNONYMS], [0, MOST_BY_ENCODER])
        return likeness

    @cached_property
    def _encoded(self) -> tuple[Encoder, np.ndarray] | None:
        encoder = self._encoder() if self._encoder else None
        return None if encoder is None else (encoder, np.asarray(encoder.encode_names(self._words)))
