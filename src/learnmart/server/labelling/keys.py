"""Which key does what. Letters never stand for classes, so that typing a name cannot label anything."""

from collections.abc import Mapping, Sequence

from learnmart.data.schema import Label, label_key
from learnmart.server.labelling.settings import SettingsFile

DIGITS = tuple("1234567890")
MOST_BUTTONS = 12
"""With more classes, the page offers the likeliest few."""
LETTERS = {"skip": "s", "undo": "u", "redo": "r", "add": "a"}


def assign_keys(classes: Sequence[Label], before: Mapping[str, str] | None = None) -> dict[str, str]:
    """Each class's digit by its `label_key`, or "" once they run out. Those assigned `before` stay.

    A class named by one digit gets that digit if it is free, and a renamed class keeps its key.
    """
    names, before = [label_key(label) for label in classes], before or {}
    keys = {name: before[name] for name in names if before.get(name)}
    if len(names) == len(before):
        pairs = zip(before, names, strict=True)
        keys |= {new: before[old] for old, new in pairs if old not in names and new not in before}
    keys |= {name: name for name in names if name in DIGITS and name not in (*keys, *keys.values())}
    free = iter([digit for digit in DIGITS if digit not in keys.values()])
    return {name: keys.get(name) or next(free, "") for name in names}


def letter_keys(classes: Sequence[Label]) -> dict[str, str]:
    """The moves that a letter makes: none whose letter might start a search for a class."""
    if len(classes) > MOST_BUTTONS:
        return {}
    initials = {label_key(label)[0] for label in classes}
    return {move: letter for move, letter in LETTERS.items() if letter not in initials}


def suggestion_keys(classes: Sequence[Label]) -> Sequence[str]:
    """The keys of the likeliest classes, in order: none if a digit might start a class's name."""
    return () if any(label_key(label).startswith(DIGITS) for label in classes) else DIGITS


class ClassKeys:
    """The keys of a few classes, which stay put while others are added, merged and removed."""

    def __init__(self, settings: SettingsFile) -> None:
        self._settings, self._keys = settings, settings.read().keys

    def of(self, classes: Sequence[Label]) -> dict[str, str]:
        keys = assign_keys(classes, self._keys)
        # Keys that the classes alone would give again need no file.
        if keys != self._keys and keys != assign_keys(classes, self._settings.read().keys):
            with self._settings.editing():
                self._settings.write(keys=keys)
        self._keys = keys
        return keys
