"""Which answers deserve a second look, and how well the labellers agree."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, combinations
from typing import Any

import numpy as np

from learnmart.labels.events import Event
from learnmart.labels.log import Log, Slot
from learnmart.labels.records import Answer, Doubt, Guess, LabellerAgreement, Source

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
    labels = [list(unit.values()) for unit in units]
    disagreement = _DISAGREEMENTS[log.task.answer]
    pooled = [label for unit in labels for label in unit]
    expected = disagreement(pooled) / (len(pooled) - 1)
    alpha = 1 - sum(disagreement(unit) / (len(unit) - 1) for unit in labels) / expected if expected else None
    shares = {name: equal[name] / count for name, count in pairs.items()}
    return LabellerAgreement(len(units), equal.total() / pairs.total(), alpha, shares)


def _unequal_pairs(labels: Sequence[object]) -> float:
    return len(labels) ** 2 - sum(count**2 for count in Counter(labels).values())


def _squared_differences(values: Sequence[object]) -> float:
    return 2 * len(values) ** 2 * float(np.var(np.array(values, float)))


def _unshared_labels(sets: Sequence[Any]) -> float:
    return sum(2 * count * (len(sets) - count) for count in Counter(chain.from_iterable(sets)).values())


_DISAGREEMENTS: dict[str, Callable[[Sequence[Any]], float]] = {
    "class": _unequal_pairs,
    "number": _squared_differences,
    "labels": _unshared_labels,
}
