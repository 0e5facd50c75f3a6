"""An answer reaches its row and stays there, and a good model is not replaced by a worse one."""

import os
import stat
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from learnmart import ActiveReuse, Market, Model, evaluate
from learnmart.errors import ConflictError, DataError, LearnmartWarning
from learnmart.labels import labeller
from tests import samples

CLASSES = ["ill", "well"]


def patients(seed=0, rows=60):
    frame = samples.patients(rows=rows, seed=seed)
    return frame.drop(columns="label"), frame["label"]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_series_goes_by_its_index():
    X, y = patients()
    X = X.sample(frac=1, random_state=0)
    reuse = ActiveReuse(X, classes=CLASSES, labels=y[y.index % 6 == 0].iloc[::-1])
    reuse.tell(y.loc[X.index].iloc[reuse.ask(10)])
    assert len(reuse.answers) == 20
    assert all(label == y[X.index[row]] for row, label in reuse.answers.items())
    rows = reuse.ask(5)
    with pytest.raises(DataError, match="or their positions"):
        reuse.tell(pd.Series(["ill"] * 5, index=rows))


@pytest.mark.parametrize("count", [1, 8])
@pytest.mark.parametrize("slip", [pd.Series.to_dict, lambda labels: labels.reset_index(drop=True)])
def test_answers_that_lost_their_index_on_the_way_are_refused(slip, count):
    X, y = patients()
    X = X.sample(frac=1, random_state=0)
    reuse = ActiveReuse(X, classes=CLASSES)
    with pytest.raises(DataError, match="other rows than were asked"):
        reuse.tell(slip(y.loc[X.index].iloc[reuse.ask(count)]))
    assert reuse.answers == {}


def test_part_of_a_batch_under_the_frames_index_is_refused_and_a_correction_is_not():
    X, _ = patients()
    X = X.sample(frac=1, random_state=0)
    reuse = ActiveReuse(X, classes=CLASSES)
    rows = reuse.ask(8)
    name = next(each for each in X.index[rows] if each not in rows)
    with pytest.raises(DataError, match="other rows than were asked"):
        reuse.tell({name: "ill"})
    reuse.tell(pd.Series("well", [X.index[name]]))
    reuse.tell({name: "ill"})
    assert reuse.answers == {name: "ill"}


@pytest.mark.parametrize("as_array", [False, True])
def test_rows_that_a_later_cell_changes_in_place_stay_as_they_were_asked(as_array):
    X = pd.DataFrame({"a": np.arange(40.0) % 11, "b": np.arange(40.0) % 7})
    X = X.to_numpy(copy=True) if as_array else X
    reuse = ActiveReuse(X, None, classes=CLASSES)
    X[slice(None) if as_array else "a"] = -1
    reuse.tell({3: "ill"})
    assert reuse.answer_table().iloc[0, -2:].tolist() == [3, 3]


@pytest.mark.parametrize("name", ["label", "outcome"])
def test_the_column_that_the_labels_are_taken_from_is_no_feature(name):
    X, y = patients()
    frame = X.assign(**{name: (y == "ill").astype(float).where(X.index < 15)}).sample(frac=1, random_state=0)
    for labels in (frame[name], frame[name].dropna()):
        reuse = ActiveReuse(frame, labels=labels, state="mine.answers.json")
        assert (len(reuse.answers), set(reuse.model().feature_names_in_)) == (15, set(X))
    assert name in ActiveReuse(frame, labels=frame[name], keep=[name]).data.frame
    shifted = X["age"].shift(-1)
    assert "age" in ActiveReuse(X, labels=shifted, task="regression").data.frame


def test_known_labels_in_a_dict_go_by_position_unless_their_keys_are_the_index(tmp_path):
    X, y = patients()
    X = X.sample(frac=1, random_state=0)
    y = y.loc[X.index]
    by_position = {row: y.iloc[row] for row in range(0, 60, 5)}
    assert ActiveReuse(X, classes=CLASSES, labels=by_position).answers == by_position
    with pytest.raises(DataError, match="give a Series"):
        ActiveReuse(X, classes=CLASSES, labels=y[::5].to_dict())
    with pytest.raises(DataError, match="give a Series"):
        Market(tmp_path / "market").search(X, labels=y[::5].to_dict())


SAYINGS = st.tuples(
    st.integers(0, 2), st.sampled_from(["ann", "bob", "cy"]), st.booleans(), st.sampled_from(CLASSES)
)


@pytest.mark.slow
@settings(max_examples=15)
@given(months=st.lists(st.lists(SAYINGS, max_size=6), min_size=3, max_size=3), keep_rows=st.booleans())
def test_three_months_come_to_what_one_session_would(tmp_path_factory, months, keep_rows):
    X, y = patients(rows=12)
    folder, start = tmp_path_factory.mktemp("months"), datetime.now(UTC).replace(microsecond=0)
    whole, previous = ActiveReuse(X, classes=CLASSES, labels={11: y[11]}), None
    with mock.patch.object(labeller, "now", (start + timedelta(seconds=tick) for tick in count()).__next__):
        for number, sayings in enumerate(months):
            state = folder / f"{number}.answers.json"
            options = {"previous": previous, "keep_rows": keep_rows, "labels": {11: y[11]}}
            month = ActiveReuse(X, classes=CLASSES, state=state, **options)
            month.save(previous := folder / f"{number}.lw")  # before the answers, which must carry on as well
            for row, name, settles, label in sayings:
                for reuse in (whole, month):
                    person = reuse.labeller(name)
                    (person.settle if settles and row in reuse.answers else person.tell)({row: label})
            assert (month.answers, set(month.conflicts)) == (whole.answers, set(whole.conflicts))


def test_an_answer_against_last_months_verdict_is_a_conflict():
    X, _ = patients()
    may = ActiveReuse(X, classes=CLASSES, state="may.answers.json")
    may.labeller("bob").tell({0: "ill"})
    may.labeller("ann").settle({0: "well"})
    may.save("may.lw")
    june = ActiveReuse(X, previous="may.lw")
    june.labeller("cy").tell({0: "ill"})
    assert (june.answers, june.conflicts) == ({0: "well"}, [0])


@pytest.mark.slow
@pytest.mark.parametrize("keep_rows", [True, False])
def test_answers_after_the_last_save_reach_next_month_or_stop_it(keep_rows):
    X, y = patients()
    may = ActiveReuse(X, classes=CLASSES, state="may.answers.json", keep_rows=keep_rows)
    may.tell(y[:10])
    may.save("may.lw")
    may.labeller("ann").tell(y[10:25])
    if keep_rows:
        assert ActiveReuse(patients(1)[0], previous="may.lw").earlier_rows == 25
        kept = list(Path().rglob("*.parquet"))
        assert len(kept) == 2 and {stat.S_IMODE(path.stat().st_mode) for path in kept} == {0o600}
    else:
        with pytest.raises(ConflictError, match=r"15 answers .* came after the model was saved"):
            ActiveReuse(patients(1)[0], previous="may.lw")
    may.save("may.lw")
    assert ActiveReuse(patients(1)[0], previous="may.lw").model().score(*patients(2)) > 0.9
    assert len(list(Path().rglob("*.parquet"))) == keep_rows


@pytest.mark.filterwarnings("ignore:Since the last run")
@pytest.mark.parametrize("change", [lambda X: X.drop(columns="dose"), lambda X: X.assign(age=X["age"] + 1)])
@pytest.mark.parametrize("carried", [False, True])
def test_answers_stay_with_their_ids_when_a_column_is_dropped_or_updated(change, carried):
    X, y = patients()
    may = ActiveReuse(X, classes=CLASSES, state="may.answers.json", ids=range(60))
    may.tell(y[:20])
    may.save("may.lw")
    options = {"previous": "may.lw"} if carried else {"state": "may.answers.json"}
    later = ActiveReuse(change(X)[::-1], ids=range(59, -1, -1), **options)
    assert later.answers == {59 - row: label for row, label in may.answers.items()}


@pytest.mark.parametrize("keep_rows", [True, False])
def test_ids_that_restart_in_a_new_file_are_refused(keep_rows):
    (X, y), options = patients(), {"state": "may.answers.json", "ids": range(60)}
    ActiveReuse(X, classes=CLASSES, keep_rows=keep_rows, **options).tell(y[:20])
    with pytest.raises(ConflictError, match=r"20 of the 20 rows .* other content"):
        ActiveReuse(patients(1)[0], **options)
    assert len(ActiveReuse(patients(1)[0], same_rows=True, **options).answers) == 20


def test_line_numbers_that_shift_for_a_few_answers_are_refused():
    (X, y), options = patients(), {"state": "may.answers.json", "ids": range(60)}
    ActiveReuse(X, classes=CLASSES, keep_rows=False, **options).tell(y[:20])
    with pytest.raises(ConflictError, match=r"5 of the 20 rows .* other content"):
        ActiveReuse(pd.concat([X[:15], patients(1)[0][:1], X[15:-1]]), **options)
    assert len(ActiveReuse(X.assign(age=X["age"] + (X.index < 5)), **options).answers) == 20


@pytest.mark.parametrize("as_texts", [False, True])
def test_a_few_other_rows_under_old_ids_are_refused_and_corrections_are_not(as_texts):
    (X, y), options = patients(), {"state": "may.answers.json", "ids": range(60)}
    replaced, corrected = pd.concat([X[:15], patients(1)[0][15:]]), X.assign(age=X["age"] + (X.index < 5))
    if as_texts:
        X = [f"note {row}a {row}b {row}c" for row in range(60)]
        replaced = [*X[:15], *(f"note {row}x {row}y" for row in range(45))]
        corrected = [*(text.replace("note", "Seen:") for text in X[:5]), *X[5:]]
    ActiveReuse(X, classes=CLASSES, **options).tell(dict(y[:20]))
    with pytest.raises(ConflictError, match=r"of the 20 rows .* other content"):
        ActiveReuse(replaced, **options)
    assert len(ActiveReuse(corrected, **options).answers) == 20


def test_next_month_finds_shifted_rows_once_and_does_not_lead_back():
    X, y = patients()
    may = ActiveReuse(X, classes=CLASSES, state="may.answers.json", ids=range(60))
    may.tell(y[:20])
    may.save("may.lw")
    with pytest.warns(UserWarning, match="go by content"):
        june = ActiveReuse(X.drop(index=14), previous="may.lw", state="june.answers.json", ids=range(59))
    assert (list(june.answers.values()), june.earlier_rows) == (y[:20].drop(14).tolist(), 1)
    june.save("june.lw")
    with pytest.raises(ConflictError, match="was itself carried on"):
        ActiveReuse(X, previous="june.lw", state="may.answers.json", ids=range(60))


def test_a_corrected_sheet_corrects_and_an_old_one_does_not():
    reuse = ActiveReuse(patients()[0], classes=CLASSES)
    rows = reuse.export_questions("sheet.csv", 3, by="ann")
    sheet, saved = pd.read_csv("sheet.csv"), datetime.now(UTC).timestamp()
    for name, labels, age in (("old.csv", ["ill"] * 3, 60), ("new.csv", ["ill", "well", "ill"], 30)):
        sheet.assign(answer=labels).to_csv(name, index=False)
        os.utime(name, (saved - age, saved - age))
    imports = [reuse.import_sheet(name) for name in ("old.csv", "new.csv", "old.csv")]
    assert [(each.new, each.corrected) for each in imports] == [(3, 0), (1, 1), (0, 0)]
    assert ([reuse.answers[row] for row in rows], reuse.conflicts) == (["ill", "well", "ill"], [])
    reuse.labeller("ann").tell({rows[0]: "well"})
    assert reuse.import_sheet("new.csv").new == 0 and reuse.answers[rows[0]] == "well"


@pytest.fixture
def adapted(run):
    frame = samples.patients(rows=80).assign(diagnosis=lambda rows: np.resize(["flu", "gout"], len(rows)))
    frame.to_csv("may.csv", index=False)
    first = run(
        "adapt", "may.csv", "--oracle", "label", "--ignore", "diagnosis", "--budget", 20, "-o", "may.lw"
    )
    assert first.exit_code == 0, first.output
    return frame


@pytest.mark.slow
@pytest.mark.parametrize("later", [["-o", "may.lw"], ["--from", "may.lw", "-o", "june.lw"]])
def test_a_column_that_was_left_out_stays_out(run, adapted, later):
    result = run("adapt", "may.csv", "--budget", 0, *later)
    assert "Leaving out 'label', 'diagnosis', as before" in result.output
    assert list(Model.load(later[-1]).feature_names_in_) == ["age", "pressure", "dose", "ward"]
    assert b"gout" not in b"".join(path.read_bytes() for path in Path().glob("*.parquet"))
    adapted.drop(columns=["diagnosis", "label"]).to_csv("may.csv", index=False)
    assert run("adapt", "may.csv", "--budget", 0, *later).exit_code == 0


@pytest.mark.slow
def test_each_of_several_columns_that_one_flag_left_out_stays_out(run):
    frame = samples.patients(rows=80)
    frame.to_csv("may.csv", index=False)
    run("adapt", "may.csv", "--oracle", "label", "--ignore", "dose,ward", "--budget", 20, "-o", "may.lw")
    frame.drop(columns="dose").to_csv("may.csv", index=False)
    assert run("adapt", "may.csv", "--budget", 0, "-o", "may.lw").exit_code == 0
    assert list(Model.load("may.lw").feature_names_in_) == ["age", "pressure"]
    clash = run("adapt", "may.csv", "-o", "may.lw", "--export-answers", "may.answers.rows.parquet")
    assert "named twice" in clash.output


@pytest.mark.slow
def test_the_choice_to_keep_no_rows_is_remembered(run, adapted):
    for flags in (
        ["--no-keep-rows", "-o", "may.lw"],
        ["-o", "may.lw"],
        ["--from", "may.lw", "-o", "june.lw"],
    ):
        assert run("adapt", "may.csv", "--oracle", "label", "--budget", 25, *flags).exit_code == 0
        assert list(Path().rglob("*.parquet")) == []


def cut_short(_):
    Path("may.answers.json").write_bytes(Path("may.answers.json").read_bytes()[:1500])


def mostly_other_rows(frame):
    pd.concat([frame[:12], samples.patients(seed=1).assign(diagnosis="flu")]).to_csv("may.csv", index=False)


def unrelated(_):
    X, y = patients(3)
    ActiveReuse(X, labels=y[:8]).model().save("may.lw")


@pytest.mark.slow
@pytest.mark.parametrize("mishap", [cut_short, mostly_other_rows, unrelated])
def test_a_model_is_replaced_only_by_one_that_learns_from_its_answers(run, adapted, mishap):
    mishap(adapted)
    before, arguments = Path("may.lw").read_bytes(), ["adapt", "may.csv", "--oracle", "label", "-o", "may.lw"]
    result = run(*arguments)
    assert result.exit_code == ConflictError.exit_code and "--overwrite" in result.output
    assert Path("may.lw").read_bytes() == before
    assert run(*arguments, "--overwrite").exit_code == 0 and run(*arguments).exit_code == 0


@pytest.mark.slow
@pytest.mark.parametrize("differs", ["task", "columns", "classes", "name"])
def test_a_first_run_with_many_labels_replaces_no_unrelated_model(differs):
    X, y = patients()
    labels = {"task": X["age"] / 7, "classes": y.map({"ill": "in", "well": "out"})}.get(differs, y)
    other = ActiveReuse(X.add_prefix("x") if differs == "columns" else X, labels=labels[:30].rename(None))
    other.model().replace(ref="acme/other@1" if differs == "name" else None).save("other.lw")
    with pytest.raises(ConflictError, match="not made from"):
        ActiveReuse(X, labels=y, state="other.answers.json").save("other.lw")


def test_answers_that_find_no_row_are_reported_in_python_too():
    X, y = patients()
    ActiveReuse(X, classes=CLASSES, state="mine.answers.json").tell(y[:20])
    with pytest.warns(LearnmartWarning, match="no longer in the data, or have changed: 5"):
        ActiveReuse(X[5:], state="mine.answers.json")


@pytest.mark.parametrize("moved", ["may.lw", "may.answers.json", "may.answers.rows.parquet"])
def test_a_month_does_not_go_on_without_the_files_that_it_began_with(run, adapted, moved):
    samples.patients(seed=1).to_csv("june.csv", index=False)
    assert run("adapt", "june.csv", "--from", "may.lw", "--budget", 0, "-o", "june.lw").exit_code == 0
    before = Path("june.lw").read_bytes()
    Path(moved).rename("elsewhere")
    result = run("adapt", "june.csv", "--budget", 0, "-o", "june.lw")
    assert result.exit_code == ConflictError.exit_code and "--from" in result.output
    assert Path("june.lw").read_bytes() == before


@pytest.fixture
def ward(run):
    """Runs `adapt` on patients whose true classes are in `old` too, and whom `base.lw` calls a and b."""
    X, y = patients()
    X.assign(old=y, older=y, truth=y).to_csv("ward.csv", index=False)
    theirs, labels = patients(1)
    ActiveReuse(theirs, labels=labels.map({"ill": "b", "well": "a"})).save("base.lw")
    return lambda flags: run("adapt", "ward.csv", "-o", "ward.lw", *flags.split())


@pytest.mark.parametrize(
    ("first", "later", "named"),
    [
        ("--teacher column:old --ignore older --questions q.csv", "", "--teacher 'column:old'"),
        ("--teacher column:old --teacher column:older", "--teacher column:old", "'column:older'"),
        ("--ignore old --ignore older --model base.lw --oracle truth", "", "--model 'base.lw'"),
        (
            "--ignore old --ignore older --model base.lw --class-map a=well --oracle truth",
            "--model base.lw",
            "'a=well'",
        ),
        ("--label old --ignore older", "--teacher column:old", "labels from the column 'old'"),
    ],
)
def test_a_run_that_forgets_what_the_last_one_started_from_is_refused(ward, first, later, named):
    assert ward(f"--ignore truth --classes ill,well --budget 3 {first}").exit_code == 0
    assert named in (refused := ward(f"--oracle truth --budget 6 {later}")).stderr and refused.exit_code
    assert ward(f"--oracle truth --budget 6 {later} --overwrite").exit_code == 0
    assert ward(f"--oracle truth --budget 6 {later}").exit_code == 0


def test_the_chosen_metric_and_positive_class_are_remembered(ward):
    ward("--ignore old --ignore older --oracle truth --budget 8 --metric f1 --positive ill")
    ward("--rename-class ill=sick")
    assert "The metric is F1 for sick." in ward("--budget 0").stdout
    manifest = Model.load("ward.lw").manifest
    assert (manifest.metric, manifest.positive) == ("f1", "sick")
    assert "The metric is AUC for sick." in ward("--metric auc").stdout


@pytest.mark.parametrize("given", [lambda ids: ids.sort_index(), list, pd.Index])
def test_ids_reach_their_rows_in_exports_and_comparisons(given):
    X, y = patients()
    X = X.set_axis(X.index + 100).sample(frac=1, random_state=0)
    y, ids = y.set_axis(y.index + 100)[X.index], pd.Series(X.index, X.index)
    reuse = ActiveReuse(X, classes=CLASSES, labels=y[:20])
    reuse.export_labels("labels.csv", ids=given(ids))
    assert pd.read_csv("labels.csv")["id"].tolist() == ids.tolist()
    assert reuse.answer_table(given(ids))["id"].tolist() == ids[:20].astype(str).tolist()
    flipped = ActiveReuse(X, labels=y[:20].map({"ill": "well", "well": "ill"})).model()
    scores = evaluate(reuse.model(), X, y, against=flipped, ids=given(ids), independent=True)
    differing = scores.comparison.table()
    assert len(differing) and differing["id"].tolist() == ids.iloc[differing["row"]].astype(str).tolist()
