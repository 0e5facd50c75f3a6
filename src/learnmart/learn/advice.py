"""What a session tells its user: which metric it goes by, and whether to go on labelling."""

from collections import Counter
from collections.abc import Sequence

from learnmart.data.dataset import list_names
from learnmart.data.schema import Label
from learnmart.data.tasks import Task
from learnmart.learn.assessment import RECENT_LABELS
from learnmart.learn.strategy import Answers

SETTLED_CHANGE = 0.02
SETTLED_GAIN = 0.005
FEWEST_EXAMPLES = 10
"""With fewer of the positive class, a model that stands still has not shown that it is right."""


def advise(
    answers: Answers,
    target: Task,
    named: Sequence[Label],
    change: float | None,
    exhausted: bool,
    left: int | None = None,
    fresh: int | None = None,
) -> tuple[bool, str]:
    """Whether more labels have stopped helping, and a sentence that says so.

    `named` classes must turn up. `left` is how many more labels the budget allows, if there is one.
    After an earlier month, only so many `fresh` labels say anything of this one.
    """
    go_on = (
        "Keep labelling" if left is None or left > 0 else "The budget is spent, but more labels would help"
    )
    counts, positive = Counter(answers.values()), target.positive_place
    wanted = {*named, *([target.positive] if target.weighs_classes else [])}
    missing = list_names(
        [name for at, name in enumerate(target.classes) if name in wanted and not counts[at]]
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
    if target.name == "classification" and len(counts) == 1:
        return False, f"{go_on}: only one class has turned up so far."
    lacking = max(2 * RECENT_LABELS - len(answers), 0 if fresh is None else RECENT_LABELS - fresh)
    if left is not None and left < lacking:
        if left > 0:
            return False, f"Keep labelling: the budget has {left:,} label{'s' * (left != 1)} left."
        return False, "The budget is spent. If the model is not yet good enough, raise it."
    if change is None or lacking > 0:
        needed = f"{2 * RECENT_LABELS} labels" if fresh is None else f"{lacking} more"
        return False, f"Keep labelling: it takes {needed} to see whether they still help."
    if target.weighs_classes:
        if positive is not None and counts[positive] < FEWEST_EXAMPLES:
            found = f"{counts[positive]} of the {FEWEST_EXAMPLES} examples of {target.positive!r}"
            return False, f"{go_on}: you have {found} that it takes to judge {target.facts.title}."
        settled, finding = change < SETTLED_GAIN, f"moved {target.facts.title} by about {change:.3f}"
    else:
        what = "the predictions" if target.classes else "the predictions' variance"
        settled, finding = change < SETTLED_CHANGE, f"changed {change:.1%} of {what}"
    verdict = "More labels have stopped helping" if settled else go_on
    return settled, f"{verdict}: the last {RECENT_LABELS} labels {finding}."


def describe_choice(asked: Task, target: Task, threshold: float | None) -> str:
    """The metric in use, and why, where the user left it open."""
    if asked.metric is None and target.weighs_classes:
        sentence = f"The classes look uneven, so the metric is {target.title}."
        if target.positive is not None:
            sentence += " The model predicts the likelier class; the metric f1 would have it flag more rows."
        return sentence
    sentence = f"The metric is {target.title}."
    if threshold is not None:
        sentence += f" For that, the model predicts {target.positive} from a probability of {threshold:.2g}."
    return sentence
