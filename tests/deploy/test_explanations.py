"""What moved a prediction, and which models are inside one."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import learnmart
from learnmart.conversion.convert import convert_model
from learnmart.data.dataset import Table, Texts, as_dataset
from learnmart.errors import DataError, UsageError
from learnmart.evaluation.explanation.words import without_words, word_effects, words_of
from learnmart.models.blueprint import Blueprint
from learnmart.models.steps.table import Numbers
from tests.models.samples import bands, people, pictures

FRAME, AMOUNT = people(seed=2)


def test_a_columns_effect_is_what_a_gap_in_it_takes_away(adapted):
    reasons, shares = adapted.explain(FRAME[:20]), adapted.predict_proba(FRAME[:20])
    assert list(reasons) == ["row", "prediction", "column", "value", "effect"]
    assert (
        reasons.groupby("row")
        .effect.agg(lambda each: each.abs().is_monotonic_decreasing and len(each) <= 3)
        .all()
    )
    for each in reasons.itertuples():
        without = adapted.predict_proba(FRAME.iloc[[each.row]].assign(**{each.column: None}))[0]
        assert each.effect == pytest.approx((shares[each.row] - without)[shares[each.row].argmax()], abs=1e-5)
        assert each.value == FRAME[each.column][each.row]


def test_a_model_that_takes_no_gap_is_explained_against_usual_values():
    rows = FRAME[["age", "income", "level"]]
    blueprint = Blueprint()
    numbers = blueprint.add(Numbers(columns=as_dataset(rows).schema.columns, size=3))
    model = blueprint.build(blueprint.linear(numbers, np.array([2, -1, 0])), task="regression")
    expected = (rows.iloc[0] - rows.median()) * [2, -1, 0]
    for reasons in (model.explain(rows[:1], None, examples=rows), model.explain(rows, None)[:3]):
        assert dict(zip(reasons.column, reasons.effect, strict=True)) == pytest.approx(
            expected.to_dict(), abs=1e-3
        )
    with pytest.raises(DataError, match="takes no gap"):
        model.explain(rows[:1])


def test_words_are_named_as_they_are_written(text_model):
    reasons = text_model.explain(["The film was LOVELY, lovely.", "", "I don't know: it was broken"], top=1)
    assert reasons[["row", "prediction", "word"]].to_numpy().tolist() == [
        [0, "good", "LOVELY"],
        [2, "bad", "broken"],
    ]
    assert (reasons.effect > 0.1).all()
    assert words_of("don't हिन्दी, 数据。") == ["don't", "हिन्दी", "数", "据"]
    assert without_words("A cat, a hat", ["a"]) == " cat,  hat"


def test_a_long_text_takes_few_runs_of_a_slow_model():
    tried = []

    def outputs(rows: Texts):
        tried.extend(rows.texts)
        return np.array([[float("w777 " in text)] for text in rows.texts])

    words, effects = word_effects(outputs, " ".join(f"w{n}" for n in range(1000)), 0, 1.0, 24)
    assert words[effects.argmax()] == "w777" and len(tried) <= 96


def test_the_work_grows_as_a_text_does_and_the_strongest_words_are_still_found(text_model):
    counting, read = text_model.replace(), []

    def outputs(rows: Texts):
        read[-1] += sum(map(len, rows.texts))
        return text_model.outputs(rows)

    counting.outputs = outputs
    for length in (200, 1000):
        read.append(0)
        words = [f"w{n:03}" for n in range(length)]
        words[length // 3] = "LOVELY"
        assert counting.explain([" ".join(words)], top=1).word.tolist() == ["LOVELY"]
    assert read[1] < 5.5 * read[0]


def wide(columns):
    """Numbers with gaps, and categories."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(60, columns))).add_prefix("x")
    labels = np.where((frame.x1 > 0) ^ (frame.x2 > 0.5), "up", "down")
    return frame.mask(random.random(frame.shape) < 0.05).assign(plan=random.choice(["a", "b"], 60)), labels


def converted(frame, labels, last):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    stages = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["plan"]), remainder=numbers)
    return convert_model(make_pipeline(stages, last).fit(frame, labels), as_dataset(frame), labels)


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        lambda X, y: converted(X, y, LogisticRegression()),
        lambda X, y: converted(X, y, DecisionTreeClassifier(random_state=0)),
        lambda X, y: learnmart.ActiveReuse(X, [], labels=[*y[:50], *[None] * 10]).model(),
    ],
    ids=["linear", "tree", "adapted"],
)
def test_a_wide_table_gets_the_effects_that_a_run_without_each_column_gives(make):
    frame, labels = wide(40)
    model, rows = make(frame, labels), frame[:4]
    shares, found = model.predict_proba(rows), model.explain(rows, None).pivot(index="row", columns="column")
    for name in frame:
        changes = shares - model.predict_proba(rows.assign(**{name: None}))
        assert found.effect[name].tolist() == pytest.approx(changes[range(4), shares.argmax(1)], abs=1e-5)


def test_a_wide_table_is_not_read_again_for_each_column(monkeypatch):
    frame, read, numbers = wide(200)[0].drop(columns="plan").fillna(0), [], Table.numbers
    blueprint = Blueprint()
    step = blueprint.add(Numbers(columns=as_dataset(frame).schema.columns, size=200, fill=(0,) * 200))
    model = blueprint.build(blueprint.linear(step, np.ones(200)), task="regression")
    monkeypatch.setattr(
        Table, "numbers", lambda rows, columns: read.append(len(rows)) or numbers(rows, columns)
    )
    assert model.explain(frame[:10], 1).column.tolist() == frame[:10].abs().idxmax(axis=1).tolist()
    assert sum(read) < 10 * 25


def test_a_picture_gets_its_nearest_labelled_examples(image_model):
    rows, labels = pictures()
    reasons = image_model.explain(rows[:2], 2, examples=rows, labels=dict(enumerate(labels[:10])))
    assert reasons.example[[0, 2]].tolist() == [0, 1] and reasons.example.max() < 10
    assert reasons.label.tolist() == reasons.prediction.tolist() == ["blue", "blue", "red", "red"]
    with pytest.raises(UsageError, match="--examples"):
        image_model.explain(rows)


@pytest.mark.slow
def test_the_command_finds_the_answers_beside_a_picture_model(run, tmp_path):
    for number, (picture, label) in enumerate(zip(*pictures(), strict=True)):
        (tmp_path / "pool" / label).mkdir(parents=True, exist_ok=True)
        picture.save(tmp_path / "pool" / label / f"{number:02}.png")
    files = sorted((tmp_path / "pool").rglob("*.png"))
    reuse = learnmart.ActiveReuse(
        files, [], classes=["sea", "fire"], state="mine.answers.json", encoder="pixels"
    )
    reuse.tell({0: "sea", 39: "fire"})
    reuse.model().save("mine.lw")
    command = ("predict", "mine.lw", "pool", "--explain", "--examples", "pool")
    assert "00.png (sea, 1.00)" in run(*command).output
    (tmp_path / "mine.answers.json").unlink()
    assert "00.png (blue, 1.00)" in run(*command).output


@pytest.mark.slow
def test_predict_explains_and_show_gives_weights_and_licences(adapted, run):
    adapted.save("mine.lw")
    FRAME[:5].to_csv("rows.csv", index=False)
    assert run("predict", "mine.lw", "rows.csv", "--explain", "-o", "out.csv").exit_code == 0
    first = adapted.explain(FRAME[:5]).iloc[0]
    assert pd.read_csv("out.csv").explanation[0].startswith(f"{first.column}: {first.value} (")

    learnmart.Market().publish("me/mine", FRAME, bands(AMOUNT), model=adapted)
    for name in ("mine.lw", "me/mine"):
        sources, lines = (
            json.loads(run("show", name, "--json").output)["sources"],
            run("show", name).output.splitlines(),
        )
        assert 0.3 < sum(each["weight"] for each in sources) <= 1
        for each in sources:
            assert [each["name"], f"{each['weight']:.0%}", each["license"]] in [
                line.split() for line in lines
            ]


def test_printed_class_names_cannot_command_the_terminal(table_model, run):
    table_model.replace(classes=("\x1b]0;low\x07", "\x9b2Jmid")).save("mine.lw")
    FRAME[:9].to_csv("rows.csv", index=False)
    printed = run("predict", "mine.lw", "rows.csv").stdout
    assert printed.replace("\n", "").isprintable() and printed.count("low") + printed.count("mid") == 11


@pytest.mark.slow
def test_the_command_saves_a_mixture(run):
    learnmart.Market().publish("me/people", FRAME, bands(AMOUNT), license="MIT")
    FRAME.to_csv("rows.csv", index=False)
    run("predict", "mixture", "rows.csv", "-o", "out.csv", "--save-mixture", "mixed.lw")
    assert (
        learnmart.Model.load("mixed.lw").predict(FRAME).tolist() == pd.read_csv("out.csv").prediction.tolist()
    )
    assert "me/people@1" in run("show", "mixed.lw").output
