"""What a labelling session can say about its own progress."""

from dataclasses import dataclass

from learnmart.data.schema import Label
from learnmart.data.tasks.metric_names import title_of
from learnmart.labels.records import LabellerAgreement
from learnmart.learn.estimates import Estimate


@dataclass(frozen=True)
class Reliance:
    """One model's share of the prediction. What the shares leave of 1 comes from the rows' own features."""

    name: str
    weight: float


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
class Status:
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
    """One entry for each model, in the order they were given."""
    advice: str
    settled: bool
    """Whether more labels have stopped changing the predictions."""
    exhausted: bool
    metric: str = "accuracy"
    """The metric that `score` and `advice` go by: the user's, or else one that suits the classes' shares."""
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

    @property
    def title(self) -> str:
        """`metric` in words, with the class that it is about."""
        return title_of(self.metric, self.positive)
