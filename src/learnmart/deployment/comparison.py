"""Compare an export with the model that it was made from."""

import io
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd

from learnmart.data.dataset import Dataset, Images, Table, Texts
from learnmart.deployment.graph import IMAGE, TEXT
from learnmart.deployment.outputs import Outputs
from learnmart.deployment.probes import probe_rows
from learnmart.deployment.runner import ExportedModel
from learnmart.errors import DataError, ModelError
from learnmart.graphs.runtime import thread_count
from learnmart.models.format.manifest import Agreement
from learnmart.models.model import Model, run_all
from learnmart.models.translation.writer import refuse
from learnmart.validation import one_line

TOLERANCE = 1e-4
COMPARED_ROWS = {"table": 2_000, "text": 100, "image": 32}


def compare_export(model: Model, path: Path, data: Dataset | None = None) -> Agreement:
    """How closely the graph agrees, on rows from `data` or else made-up ones. Refuses if too little."""
    # The model goes first, since only it runs under limits of time and memory.
    if data is None:
        rows, expected = _answered(model, probe_rows(model))
    else:
        rows = data.take(np.unique(np.linspace(0, len(data) - 1, COMPARED_ROWS[data.kind]).astype(int)))
        (expected,) = run_all([model], rows)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = thread_count(), 4
    frame = as_frame(rows, model)
    try:
        outputs = ExportedModel(path, options).outputs(frame)
    except Exception as error:  # onnxruntime and tokenizers raise plain exceptions
        refuse(f"its graph does not run ({one_line(error)})")
    names, classifies = Outputs(model.manifest), bool(model.manifest.classes)
    found = outputs[names.name("probabilities" if classifies else "value")]
    largest = float(
        np.abs(found - expected).max() / (1 if classifies else max(np.abs(expected).max(), 1e-30))
    )
    if not largest <= TOLERANCE:
        refuse(f"its graph differs from it by {largest:.2g}, where {TOLERANCE:g} is allowed")
    same = (outputs[names.name("label")] == names.of(expected)["label"]).mean() if classifies else 1
    return Agreement(rows=len(rows), same=float(same), largest_difference=largest)


def as_frame(rows: Dataset, model: Model) -> pd.DataFrame:
    """The rows as `ExportedModel` takes them."""
    if isinstance(rows, Table):
        return rows.select(model.manifest.inputs.columns)
    if isinstance(rows, Texts):
        return pd.DataFrame({TEXT: rows.texts}, dtype=object)
    assert isinstance(rows, Images)
    files = [io.BytesIO() for _ in range(len(rows))]
    for position, file in enumerate(files):
        rows.open(position).save(file, "BMP")
    return pd.DataFrame({IMAGE: [file.getvalue() for file in files]})


def _answered(model: Model, rows: Dataset) -> tuple[Dataset, np.ndarray]:
    """The rows that the model answers, and its answers: some take no gap, or no unseen category."""
    kept, pieces, answers = [], [np.arange(len(rows))], []
    while pieces:
        piece = pieces.pop()
        try:
            answers += run_all([model], rows.take(piece))
            kept.append(piece)
        except (ModelError, DataError):
            pieces += np.array_split(piece, 2) if len(piece) > 1 else []
    if not kept:
        raise ModelError(
            "The model answers no made-up row, so its export cannot be checked. Give rows with --data."
        )
    return rows.take(np.concatenate(kept)), np.concatenate(answers)
