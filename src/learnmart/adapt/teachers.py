"""What people's answers say of a session's teachers, and where a teacher's own word beats the model's."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from learnmart.adapt.session import Learning
from learnmart.adapt.status import ClassMap, TeacherReport
from learnmart.data.schema import Label
from learnmart.data.tasks import task_named
from learnmart.errors import UsageError
from learnmart.learn.estimates import Estimate, Stratum, estimate_metric
from learnmart.learn.priors.class_maps import class_map, match_classes
from learnmart.learn.teachers.students import Student
from learnmart.models.model import Model

FEWEST_LABELS = 5
MODEL_ROWS, TEACHER_ROWS = 2.0, 1.0
"""Before any label, the model and the teachers count as having been the better on so many rows."""
RIGHT = task_named("classification", (False, True)).choosing("accuracy", True)


def teacher_reports(
    now: Learning, maps: Sequence[ClassMap], labels: Mapping[int, Any], level: float
) -> Iterator[TeacherReport]:
    for place, student in now.students.items():
        names = dict(zip(student.teacher.classes, student.classes, strict=False))
        yield TeacherReport(
            student.name,
            now.fit().reliance(now.problem.pool).get(place, 0.0),
            float(student.said.loc[student.random, 0].notna().mean()),
            _estimate(now, student, maps, level),
            student.teacher.rules(labels, names.__getitem__),
        )


def refuse_guessed_classes(now: Learning, maps: Sequence[ClassMap]) -> None:
    """With no label to correct it, a wrong guess at a teacher's or a leading model's class is a reversal."""
    if now.answers or not (guessed := {each.model: each for each in maps if each.guessed}):
        return
    shares = {
        now.problem.priors[at].name: share for at, share in now.fit().reliance(now.problem.pool).items()
    }
    # A model that has some of the classes by name is right about those.
    blind = [name for name, each in guessed.items() if all(link.basis == "guess" for link in each.links)]
    refused = [each.name for each in now.students.values() if each.trust and each.name in guessed]
    if sum(shares.get(name, 0) for name in blind) > 0.5:
        refused += blind
    if refused:
        name = refused[0]
        link = next(each for each in guessed[name].links if each.basis == "guess" and each.ours is not None)
        raise UsageError(
            f"{name} says {link.theirs!r}, which is none of your classes, and no label shows what it means. "
            "Add --class-map (class_map=), or answer some questions."
        )


def with_opinions(
    now: Learning, maps: Sequence[ClassMap], model: Model, outputs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The model's `outputs` for every row, mixed with the teachers' own; and whose label each row then has.

    A student cannot follow all that a strong teacher sees. The held-out answers choose the mix.
    """
    rows, by = np.arange(len(outputs)), np.full(len(outputs), "the model", object)
    if now.task.answer != "class":
        return outputs, by
    students, order = list(now.students.values()), now.task.encode(model.manifest.classes)
    said = [_opinions(now, each, maps, rows) for each in students]
    own, *shares = _shares(now, said)
    said = [each[:, order] for each in said]
    mixed = own * outputs + sum(
        share * _or_else(each, outputs) for share, each in zip(shares, said, strict=True)
    )
    first, last = (model.manifest.target.decide(each, model.manifest.threshold) for each in (outputs, mixed))
    support = np.nan_to_num([share * each[rows, last] for share, each in zip(shares, said, strict=True)])
    names = np.array([each.name for each in students], object)
    return mixed, np.where(first == last, by, names[support.argmax(axis=0)])


def _shares(now: Learning, said: Sequence[np.ndarray]) -> np.ndarray:
    """The model's and then each teacher's, in the mixture that best foretells the answers, by EM."""
    held_out = now.assessor.held_out(now.answers)
    rows = np.array([row for row in held_out if row not in now.marks.suggested], int)
    truth = np.array([now.answers[row] for row in rows], int)
    own = np.array([held_out[row][now.answers[row]] for row in rows])
    chances = np.array([own, *(_or_else(each[rows, truth], own) for each in said)]) + 1e-9
    counts = np.array([MODEL_ROWS, *[TEACHER_ROWS / len(said)] * len(said)])
    shares = counts / counts.sum()
    for _ in range(30):
        shares = (counts + shares * (chances / (shares @ chances)).sum(axis=1)) / (counts.sum() + len(rows))
    return shares


def _estimate(now: Learning, student: Student, maps: Sequence[ClassMap], level: float) -> Estimate | None:
    """On the rows that the teacher speaks of. The labels check the model's view of where it is right."""
    if not now.strategy.draws_random_rows or bool(student.classes) != now.task.has_classes:
        return None
    held_out = now.assessor.held_out(now.answers)
    rows = np.array([row for row in held_out if row not in now.marks.suggested], int)
    rows, sample = (each[~np.isnan(student.opinions(each)[:, 0])] for each in (rows, student.random))
    if now.task.independent:  # a teacher is right if the likeliest label that it names applies
        rows, sample = (each[student.opinions(each).any(axis=1)] for each in (rows, sample))
    if len(rows) < FEWEST_LABELS or not len(sample):
        return None
    truth = np.array([now.answers[row] for row in rows])
    drawn = np.isin(rows, now.assessor.random_rows(now.answers, now.marks))
    said, said_of_sample = (_opinions(now, student, maps, each) for each in (rows, sample))
    if now.task.has_classes:
        chances = _chances(now.fit().outputs(now.problem.pool.at(sample)), said_of_sample)
        checked = _chances(np.array([held_out[row] for row in rows]), said)
        right = now.task.as_outputs(truth)[np.arange(len(rows)), said.argmax(axis=1)]
        task, stratum = RIGHT, Stratum(chances, checked, right.astype(int), drawn)
    else:
        task, stratum = now.task.choosing("mae"), Stratum(said_of_sample, said, truth, drawn)
    # With a threshold of zero every row is called right, so the accuracy is the share that is.
    found = estimate_metric([stratum], task, 0.0, level)
    return Estimate(task.facts.title, *found, int(drawn.sum()), len(rows), level)


def _chances(outputs: np.ndarray, said: np.ndarray) -> np.ndarray:
    """That the teacher is wrong and that it is right, by the model. It learnt from it, so it is not sure."""
    right = 0.3 + 0.6 * outputs[np.arange(len(said)), said.argmax(axis=1)]
    return np.column_stack([1 - right, right])


def _opinions(now: Learning, student: Student, maps: Sequence[ClassMap], rows: np.ndarray) -> np.ndarray:
    """The teacher's own, on the user's classes. A class that none has by name is read as the labels say."""
    if not now.task.has_classes:
        return student.opinions(rows)
    ours: Sequence[Label] = now.task.classes
    mapping, named = class_map(student.classes, ours), match_classes(student.classes, ours) >= 0
    if now.task.independent:
        mapping *= named[:, None]
    links = next((each.links for each in maps if each.model == student.name), ())
    for place, link in enumerate(links):
        if link.ours is not None and not named[place]:
            mapping[place] = np.arange(len(ours)) == ours.index(link.ours)
    return student.opinions(rows) @ mapping[: len(student.teacher.classes)]


def _or_else(opinions: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(opinions), outputs, opinions)
