"""Compare an export with the model that it was made from."""

from collections.abc import Mapping

import numpy as np
import onnxruntime

from learnmart.data.dataset import Dataset
from learnmart.deployment.probes import PROBING
from learnmart.deployment.runner import ExportedModel
from learnmart.errors import DataError, ExportError, ModelError
from learnmart.graphs.runtime import thread_count
from learnmart.models.format.manifest import Agreement
from learnmart.models.model import Model, run_all
from learnmart.models.outputs import Outputs
from learnmart.validation import one_line

TOLERANCE = 1e-4


def compare_export(model: Model, files: Mapping[str, bytes], data: Dataset | None = None) -> Agreement:
    """How closely the graph agrees, on rows from `data` or else made-up ones. Refuses if too little."""
    probing = PROBING[model.manifest.inputs.kind]
    # The model goes first, since only it runs under limits of time and memory.
    if data is None:
        rows, expected = _answered(model, probing.made_up(model, np.random.default_rng(0)))
    else:
        rows = data.take(np.unique(np.linspace(0, len(data) - 1, probing.most_rows).astype(int)))
        (expected,) = run_all([model], rows)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = thread_count(), 4
    frame = probing.as_frame(rows, model.manifest.inputs)
    try:
        outputs = ExportedModel(files.__getitem__, options).outputs(frame)
    except Exception as error:  # onnxruntime and tokenizers raise plain exceptions
        raise ExportError.because(f"its graph does not run ({one_line(error)})") from error
    found = {name.rstrip("_"): values for name, values in outputs.items()}
    wanted = Outputs(model.manifest).of(expected)
    if model.manifest.target.has_classes:
        largest = np.abs(found["probabilities"] - wanted["probabilities"]).max()
        same = np.mean(found["label"] == wanted["label"])
    else:
        largest, same = np.abs(found["value"] - expected).max() / max(np.abs(expected).max(), 1e-30), 1
    if not largest <= TOLERANCE:
        raise ExportError.because(
            f"its graph differs from it by {largest:.2g}, where {TOLERANCE:g} is allowed"
        )
    return Agreement(rows=len(rows), same=float(same), largest_difference=float(largest))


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
