"""What the scores of a Hugging Face model mean, going by its `config.json`."""

import warnings
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from learnmart.conversion.draft import Draft
from learnmart.data.labels import classes_of
from learnmart.data.schema import Label, TaskName, label_key
from learnmart.errors import LearnmartWarning, ModelError
from learnmart.models.blueprint import Blueprint
from learnmart.models.synonyms import match_synonyms

_PROBLEMS = (None, "single_label_classification", "multi_label_classification", "regression")


class Hints(NamedTuple):
    """What the owner gave beside the model: a task, the rows' labels, and whether they named classes."""

    task: TaskName | None = None
    labels: np.ndarray | None = None
    named_classes: bool = False


def label_names(config: dict[str, Any]) -> list[str]:
    try:
        return [str(name) for _, name in sorted((int(k), v) for k, v in config.get("id2label", {}).items())]
    except (ValueError, AttributeError, TypeError) as error:
        raise ModelError("The model's config.json has a damaged id2label. Download it again.") from error


def draft_of_head(blueprint: Blueprint, scores: int, config: dict[str, Any], hints: Hints) -> Draft:
    """The scores as a number, or as the probabilities of named classes."""
    problem, size = config.get("problem_type"), blueprint.size(scores)
    if problem not in _PROBLEMS:
        raise ModelError(f"The model's problem_type is {str(problem)[:40]!r}. Correct its config.json.")
    if problem == "regression" and size > 1:
        raise ModelError(f"The model predicts {size} numbers for each row. Use one that predicts one.")
    if problem == "regression" or (problem is None and size == 1 and not is_two_classes(hints)):
        return Draft(blueprint, scores, None, None)
    several = problem == "multi_label_classification" and size > 1
    if several:
        warnings.warn(
            "The model can give a row several labels, but learnmart predicts one: the likeliest. "
            "The labels' own probabilities are scaled to add up to one.",
            LearnmartWarning,
            stacklevel=2,
        )
    output = blueprint.probabilities(scores, "sigmoid" if several else "softmax")
    names, count = label_names(config), blueprint.size(output)
    if len(names) != count or names[0].startswith("LABEL_"):
        return Draft(blueprint, output, list(range(count)), None)
    labels = [] if hints.labels is None else classes_of(hints.labels)
    return Draft(blueprint, output, match_synonyms(_distinct(names), labels), None)


def is_two_classes(hints: Hints) -> bool:
    """Whether a lone score, which some owners train as a number and some as a logit, is for two classes."""
    if hints.task is not None:
        return hints.task == "classification"
    return hints.named_classes or (hints.labels is not None and len(classes_of(hints.labels)) == 2)


def _distinct(names: list[str]) -> list[Label]:
    """A repeated name, like the bird and the machine called "crane", gets the number of its output."""
    uses = Counter(map(label_key, names))
    return [name if uses[label_key(name)] == 1 else f"{name} ({place})" for place, name in enumerate(names)]
