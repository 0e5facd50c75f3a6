"""The answers as a team looks back on them: who said what, where they differ, and what is in doubt."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, combinations

import numpy as np

from learnmart.labels.class_names import merge_classes
from learnmart.labels.events import Event
from learnmart.labels.log import Log, Slot
from learnmart.labels.records import Answer, Doubt, Guess, Inherited, LabellerAgreement, Source

_SOURCES: dict[str, Source] = {"given": "file", "settle": "review", "answer": "asked"}


def answers_for(log: Log, slot: Slot) -> list[Answer]:
    def record(event: Event) -> Answer:
        assert event.label is not None
        row, source = slot if isinstance(slot, int) else None, _SOURCES[event.do]
        source = "earlier" if event.carried else source
        return Answer(row, event.label, event.by, event.at, source, event.suggested, event.id)

    return list(map(record, log.history(slot).annotations))


def who_said(answers: Sequence[Answer]) -> str:
    between = " / " if any(isinstance(each.label, list) for each in answers) else "; "
    return between.join(f"{each.label} ({each.by or each.source})" for each in answers)


def conflicts_in(log: Log) -> list[int]:
    return [row for row, history in log.histories.items() if isinstance(row, int) and history.in_conflict]


def review_list(log: Log, guesses: Mapping[int, Guess], count: int) -> list[Doubt]:
    """Conflicts, then the answers that a model without them would not give, each kind by its doubt."""
    conflicts = dict.fromkeys(conflicts_in(log))
    doubted = [
        row
        for row, guess in guesses.items()
        if guess.doubt > 0.5
        and row not in conflicts
        and all(each.do != "settle" for each in log.history(row).events)
    ]
    rows = sorted(
        [*conflicts, *doubted], key=lambda at: (at not in conflicts, -guesses.get(at, Guess()).doubt)
    )
    return [
        Doubt(
            row,
            log.answers[row],
            "conflict" if row in conflicts else "doubted",
            tuple(answers_for(log, row)),
            *guesses.get(row, Guess()),
        )
        for row in rows[:count]
    ]


def agreement_in(log: Log) -> LabellerAgreement | None:
    """Over the rows that several people answered, by each one's latest answer. Verdicts do not count."""
    several = (each.annotations for each in log.histories.values() if len(each.annotations) > 1)
    units = [{s.by: s.label for s in each if s.do == "answer" and s.by and not s.carried} for each in several]
    if not (units := [unit for unit in units if len(unit) > 1]):
        return None
    pairs, equal = Counter[str](), Counter[str]()
    for unit in units:
        for one, other in combinations(unit, 2):
            pairs.update((one, other))
            equal.update((one, other) if unit[one] == unit[other] else ())
    task = log.task.among(merge_classes(log.task.classes_in(chain(*map(dict.values, units)))))
    points = [task.as_outputs(task.encode(list(unit.values()))) for unit in units]
    expected = _disagreement(np.concatenate(points))
    alpha = 1 - sum(map(_disagreement, points)) / expected if expected else None
    shares = {name: equal[name] / count for name, count in pairs.items()}
    return LabellerAgreement(len(units), equal.total() / pairs.total(), alpha, shares)


def _disagreement(points: np.ndarray) -> float:
    """The squared distances between answers. Between classes they are all equal, as alpha wants them."""
    return len(points) * float(points.var(axis=0, ddof=1, dtype=float).sum())


def inherited_in(log: Log) -> Inherited | None:
    histories = {slot: history for slot, history in log.histories.items() if history.carried}
    if not histories:
        return None
    answers = [(slot, each) for slot in histories for each in histories[slot].annotations if each.carried]
    named = {(slot, each.by) for slot, each in answers if each.by}
    times = [each.at for _, each in answers if each.at]
    absent = [history for slot, history in histories.items() if not isinstance(slot, int)]
    return Inherited(
        rows=len(histories),
        present=len(histories) - len(absent),
        labellers=dict(sorted(Counter(name for _, name in named).items())),
        first=min(times, default=None),
        last=max(times, default=None),
        absent_conflicts=sum(history.in_conflict for history in absent),
    )
