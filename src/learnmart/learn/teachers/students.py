"""What a model keeps of a teacher: a student, fitted to its opinions on the pool."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from learnmart.data.dataset import Dataset
from learnmart.data.schema import Label, label_key
from learnmart.errors import DataError, UsageError
from learnmart.learn.pool import Pool
from learnmart.learn.predictor import Linked, Source
from learnmart.learn.priors.base import Prior
from learnmart.learn.teachers.base import Teacher
from learnmart.learn.teachers.distilling import distil
from learnmart.models.blueprint import Blueprint
from learnmart.progress import announce

SILENCE = "(no opinion)"
"""A student's class for its teacher's gaps, where those stand for the classes that it never names."""
TRUST = 2.0
"""Someone chose a teacher for this very task, so it counts for more than a market's first hit."""
MOST_TAUGHT, MOST_SEARCHED = 3_000, 200_000
"""A student learns from so many opinions, which are sought among so many rows."""
ROUNDS, CHOICE = 4, 3
"""After a first round at random, each asks about one in so many of the rows that the student most doubts."""
ROWS_PER_CLASS = 10
"""With fewer opinions, a student's doubt is a worse guide than chance."""
LEAST_EVIDENCE = 2.0
"""A student that follows its teacher less well, in standard errors over chance, gets no weight."""
COPIES, FEWEST_COMPARED = 0.85, 20
"""Teachers whose opinions have this correlation, on so many rows or more, share one vote."""


class Student(Prior):
    """It has its teacher's classes, so the labels weigh it and map its classes as they do a model's.

    A row that it was taught gets its leave-one-out outputs. The estimate then holds for new rows too.
    """

    ships, trust = True, TRUST

    def __init__(self, teacher: Teacher, pool: Pool) -> None:
        self.teacher, self.name, self._pool = teacher, teacher.name, pool
        self.said = pd.DataFrame()
        """By position, what the teacher said of each row that it was asked about; NaN for a gap."""
        sample = pool.sampled[pool.sampled < len(teacher.data)][:MOST_TAUGHT]
        self._calls = len(sample[: teacher.cost])
        teacher.expect(self._calls)
        self.random = sample[: self._calls]
        """The rows that it was asked about whatever they held."""
        if self._calls < len(sample) and teacher.task.has_classes:
            self.random = self.random[: max(self._calls // ROUNDS, ROWS_PER_CLASS * teacher.task.width)]
        self._ask(self.random)
        if teacher.instant and not self._gaps_speak():
            self._search(pool.order[pool.order < len(teacher.data)][self._calls : MOST_SEARCHED])
        for turn in np.array_split(range(self._calls - len(self.random)), ROUNDS - 1):
            if len(turn):
                self._ask(self._doubtful(sample[~np.isin(sample, self.said.index)], len(turn)))
        self._require_opinions()
        if self._learn() < LEAST_EVIDENCE:
            self.trust = 0.0
            announce(f"No pattern in the rows explains {self.name}, so it gets no weight.", always=True)

    def scores(self, rows: Dataset, positions: np.ndarray) -> np.ndarray:
        return self._outputs(positions)

    def write(self, blueprint: Blueprint, source: Source) -> int:
        return self._fitted.write(blueprint, self._pool, source)

    def opinions(self, positions: np.ndarray) -> np.ndarray:
        """The teacher's own on this month's rows, where they are known or cost nothing."""
        return self.teacher.opinions(positions) if self.teacher.instant else self.heard(positions)

    def heard(self, positions: np.ndarray) -> np.ndarray:
        """The same, of those that it was asked about."""
        return self.said.reindex(self._pool.duplicate_of[positions]).to_numpy()

    def _ask(self, positions: np.ndarray) -> None:
        """A function may name new classes in each call, which add columns."""
        most = self.teacher.most_rows
        batches = (positions[start : start + most] for start in range(0, len(positions), most))
        said = pd.concat([self.said, *(pd.DataFrame(self.teacher.opinions(each), each) for each in batches)])
        self.said = said.fillna(0).where(said.notna().any(axis=1), axis=0)

    def _search(self, rows: np.ndarray) -> None:
        """The few tags of a large pool may lie outside its sample."""
        for start in range(0, len(rows), self._calls):
            if len(self.said.dropna()) < self._calls:
                some = rows[start : start + self._calls]
                self._ask(some[~np.isnan(self.teacher.opinions(some)[:, 0])])

    def _gaps_speak(self) -> bool:
        """Rules that find only spam say "ham" by their silence, and so does a column with only one tag."""
        named, wanted = len(self.teacher.classes), len(self.teacher.task.classes)
        one_tag = named == 1 and bool(self.said[0].dropna().all())
        return (one_tag or self.teacher.exhaustive) and (named < wanted or self.teacher.task.independent)

    def _doubtful(self, rows: np.ndarray, count: int) -> np.ndarray:
        """`rows` come in random order, so the first of the doubtful ones are unlike each other."""
        if self.said.dropna().empty or (len(self.teacher.classes) < 2 and not self._gaps_speak()):
            return rows[:count]
        self._learn()
        outputs = np.sort(self._outputs(rows), axis=1)
        if self.teacher.task.independent:
            margins = np.abs(outputs - 0.5).min(axis=1)
        else:
            margins = outputs[:, -1] - outputs[:, -2]
        return rows[np.sort(np.argsort(margins, kind="stable")[: CHOICE * count])[:count]]

    def _learn(self) -> float:
        """How much better than chance it then follows the teacher, in standard errors."""
        said, classes = self.said, tuple(self.teacher.classes)
        if not self._gaps_speak():
            return self._fit(said.dropna().head(self._calls), classes)
        if self.teacher.task.independent:
            return self._fit(said.fillna(0), classes)
        gaps, wanted = said.index[said[0].isna()].to_numpy(), len(self.teacher.task.classes)
        if 1 < len(classes) < wanted - 1:
            # Rules that leave several classes out are patchy, so their gaps hold every class. Those that are
            # left out get their share of the gaps: the ones that are least like any other class.
            self._fit(said.dropna(), classes)
            likeliest = np.argsort(-self._outputs(gaps).max(axis=1), kind="stable")
            said = said.drop(gaps[likeliest[: len(gaps) * len(classes) // wanted]])
        return self._fit(said.fillna(0).assign(silence=said[0].isna().astype(float)), (*classes, SILENCE))

    def _fit(self, said: pd.DataFrame, classes: tuple[Label, ...]) -> float:
        self.classes, task = classes, type(self.teacher.task)(classes)
        scores, left_out = distil(self._pool, task, self._pool.at(said.index.to_numpy()), said.to_numpy())
        self.smallest_class = task.smallest_class(task.decide(said.to_numpy()))
        self._fitted, self._left_out = Linked(task, scores), pd.DataFrame(task.link(left_out), said.index)
        return _correlation(self._left_out, said) * float(np.sqrt(len(said) * max(task.width - 1, 1)))

    def _outputs(self, positions: np.ndarray) -> np.ndarray:
        left_out = self._left_out.reindex(self._pool.duplicate_of[positions]).to_numpy()
        return np.where(np.isnan(left_out), self._fitted.outputs(self._pool.at(positions)), left_out)

    def _require_opinions(self) -> None:
        teacher = self.teacher
        if self.said.dropna().empty:
            raise DataError(
                f"The teacher {self.name} has no opinion on any of {len(self.said):,} rows. Correct it, or "
                "leave it out."
            )
        if bool(teacher.classes) != teacher.task.has_classes:
            gives, task = ("classes", "classification") if teacher.classes else ("numbers", "regression")
            raise UsageError(
                f"The teacher {self.name} gives {gives}. Add --task {task} (task=), or leave it out."
            )
        if len(teacher.classes) == 1 and not (teacher.task.independent or self._gaps_speak()):
            raise UsageError(
                f"The teacher {self.name} names only one class. Name them all with --classes (classes=)."
            )


def students_of(teachers: Sequence[Teacher], pool: Pool) -> list[Student]:
    """Free teachers are asked first, so that a faulty one is found before any call is paid for."""
    taught = {each: Student(each, pool) for each in sorted(teachers, key=lambda each: each.cost is not None)}
    students = [taught[each] for each in teachers]
    for student in students:
        student.trust /= sum(other is student or _alike(student, other) for other in students)
    return students


def _alike(*pair: Student) -> bool:
    tables = [
        each.said.dropna().set_axis(list(map(label_key, each.teacher.classes)) or [""], axis=1)
        for each in pair
    ]
    ours, theirs = tables[0].align(tables[1], join="inner", axis=0)
    ours, theirs = ours.align(theirs, axis=1, fill_value=0)
    return len(ours) >= FEWEST_COMPARED and _correlation(ours, theirs) > COPIES


def _correlation(*pair: pd.DataFrame) -> float:
    ours, theirs = ((each - each.mean()).to_numpy() for each in pair)
    return float(np.vdot(ours, theirs) / (np.linalg.norm(ours) * np.linalg.norm(theirs) or 1))
