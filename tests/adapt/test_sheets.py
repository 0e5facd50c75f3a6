import pandas as pd
import pytest

from learnmart.adapt.active import ActiveReuse
from learnmart.errors import ConflictError, DataError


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


def test_new_questions_replace_a_sheet_only_once_its_answers_are_recorded(reviews, tmp_path):
    reuse, path = ActiveReuse(reviews.X, classes=["a", "b"]), tmp_path / "todo.csv"
    reuse.export_questions(path, 2)
    for answers in (["a", "a slip"], ["a", "b"]):
        filled(path, answers).to_csv(path, index=False)
        for export in (reuse.export_questions, reuse.export_review):
            with pytest.raises(ConflictError, match="answers that are not recorded"):
                export(path, 2)
    assert reuse.import_answers(path) == 2 and len(reuse.export_questions(path, 3)) == 3


@pytest.mark.parametrize("values", [[1234.5, 80.25, 300.1], [1200, 1250, 300, 999, 5000, 720]])
def test_amounts_do_not_become_classes_unless_the_task_says_so(patients, tmp_path, values):
    state, path = tmp_path / "answers.json", tmp_path / "todo.csv"
    reuse = ActiveReuse(patients.X, state=state)
    reuse.export_questions(path, len(values))
    filled(path, values).to_csv(path, index=False)
    reuse.import_answers(path)
    with pytest.raises(DataError, match="--task regression"):
        reuse.model()
    assert len(ActiveReuse(patients.X, state=state, task="classification").model().classes_) == len(values)
    assert sorted(ActiveReuse(patients.X, state=state, task="regression").answers.values()) == sorted(values)
