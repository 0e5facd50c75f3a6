"""What a deployed model gives, under the same names in an export and from `learnmart host`."""

import numpy as np

from learnmart.models import decisions
from learnmart.models.format.manifest import Manifest
from learnmart.models.translation.writer import ModelWriter, ints


def labels_of(manifest: Manifest) -> np.ndarray:
    """The classes as an array of one type, which is strings unless all are truths or all are numbers."""
    kinds = set(map(type, manifest.classes))
    labels = np.array(manifest.classes)
    if kinds in ({bool}, {int}, {float}, {int, float}) and labels.dtype.kind in "bif":
        return labels
    return np.array([str(label) for label in manifest.classes], object)


class Outputs:
    """`label` and `probabilities`, with `review` if the model abstains; or `value`, with `low` and `high`."""

    def __init__(self, manifest: Manifest, coverage: float | None = None) -> None:
        self._manifest, self._coverage, self._labels = manifest, coverage, labels_of(manifest)
        self._taken = {column.name for column in manifest.inputs.columns}

    def of(self, results: np.ndarray) -> dict[str, np.ndarray]:
        """The outputs for a model's probabilities, or its values as one column."""
        manifest = self._manifest
        if not manifest.classes:
            outputs = {"value": results}
        else:
            outputs = {
                "label": self._labels[decisions.predicted_places(manifest, results)],
                "probabilities": results,
            }
        if manifest.abstention:
            outputs["review"] = decisions.for_review(manifest, results)
        if self._coverage is not None:
            outputs["low"], outputs["high"] = decisions.ranges(manifest, results[:, 0], self._coverage).T[
                ..., None
            ]
        return outputs

    def example(self) -> dict[str, np.ndarray]:
        """Outputs for one made-up row, to read types and shapes from."""
        return self.of(np.zeros((1, self._manifest.steps[-1].size)))

    def name(self, output: str) -> str:
        """The name of an output's tensor, which no input may share."""
        return self.name(f"{output}_") if output in self._taken else output

    def write(self, writer: ModelWriter, results: str) -> None:
        """Make the graph give what `of` gives."""
        example = self.example()
        tensors = self._classes(writer, results) if self._manifest.classes else self._values(writer, results)
        for output, values in example.items():
            writer.give(self.name(output), tensors[output], values.dtype, values.shape[1:])

    def _classes(self, writer: ModelWriter, results: str) -> dict[str, str]:
        manifest, add = self._manifest, writer.add
        shares = add("Where", add("Less", results, np.float64(0)), np.float64(0), results)
        shares = add("Div", shares, add("ReduceSum", shares, ints(1)))
        positive = manifest.target.positive_place
        if manifest.threshold is None or positive is None:
            places = add("ArgMax", shares, axis=1)
        else:
            others = add("Where", np.arange(len(manifest.classes)) == positive, np.float64(-1), shares)
            enough = add(
                "GreaterOrEqual",
                add("Gather", shares, ints(positive), axis=1),
                np.float64(manifest.threshold),
            )
            places = add("Where", enough, np.int64(positive), add("ArgMax", others, axis=1))
        tensors = {
            "label": add("Gather", self._labels, add("Squeeze", places, ints(1))),
            "probabilities": shares,
        }
        if manifest.abstention:
            confidence = add("Squeeze", add("GatherElements", shares, places, axis=1), ints(1))
            tensors["review"] = add("Less", confidence, np.float64(manifest.abstention.cutoff))
        return tensors

    def _values(self, writer: ModelWriter, values: str) -> dict[str, str]:
        margins, add = self._manifest.margins, writer.add
        if self._coverage is None or margins is None:
            return {"value": values}
        above = writer.cast(add("Greater", values, np.array([*margins.edges, np.inf])), np.int64)
        width = add("Gather", np.array(margins.widths[self._coverage]), add("ReduceSum", above, ints(1)))
        return {"value": values, "low": add("Sub", values, width), "high": add("Add", values, width)}
