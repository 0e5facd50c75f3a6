"""Class names that list synonyms, as ImageNet's do: "tench, Tinca tinca"."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence

from learnmart.data.schema import Label, label_key
from learnmart.errors import LearnmartWarning
from learnmart.models.model import Model


def match_synonyms(names: Sequence[Label], labels: Iterable[Label]) -> list[Label]:
    """`names`, where a label that is in one list of synonyms, and no other name, replaces that list."""
    synonyms = [list(map(label_key, [name, *str(name).split(", ")])) for name in names]
    uses = Counter(word for words in synonyms for word in set(words))
    spellings = {key: label for label in labels if uses[key := label_key(label)] == 1}
    return [
        next((spellings[word] for word in words if word in spellings), name) if ", " in str(name) else name
        for name, words in zip(names, synonyms, strict=True)
    ]


def with_synonyms(model: Model, labels: Iterable[Label]) -> Model:
    """The model with such classes called as `labels` call them."""
    names = model.manifest.classes
    matched = tuple(match_synonyms(names, labels))
    if changed := [
        (old, new) for old, new in zip(names, matched, strict=True) if label_key(old) != label_key(new)
    ]:
        others = f", and so on for {len(changed) - 1:,} more" if len(changed) > 1 else ""
        warnings.warn(
            f"The model's class {changed[0][0]!r} is taken as {changed[0][1]!r}{others}.", LearnmartWarning, 2
        )
    return model.replace(classes=matched) if changed else model
