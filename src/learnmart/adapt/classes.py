"""What the user says about the classes beside their names, and the class maps that are in use."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from learnmart.adapt.session import Learning
from learnmart.adapt.status import ClassLink, ClassMap
from learnmart.data.dataset import Texts
from learnmart.data.reading import ReadOptions, read_file
from learnmart.data.schema import Label
from learnmart.errors import DataError
from learnmart.learn.pool import take
from learnmart.learn.priors.class_maps import class_map, match_classes
from learnmart.learn.priors.models import source_of
from learnmart.learn.teachers.students import SILENCE

LEAST_RELIANCE = 0.05
"""The weights of a model with a smaller share of the prediction are too faint to read a map from."""
SETTLING_LABELS = 3
"""So many for each class are enough to speak for a guess."""


def read_classes(path: Path) -> dict[str, list[str]]:
    """A .txt file with a class on each line, or a table with the columns `class` and `description`."""
    listed = path.suffix.lower() == ".txt"
    table = ReadOptions(label="class", text="description", category=("class",), missing=("",))
    loaded = read_file(path, None if listed else table)
    if not isinstance(loaded.data, Texts):
        raise DataError(f"{path} is not a list of classes. Put one name on each line.")
    pairs = (
        ((name.strip(), "") for name in loaded.data.texts if name.strip())
        if loaded.labels is None
        else zip(map(str, loaded.labels), loaded.data.texts, strict=True)
    )
    classes: dict[str, list[str]] = {}
    for name, phrase in pairs:
        classes.setdefault(name, []).append(phrase)
    return classes


def maps_in_use(now: Learning, own_classes: Sequence[Sequence[Label]]) -> tuple[ClassMap, ...]:
    """For each prior that has classes of its own, the map that the predictor follows."""
    pool, classes, predictor, maps = now.problem.pool, now.task.classes, now.fit(), []
    rows, reliance = take(pool.sample, slice(1_000)), predictor.reliance(pool)
    for at, (prior, own) in enumerate(zip(now.problem.priors, own_classes, strict=False)):
        if not own or classes in ((), ("",)):
            continue
        named, first = match_classes(prior.classes, classes) >= 0, class_map(prior.classes, classes)
        if now.task.independent:  # labels meet only by name
            first *= named[:, None]
        weighed, effects = reliance.get(at, 0) >= LEAST_RELIANCE and bool(now.answers), np.zeros(first.shape)
        weighed &= not now.task.independent
        if weighed:
            # How the prior's part of each of our logits goes with its probability of each of its classes.
            said = pool.said[source_of(at)][:1_000]
            effects = np.nan_to_num(said - np.nanmean(said, axis=0)).T @ predictor.borrowed[at].scores(rows)
            effects -= effects.mean(axis=1, keepdims=True)
        links = []
        for place, label in enumerate(own):
            ours = int(first[place].argmax()) if first[place].max() == 1 else None
            basis = "guess" if not named[place] else "name" if label == prior.classes[place] else "given"
            basis = "given" if label == SILENCE else basis  # it stands for the classes that are left
            refuted = ours is not None and effects[place, ours] < 0
            if weighed and (
                refuted or (basis == "guess" and len(now.answers) >= SETTLING_LABELS * len(classes))
            ):
                ours, basis = int(np.argmax(effects[place])), "labels"
            links.append(ClassLink(label, None if ours is None else classes[ours], basis))
        maps.append(ClassMap(prior.name, tuple(links)))
    return tuple(maps)
