"""A session's models as priors: their names, their first trust, and their classes under the user's names."""

from collections.abc import Mapping, Sequence

import numpy as np

from learnmart.data.names import list_names
from learnmart.data.schema import Label, label_key
from learnmart.errors import UsageError
from learnmart.learn.priors.models import ModelPrior
from learnmart.mapping.models import Candidate
from learnmart.market.choosing.copies import Behaviour

RANK_DECAY = 0.75
"""Each hit counts this much of the one before, so the first three or four carry the vote."""
UNTRIED = 1e-6
"""The trust in a second choice of mapping, which has no say until the labels give it one."""
COMPARED_ROWS = 1_000


def model_priors(candidates: Sequence[Candidate], classes: Sequence[Sequence[Label]]) -> list[ModelPrior]:
    """`classes` are each model's, under the user's names."""
    priors: list[ModelPrior] = []
    for position, (each, theirs) in enumerate(zip(candidates, classes, strict=True), 1):
        prior = ModelPrior(each.model, each.model.ref or f"model {position}")
        prior.classes = tuple(theirs)
        if each.second_choice:
            prior.name, prior.trust = f"{prior.name} (second choice of mapping)", UNTRIED
        elif any(prior.name == earlier.name for earlier in priors):  # two estimators of one class
            prior.name = f"{prior.name} ({position})"
        priors.append(prior)
    return priors


def trust_by_rank(priors: Sequence[ModelPrior], outputs: Sequence[np.ndarray]) -> None:
    """A model that repeats an earlier one gets none. Two mappings of a model stay rivals, however alike."""
    originals = {False: list[Behaviour](), True: list[Behaviour]()}
    for prior, said in zip(priors, outputs, strict=True):
        own = Behaviour(said[:COMPARED_ROWS], prior.classes, prior.model.specification)
        earlier = originals[prior.trust == UNTRIED]
        if any(map(own.copies, earlier)):
            prior.trust = 0.0
        else:
            prior.trust *= RANK_DECAY ** len(earlier)
            earlier.append(own)


def read_class_map(given: object, ours: Sequence[Label]) -> dict[str, Label]:
    """The user's map by `label_key`. `ours` are the declared classes."""
    if not isinstance(given, Mapping | None):
        raise UsageError(f"class_map is {given!r}. Give a mapping, such as {{1: 'fraud'}}.")
    for meant in (given or {}).values():
        if ours and label_key(meant) not in map(label_key, ours):
            raise UsageError(
                f"The class map leads to {meant!r}. Use one of your classes, {list_names(ours)}."
            )
    return {label_key(label): meant for label, meant in (given or {}).items()}


def check_class_map(given: Mapping[Label, Label] | None, theirs: Sequence[Sequence[Label]]) -> None:
    """`theirs` are each prior's own classes."""
    known = {label_key(label): label for classes in theirs for label in classes}
    for label in given or ():
        if label_key(label) not in known:
            have = f"Theirs are {list_names(list(known.values()))}" if known else "Give a classifier"
            raise UsageError(f"The class map names {label!r}, which is no model's class. {have}.")


def mapped_classes(classes: Sequence[Label], class_map: Mapping[str, Label]) -> tuple[Label, ...]:
    return tuple(class_map.get(label_key(label), label) for label in classes)
