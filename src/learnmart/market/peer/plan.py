"""Translates a table model for `runner.py`, which takes only numbers: categories become numbered codes."""

import io
import json
from typing import Any

import numpy as np
import pandas as pd

from learnmart.data.dataset import Table, list_names
from learnmart.data.schema import label_key
from learnmart.errors import ModelError
from learnmart.graphs.parts import unpack
from learnmart.market.peer.runner import OPERATIONS
from learnmart.models.model import Model
from learnmart.models.steps.compute import MAX_DEVIATIONS, Graph, Scale
from learnmart.models.steps.table import ColumnStep, Lookup, Numbers


class Plan:
    """A model over an array with one column for each of its inputs, in their order."""

    def __init__(self, model: Model) -> None:
        _require_exportable(model)
        self._model = model
        self._columns = model.manifest.inputs.columns
        self._places = {column.key: place for place, column in enumerate(self._columns)}
        seen: dict[str, set[str]] = {
            column.key: set() for column in self._columns if column.type == "category"
        }
        for step in model.manifest.steps:
            if isinstance(step, Lookup):
                for column, names in zip(step.columns, step.categories(model.program.parts), strict=True):
                    seen.get(column.key, set()).update(names)
        # A category's code is its position here.
        self._categories = {key: sorted(names) for key, names in seen.items()}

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
            if column.key in self._categories:
                cells = frame[column.name]
                codes = _positions(cells.dropna().unique().tolist(), self._categories[column.key])
                frame[column.name] = cells.astype(object).map(codes)
        return frame.to_numpy(np.float64)

    def files(self) -> dict[str, bytes]:
        """What `Runner` reads, by name."""
        steps = []
        arrays: dict[str, np.ndarray] = {}
        for number, step in enumerate(self._model.manifest.steps):
            fields = self._translate(step)
            arrays |= {
                f"{number}.{name}": each for name, each in fields.items() if isinstance(each, np.ndarray)
            }
            steps.append({name: each for name, each in fields.items() if not isinstance(each, np.ndarray)})
        packed = io.BytesIO()
        np.savez(packed, allow_pickle=False, **dict(sorted(arrays.items())))
        plan = {"format": 1, "width": len(self._columns), "steps": steps}
        return {"plan.json": json.dumps(plan).encode(), "arrays.npz": packed.getvalue()}

    def _translate(self, step: Any) -> dict[str, Any]:
        fields = step.model_dump(include={"op", "inputs", "size", "link"})
        if isinstance(step, Graph):
            return fields | {"graph": np.frombuffer(self._model.parts[step.part], np.uint8)}
        if hasattr(step, "part"):
            fields |= unpack(self._model.parts[step.part])
        if isinstance(step, ColumnStep):
            fields["places"] = [self._places[column.key] for column in step.columns]
        if isinstance(step, Numbers):
            fields["fill"] = np.array(step.fill or [None], float)
        elif isinstance(step, Scale):
            fields["limit"] = MAX_DEVIATIONS
        elif isinstance(step, Lookup):
            del fields["categories"], fields["counts"]
            fields["columns"] = self._lookup_rows(step)
        return fields

    def _lookup_rows(self, step: Lookup) -> list[dict[str, Any]]:
        """For each of the step's columns, the row of its table that each number in the array chooses."""
        columns, start = [], 0
        for column, names in zip(step.columns, step.categories(self._model.program.parts), strict=True):
            if (coded := self._categories.get(column.key)) is not None:
                found = _positions(coded, names)
                pairs = [(float(code), found[name]) for code, name in enumerate(coded)]
            else:  # numbers that the model treats as categories stay as they are
                numbers = pd.to_numeric(pd.Series(names), errors="coerce").dropna()
                pairs = [(float(number), at) for at, number in numbers.items()]
            rows = [(number, start + at) for number, at in pairs if at >= 0]
            start += len(names) + 2
            columns.append({"rows": rows, "gap": start - 2, "other": start - 1})
        return columns


def _positions(cells: list[str], names: list[str]) -> dict[str, int]:
    """Where each cell is among `names`, spelled exactly or else loosely, as a model matches them; or -1."""
    exact = {name: at for at, name in enumerate(names)}
    loose = {label_key(name): at for name, at in exact.items()}
    return {cell: exact.get(cell, loose.get(label_key(cell), -1)) for cell in cells}


def _require_exportable(model: Model) -> None:
    if model.manifest.inputs.kind != "table":
        raise ModelError("Only models of tables can be exported. Share this one as a .lw file.")
    if foreign := [step for step in model.manifest.steps if step.op not in OPERATIONS]:
        names = [column.name for step in foreign if (read := step.reads()) for column in read.columns]
        raise ModelError(
            f"The learnware package gives a model only numbers, and this one reads {list_names(names)} as "
            "dates or strings. Publish it without those columns, and export that."
        )
