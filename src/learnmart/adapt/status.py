"""What a labelling session can say about its own progress."""

from collections.abc import Sequence
from dataclasses import dataclass

from learnmart.adapt.session import Learning
from learnmart.data.schema import Label
from learnmart.data.tasks import Task
from learnmart.data.tasks.metric_names import title_of
from learnmart.labels.log import Log
from learnmart.labels.records import LabellerAgreement
from learnmart.labels.review import agreement_in, conflicts_in
from learnmart.learn.advice import advise
from learnmart.learn.estimates import Estimate
from learnmart.learn.teachers.base import RuleReport
from learnmart.reports.showing import Shown


@dataclass(frozen=True)
class Reliance:
    """One prior's share of the prediction. What the shares leave of 1 comes from the rows' own features."""

    name: str
    weight: float


@dataclass(frozen=True)
class TeacherReport:
    """How one teacher is doing. `weight` is its student's share of the prediction, as in `Reliance`."""

    name: str
    weight: float
    coverage: float
    """The share of the rows that it has an opinion on, when asked."""
    estimate: Estimate | None
    """Of its own accuracy or mean absolute error on those. None until a few of them are answered."""
    rules: tuple[RuleReport, ...]

    def __str__(self) -> str:
        found = f"with {self.estimate}" if self.estimate else "and too few are labelled to score it"
        return f"{self.name} has an opinion on {self.coverage:.0%} of the rows, {found}."


@dataclass(frozen=True)
class ClassLink:
    """What one of a model's classes is taken to mean. `ours` is None if it stands for no one class."""

    theirs: Label
    ours: Label | None
    basis: str
    """One of "given", "name", "guess" and "labels"."""


@dataclass(frozen=True)
class ClassMap:
    """How one model's classes are read as the user's."""

    model: str
    links: tuple[ClassLink, ...]

    @property
    def guessed(self) -> bool:
        """Whether part of it rests only on the order of the classes."""
        return any(link.basis == "guess" and link.ours is not None for link in self.links)

    def __str__(self) -> str:
        linked = [link for link in self.links if link.ours is not None]
        changed = [link for link in linked if link.basis != "name" or str(link.theirs) != str(link.ours)]
        notes = {"guess": " (a guess)", "labels": " (from your labels)"}
        parts = [f"{link.theirs} = {link.ours}{notes.get(link.basis, '')}" for link in changed[:8]]
        counts = {
            "more": len(changed) - len(parts),
            "by the same name": len(linked) - len(changed),
            "unmatched": len(self.links) - len(linked),
        }
        return ", ".join(parts + [f"{count} {what}" for what, count in counts.items() if count])


@dataclass(frozen=True)
class Status(Shown):
    """Where a labelling session stands."""

    labels_used: int
    """Rows answered so far: what counts against a budget."""
    labels_at_start: int
    skipped: int
    estimate: Estimate | None
    """Of the metric that the user named, else of accuracy or mean absolute error.

    None until a few random rows are answered, and always with ACMR, which draws none.
    """
    history: tuple[Estimate, ...]
    reliance: tuple[Reliance, ...]
    """One entry for each model and teacher, in the order they were given, and one for any class names."""
    advice: str
    settled: bool
    """Whether more labels have stopped changing the predictions."""
    exhausted: bool
    metric: str = "accuracy"
    """What `score` and `advice` go by: the user's metric, or one that suited the classes at the start."""
    positive: Label | None = None
    choice: str = ""
    """A sentence that says which metric that is."""
    score: Estimate | None = None
    """Like `estimate`, of `metric`. None also while the positive class has no example."""
    score_history: tuple[Estimate, ...] = ()
    class_maps: tuple[ClassMap, ...] = ()
    """One for each model that classifies."""
    budget: int | None = None
    labels_carried: int = 0
    """Labels from earlier months, for rows of the pool or rows that were kept."""
    conflicts: int = 0
    agreement: LabellerAgreement | None = None
    shortlist: str = ""
    """A sentence on the further models that were tried, if the labels rejected the first."""
    teachers: tuple[TeacherReport, ...] = ()

    @property
    def title(self) -> str:
        """`metric` in words, with the class that it is about."""
        return title_of(self.metric, self.positive)


def status_of(
    log: Log, now: Learning, asked: Task, target: Task, named: Sequence[Label], level: float, history: bool
) -> Status:
    """`asked` has the user's choices, and `target` those in use. The `named` classes must turn up."""
    pool, assessor, answers = now.problem.pool, now.assessor, now.answers
    plain = target.choosing(asked.metric or asked.metrics[0])
    estimate, score = (assessor.estimate(answers, now.marks, asked, each, level) for each in (plain, target))
    estimates, scores = (
        assessor.history(answers, now.marks, asked, each, level) if history else ()
        for each in (plain, target)
    )
    exhausted = not (pool.open_rows([*answers, *now.closed])[2].any() or log.held())
    left = None if log.budget is None else max(log.budget - log.labels_used, 0)
    settled, advice = advise(target, now.problem, assessor, answers, named, exhausted, left)
    *priors, names = now.problem.priors
    shares = now.fit().reliance(pool)
    reliance = [Reliance(each.name, shares.get(place, 0.0)) for place, each in enumerate(priors)]
    if len(priors) in shares:
        reliance.append(Reliance(names.name, shares[len(priors)]))
    carried = sum(log.history(row).carried for row in log.at_start)
    return Status(
        labels_used=log.labels_used,
        labels_at_start=len(log.at_start) - carried,
        skipped=len(log.skipped),
        estimate=estimate,
        history=tuple(estimates),
        reliance=tuple(reliance),
        advice=advice,
        settled=settled,
        exhausted=exhausted,
        metric=str(target.metric),
        positive=target.positive,
        choice=_choice(now, asked, target),
        score=score,
        score_history=tuple(scores),
        budget=log.budget,
        labels_carried=carried + now.problem.earlier,
        conflicts=len(conflicts_in(log)),
        agreement=agreement_in(log),
    )


def _choice(now: Learning, asked: Task, target: Task) -> str:
    """The metric in use, and why, where the user left it open."""
    sentences = [f"The metric is {target.title}."]
    if asked.metric is None and target.weighs_classes:
        sentences = [f"The classes looked uneven, so the metric is {target.title}."]
    elif (
        asked.metric is None
        and target.classes
        and (better := asked.completed(now.assessor.shares(now.answers))).weighs_classes
    ):
        sentences.append(f"The classes look uneven, so --metric {better.metric} would say more.")
    if isinstance(threshold := now.assessor.threshold(asked, now.answers), float):
        sentences.append(f"The model predicts {target.positive} from a probability of {threshold:.2g}.")
    if (seen := now.assessor.seen_share) > 0.1:
        sentences.append(
            f"The models may have learnt from {seen:.0%} of these rows, so the estimate omits those."
        )
    return " ".join(sentences)
