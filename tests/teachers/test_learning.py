"""Teachers in a session, through `ActiveReuse` and `learnmart adapt`."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import learnmart
from learnmart.errors import DataError, UsageError
from learnmart.learn import questions
from learnmart.learn.teachers import students
from tests.teachers.stand_in import row_of

CLASSES, TAGS = ["high", "low"], ["billing", "delivery", "refund"]
SPAM_RULE = "[[rule]]\nlabel = 'spam'\nwords = ['win']\nname = 'prizes'"


def table(rows, seed=0):
    X = pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, 3)), columns=["a", "b", "c"])
    return X, np.where(X["a"] + X["b"] > 0, "high", "low")


def noisy(labels, right, seed=1):
    other = np.where(labels == "high", "low", "high")
    return np.where(np.random.default_rng(seed).random(len(labels)) < right, labels, other)


def mail(rows):
    rng = np.random.default_rng(0)
    labels = rng.choice(["ham", "spam"], rows)
    words = {"ham": ["lunch", "agenda", "notes"], "spam": ["win money", "win a car", "win cash"]}
    return [f"{rng.choice(words[label])} w{row % 23} x{row % 17}" for row, label in enumerate(labels)], labels


def answered(reuse, truth, count):
    while reuse.labels_used < count:
        reuse.tell({row: truth[row] for row in reuse.ask(10)})
    return reuse


def accuracy(model):
    return np.mean(model.predict(NEW) == NEW_TRUTH)


(X, TRUTH), (NEW, NEW_TRUTH) = table(400), table(500, 9)


def test_a_student_beats_a_noisy_column_with_no_labels_and_the_model_only_names_it(tmp_path):
    frame = X.assign(old_tag=noisy(TRUTH, 0.75))
    reuse = learnmart.ActiveReuse(frame, teachers=[frame["old_tag"]])
    reuse.save(tmp_path / "mine.lw")
    model = learnmart.Model.load(tmp_path / "mine.lw")
    assert accuracy(model) > 0.88
    assert [each.name for each in model.manifest.inputs.columns] == ["a", "b", "c"]
    assert model.manifest.source_weights == {"teacher old_tag": 1.0}
    status = reuse.status()
    assert status.estimate is None and status.teachers[0].estimate is None


@pytest.mark.slow
def test_the_labels_score_and_weigh_each_teacher():
    said = {"good": noisy(TRUTH, 0.9), "random": noisy(TRUTH, 0.5, 2), "flipped": noisy(TRUTH, 0.1, 3)}
    said["good"] = np.where(np.arange(len(X)) % 4, said["good"], None)
    reuse = answered(learnmart.ActiveReuse(X, teachers=said), TRUTH, 60)
    good, random, flipped = reuse.status().teachers
    for report, right in ((good, 0.9), (random, 0.5), (flipped, 0.1)):
        assert report.estimate.low < right < report.estimate.high < report.estimate.low + 0.5
    assert good.weight > 0.1 > 0.05 > random.weight and accuracy(reuse.model()) > 0.93
    assert str(good).startswith("good has an opinion on 75% of the rows, with accuracy ")


@pytest.mark.slow
def test_the_labels_turn_a_flipped_teacher_round():
    reuse = learnmart.ActiveReuse(X, teachers=[noisy(TRUTH, 0)])
    assert accuracy(reuse.model()) < 0.1 and accuracy(answered(reuse, TRUTH, 20).model()) > 0.9


@pytest.mark.slow
def test_a_teacher_that_cannot_be_learnt_labels_its_rows_but_does_not_flatter_the_estimate(tmp_path):
    """Each row has words of its own, so the student can recite the teacher and knows nothing of new rows."""
    rng = np.random.default_rng(0)
    texts, truth = [" ".join(f"w{n}" for n in rng.integers(900, size=12)) for _ in TRUTH], TRUTH
    reuse = learnmart.ActiveReuse(texts, teachers={"expert": truth}, encoder="words")
    status = answered(reuse, truth, 60).status()
    assert status.estimate.value < 0.75 and status.teachers[0].estimate.value > 0.85
    reuse.labeller("ana").tell({(row := reuse.ask()[0]): truth[row]})
    reuse.export_labels(tmp_path / "labels.csv")
    labels = pd.read_csv(tmp_path / "labels.csv")
    assert (labels["label"] == truth).all() and labels["by"][row] == "ana"
    inferred = labels[labels["source"] == "inferred"]
    followed = reuse.model().predict(texts)[inferred.index] == inferred["label"]
    assert inferred["by"].tolist() == np.where(followed, "the model", "expert").tolist()
    assert 0 < followed.mean() < 1


def test_copies_share_one_vote():
    wrong = np.where(X["a"] > 0, "high", "low")
    right = np.where(X["b"] > 0, "high", "low")
    once, thrice = (learnmart.ActiveReuse(X, teachers=[*[wrong] * count, right]) for count in (1, 3))
    np.testing.assert_allclose(*(each.model().predict_proba(NEW) for each in (once, thrice)), atol=1e-3)


@pytest.mark.slow
def test_classes_meet_through_the_class_map_or_the_labels():
    codes = (noisy(TRUTH, 0.9) == "high").astype(int)
    given = learnmart.ActiveReuse(X, classes=CLASSES, teachers=[codes], class_map={1: "high", 0: "low"})
    guessed = learnmart.ActiveReuse(X, classes=CLASSES, teachers=[lambda rows: codes[rows.index]])
    assert accuracy(given.model()) > 0.9 and guessed.class_maps[0].guessed
    assert answered(guessed, TRUTH, 20).status().teachers[0].estimate.value > 0.7
    with pytest.raises(UsageError, match="no model's class"):
        learnmart.ActiveReuse(X, classes=CLASSES, teachers=[codes], class_map={2: "high"})


def test_calls_keep_to_the_budget_and_go_where_the_student_doubts():
    asked = []

    def expert(rows):
        asked.extend(rows.index)
        return TRUTH[rows.index]

    reuse = learnmart.ActiveReuse(X, teachers=[expert], teacher_calls=40)
    assert accuracy(reuse.model()) > 0.93 and reuse.status() and len(reuse.predictions())
    distances = (X["a"] + X["b"]).abs()[asked]
    assert len(set(asked)) == len(asked) == 40 and distances[-10:].mean() < distances[:10].mean() / 2


def test_a_few_old_tags_are_found_beyond_the_sample(monkeypatch):
    monkeypatch.setattr(students, "MOST_TAUGHT", 50)
    tags = np.where(np.arange(len(X)) < 40, TRUTH, None)
    assert accuracy(learnmart.ActiveReuse(X, teachers=[tags]).model()) > 0.85


def test_a_teacher_gives_numbers_too():
    values = 1e6 + 100 * X["a"].to_numpy()
    guesses = values + np.random.default_rng(1).normal(0, 30, len(X))
    reuse = learnmart.ActiveReuse(X, task="regression", teachers=[guesses])
    assert np.abs(reuse.model().predict(NEW) - 1e6 - 100 * NEW["a"]).mean() < 10
    estimate = answered(reuse, values, 10).status().teachers[0].estimate
    assert estimate.is_error and estimate.low < 24 < estimate.high


@pytest.mark.slow
@pytest.mark.parametrize("labels", [0, 4])
def test_what_a_teacher_taught_carries_on_to_a_month_without_one(tmp_path, labels):
    may = learnmart.ActiveReuse(X, teachers=[noisy(TRUTH, 0.9)], state=tmp_path / "may.answers.json")
    may.tell(dict(enumerate(TRUTH[:labels])))
    may.save(tmp_path / "may.lw")
    rows, truth = table(200, 2)
    june = learnmart.ActiveReuse(rows, previous=tmp_path / "may.lw")
    assert accuracy(june.model()) > accuracy(may.model()) - 0.01 and not june.earlier_rows
    for teachers in ([truth], []):
        june = learnmart.ActiveReuse(
            rows, teachers=teachers, previous=tmp_path / "may.lw", state=tmp_path / "june.answers.json"
        )
        assert june.earlier_rows == labels


def test_acmr_takes_a_teacher_as_a_model():
    reuse = learnmart.ActiveReuse(X, teachers=[noisy(TRUTH, 0.9)], strategy="acmr")
    assert accuracy(reuse.model()) > 0.9 and reuse.status().teachers[0].estimate is None


@pytest.mark.parametrize(
    ("said", "options", "error", "message"),
    [
        ([None] * len(X), {"classes": CLASSES}, DataError, "no opinion on any of 400 rows"),
        (100 * X["a"].to_numpy() + 1, {}, UsageError, "--task regression"),
        (["low"] * len(X), {}, UsageError, "only one class"),
    ],
)
def test_a_teacher_that_cannot_teach_is_refused_before_any_call(said, options, error, message):
    def costly(rows):
        pytest.fail("It was called.")

    with pytest.raises(error, match=message):
        learnmart.ActiveReuse(X, teachers=[costly, said], teacher_calls=10, **options)


def test_the_silence_of_rules_is_the_class_that_none_gives(tmp_path):
    texts, truth = mail(120)
    (rules := tmp_path / "rules.toml").write_text(SPAM_RULE)
    reuse = learnmart.ActiveReuse(texts, classes=["ham", "spam"], teachers=rules, encoder="words")
    assert reuse.model().predict(["win money", "lunch"]).tolist() == ["spam", "ham"]
    assert "(no opinion) = ham" in str(reuse.class_maps[0])
    reuse.tell(dict(enumerate(truth[:10])))
    reuse.labeller().rename_class("spam", "junk")
    (rule,) = reuse.status().teachers[0].rules
    share, count = np.mean(truth == "spam"), sum(truth[:10] == "spam")
    assert (
        str(rule)
        == f"prizes (junk) covers {share:.1%} of the rows, and is right on 100% of {count} labelled ones."
    )


def test_patchy_rules_do_not_give_every_gap_to_the_classes_that_they_leave_out(tmp_path):
    rng, names = np.random.default_rng(0), list("abcdefgh")
    truth = rng.choice(names, 400)
    # Each text has three words of its class, and the rules know one word in eight.
    texts = [" ".join(f"{label}{label}{word}" for word in rng.choice(8, 3, replace=False)) for label in truth]
    (rules := tmp_path / "rules.toml").write_text(
        "".join(f"[[rule]]\nlabel = '{name}'\nwords = ['{name}{name}0']\n" for name in names[:6])
    )
    said = learnmart.ActiveReuse(texts, classes=names, teachers=rules, encoder="words").model().predict(texts)
    named = np.isin(truth, names[:6])
    assert np.mean(said[named] == truth[named]) > 0.9 and np.isin(said[~named], names[6:]).mean() > 0.9


def tagged(rows):
    rng = np.random.default_rng(0)
    labels = [[name for name in TAGS if rng.random() < 0.3] for _ in range(rows)]
    return [" ".join([*each, f"w{row % 23} x{row % 17}"]) for row, each in enumerate(labels)], labels


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["rules", "language model"])
def test_a_teacher_gives_a_row_several_labels_or_none(kind, tmp_path, server):
    texts, labels = tagged(150)
    (rules := tmp_path / "rules.toml").write_text(
        "".join(f"[[rule]]\nlabel = '{name}'\nwords = ['{name}']\n" for name in TAGS)
    )
    server.answer = lambda body: json.dumps(
        {"answer": [name for name in TAGS if name in row_of(body)["text"]]}
    )
    teacher = rules if kind == "rules" else learnmart.LanguageModel(server.address, "tiny")
    reuse = learnmart.ActiveReuse(
        texts, classes=TAGS, task="multilabel", teachers=teacher, teacher_calls=80, encoder="words"
    )
    assert reuse.model().score(texts, labels) > 0.97


def test_a_column_with_one_tag_denies_it_to_the_other_rows():
    texts, labels = tagged(150)
    said = [["refund"] if "refund" in each else None for each in labels]
    reuse = learnmart.ActiveReuse(texts, classes=TAGS, task="multilabel", teachers=[said], encoder="words")
    predicted = np.array(["refund" in each for each in reuse.model().predict(texts)])
    assert np.mean(predicted == list(map(bool, said))) > 0.95


def test_a_function_gets_a_few_pictures_at_a_time():
    reds, sizes = np.random.default_rng(0).integers(0, 256, 60).tolist(), []
    pictures = [Image.new("RGB", (4, 4), (red, 0, row)) for row, red in enumerate(reds)]

    def warmth(some):
        sizes.append(len(some))
        return ["warm" if each.getpixel((0, 0))[0] > 127 else "cold" for each in some]

    model = learnmart.ActiveReuse(pictures, teachers=warmth, encoder="pixels").model()
    assert sum(sizes) == 60 and max(sizes) <= 16 and model.score(pictures, warmth(pictures)) > 0.85


@pytest.fixture
def inbox(run, tmp_path):
    texts, truth = mail(120)
    frame = pd.DataFrame(
        {"ticket": [f"T-{row}" for row in range(120)], "text": texts, "tag": truth, "truth": truth}
    )
    frame.loc[::3, "tag"] = None
    frame.to_csv(tmp_path / "mail.csv", index=False)
    (tmp_path / "rules.toml").write_text(SPAM_RULE)
    usual = ["mail.csv", "-o", "mine.lw", "--id", "ticket", "--oracle", "truth", "--encoder", "words"]
    return lambda *more: run("adapt", *usual, *more)


@pytest.mark.slow
def test_the_command_reports_teachers_and_their_column_stays_out_of_the_model(inbox, tmp_path):
    result = inbox("--teacher", "column:tag", "--teacher", "rules.toml", "--budget", 12)
    assert "tag has an opinion on 67% of the rows, with accuracy" in result.stdout
    assert "  prizes (spam) covers" in result.stdout
    assert learnmart.Model.load(tmp_path / "mine.lw").predict(["win cash"]).tolist() == ["spam"]
    (teacher,) = json.loads(inbox("--teacher", "rules.toml", "--json", "--overwrite").stdout)["teachers"]
    assert (teacher["name"], teacher["rules"][0]["accuracy"]) == ("rules.toml", 1)
    assert learnmart.Model.load(tmp_path / "mine.lw").manifest.inputs.kind == "text"
    assert "had --teacher 'rules.toml'" in inbox().stderr and inbox("--overwrite").exit_code == 0


@pytest.mark.slow
def test_a_language_model_sees_no_id_and_a_rerun_pays_nothing(inbox, server, tmp_path):
    options = [
        "--teacher",
        server.address,
        "--teacher-model",
        "tiny",
        "--teacher-calls",
        40,
        "--ignore",
        "tag",
    ]
    result = inbox(*options, "--teacher-instructions", "Sort mail.", "--budget", 0)
    assert "at most 40 rows" in result.stderr and "400 tokens" in result.stderr
    assert all(set(json.loads(body["messages"][1]["content"])) == {"text"} for body in server.bodies)
    assert inbox(*options, "--teacher-instructions", "Sort mail.", "--budget", 5).exit_code == 0
    assert len(server.bodies) == 40
    manifest = learnmart.Model.load(tmp_path / "mine.lw").manifest
    assert [each.name for each in manifest.sources] == ["teacher tiny"]


def test_a_resumed_session_keeps_the_descriptions_and_the_replies(server, tmp_path):
    teacher, (texts, _) = learnmart.LanguageModel(server.address, "tiny"), mail(30)
    for classes in ({"spam": "unwanted", "ham": "wanted"}, None, ["ham", "spam"]):
        learnmart.ActiveReuse(texts, classes=classes, teachers=teacher, state=tmp_path / "a.answers.json")
        assert len(server.bodies) == 30 and "- spam: unwanted" in server.bodies[-1]["messages"][0]["content"]


@pytest.mark.slow
def test_a_learnware_teaches_and_does_not_ship(inbox, tmp_path):
    texts, truth = mail(200)
    market = learnmart.Market(tmp_path / "market")
    market.publish("acme/spam", texts, truth, license="MIT", encoder="words")
    assert inbox("--teacher", "acme/spam", "-k", 0, "--ignore", "tag", "--budget", 0).exit_code == 0
    model = learnmart.Model.load(tmp_path / "mine.lw")
    assert [(each.name, each.license) for each in model.manifest.sources] == [("teacher acme/spam@1", "MIT")]
    assert market.load("acme/spam").manifest.steps[-2].part not in model.manifest.parts


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--teacher", "tag"], "--teacher column:tag"),
        (["--teacher", "column:none"], "none"),
        (["--teacher", "localhost:11434/v1"], "start it with http://"),
        (["--teacher", ".", "--ignore", "tag"], "--teacher column:NAME"),
        (["--teacher", "column:tag", "--label", "tag"], "cannot be the labels"),
        (["--teacher", "rules.toml", "--export-labels", "rules.toml"], "would be overwritten"),
        (["--teacher-model", "tiny"], "are for a language model"),
        (["--teacher-calls", 5], "Add --teacher"),
    ],
)
def test_options_that_make_no_sense_are_refused(inbox, options, message):
    result = inbox(*options)
    assert result.exit_code and message in result.stderr


def test_questions_lean_to_where_the_teacher_and_the_student_disagree(monkeypatch):
    said, counts = noisy(TRUTH, 0.8), []
    for share in (0.0, questions.DISPUTE):
        monkeypatch.setattr(questions, "DISPUTE", share)
        reuse = learnmart.ActiveReuse(X, teachers=[said])
        reuse.tell({row: label for label in CLASSES for row in np.flatnonzero(label == TRUTH)[:2]})
        counts.append(np.sum((reuse.model().predict(X) != said)[reuse.ask(40)]))
    assert counts[1] > 1.3 * counts[0]


@pytest.mark.parametrize("said", [noisy(TRUTH, 0.5), ["low"] * len(X)])
def test_a_teacher_that_the_rows_do_not_foretell_changes_nothing(said):
    alone, taught = (learnmart.ActiveReuse(X, classes=CLASSES, teachers=each) for each in ([], [said]))
    assert answered(alone, TRUTH, 10).ask(5) == answered(taught, TRUTH, 10).ask(5)
    assert taught.status().teachers[0].weight == 0


def test_with_no_label_a_teachers_classes_are_not_guessed(tmp_path):
    texts, truth = mail(120)
    (slip := tmp_path / "rules.toml").write_text(SPAM_RULE.replace("spam", "spma"))
    is_spam = np.array(truth) == "spam"
    for teacher, theirs in ((slip, {"spma": "spam"}), (is_spam, {True: "spam", False: "ham"})):
        options = {"classes": ["spam", "ham"], "teachers": teacher, "encoder": "words"}
        with pytest.raises(UsageError, match="none of your classes"):
            learnmart.ActiveReuse(texts, **options).model()
        assert learnmart.ActiveReuse(texts, class_map=theirs, **options).model().score(texts, truth) > 0.8
