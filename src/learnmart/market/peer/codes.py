"""The `learnware` package gives a model only numbers, so categories become numbered codes."""

import json

import numpy as np

from learnmart.data.dataset import Table
from learnmart.data.names import list_names
from learnmart.deployment.graph import whole_graph
from learnmart.errors import ModelError
from learnmart.models.model import Model
from learnmart.models.steps.spellings import Coder
from learnmart.models.steps.table import Lookup, Numbers
from learnmart.models.vocabulary import known_categories


class CodedModel:
    """A model over an array with one column for each of its inputs, in their order."""

    def __init__(self, model: Model) -> None:
        _require_exportable(model)
        self._model = model
        self._columns = model.manifest.inputs.columns
        known = known_categories(model)
        # A category's code is its position here.
        self._categories = {
            each.key: sorted(known.get(each.key, ())) for each in self._columns if each.type != "number"
        }

    def describe_inputs(self) -> list[str]:
        """Each column's name and, where it holds categories, their codes."""
        codes = {
            key: f" ({', '.join([*(f'{code} = {name}' for code, name in enumerate(names)), '-1 = other'])})"
            for key, names in self._categories.items()
        }
        return [column.name + codes.get(column.key, "") for column in self._columns]

    def to_array(self, table: Table) -> np.ndarray:
        """The table as the exported model takes it, with NaN for gaps."""
        frame = table.select(self._columns)
        for column in self._columns:
            if (names := self._categories.get(column.key)) is not None:
                frame[column.name] = np.r_[range(len(names)), np.nan, -1][Coder(names)(frame[column.name])]
        return frame.to_numpy(np.float64)

    def files(self) -> dict[str, bytes]:
        """What `Runner` reads, by name."""
        return {
            "model.onnx": whole_graph(self._model).graph.SerializeToString(deterministic=True),
            "codes.json": json.dumps([self._categories.get(each.key) for each in self._columns]).encode(),
        }


def _require_exportable(model: Model) -> None:
    if model.manifest.inputs.kind != "table":
        raise ModelError("Only models of tables can be exported. Share this one as a .lw file.")
    foreign = (step for step in model.manifest.steps if not isinstance(step, Numbers | Lookup))
    if names := [column.name for step in foreign if (read := step.reads()) for column in read.columns]:
        raise ModelError(
            f"The learnware package gives a model only numbers, and this one reads {list_names(names)} as "
            "dates or strings. Publish it without those columns, and export that."
        )
