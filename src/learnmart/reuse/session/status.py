"""What a labelling session can say about its own progress."""

from dataclasses import dataclass

from learnmart.data.schema import Label
from learnmart.data.target import METRICS, title_of
from learnmart.models.intervals import LEVEL
from learnmart.reuse.session.records import LabellerAgreement

_PERCENTAGES = {facts.title for facts in METRICS.values() if facts.is_percentage}


@dataclass(frozen=True)
class Estimate:
    """How well the model does on rows like the pool's, with an interval: 95% unless another is asked for."""

    metric: str
    """In words: "accuracy", "AUC", "mean absolute error" and so on."""
    value: float
    low: float
    high: float
    rows: int
    """The number of randomly drawn rows that the estimate rests on. The other labels count for less."""
    labels: int
    """The number of labels known when it was made."""
    level: float = LEVEL
    positive: Label | None = None
    """The class that the metric is about, if it is about one."""

    @property
    def is_error(self) -> bool:
        """Whether it is in the labels' unit and lower is better, and not a share from 0 to 1."""
        return self.metric in (METRICS["mae"].title, METRICS["rmse"].title)

    def figure(self, value: float) -> str:
        """`value` as this metric is usually written."""
        if self.is_error:
            return f"{float(f'{value:.3g}'):,g}"
        return f"{value:.0%}" if self.metric in _PERCENTAGES else f"{value:.2f}"

    def __str__(self) -> str:
        about = "" if self.positive is None else f" for {self.positive}"
        return (
            f"{self.metric} {self.figure(self.value)}{about} ({self.level * 100:g}% interval "
            f"{self.figure(self.low)} to {self.figure(self.high)}, "
            f"from {self.labels} labels, {self.rows} of them random)"
        )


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
