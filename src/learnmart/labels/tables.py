"""All the answers beside their rows, for any other tool."""

import pandas as pd

from learnmart.data.columns import spell
from learnmart.data.dataset import Dataset, Texts
from learnmart.data.labels import as_labels
from learnmart.labels.log import Log
from learnmart.labels.review import answers_for
from learnmart.labels.sheets import beside, show_rows

COLUMNS = ("row", "id", "key", "answer", "by", "at", "source", "suggested", "label", "conflict")


def answer_table(log: Log, data: Dataset, ids: pd.Series | None) -> pd.DataFrame:
    """A row that has left the data has its id and its key, but no position and no cells."""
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
    rows = present.tolist()
    # A sheet of questions cuts long texts short, but this table is for training on.
    whole = pd.DataFrame({"text": data.take(rows).texts}) if isinstance(data, Texts) else None
    shown = (show_rows(data, rows) if whole is None else whole).set_axis(present.index)
    if len(present) < len(ours):
        # So that whole numbers stay whole beside the gaps.
        shown = shown.astype({name: object for name, kind in shown.dtypes.items() if kind.kind in "biu"})
    return beside(ours if ours["id"].notna().any() else ours.drop(columns="id"), shown.reindex(ours.index))
