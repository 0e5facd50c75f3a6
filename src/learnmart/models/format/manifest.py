"""What a model is, without its weights. Light to import."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from learnmart.data.schema import Label, Record, Schema, TaskName, class_key
from learnmart.data.tasks import TASKS, Task
from learnmart.data.tasks.metric_names import Metric
from learnmart.errors import LimitError
from learnmart.graphs.parts import Digest
from learnmart.models.format.decisions import Abstention, Margins
from learnmart.models.intervals import Interval, r2_interval, share_interval
from learnmart.models.steps.compute import Graph, Join, Linear, Probabilities, Scale, Select
from learnmart.models.steps.encode import Encode
from learnmart.models.steps.image import Pictures
from learnmart.models.steps.table import Dates, Lookup, Numbers, Strings
from learnmart.models.steps.terms import Terms
from learnmart.models.steps.text import Text
from learnmart.models.steps.transformer import Transformer
from learnmart.models.steps.words import Words
from learnmart.storage import digest
from learnmart.validation import read_record

MAX_MANIFEST_BYTES = 16 * 2**20
MAX_MODEL_BYTES = 2**30
MAX_STEPS = 5_000
MAX_CLASSES = 25_000

Weight = Annotated[float, Field(ge=0, le=1)]
AnyStep = Annotated[
    Numbers
    | Dates
    | Strings
    | Lookup
    | Text
    | Words
    | Terms
    | Transformer
    | Pictures
    | Encode
    | Scale
    | Join
    | Select
    | Linear
    | Probabilities
    | Graph,
    Field(discriminator="op"),
]


class Source(Record):
    """A model that this one was adapted from, and whose licence still applies."""

    name: str = Field(max_length=500)
    license: str | None = Field(default=None, max_length=200)


class Score(Record):
    """How the model did on `rows` rows whose labels it had not seen: its task's `listed_metric`."""

    metric: str = Field(max_length=40)
    value: float
    rows: NonNegativeInt

    @property
    def interval(self) -> Interval | None:
        """The 95% interval that the value and the rows imply; None if they make no sense."""
        if self.value > 1 or not 0 < self.rows < 2**53:
            return None
        if self.metric == "r2":
            return r2_interval(self.value, self.rows)
        return (
            share_interval(self.value, self.rows) if self.metric == "accuracy" and self.value >= 0 else None
        )

    def __str__(self) -> str:
        ends = "" if self.interval is None else "{:.2f} to {:.2f}, ".format(*self.interval)
        return f"{self.value:.3f} {self.metric} ({ends}{self.rows:,} rows)"


class Agreement(Record):
    """How a converted model compared with its original: on how many rows, and how closely."""

    rows: NonNegativeInt
    same: float = Field(ge=0, le=1, description="the share of rows with the same prediction")
    largest_difference: float = Field(ge=0)


def _unset(value: object) -> bool:
    return value is None


class Manifest(Record):
    """The steps, in order, from the data to probabilities or a value; `parts` gives their sizes in bytes.

    `classes` are in the order of the last step's results, which need not be that of `Model.classes_`.
    """

    format: Literal[1, 2] = 2
    inputs: Schema
    task: TaskName
    classes: tuple[Label, ...] = Field(default=(), max_length=MAX_CLASSES)
    steps: tuple[AnyStep, ...] = Field(min_length=1, max_length=MAX_STEPS)
    parts: dict[Digest, NonNegativeInt]
    sources: tuple[Source, ...] = Field(default=(), max_length=1_000)
    score: Score | None = None
    rows: int | None = Field(default=None, ge=0, lt=2**53)
    agreement: Agreement | None = None
    smallest_class: int | None = Field(default=None, ge=1, lt=2**53, exclude_if=_unset)
    """The fewest distinct labelled rows behind a class that has any, or behind a regression."""
    metric: Metric | None = Field(default=None, exclude_if=_unset)
    positive: Label | None = Field(default=None, exclude_if=_unset)
    threshold: Weight | tuple[Weight, ...] | None = Field(default=None, exclude_if=_unset)
    """That of the positive class or, for several labels, one for each of `classes`."""
    abstention: Abstention | None = Field(default=None, exclude_if=_unset)
    margins: Margins | None = Field(default=None, exclude_if=_unset)
    source_weights: dict[str, Weight] | None = Field(default=None, max_length=1_000, exclude_if=_unset)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        task = self.target
        if bool(self.classes) != task.has_classes:
            raise ValueError("a classifier needs classes, and a regression has none")
        if len(set(map(class_key(self.classes), self.classes))) != len(self.classes):
            raise ValueError("two classes have the same name")
        task.choosing(self.metric, self.positive)  # whose errors are ValueErrors
        if isinstance(self.threshold, tuple):
            if not task.independent or len(self.threshold) != task.width:
                raise ValueError("only a multilabel model has a threshold for each class")
        elif self.threshold is not None and self.positive is None:
            raise ValueError("a threshold needs a positive class")
        if task.independent and self.abstention:
            raise ValueError("a multilabel model does not abstain")
        if self.margins if task.has_classes else self.abstention:
            raise ValueError("only a classifier abstains, and only a regression has margins")
        if (size := self.steps[-1].size) != task.width:
            raise ValueError(f"the last step gives {size} values for {len(self.classes)} classes")
        if {name for step in self.steps for name in step.digests()} != set(self.parts):
            raise ValueError("the parts are not those that the steps use")
        declared = {column.key for column in self.inputs.columns}
        for place, step in enumerate(self.steps):
            read = step.reads()
            if any(earlier >= place for earlier in step.inputs) or bool(step.inputs) == (read is not None):
                raise ValueError(f"step {place} must read either the data or earlier steps")
            if read and (read.kind != self.inputs.kind or any(c.key not in declared for c in read.columns)):
                raise ValueError(f"step {place} reads data that is not among the inputs")
        # Each step reads its parts afresh, so a small file could otherwise ask for endless work.
        if sum(self.parts[name] for step in self.steps for name in step.digests()) > 4 * self.size + 2**24:
            raise ValueError("its parts are used over and over")
        if self.size > MAX_MODEL_BYTES:
            raise LimitError(
                f"The model takes {self.size / 2**30:.1f} GiB, over the limit of 1 GiB. Use a smaller one."
            )
        return self

    @property
    def size(self) -> int:
        """The bytes of all parts together."""
        return sum(self.parts.values())

    @property
    def weights_digest(self) -> str:
        """What tells a model from any with other weights, even once it is tuned, renamed or published."""
        return digest("".join(sorted(self.parts)).encode())[:16]

    @property
    def input_types(self) -> dict[str, str]:
        """Each input of a deployed model with its type: the columns, or else just `text` or `image`."""
        columns: dict[str, str] = {column.name: column.type for column in self.inputs.columns}
        return columns or {self.inputs.kind: self.inputs.kind}

    @property
    def target(self) -> Task:
        return TASKS[self.task](self.classes, self.metric, self.positive)

    @property
    def threshold_text(self) -> str:
        if isinstance(self.threshold, tuple):
            return f"{min(self.threshold):.3g} to {max(self.threshold):.3g}, by label"
        return "" if self.threshold is None else f"{self.threshold:.3g} for {self.positive}"

    def replace(self, **changes: Any) -> Self:
        """A copy with other fields, checked, and in the newest format."""
        return type(self)(**{name: value for name, value in self if name != "format"} | changes)

    def to_bytes(self) -> bytes:
        return self.model_dump_json().encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return read_record(cls, content, "The model's manifest", MAX_MANIFEST_BYTES)
