"""Questions that go out as a spreadsheet, and the answers that come back in it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from learnmart.data.dataset import Dataset, Texts
from learnmart.data.reading import ReadOptions, read_file
from learnmart.data.schema import Kind, name_key
from learnmart.data.tasks import Task
from learnmart.data.writing import write_table
from learnmart.errors import DataError
from learnmart.labels.events import now
from learnmart.labels.records import Reply
from learnmart.storage import PathLike

QUESTION, ANSWER = "question", "answer"
LONGEST_CELL = 30_000  # Excel refuses a cell of over 32,767 characters


def show_rows(data: Dataset, rows: Sequence[int]) -> pd.DataFrame:
    """What a person needs to see to label these rows: the table's cells, the text or the picture's path."""
    return _SHOWN[data.kind](data, list(rows))


_SHOWN: dict[Kind, Callable[[Any, list[int]], pd.DataFrame]] = {
    "table": lambda data, rows: data.frame.iloc[rows].reset_index(drop=True),
    "text": lambda data, rows: pd.DataFrame({"text": [data.texts[row][:LONGEST_CELL] for row in rows]}),
    "image": lambda data, rows: pd.DataFrame(
        {"picture": [data.name(row) or f"picture {row}" for row in rows]}
    ),
}


def write_questions(
    path: PathLike, data: Dataset, codes: Mapping[int, str], notes: Mapping[str, Sequence[Any]] | None = None
) -> None:
    """Write each question's code, an empty answer, any columns of `notes`, and the row itself."""
    ours = pd.DataFrame({QUESTION: list(codes.values()), ANSWER: "", **(notes or {})})
    write_table(path, [beside(ours, show_rows(data, list(codes)))], private=True)


def beside(ours: pd.DataFrame, shown: pd.DataFrame) -> pd.DataFrame:
    """Our columns and then the data's, which give way where a name is taken."""
    taken = set(map(name_key, ours.columns))
    renamed = shown.rename(columns=lambda name: f"{name} (data)" if name_key(name) in taken else name)
    return pd.concat([ours, renamed], axis=1)


def read_replies(path: PathLike, task: Task) -> list[Reply]:
    """Each question's answer, if it is filled in. The sheet may have been sorted, cut or added to."""
    options = ReadOptions(label=ANSWER, text=QUESTION, allow_missing=True)
    if task.has_classes:
        # Classes such as 007 or NA must stay as they were typed.
        options = replace(options, category=(ANSWER,), missing=("",))
    sheet = read_file(path, options)
    assert isinstance(sheet.data, Texts) and sheet.labels is not None
    answers: dict[str, Any] = {}
    for text, label in zip(sheet.data.texts, sheet.labels.tolist(), strict=True):
        if answers.get(code := text.strip().lower()) is None:
            answers[code] = label
        elif label not in (None, answers[code]):
            raise DataError(f"Question {code[:40]} has two different answers in {path}. Keep one.")
    # When the sheet was saved tells a corrected one from an old one.
    saved = (
        min(datetime.fromtimestamp(int(Path(path).stat().st_mtime), UTC), now())
        if Path(path).is_file()
        else None
    )
    return [Reply(code, label, at=saved) for code, label in answers.items()]
