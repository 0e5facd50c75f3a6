import pandas as pd
import pytest

from learnmart.adapt.active import ActiveReuse
from learnmart.errors import DataError


def filled(path, answers):
    sheet = (
        pd.read_excel(path, dtype=str, engine="calamine")
        if path.suffix == ".xlsx"
        else pd.read_csv(path, dtype=str)
    )
    return sheet.assign(answer=answers)


@pytest.mark.parametrize("name", ["todo.csv", "todo.xlsx"])
@pytest.mark.parametrize("classes", [["007", "NA"], [0, 1], [False, True], ["né", "oui, si"]])
def test_answers_come_back_from_a_sorted_and_partly_filled_sheet(reviews, tmp_path, name, classes):
    reuse, path = ActiveReuse(reviews.X, classes=classes), tmp_path / name
    rows = reuse.export_questions(path, 4)
    sheet = filled(path, [classes[1], None, classes[0], classes[1]])
    assert sheet["text"].tolist() == [reviews.X[row] for row in rows]
    (sheet[::-1].to_excel if path.suffix == ".xlsx" else sheet[::-1].to_csv)(path, index=False)
    assert reuse.import_answers(path) == reuse.import_answers(path) == reuse.labels_used == 3
    assert reuse.answers == {rows[0]: classes[1], rows[2]: classes[0], rows[3]: classes[1]}


def test_values_come_back_with_semicolons_and_decimal_commas(patients, tmp_path):
    reuse, path = ActiveReuse(patients.X.assign(answer=1), task="regression"), tmp_path / "todo.csv"
    rows = reuse.export_questions(path, 3)
    filled(path, [1.5, 20.25, None]).to_csv(path, sep=";", decimal=",", index=False, encoding="utf-8-sig")
    reuse.import_answers(path)
    assert reuse.answers == {rows[0]: 1.5, rows[1]: 20.25}


def test_a_sheet_about_other_data_or_with_two_answers_is_refused(reviews, tmp_path):
    reuse, path = ActiveReuse(reviews.X, classes=["a", "b"]), tmp_path / "todo.csv"
    reuse.export_questions(path, 2)
    assert reuse.import_answers(path) == 0
    sheet = filled(path, ["a", "b"])
    sheet.to_csv(path, index=False)
    with pytest.raises(DataError, match="not about this data"):
        ActiveReuse([f"other {text}" for text in reviews.X], classes=["a", "b"]).import_answers(path)
    pd.concat([sheet, sheet.assign(answer="a")]).to_csv(path, index=False)
    with pytest.raises(DataError, match="two different answers"):
        reuse.import_answers(path)
    assert reuse.answers == {}


def test_a_row_stays_text_in_a_spreadsheet(tmp_path):
    ActiveReuse(["=1+1"], classes=["a", "b"]).export_questions(tmp_path / "todo.csv", 1)
    assert pd.read_csv(tmp_path / "todo.csv")["text"].tolist() == ["'=1+1"]
