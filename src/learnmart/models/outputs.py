"""What a model gives, under the same names and in the same order of classes however it is run."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from learnmart.models import decisions
from learnmart.models.format.manifest import Manifest

if TYPE_CHECKING:
    from learnmart.models.steps.writer import ModelWriter


class Outputs:
    """`label` and `probabilities`, with `review` if the model abstains; or `value`, with `low` and `high`.

    The probabilities are those of `classes`, which are sorted. The last step's may be in another order.
    For several labels, `label` has a flag for each of `classes`.
    """

    def __init__(self, manifest: Manifest, coverage: float | None = None) -> None:
        self._manifest, self._task, self._coverage = manifest, manifest.target, coverage
        self._taken = {column.name for column in manifest.inputs.columns}
        own = manifest.classes
        self.order = np.array(
            sorted(range(len(own)), key=lambda at: (isinstance(own[at], str), own[at])), np.int64
        )
        # A tensor has one type, which is strings unless all classes are truths or all are numbers.
        self._labels = np.array(own)
        one_type = set(map(type, own)) in ({bool}, {int}, {float}, {int, float})
        if not one_type or self._labels.dtype.kind not in "bif":
            self._labels = np.array([str(label) for label in own], object)
        self.classes = self._labels[self.order].tolist()

    def of(self, results: np.ndarray) -> dict[str, np.ndarray]:
        """The outputs for the last step's results."""
        manifest, outputs = self._manifest, {"value": results}
        if self._task.has_classes:
            decided = self._task.decide(results, manifest.threshold)
            labels = decided.take(self.order, axis=1) if self._task.independent else self._labels[decided]
            outputs = {"label": labels, "probabilities": results.take(self.order, axis=1)}
        if manifest.abstention:
            outputs["review"] = decisions.for_review(manifest, results)
        if self._coverage is not None:
            outputs["low"], outputs["high"] = np.hsplit(
                decisions.ranges(manifest, results[:, 0], self._coverage), 2
            )
        return outputs

    def columns(self, results: np.ndarray) -> dict[str, np.ndarray]:
        """The same for a table: `prediction`, and a column for each class."""
        columns: dict[str, np.ndarray] = {}
        for name, values in self.of(results).items():
            if name == "probabilities":
                columns |= {f"probability_{label}": values[:, at] for at, label in enumerate(self.classes)}
            else:
                columns["prediction" if name in ("label", "value") else name] = self.cells(name, values)
        return columns

    def cells(self, output: str, values: np.ndarray) -> np.ndarray:
        """One of the outputs but `probabilities`, with one value or one list of labels for each row."""
        if output == "label" and self._task.independent:
            return self._task.among(self.classes).decode(values)
        return values.ravel()

    @property
    def example(self) -> np.ndarray:
        """Results for one made-up row, whose outputs show their types and shapes."""
        return np.full((1, self._task.width), 2.0)  # over any threshold, since an empty list has no type

    def name(self, output: str) -> str:
        """The name of an output's tensor, which no input may share."""
        return self.name(f"{output}_") if output in self._taken else output

    def write(self, writer: ModelWriter, results: str) -> None:
        """Make the graph give what `of` gives."""
        example = self.of(self.example)
        write = {"class": self._classes, "number": self._values, "labels": self._flags}[self._task.answer]
        tensors = write(writer, results)
        for output, values in example.items():
            writer.give(self.name(output), tensors[output], values.dtype, values.shape[1:])

    def _classes(self, writer: ModelWriter, results: str) -> dict[str, str]:
        manifest, add, positive = self._manifest, writer.add, self._task.positive_place
        shares = add("Where", add("Less", results, 0.0), 0.0, results)
        shares = add("Div", shares, add("ReduceSum", shares, [1]))
        if manifest.threshold is None or positive is None:
            places = add("ArgMax", shares, axis=1)
        else:
            others = add("Where", np.arange(self._task.width) == positive, -1.0, shares)
            enough = add("GreaterOrEqual", add("Gather", shares, [positive], axis=1), manifest.threshold)
            places = add("Where", enough, positive, add("ArgMax", others, axis=1))
        labels = add("Gather", self._labels, add("Squeeze", places, [1]))
        tensors = {"label": labels, "probabilities": add("Gather", shares, self.order, axis=1)}
        if manifest.abstention:
            confidence = add("Squeeze", add("GatherElements", shares, places, axis=1), [1])
            tensors["review"] = add("Less", confidence, manifest.abstention.cutoff)
        return tensors

    def _flags(self, writer: ModelWriter, results: str) -> dict[str, str]:
        thresholds = np.broadcast_to(self._manifest.threshold or 0.5, self._task.width)[self.order]
        chances = writer.add("Gather", writer.add("Clip", results, 0.0, 1.0), self.order, axis=1)
        return {"label": writer.add("Greater", chances, thresholds), "probabilities": chances}

    def _values(self, writer: ModelWriter, values: str) -> dict[str, str]:
        margins, add = self._manifest.margins, writer.add
        if self._coverage is None or margins is None:
            return {"value": values}
        above = writer.cast(add("Greater", values, [*margins.edges, np.inf]), np.int64)
        width = add("Gather", margins.widths[self._coverage], add("ReduceSum", above, [1]))
        return {"value": values, "low": add("Sub", values, width), "high": add("Add", values, width)}
