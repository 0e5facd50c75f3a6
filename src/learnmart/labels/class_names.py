"""The classes of a session, and which of them a person means."""

import difflib
import functools
import itertools
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from learnmart.data.names import list_names
from learnmart.data.schema import MAX_NAME_LENGTH, Label, class_key, label_key
from learnmart.data.tasks.spelling import GROUPED_DIGITS, check_class
from learnmart.errors import DataError, LimitError

MAX_CLASSES = 1_000
_ACCENT = re.compile("[\u0300-\u036f]")
_BETWEEN_WORDS = re.compile(r"(?<=[^\W_])[ _-]+(?=[^\W_])")


def merge_classes(first: Iterable[Any], *others: Iterable[Any]) -> tuple[Label, ...]:
    """The distinct classes, as they first come. Case tells two apart only if both are in the `first` list."""
    lists = [list(map(_checked, dict.fromkeys(labels))) for labels in (first, *others)]
    key, merged = class_key(lists[0]), dict[str, Label]()
    for label in itertools.chain(*lists):
        merged.setdefault(key(label), label)
    if len(merged) > MAX_CLASSES:
        raise LimitError(
            f"There are {len(merged):,} classes, over the limit of {MAX_CLASSES:,}. "
            "Merge some, or say that the task is regression."
        )
    return tuple(merged.values())


def match_class(typed: Any, classes: Sequence[Label]) -> Label:
    """The class that `typed` names. The error suggests what may have been meant."""
    label = check_class(typed, classes)
    if (known := class_spelt(label, classes)) is not None:
        return known
    shown = repr(label[:60] if isinstance(label, str) else label)
    if GROUPED_DIGITS.fullmatch(label_key(label)):
        raise DataError(
            f"{shown} is not a class. If the answers are amounts, the task is regression "
            "(--task regression). Otherwise correct it, or add the class first."
        )
    if len(parts := re.split(r"\s*[;|,]\s*", str(label))) > 1 and all(
        class_spelt(each, classes) for each in parts
    ):
        raise DataError(f"{shown} is not a class. If a row can have several, the task is --task multilabel.")
    if near := find_classes(str(label), classes, {}, 3):
        meant = " or ".join(map(repr, near))
        raise DataError(f"{shown} is not a class. Did you mean {meant}? Correct it, or add the class first.")
    among = f" The classes are {list_names(classes)}." if classes else ""
    raise DataError(f"{shown} is not a class.{among} Correct it, or add the class first.")


def find_classes(
    typed: str, classes: Sequence[Label], descriptions: Mapping[Label, Sequence[str]], count: int
) -> list[Label]:
    """The classes that `typed` may be the start or a part of, or a slip for, the likeliest first."""
    typed = typed[:MAX_NAME_LENGTH]
    exact, wanted = label_key(typed), unaccented(_words(typed))
    squeezed, words = wanted.replace(" ", ""), wanted.split()
    ranked = []
    for place, label in enumerate(classes):
        name = unaccented(_words(label))
        described = f"{name} {unaccented(_words(' '.join(descriptions.get(label, ()))))}"
        tests = (
            label == typed.strip(),
            label_key(label) == exact,
            name == wanted,
            label_key(label).startswith(exact),
            name.replace(" ", "").startswith(squeezed),
            all(f" {word}" in f" {name}" for word in words),
            squeezed in name.replace(" ", ""),
            all(f" {word}" in f" {described}" for word in words),
        )
        if any(tests):
            ranked.append((tests.index(True), place))
    if ranked:
        return [classes[place] for _, place in sorted(ranked)[:count]]
    names = {_words(label): label for label in classes}
    return [names[name] for name in difflib.get_close_matches(wanted, names, max(count, 1), 0.7)][:count]


def unaccented(text: str) -> str:
    """As it is typed on a keyboard that lacks the accents."""
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", text)))


def is_amount(typed: str) -> bool:
    """Whether it is a number with decimals or thousands, which is seldom meant as a new class."""
    return bool(GROUPED_DIGITS.fullmatch(key := label_key(typed))) and not key.lstrip("+-").isdecimal()


def class_spelt(label: Label, classes: Sequence[Label]) -> Label | None:
    """The one class of this name, where spaces, hyphens and underscores between words are alike."""
    for spell in (class_key(classes), _words):
        wanted = spell(label)
        if len(found := [each for each in classes if spell(each) == wanted]) == 1:
            return found[0]
    return None


# The classes are merged several times for each answer.
_checked = functools.lru_cache(maxsize=4 * MAX_CLASSES, typed=True)(check_class)


def _words(label: object) -> str:
    return _BETWEEN_WORDS.sub(" ", label_key(label))
