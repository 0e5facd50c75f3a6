"""Match a model's outputs to the owner's labels."""

import warnings
from collections.abc import Sequence

import numpy as np

from learnmart.data.labels import classes_of
from learnmart.data.names import list_names
from learnmart.data.schema import Label, class_key
from learnmart.data.tasks import Task
from learnmart.errors import LearnmartWarning, ModelError, UsageError


def name_classes(own: list[Label], stated: Sequence[Label] | None, labels: np.ndarray | None) -> list[Label]:
    """The names of the outputs: as stated, else the model's own, else the sorted labels.

    A class that is also among the labels takes the type and spelling that it has there.
    """
    if stated is not None and len(stated) != len(own):
        raise UsageError(
            f"{len(stated)} classes were named, but the model has {len(own)}. Name each, in order."
        )
    names = own if stated is None else list(stated)
    if labels is None:
        return names
    found = classes_of(labels)
    key = class_key(names, found)
    spelling = {key(label): label for label in found}
    counted = stated is None and own == list(range(len(own)))
    if counted and len(found) == len(own):
        numbered = set(spelling) == set(map(key, own))
        if found != own and not numbered:
            warnings.warn(
                f"The model does not name its classes, so they are taken in order as {list_names(found)}.",
                LearnmartWarning,
                stacklevel=2,
            )
        return [spelling[key(number)] for number in own] if numbered else found
    if not spelling.keys() & set(map(key, names)):
        raise ModelError(
            f"The model's classes are {list_names(names)}, but the labels are {list_names(found)}. "
            "Check the label column, or name the model's classes in order with --classes (classes=)."
        )
    return [spelling.get(key(name), name) for name in names]


def check_order(task: Task, outputs: np.ndarray, labels: np.ndarray) -> None:
    """Refuse a guessed order of classes that the labels clearly contradict."""
    from scipy.optimize import linear_sum_assignment

    classes, truth = task.classes, task.encode(labels.tolist())
    if task.independent:  # correlations, on the scale of counts
        said, flags = ((each - each.mean(axis=0)) / each.std(axis=0).clip(1e-9) for each in (outputs, truth))
        counts = said.T @ flags
    else:
        counts = np.zeros((len(classes),) * 2)
        np.add.at(counts, (task.decide(outputs), truth), 1)
    _, best = linear_sum_assignment(counts, maximize=True)
    gain = counts[np.arange(len(classes)), best].sum() - counts.trace()
    # By chance alone, the best order gains about the square root of the rows for each class.
    if gain > 2 * np.sqrt(len(labels) * len(classes)):
        likelier = list_names([classes[place] for place in best])
        raise ModelError(
            f"The model's outputs do not follow the sorted labels, but look like {likelier}. "
            "Name them in order with --classes (classes=)."
        )
