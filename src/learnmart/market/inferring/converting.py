"""Convert a model that comes with no rows."""

from typing import Any

import numpy as np

from learnmart.conversion.convert import convert_model, wrapped
from learnmart.data.dataset import Dataset, Texts
from learnmart.data.schema import TaskName, name_key
from learnmart.errors import ModelError
from learnmart.market.inferring.originals import first_guess
from learnmart.market.inferring.rows import Cells, as_rows, shown_by
from learnmart.models.model import Model
from learnmart.models.steps.table import Numbers
from learnmart.validation import one_line


def convert_alone(
    model: Any, description: str, task: TaskName | None, allow_rows: bool
) -> tuple[Model, Dataset]:
    """The converted model, and made-up rows on which it agrees with the original."""
    given, random = wrapped(model), np.random.default_rng(0)
    columns: dict[str, Cells | None]
    if isinstance(given, Model):
        draft, kind = given, given.manifest.inputs.kind
        columns = dict.fromkeys(column.name for column in given.manifest.inputs.columns)
    else:
        try:
            kind, columns = first_guess(given, random)
        except (AttributeError, LookupError, TypeError, ValueError) as error:  # a model can be of any age
            raise ModelError(
                f"The model does not show what it takes ({one_line(error)}). "
                "Check that it is fitted, or publish it with some rows."
            ) from error
        rows = as_rows(kind, columns, description, random).take(range(16))
        # On these first rows a table's outputs may hardly vary, and rounding would look like a difference.
        draft = convert_model(given, rows, task=task, allow_rows=allow_rows, compared=not columns)

    shown = shown_by(draft, random)
    columns = {name: shown.get(name_key(name), cells) for name, cells in columns.items()}
    words = " ".join([description, *map(str, draft.manifest.classes)])
    rows = Texts(shown[""].values) if kind == "text" and shown else as_rows(kind, columns, words, random)
    if isinstance(given, Model):
        return convert_model(given, rows, task=task), rows
    # Only rows that reach all over a model show that it was converted rightly.
    converted = convert_model(given, rows, task=task, allow_rows=allow_rows) if shown or columns else draft
    unknown = {name_key(name) for name, cells in columns.items() if cells is None}
    steps = [
        # A gap is filled with the mean of the rows, which for these columns would be a pure guess.
        step.model_copy(update={"fill": None})
        if isinstance(step, Numbers) and unknown.issuperset(column.key for column in step.columns)
        else step
        for step in converted.manifest.steps
    ]
    return converted.replace(steps=steps, rows=None), rows
