"""Spreadsheets: questions that go out, the answers that come back, and all the answers beside their rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from learnmart.data.columns import spell
from learnmart.data.dataset import Dataset, Table, Texts
from learnmart.data.labels import as_labels
from learnmart.data.reading import ReadOptions, column_names, read_file
from learnmart.data.schema import name_key
from learnmart.data.tasks import Task
from learnmart.data.writing import write_table
from learnmart.errors import DataError
from learnmart.labels.events import now
from learnmart.labels.log import Log
from learnmart.labels.records import Reply
from learnmart.labels.review import answers_for
from learnmart.storage import PathLike

QUESTION, ANSWER = "question", "answer"
COLUMNS = ("row", "id", "key", "answer", "by", "at", "source", "suggested", "label", "conflict")
LONGEST_CELL = 30_000  # Excel refuses a cell of over 32,767 characters


def write_questions(
    path: PathLike, data: Dataset, codes: Mapping[int, str], notes: Mapping[str, Sequence[Any]] | None = None
) -> None:
    """Write each question's code, an empty answer, any columns of `notes`, and the row itself."""
    ours = pd.DataFrame({QUESTION: list(codes.values()), ANSWER: "", **(notes or {})})
    write_table(path, [_beside(ours, _as_table(data, list(codes), LONGEST_CELL))], private=True)


def read_replies(path: PathLike, task: Task) -> list[Reply]:
    """Each question's answer, if it is filled in. The sheet may have been sorted, cut or added to."""
    if missing := sorted({QUESTION, ANSWER} - set(map(name_key, column_names(path)))):
        raise DataError(
            f"{path} has no column {missing[-1]!r}. Give a sheet that --questions wrote, with its headings "
            "as they were. Other labels go in a column of the data, with --label."
        )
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
    saved = now()
    if Path(path).is_file():
        saved = min(saved, datetime.fromtimestamp(int(Path(path).stat().st_mtime), UTC))
    return [Reply(code, label, at=saved) for code, label in answers.items()]


def answer_table(log: Log, data: Dataset, ids: pd.Series | None) -> pd.DataFrame:
    """A line for each answer. A row that has left the data has its id and key, but no position or cells."""
    lines = []
    for slot, history in log.histories.items():
        for each, event in zip(answers_for(log, slot), history.annotations, strict=True):
            name = each.id if ids is None or each.row is None else ids.iloc[each.row]
            said = each.label, each.by, each.at and each.at.isoformat(), each.source, each.suggested
            about = each.row, None if pd.isna(name) else spell(name), event.row
            lines.append((*about, *said, history.label, history.in_conflict))
    ours = pd.DataFrame(lines, columns=COLUMNS, dtype=object)
    for name in ("answer", "label"):
        ours[name] = as_labels(ours[name], len(ours))
    ours = ours.astype({"row": "Int64", "suggested": bool, "conflict": bool})
    present = ours["row"].dropna()
    shown = _as_table(data, present.tolist()).set_axis(present.index)
    if len(present) < len(ours):
        # So that whole numbers stay whole beside the gaps.
        shown = shown.astype({name: object for name, kind in shown.dtypes.items() if kind.kind in "biu"})
    return _beside(ours if ours["id"].notna().any() else ours.drop(columns="id"), shown.reindex(ours.index))


def _as_table(data: Dataset, rows: list[int], longest: int | None = None) -> pd.DataFrame:
    """What a person needs to see of these rows: the table's cells, the text or the picture's path."""
    if isinstance(data, Table):
        return data.frame.iloc[rows].reset_index(drop=True)
    if isinstance(data, Texts):
        return pd.DataFrame({"text": [data.texts[row][:longest] for row in rows]})
    return pd.DataFrame({"picture": [data.name(row) or f"picture {row}" for row in rows]})


def _beside(ours: pd.DataFrame, shown: pd.DataFrame) -> pd.DataFrame:
    """Our columns and then the data's, which give way where a name is taken."""
    taken = set(map(name_key, ours.columns))
    renamed = shown.rename(columns=lambda name: f"{name} (data)" if name_key(name) in taken else name)
    return pd.concat([ours, renamed], axis=1)
