"""Which key does what. No key with which somebody may begin to type a class is a shortcut."""

import re
from collections.abc import Mapping, Sequence

from learnmart.data.schema import Label, class_key, label_key
from learnmart.labels.class_names import unaccented
from learnmart.server.labelling.settings import SettingsFile

DIGITS = tuple("1234567890")
SHORTCUTS = (*DIGITS, *"sura+/")

# The first character of a word, unless it is all that is left to type.
_WORD_START = re.compile(r"(?<![^\W_])[^\W_](?=.)")


def free_keys(descriptions: Mapping[Label, str]) -> list[str]:
    """The shortcuts that start no class's name, and no word that a search would find a class by."""
    taken: set[str] = set()
    for label, description in descriptions.items():
        name, described = unaccented(label_key(label)), unaccented(label_key(description))
        taken.update(_WORD_START.findall(name), _WORD_START.findall(described))
        if name not in DIGITS:
            taken.add(name[:1])
    return [key for key in SHORTCUTS if key not in taken]


def spare_digits(classes: Sequence[Label], free: Sequence[str]) -> list[str]:
    """The `free` digits that may stand for any class, since none is named by them."""
    names = set(map(label_key, classes))
    return [key for key in free if key in DIGITS and key not in names]


def class_keys(classes: Sequence[Label], free: Sequence[str], settings: SettingsFile) -> dict[str, str]:
    """Each class's digit by its `class_key`, or "". It stays put as classes change, and after a restart."""
    names, stored, spare = (
        list(map(class_key(classes), classes)),
        settings.read().keys,
        spare_digits(classes, free),
    )
    before = dict(stored)
    if len(names) == len(stored):  # a renamed class keeps its place, and so its key
        pairs = zip(stored, names, strict=True)
        before |= {new: stored[old] for old, new in pairs if old not in names and new not in stored}
    unused = iter([key for key in spare if key not in map(before.get, names)])
    keys = {}
    for name in names:
        if name.startswith(DIGITS):  # another digit would be read as part of its name
            keys[name] = name if name in free else ""
        else:
            keys[name] = before[name] if before.get(name) in spare else next(unused, "")
    if keys != stored:
        with settings.editing() as kept:
            kept.keys = keys
    return keys
