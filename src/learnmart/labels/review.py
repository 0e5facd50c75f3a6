"""Which answers deserve a second look, and how well the labellers agree."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.special import softmax

from learnmart.adapt.learner import Learning
from learnmart.data.schema import Label
from learnmart.labels.events import Event
from learnmart.labels.log import Log, Slot, in_conflict
from learnmart.labels.records import Answer, Doubt, LabellerAgreement, Source

FEWEST_ANSWERS = 6
"""With fewer, the other answers say too little about any one."""
FAR = 3.0
"""A value that is this many typical errors from its prediction has a doubt of one half."""
_SOURCES: dict[str, Source] = {"given": "file", "settle": "review", "answer": "asked"}

Opinion = tuple[Label | None, float | None, float]
"""The model's suggestion for an answered row, its probability, and the doubt that it casts."""


def answers_for(log: Log, slot: Slot) -> list[Answer]:
    def record(step: Event) -> Answer:
        assert step.label is not None
        row, source = slot if isinstance(slot, int) else None, _SOURCES[step.do]
        source = "earlier" if step.carried else source
        return Answer(row, step.label, step.by, step.at, source, step.suggested, step.id)

    return list(map(record, log.opinions.get(slot, ())))


def who_said(answers: Sequence[Answer]) -> str:
    return "; ".join(f"{each.label} ({each.by or each.source})" for each in answers)


def conflicts_in(log: Log) -> list[int]:
    return [row for row, opinions in log.opinions.items() if isinstance(row, int) and in_conflict(opinions)]


def review_list(log: Log, learning: Learning, count: int) -> list[Doubt]:
    """Conflicts, then the answers that a model without them would not give, each kind by its doubt."""
    opinions, conflicts = _held_out_opinions(learning), dict.fromkeys(conflicts_in(log))
    doubted = [
        row
        for row, (_, _, doubt) in opinions.items()
        if doubt > 0.5 and row not in conflicts and all(each.do != "settle" for each in log.opinions[row])
    ]
    unknown = (None, None, 0.5)
    rows = sorted([*conflicts, *doubted], key=lambda at: (at not in conflicts, -opinions.get(at, unknown)[2]))
    return [
        Doubt(
            row,
            log.answers[row],
            "conflict" if row in conflicts else "doubted",
            tuple(answers_for(log, row)),
            *opinions.get(row, unknown),
        )
        for row in rows[:count]
    ]


def _held_out_opinions(learning: Learning) -> dict[int, Opinion]:
    classes, _, assessor, known, _ = learning
    if len(known) < FEWEST_ANSWERS or len(classes) == 1 or not (answers := assessor.own(known)):
        return {}
    evidence = assessor.evidence(known, ())
    if not classes:
        values = evidence.labelled[:, 0]
        errors = np.abs(evidence.truth - values)
        far = errors / (np.median(errors) / 0.67 or errors.mean() or 1) / FAR
        doubts = (far**2 / (1 + far**2)).tolist()
        return {row: (float(f"{values[at]:.6g}"), None, doubts[at]) for at, row in enumerate(answers)}
    chances, places = softmax(evidence.labelled, axis=1), np.arange(len(answers))
    best, own = chances.argmax(axis=1), chances[places, evidence.truth.astype(int)]
    top = chances[places, best]
    return {
        row: (classes[best[at]], float(top[at]), float(top[at] / (top[at] + own[at])))
        for at, row in enumerate(answers)
    }


def agreement_in(log: Log) -> LabellerAgreement | None:
    """Over the rows that several people answered, by each one's latest answer. Verdicts do not count."""
    several = (opinions for opinions in log.opinions.values() if len(opinions) > 1)
    units = [{s.by: s.label for s in each if s.do == "answer" and s.by and not s.carried} for each in several]
    if not (units := [unit for unit in units if len(unit) > 1]):
        return None
    pairs, equal = Counter[str](), Counter[str]()
    for unit in units:
        for one, other in combinations(unit, 2):
            pairs.update((one, other))
            equal.update((one, other) if unit[one] == unit[other] else ())
    labels = [list(unit.values()) for unit in units]
    disagreement = _squared_differences if log.task == "regression" else _unequal_pairs
    pooled = [label for unit in labels for label in unit]
    expected = disagreement(pooled) / (len(pooled) - 1)
    alpha = 1 - sum(disagreement(unit) / (len(unit) - 1) for unit in labels) / expected if expected else None
    shares = {name: equal[name] / count for name, count in pairs.items()}
    return LabellerAgreement(len(units), equal.total() / pairs.total(), alpha, shares)


def _unequal_pairs(labels: Sequence[object]) -> float:
    return len(labels) ** 2 - sum(count**2 for count in Counter(labels).values())


def _squared_differences(values: Sequence[object]) -> float:
    return 2 * len(values) ** 2 * float(np.var(np.array(values, float)))
