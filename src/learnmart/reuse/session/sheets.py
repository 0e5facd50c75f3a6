"""Questions that go out as a spreadsheet, and the answers that come back in it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from learnmart.data.dataset import Dataset, Images, Table, Texts
from learnmart.data.reading import ReadOptions, read_file
from learnmart.data.schema import Task, name_key
from learnmart.data.writing import write_table
from learnmart.errors import DataError
from learnmart.storage import PathLike

QUESTION, ANSWER = "question", "answer"
LONGEST_CELL = 30_000  # Excel refuses a cell of over 32,767 characters


def show_rows(data: Dataset, rows: Sequence[int]) -> pd.DataFrame:
    """What a person needs to see to label these rows: the table's cells, the text or the picture's path."""
    if isinstance(data, Table):
        return data.frame.iloc[list(rows)].reset_index(drop=True)
    if isinstance(data, Texts):
        return pd.DataFrame({"text": [data.texts[row][:LONGEST_CELL] for row in rows]})
    assert isinstance(data, Images)
    return pd.DataFrame({"picture": [data.name(row) or f"picture {row}" for row in rows]})


def other_rows(data: Dataset, closed: Sequence[int]) -> list[int]:
    """One of each group of rows that look alike to a person, unless one of the group is `closed`."""
    looks = pd.util.hash_pandas_object(show_rows(data, range(len(data))).astype(str), index=False)
    return looks[~looks.isin(looks.iloc[list(closed)])].drop_duplicates().index.tolist()


def write_questions(path: PathLike, data: Dataset, rows: Sequence[int], fingerprint: str) -> None:
    """Write a question code, an empty answer and the row itself. The code ties the sheet to this data."""
    shown = show_rows(data, rows)
    shown = shown.rename(
        columns=lambda name: f"{name} (data)" if name_key(name) in (QUESTION, ANSWER) else name
    )
    codes = pd.DataFrame({QUESTION: [f"{_prefix(fingerprint)}{row}" for row in rows], ANSWER: ""})
    write_table(path, [pd.concat([codes, shown], axis=1)])


def read_answers(path: PathLike, fingerprint: str, task: Task) -> dict[int, Any]:
    """The answers that are filled in. The sheet may have been sorted, cut or added to."""
    options = ReadOptions(label=ANSWER, text=QUESTION, allow_missing=True)
    if task == "classification":
        # Classes such as 007 or NA must stay as they were typed.
        options = replace(options, category=(ANSWER,), missing=("",))
    sheet = read_file(path, options)
    assert isinstance(sheet.data, Texts) and sheet.labels is not None
    answers: dict[int, Any] = {}
    for code, label in zip(sheet.data.texts, sheet.labels.tolist(), strict=True):
        if label is None:
            continue
        if not (found := re.fullmatch(_prefix(fingerprint) + r"(\d{1,12})", code.strip().lower())):
            raise DataError(
                f"Question {code[:30]!r} in {path} is not about this data. "
                "Use the data that the sheet was made from, and leave its first column as it is."
            )
        if answers.setdefault(int(found[1]), label) != label:
            raise DataError(f"Question {code} has two different answers in {path}. Keep one.")
    return answers


def _prefix(fingerprint: str) -> str:
    return f"q{fingerprint[:6]}-"
