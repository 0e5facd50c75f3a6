"""Whether to go on labelling."""

from collections.abc import Sequence

import numpy as np

from learnmart.data.names import counted, list_names
from learnmart.data.schema import Label
from learnmart.data.tasks import Task
from learnmart.evaluation.metrics import score
from learnmart.learn.assessment import Assessor, first
from learnmart.learn.strategy import Answers, Problem

FEWEST_LABELS, FEWEST_EXAMPLES = 100, 10
"""With fewer labels, or fewer of some class, a model that stands still may only be holding to its priors."""
SETTLED_CHANGE = 0.02
"""Of the predictions, for classes."""
CHECKED_EVERY = 1.25
FEWEST_TO_TUNE, FEWEST_TO_TUNE_BY_CLASS = 300, 25
LEAST_ERROR, LEVELLED_GAIN = 0.1, 0.2
"""Fine-tuning needs errors to mend. A model is level if twice the labels mended under this share of them."""


def advise(
    task: Task,
    problem: Problem,
    assessor: Assessor,
    answers: Answers,
    named: Sequence[Label],
    exhausted: bool,
    left: int | None,
) -> tuple[bool, str]:
    """Whether more labels have stopped helping, and a sentence that says so. Once said, that stands.

    The classes that were `named` must turn up. `left` is how many more labels the budget allows.
    """
    spent = left == 0
    go_on = "The budget is spent, but more labels would help" if spent else "Keep labelling"
    counts = _counts(task, answers)
    named = [*named, task.positive] if task.weighs_classes and task.positive is not None else named
    missing = list_names(
        [name for name, count in zip(task.classes, counts, strict=False) if name in named and not count], 3
    )
    if exhausted and missing:
        return (
            False,
            f"There is nothing left to ask, but no row is {missing}. Add rows that are, or check the name.",
        )
    if exhausted:
        return True, "Every distinct row is labelled or skipped: there is nothing left to ask."
    if missing and answers:
        return False, f"{go_on}: no example of {missing} has turned up so far."
    if task.answer == "class" and np.count_nonzero(counts) == 1:
        return False, f"{go_on}: only one class has turned up so far."

    finding = ""
    for asked in _checkpoints(len(answers) - problem.at_start):
        settled, finding = _judge(task, assessor, first(answers, problem.at_start + asked), asked)
        if settled:
            return True, f"More labels have stopped helping: {finding}."
    if finding:
        return False, f"{go_on.replace('would', 'may')}: {finding}."
    if spent:
        return (
            False,
            "The budget is spent, too soon to tell whether more labels would help. Raise it to go on.",
        )
    if left is not None and left < FEWEST_LABELS:
        return False, f"Keep labelling: the budget has {counted(left, 'label')} left."
    return False, f"Keep labelling: it takes {FEWEST_LABELS} answers to tell whether they still help."


def advise_fine_tuning(task: Task, assessor: Assessor, answers: Answers) -> str:
    """A sentence if the frozen model has levelled off and still errs, going by its own probabilities."""
    if task.answer != "class" or len(answers) < max(FEWEST_TO_TUNE, FEWEST_TO_TUNE_BY_CLASS * task.width):
        return ""
    count = _checkpoints(len(answers))[-1]
    before, now = (assessor.outputs(first(answers, each)) for each in (count // 2, count))
    was, error = (1 - np.mean(now[np.arange(len(now)), task.decide(each)]) for each in (before, now))
    if error < LEAST_ERROR or was - error > LEVELLED_GAIN * was:
        return ""
    return "The frozen encoder has levelled off, so --fine-tune (fine_tune=True) is likely to help."


def _checkpoints(asked: int) -> list[int]:
    counts = (round(FEWEST_LABELS * CHECKED_EVERY**step) for step in range(30))
    return [count for count in counts if count <= asked]


def _judge(task: Task, assessor: Assessor, answers: Answers, asked: int) -> tuple[bool, str]:
    """By what the later half of the `asked` answers changed."""
    before, now = assessor.outputs(first(answers, len(answers) - asked // 2)), assessor.outputs(answers)
    latest = f"answers {asked - asked // 2 + 1:,} to {asked:,}"
    if not task.has_classes:
        errors = [abs(said[0] - answers[row]) for row, said in assessor.held_out(answers).items()]
        moved = np.abs(now - before).mean() / max(np.mean(errors or [0]), 1e-300)
        # Numbers can stand still beside a prior for long, and then improve, so stillness proves nothing.
        return False, f"it cannot tell for numbers, but {latest} moved them by {moved:.0%} of their error"
    counts = _counts(task, answers)
    if (fewest := counts[counts > 0].min(initial=FEWEST_EXAMPLES)) < FEWEST_EXAMPLES:
        rare = task.classes[counts.tolist().index(fewest)]
        return False, f"it cannot tell with so few examples of {rare!r}"
    # A rare class's predictions can all change while few rows do, so each class counts alike.
    metric, threshold = "balanced_accuracy", None
    if task.independent:
        metric, threshold = "macro_f1", assessor.threshold(task, answers)
    was, is_now = task.decide(before, threshold), task.decide(now, threshold)
    changed = 1 - float(np.nan_to_num(score(task, before, was, is_now, metric)))
    enough = len(np.unique(is_now, axis=0)) > 1
    return enough and changed < SETTLED_CHANGE, f"{latest} changed {changed:.1%} of a class's predictions"


def _counts(task: Task, answers: Answers) -> np.ndarray:
    if not (answers and task.has_classes):
        return np.zeros(task.width)
    return task.as_outputs(np.array(list(answers.values()))).sum(axis=0)
