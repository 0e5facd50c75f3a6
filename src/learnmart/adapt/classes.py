"""What the user says about the classes beside their names, and the class maps that are in use."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from learnmart.adapt.status import ClassLink, ClassMap
from learnmart.data.dataset import Texts, list_names
from learnmart.data.reading import ReadOptions, read_file
from learnmart.data.schema import Label, label_key
from learnmart.errors import DataError, UsageError
from learnmart.learn.class_maps import class_map, match_classes
from learnmart.learn.predictor import Predictor

LEAST_RELIANCE = 0.05
"""The weights of a model with a smaller share of the prediction are too faint to read a map from."""


def descriptions_in(classes: object) -> dict[str, list[str]]:
    """The phrases in `{class: description or list of phrases}`, by `label_key`. A plain list has none."""
    described = {}
    for label, said in classes.items() if isinstance(classes, Mapping) else ():
        phrases = (
            []
            if said is None
            else [said]
            if isinstance(said, str) or not isinstance(said, Iterable)
            else list(said)
        )
        if not all(isinstance(phrase, str) for phrase in phrases):
            raise UsageError(
                f"The class {label!r} is described by {said!r}. Give a text, a list of texts or None."
            )
        described[label_key(label)] = [phrase for phrase in phrases if phrase.strip()]
    return described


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


def renamed(
    model_classes: Sequence[Sequence[Label]], given: Mapping[Label, Label] | None, ours: Sequence[Label]
) -> list[tuple[Label, ...]]:
    """The models' classes under the names that the user's map gives them. `ours` are those declared."""
    if not isinstance(given, Mapping | None):
        raise UsageError(f"class_map is {given!r}. Give a mapping, such as {{1: 'fraud'}}.")
    known = {label_key(label): label for theirs in model_classes for label in theirs}
    for theirs, meant in (given or {}).items():
        if label_key(theirs) not in known:
            have = f"Theirs are {list_names(list(known.values()))}" if known else "Give a classifier"
            raise UsageError(f"The class map names {theirs!r}, which is no model's class. {have}.")
        if ours and label_key(meant) not in map(label_key, ours):
            raise UsageError(
                f"The class map leads to {meant!r}. Use one of your classes, {list_names(ours)}."
            )
    names = {label_key(theirs): meant for theirs, meant in (given or {}).items()}
    return [tuple(names.get(label_key(label), label) for label in theirs) for theirs in model_classes]


def maps_in_use(
    predictor: Predictor,
    models: Iterable[tuple[str, Sequence[Label]]],
    classes: Sequence[Label],
) -> tuple[ClassMap, ...]:
    """For each classifier among `models` (its name and own classes), the map that the predictor follows."""
    pool, maps = predictor.pool, []
    rows, reliance = pool.sample.dense[:1_000], predictor.reliance()
    for model, (name, own) in enumerate(models):
        if not (own and classes):
            continue
        theirs, columns = pool.model_classes[model], pool.columns_of(model)
        named, first = match_classes(theirs, classes) >= 0, class_map(theirs, classes)
        # How the model's part of each of our logits goes with its probability of each of its classes.
        effects = rows[:, pool.model_blocks[model]].T @ (rows[:, columns] @ predictor.dense_weights[columns])
        effects -= effects.mean(axis=1, keepdims=True)
        weighed = reliance[model] >= LEAST_RELIANCE and len(predictor.dual) > 0
        links = []
        for place, label in enumerate(own):
            ours = int(first[place].argmax()) if first[place].max() == 1 else None
            basis = "guess" if not named[place] else "name" if label == theirs[place] else "given"
            refuted = ours is not None and effects[place, ours] < 0
            if weighed and (refuted or (basis == "guess" and _settled(predictor, len(classes)))):
                ours, basis = int(np.argmax(effects[place])), "labels"
            links.append(ClassLink(label, None if ours is None else classes[ours], basis))
        maps.append(ClassMap(name, tuple(links)))
    return tuple(maps)


def _settled(predictor: Predictor, classes: int) -> bool:
    """Whether there are labels enough to speak for a guess: three a class, on average."""
    return len(predictor.dual) >= 3 * classes
