"""Label Studio's tasks and labelling configuration for some questions."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd
from PIL import Image

from learnmart.data.columns import spell
from learnmart.data.dataset import Dataset, Images, Table, Texts
from learnmart.data.schema import Label
from learnmart.data.tasks import Task
from learnmart.data.tasks.label_sets import NONE, LabelSet
from learnmart.errors import UsageError
from learnmart.labels.records import Guess
from learnmart.labels.sheets import ANSWER, LONGEST_CELL, QUESTION
from learnmart.reports.rows import picture_address
from learnmart.storage import PathLike, replacing, write_whole

SUGGESTED = "suggestion_shown"
"""The field of a task that says whether it came with a prediction. Every kind of export keeps it."""
SHOWN = {"text": "Text", "table": "Table", "image": "Image"}
"""Label Studio's tag for each kind of data, whose name is also that of the task's field."""
DOLLAR = "$\N{ZERO WIDTH SPACE}"
"""Looks like $, which Label Studio would take for the start of a variable."""
PICTURE_SIDES = 256, 800
MOST_LISTED = 20
"""More classes than this are picked from a list that can be searched."""
_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def is_task_file(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".json"


def configuration_path(path: PathLike) -> Path:
    return Path(path).with_suffix(".xml")


def configuration(kind: str, task: Task, descriptions: Mapping[Label, Sequence[str]]) -> str:
    """What a project needs as its labelling interface."""
    view, control = ElementTree.Element("View"), {"name": ANSWER, "toName": kind, "required": "true"}
    ElementTree.SubElement(view, SHOWN[kind], name=kind, value=f"${kind}")
    if not task.has_classes:
        ElementTree.SubElement(view, "Number", control, step="any")
    elif len(task.classes) < 2:
        raise UsageError("Label Studio offers a fixed list of classes. Name at least two, or set the task.")
    else:
        layout = "select" if len(task.classes) > MOST_LISTED else "inline"
        how, offered = (
            ("multiple", (*task.classes, NONE)) if task.independent else ("single-radio", task.classes)
        )
        choices = ElementTree.SubElement(view, "Choices", control, choice=how, layout=layout)
        for label in offered:
            choice = ElementTree.SubElement(choices, "Choice", value=_choice(label))
            if described := descriptions.get(label):
                choice.set("hint", _NOT_XML.sub("", _plain("; ".join(described))))
    ElementTree.indent(view)
    return ElementTree.tostring(view, "unicode") + "\n"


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
    # PostgreSQL, which Label Studio may be on, refuses a NUL in JSON.
    if isinstance(data, Texts):
        return data.texts[row][:LONGEST_CELL].replace("\0", "")
    if isinstance(data, Table):
        # As a tuple, since a row taken whole would turn its integers into floats.
        values = next(data.frame.iloc[row : row + 1].itertuples(index=False, name=None))
        cells = (
            "" if pd.isna(each) is True else spell(each)[:LONGEST_CELL].replace("\0", "") for each in values
        )
        return dict(zip(data.frame.columns, cells, strict=True))
    # The picture itself, since Label Studio may not see its file, whose name may give the label away.
    assert isinstance(data, Images)
    picture, (least, most) = data.open(row), PICTURE_SIDES
    if (factor := least // max(picture.size)) > 1:
        picture = picture.resize((picture.width * factor, picture.height * factor), Image.Resampling.NEAREST)
    return picture_address(picture, most)


def _choice(label: Label) -> str:
    if _NOT_XML.search(name := _plain(str(label))):
        raise UsageError(
            f"Label Studio cannot show the class {label!r}. Rename it without control characters."
        )
    return name


def _plain(text: str) -> str:
    return " ".join(text.split()).replace("$", DOLLAR)
