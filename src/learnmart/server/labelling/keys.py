"""Which key stands for which class."""

from collections.abc import Sequence
from string import digits

from learnmart.data.schema import Label, label_key

# Without a, s and u, which add a class, skip and undo.
KEYS = "1234567890bcdefghijklmnopqrtvwxyz"


def assign_keys(classes: Sequence[Label]) -> list[tuple[str | None, Label]]:
    """A class named by one digit gets that key. The others get the keys that are left, while they last."""
    own = set(map(label_key, classes)) & set(digits)
    free = (key for key in KEYS if key not in own)
    return [(label_key(label) if label_key(label) in own else next(free, None), label) for label in classes]
