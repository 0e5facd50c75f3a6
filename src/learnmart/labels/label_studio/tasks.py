"""Label Studio's tasks and labelling configuration for some questions."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from learnmart.data.dataset import Dataset, Images
from learnmart.data.schema import MAX_COLUMNS, Label
from learnmart.data.tasks import Task
from learnmart.data.tasks.label_sets import NONE, LabelSet
from learnmart.errors import UsageError
from learnmart.labels.records import Guess
from learnmart.labels.sheets import ANSWER, LONGEST_CELL, QUESTION
from learnmart.reports.pictures import picture_address
from learnmart.reports.rows import view
from learnmart.storage import PathLike, replacing, write_whole

SUGGESTED = "suggestion_shown"
"""The field of a task that says whether it came with a prediction. Every kind of export keeps it."""
SHOWN = {"text": "Text", "table": "Table", "image": "Image"}
"""Label Studio's tag for each kind of data, whose name is also that of the task's field."""
DOLLAR = "$\N{ZERO WIDTH SPACE}"
"""Looks like $, which Label Studio would take for the start of a variable."""
PICTURE_PIXELS = 800
MOST_LISTED = 20
"""More classes than this are picked from a list that can be searched."""
_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def is_task_file(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".json"


def configuration_path(path: PathLike) -> Path:
    return Path(path).with_suffix(".xml")


def configuration(kind: str, task: Task, descriptions: Mapping[Label, Sequence[str]]) -> str:
    """What a project needs as its labelling interface."""
    root, control = ElementTree.Element("View"), {"name": ANSWER, "toName": kind, "required": "true"}
    ElementTree.SubElement(root, SHOWN[kind], name=kind, value=f"${kind}")
    if not task.has_classes:
        ElementTree.SubElement(root, "Number", control, step="any")
    elif len(task.classes) < 2:
        raise UsageError("Label Studio offers a fixed list of classes. Name at least two, or set the task.")
    else:
        layout = "select" if len(task.classes) > MOST_LISTED else "inline"
        how = "multiple" if task.independent else "single-radio"
        choices = ElementTree.SubElement(root, "Choices", control, choice=how, layout=layout)
        for label in (*task.classes, NONE) if task.independent else task.classes:
            choice = ElementTree.SubElement(choices, "Choice", value=_choice(label))
            if described := descriptions.get(label):
                choice.set("hint", _NOT_XML.sub("", _plain("; ".join(described))))
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode") + "\n"


def write_tasks(
    path: PathLike,
    data: Dataset,
    codes: Mapping[int, str],
    suggestions: Mapping[int, Guess],
    interface: str,
) -> None:
    """Write the tasks, and their `interface` beside them."""
    with replacing(path, private=True) as stream:
        stream.write(b"[")
        for place, (row, code) in enumerate(codes.items()):
            fields = {QUESTION: code, data.kind: _shown(data, row), SUGGESTED: row in suggestions}
            task: dict[str, Any] = {"data": fields}
            if row in suggestions:
                task["predictions"] = [_prediction(suggestions[row], data.kind)]
            stream.write((b",\n" if place else b"\n") + json.dumps(task, ensure_ascii=False).encode())
        stream.write(b"\n]\n")
        write_whole(configuration_path(path), interface.encode())


def _prediction(suggestion: Guess, kind: str) -> dict[str, Any]:
    label, probability, _ = suggestion
    result: dict[str, Any] = {"from_name": ANSWER, "to_name": kind}
    if probability is None:
        result |= {"type": "number", "value": {"number": label}}
        return {"model_version": "learnmart", "result": [result]}
    chosen = (label or [NONE]) if isinstance(label, LabelSet) else [str(label)]
    result |= {"type": "choices", "value": {"choices": list(map(_choice, chosen))}}
    return {"model_version": "learnmart", "score": round(probability, 4), "result": [result]}


def _shown(data: Dataset, row: int) -> str | dict[str, str]:
    if isinstance(data, Images):  # Label Studio may not see its file, whose name may give the label away
        return picture_address(data, row, PICTURE_PIXELS)
    # PostgreSQL, which Label Studio may be on, refuses a NUL in JSON.
    shown = view(data, row, LONGEST_CELL, MAX_COLUMNS)
    cells = {name: (cell or "").replace("\0", "") for name, cell in shown.cells}
    return cells or shown.text.replace("\0", "")


def _choice(label: Label) -> str:
    if _NOT_XML.search(name := _plain(str(label))):
        raise UsageError(
            f"Label Studio cannot show the class {label!r}. Rename it without control characters."
        )
    return name


def _plain(text: str) -> str:
    return " ".join(text.split()).replace("$", DOLLAR)
