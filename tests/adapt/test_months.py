"""Carrying a model and its answers on to next month's rows."""

import io
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from learnmart.adapt.active import ActiveReuse
from learnmart.errors import ConflictError, LearnmartWarning
from learnmart.models.model import Model

CENTRES = np.random.default_rng(0).normal(size=(4, 6)) * 2
NAMES = np.array(list("abcd"))


def month(number, rows=120, drift=0.0):
    rng = np.random.default_rng(number)
    codes = rng.integers(4, size=rows)
    frame = pd.DataFrame(CENTRES[codes] + rng.normal(size=(rows, 6)) * 0.6 + drift).add_prefix("x")
    return frame, NAMES[codes].tolist()


@pytest.fixture
def adapt(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def label_and_save(name, X, y, count, models=(), **options):
        reuse = ActiveReuse(X, models, state=f"{name}.answers.json", **options)
        reuse.tell({row: y[row] for row in reuse.ask(count)})
        reuse.model().save(f"{name}.lw")
        return reuse

    return label_and_save


@pytest.mark.parametrize("at_hand", ["everything", "no rows", "the model"])
def test_last_months_labels_teach_at_no_cost_whatever_is_at_hand(adapt, at_hand):
    adapt("may", *month(1), 20, classes=list("abcd"), keep_rows=at_hand == "everything")
    assert Path("may.answers.rows.parquet").exists() == (at_hand == "everything")
    if at_hand == "the model":
        Path("may.answers.json").unlink()
    june = adapt("june", *month(2), 0, previous="may.lw")
    status = june.status()
    assert Model.load("june.lw").score(*month(3)) > 0.9 and len(june.predictions()) == 120
    assert (june.labels_used, june.answers, status.estimate, status.settled) == (0, {}, None, False)
    assert (status.labels_carried, len(june.models)) == ((20, 0) if at_hand == "everything" else (0, 1))


@pytest.mark.slow
@pytest.mark.parametrize("keep_rows", [True, False])
def test_a_row_that_recurs_is_neither_asked_nor_learnt_twice(adapt, keep_rows):
    (X, y), (more, _) = month(1), month(2)
    may = adapt("may", X, y, 20, classes=list("abcd"), keep_rows=keep_rows)
    late = may.ask()[0]
    may.labeller("ann").tell({late: y[late]})
    rows = pd.concat([more, X.drop(index=next(iter(may.answers)))], ignore_index=True)
    june = ActiveReuse(rows, previous="may.lw", state="june.answers.json")
    assert len(june.carried) == 20 and not set(june.carried) & set(june.ask(300))
    assert "ann" in {each.by for each in june.records()} and june.labeller("ann").undo() is None

    def learnt():
        """The labels that the learner is given itself, beside those inside a model."""
        return len(june._now().answers)

    assert (learnt(), len(june.models)) == ((21, 0) if keep_rows else (1, 1))
    june.tell({june.carried[0]: "b" if june.answers[june.carried[0]] == "a" else "a"})
    assert (learnt(), june.labels_used) == (21 if keep_rows else 2, 0)
    size = Path("june.answers.json").stat().st_size
    assert ActiveReuse(rows, previous="may.lw", state="june.answers.json").answers == june.answers
    assert Path("june.answers.json").stat().st_size == size


def test_the_models_that_last_month_began_with_come_out_of_its_file(adapt, reviews):
    names = {"negative": "bad", "positive": "good"}
    y = [names[label] for label in reviews.y]
    adapt("may", reviews.X[:100], y, 4, [reviews.model], classes=["bad", "good"], class_map=names)
    june = adapt("june", reviews.X[100:], y[100:], 0, previous="may.lw")
    assert np.allclose(june.models[0].predict_proba(reviews.X), reviews.model.predict_proba(reviews.X))
    assert str(june.class_maps[0]) == "negative = bad, positive = good"
    assert [(each.name, each.license) for each in june.model().manifest.sources] == [
        ("acme/reviews@1", "MIT")
    ]


def test_no_row_reaches_the_models_file(adapt, reviews):
    texts = [f"{text} secret{n}x" for n, text in enumerate(reviews.X)]
    adapt("may", texts[:100], reviews.y, 20, classes=["negative", "positive"])
    adapt("june", texts[100:], reviews.y[100:], 20, previous="may.lw")
    with zipfile.ZipFile("june.lw") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"superb" in content and b"secret" not in content
    assert len(pd.read_parquet("june.answers.rows.parquet")) == 40


@pytest.mark.slow
@pytest.mark.parametrize("keep_rows", [True, False])
def test_a_year_of_months_stays_small_and_right(adapt, keep_rows):
    sizes = []
    for number in range(12):
        options = {"previous": f"{number - 1}.lw"} if number else {"classes": list("abcd")}
        adapt(number, *month(number, 300, 0.1 * number), 8, keep_rows=keep_rows, **options)
        sizes.append(Path(f"{number}.lw").stat().st_size)
    assert max(sizes[8:]) < 1.15 * max(sizes[:8]) and Model.load("11.lw").score(*month(20, drift=1.1)) > 0.9


@pytest.mark.slow
def test_new_labels_overrule_earlier_rows_whose_classes_have_swapped(adapt):
    adapt("may", *month(1), 100, classes=list("abcd"))
    swap = {"a": "b", "b": "a"}
    X, y = month(2)
    y = [swap.get(label, label) for label in y]
    adapt("june", X, y, 24, previous="may.lw")
    assert Model.load("june.lw").score(X, y) > 0.9


def test_ids_that_start_again_are_not_taken_for_last_months_rows(adapt):
    adapt("may", *month(1), 10, classes=list("abcd"), ids=range(120))
    with pytest.warns(LearnmartWarning, match="go by content"):
        june = ActiveReuse(month(2)[0], previous="may.lw", ids=range(120))
    assert (june.answers, june.status().labels_carried) == ({}, 10)


def test_renamed_and_new_classes_and_columns_carry_on(adapt):
    may = adapt("may", *month(1), 20, classes=list("abcd"))
    may.labeller().rename_class("a", "z")
    X, y = month(2)
    june = ActiveReuse(X.assign(extra=X["x0"] ** 2), previous="may.lw", labels={0: "e", y.index("a", 1): "a"})
    assert june.classes == list("zbcde") and june.predictions()[y.index("a", 30)] == "z"


@pytest.mark.slow
def test_values_and_pictures_carry_on(adapt, patients):
    adapt("may", patients.X[:100], patients.y, 30, task="regression")
    assert (
        adapt("june", patients.X[100:], patients.y[100:], 5, previous="may.lw")
        .model()
        .score(patients.X, patients.y)
        > 0.9
    )
    noise = np.random.default_rng(0).integers(0, 60, (41, 8, 8, 3), np.uint8)
    pictures = [
        Image.fromarray(each + np.uint8([190, 0, 0] if n % 2 else [0, 0, 190]))
        for n, each in enumerate(noise)
    ]
    pictures[0], y = pictures[0].resize((900, 900)), ["blue", "red"] * 20
    adapt("one", pictures[:20], y, 20, classes=["blue", "red"], encoder="pixels")
    assert (
        max(
            Image.open(io.BytesIO(each)).width
            for each in pd.read_parquet("one.answers.rows.parquet")["image"]
        )
        == 512
    )
    assert ActiveReuse(pictures[20:40], previous="one.lw").predictions().tolist() == y[20:]


def test_its_own_answers_are_refused_and_damaged_rows_are_done_without(adapt):
    adapt("may", *month(1), 20, classes=list("abcd"))
    with pytest.raises(ConflictError, match="count twice"):
        ActiveReuse(month(1)[0], previous=Model.load("may.lw"), state="may.answers.json")
    Path("may.answers.rows.parquet").write_bytes(b"torn")
    with pytest.warns(LearnmartWarning, match="without the earlier rows"):
        assert ActiveReuse(month(2)[0], previous="may.lw").model().score(*month(3)) > 0.9
