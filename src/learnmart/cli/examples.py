"""The examples that `predict --explain` compares with."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from learnmart.cli.reading import read
from learnmart.errors import ConflictError
from learnmart.labels.journal import Journal
from learnmart.labels.keys import RowKeys
from learnmart.models.model import Model


def read_examples(path: Path, model: Model, name: str) -> dict[str, Any]:
    """The arguments for `model.explain`.

    Pictures are labelled by the answers beside the model if those are for them, else by their folders.
    """
    from learnmart.adapt.job import answers_path

    inputs = model.manifest.inputs
    rows, saved = read(path, {}, like=inputs).data, answers_path(Path(name), path)
    if inputs.kind != "image":
        return {"examples": rows}
    with suppress(ConflictError):  # answers by position, for other pictures
        if saved.is_file() and (answers := Journal(saved, rows, RowKeys(rows)).read().answers):
            return {"examples": rows, "labels": answers}
    loaded = read(path, {}, like=inputs, labelled=True)
    return {"examples": loaded.data, "labels": loaded.labels}
