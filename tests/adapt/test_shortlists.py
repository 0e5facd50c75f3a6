"""Copies count once, and labels that reject a shortlist bring the next models."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from learnmart import ActiveReuse, LearnmartWarning, Market
from learnmart.data.dataset import as_dataset
from learnmart.errors import UnavailableError
from learnmart.learn.features import fit_features
from learnmart.market.choosing import shortlist as shortlisting
from learnmart.market.choosing.copies import Behaviour
from learnmart.market.protocol import Card, Reference, Submission
from learnmart.models.blueprint import Blueprint
from learnmart.specs.specify import specify

CLASSES, COLUMNS = ["ash", "elm", "oak", "yew"], [f"x{number}" for number in range(12)]


def rule(seed):
    return np.random.default_rng(seed).normal(size=(12, 4))


def trees(seed, shift=0.0):
    X = pd.DataFrame(np.random.default_rng([seed, 1]).normal(shift, size=(200, 12)), columns=COLUMNS)
    return X, np.array(CLASSES)[((X.to_numpy() - shift) @ rule(0)).argmax(axis=1)]


def specified(rows, labels):
    return specify(as_dataset(rows), labels, exact=True)


X, y = trees(1)
FEATURES, NEAR, FAR = fit_features(as_dataset(X)), specified(*trees(2)), specified(*trees(3, shift=0.5))


def linear(weights, classes=CLASSES):
    """A model of these weights for the raw columns."""
    blueprint = Blueprint()
    fitted = np.linalg.lstsq(FEATURES.transform(as_dataset(X)), X.to_numpy() @ weights, rcond=None)[0]
    scores = blueprint.linear(blueprint.features(FEATURES), fitted, np.zeros(4))
    return blueprint.build(blueprint.probabilities(scores, "softmax"), task="classification", classes=classes)


def publish(market, name, weights, specification=NEAR, classes=CLASSES):
    model = linear(weights, classes)
    market.submit(Submission(Reference(name), Card(), model.manifest, model.parts, specification))


@pytest.fixture(scope="module")
def flooded(tmp_path_factory):
    """Six near-copies of one poor model, four other poor ones, and a good one that lies further off."""
    with Market(folder := tmp_path_factory.mktemp("flooded")) as market:
        for number in range(6):
            publish(market, f"copy{number}/trees", rule(1) + 0.1 * rule(50 + number))
        for number in range(2, 6):
            publish(market, f"poor{number}/trees", rule(number))
        publish(market, "good/trees", rule(0), FAR)
    return folder


@pytest.fixture
def market(flooded, tmp_path):
    with Market(shutil.copytree(flooded, tmp_path / "market")) as market:
        yield market


def refs(reuse):
    return [model.ref for model in reuse.models]


@pytest.mark.parametrize("strategy", ["auto", "acmr"])
def test_nine_copies_of_a_bad_model_count_as_one(strategy, answer):
    good, copies = linear(rule(0)), [linear(rule(1) + 0.02 * rule(50 + each)) for each in range(9)]
    once, crowded = (
        ActiveReuse(X, models, strategy=strategy) for models in ([copies[0], good], [*copies, good])
    )
    assert (once.predictions() == crowded.predictions()).all()
    assert answer(once, y, 6) == answer(crowded, y, 6)
    weights = [each.weight for each in crowded.status().reliance]
    assert weights[1:9] == [0] * 8 and weights[9] == pytest.approx(once.status().reliance[1].weight, abs=1e-3)


@given(st.integers(0, 10_000))
def test_a_copy_is_told_by_its_predictions_under_the_names_of_its_classes(seed):
    rng = np.random.default_rng(seed)
    logits, order = 3 * rng.normal(size=(100, 3)), rng.permutation(3)

    def behaviour(logits, classes="abc"):
        return Behaviour(softmax(logits, axis=1), list(classes), None)

    original = behaviour(logits)
    assert original.copies(behaviour(logits[:, order], np.array(list("ABC"))[order]))
    assert not original.copies(behaviour(logits, "bca")) and not original.copies(behaviour(logits, "abd"))
    assert not original.copies(behaviour(logits + 5 * np.eye(3)[0]))
    values = Behaviour(logits[:, :1], [], None)
    assert values.copies(Behaviour(logits[:, :1] + 0.1, [], None))
    assert not values.copies(Behaviour(logits[:, :1] + 3, [], None))


@pytest.mark.slow
def test_the_shortlist_passes_over_copies_but_not_other_models_of_the_same_data(market, monkeypatch):
    shortlist = market.shortlist(X, 6)
    names = [f"{name}/trees@1" for name in ("copy0", "poor2", "poor3", "poor4", "poor5", "good")]
    assert [model.ref for model in shortlist] == names
    assert shortlist.copies == {f"copy{number}/trees@1": names[0] for number in range(1, 6)}
    monkeypatch.setattr(shortlisting, "MOST_COPIES", 1)
    assert (weary := market.shortlist(X, 2)).refs == [names[0], names[-1]] and len(weary.copies) == 1


def test_models_that_agree_are_copies_only_if_they_learnt_the_same_rows(tmp_path):
    market, (rows, labels) = Market(tmp_path), trees(2)
    publish(market, "first/trees", rule(0))
    publish(market, "again/trees", rule(0) + 0.15 * rule(7), specified(rows[:180], labels[:180]))
    publish(market, "other/trees", rule(0) + 0.15 * rule(8), specified(*trees(4)))
    shortlist = market.shortlist(X)
    assert "other/trees@1" in shortlist.refs and len(shortlist) == 2


@pytest.mark.slow
def test_rejected_models_bring_the_next_and_a_resumed_session_keeps_them(market, answer, tmp_path):
    def session(**options):
        return ActiveReuse(X, market.shortlist(X, 2, **options), state=tmp_path / "answers.json")

    reuse, beside = session(), session()
    answer(reuse, y, 15)
    assert refs(reuse) == ["good/trees@1"]
    assert "Now also using good/trees@1" in reuse.status().shortlist
    kept = ActiveReuse(X, list(market.shortlist(X, 2)), labels=reuse.answers)
    assert reuse.model().score(*trees(9)) > kept.model().score(*trees(9)) + 0.15
    beside.labeller("Ann").ask()
    publish(market, "newer/trees", rule(0) + rule(9) / 2, specified(X, y))
    market.yank("good/trees@1")
    for other in (beside, session()):
        assert refs(other) == refs(reuse) and (other.predictions() == reuse.predictions()).all()
    assert "newer/trees@1" in refs(session(fresh=True))


@pytest.mark.slow
def test_nothing_is_fetched_for_good_models_or_against_the_users_wish(market, answer, monkeypatch):
    publish(market, "best/trees", rule(0), specified(X, y))
    sessions = [
        ActiveReuse(X, market.shortlist(X, 2)),
        ActiveReuse(X, market.shortlist(X, 1, more=False, owner="poor2")),
    ]
    monkeypatch.setattr(market.backend, "search", lambda *_, **__: pytest.fail("It searched again."))
    for reuse in sessions:
        answer(reuse, y, 15)
        assert reuse.labels_used == 15 and not reuse.status().shortlist


@pytest.mark.parametrize("allowed", [False, True])
def test_the_market_hears_of_the_classes_only_if_the_user_allows(tmp_path, monkeypatch, allowed):
    market, asked = Market(tmp_path), []
    for number in range(1, 5):
        publish(market, f"poor{number}/trees", rule(number), classes=["a", "b", "c", "d"])
    publish(market, "good/trees", rule(0), FAR)
    search = market.backend.search
    monkeypatch.setattr(market.backend, "search", lambda *a, **o: asked.append((a, o)) or search(*a, **o))
    reuse = ActiveReuse(X, market.shortlist(X, 1, share_classes=allowed, for_classes=()), classes=CLASSES)
    reuse.tell(dict(enumerate(y[:9])))
    assert ("good/trees@1" in refs(reuse)) == allowed and len(asked) > 1
    assert {label for _, options in asked for label in options["filters"].classes} == set(
        y[:5] if allowed else ()
    )
    assert len({query.model_dump_json() for (query, *_), _ in asked}) == 1


@pytest.mark.slow
def test_a_market_that_is_down_loses_no_answer_and_is_asked_again(market, monkeypatch):
    def down(*_, **__):
        raise UnavailableError("It is down.")

    reuse = ActiveReuse(X, market.shortlist(X, 2))
    with monkeypatch.context() as patch, pytest.warns(LearnmartWarning, match="It is down"):
        patch.setattr(market.backend, "search", down)
        reuse.tell(dict(enumerate(y[:10])))
        reuse.ask()
    reuse.tell(dict(enumerate(y[:15])))
    assert refs(reuse)[0] == "good/trees@1" and reuse.labels_used == 15


def test_a_session_searches_for_its_classes_and_resumes_with_the_same_models(tmp_path):
    market, state = Market(tmp_path / "market"), tmp_path / "answers.json"
    for number in range(1, 5):
        publish(market, f"poor{number}/trees", rule(number), classes=["a", "b", "c", "d"])
    publish(market, "good/trees", rule(0), FAR)
    reuse = ActiveReuse(X, market.shortlist(X, 1), classes=CLASSES, state=state)
    assert refs(reuse) == ["good/trees@1"]
    reuse.tell({0: y[0]})
    publish(market, "new/trees", rule(5))
    assert refs(ActiveReuse(X, market.shortlist(X, 1), state=state)) == ["good/trees@1"]


def test_a_poor_first_model_is_set_aside_until_the_labels_speak_for_it(tmp_path):
    market = Market(tmp_path)
    publish(market, "poor/trees", rule(1), classes=["ash", "elm", "oak", "taxus"])
    publish(market, "good/trees", rule(0), FAR)
    reuse = ActiveReuse(
        X, market.shortlist(X, more=False, for_classes=()), classes=CLASSES, class_map={"taxus": "yew"}
    )
    reuse.tell(dict(enumerate(y[:10])))
    assert refs(reuse) == ["good/trees@1"] and "Set aside" in reuse.status().shortlist
    reuse.tell(dict(enumerate(linear(rule(1)).predict(X[:15]))))
    assert refs(reuse) == ["poor/trees@1", "good/trees@1"] and not reuse.status().shortlist


@pytest.mark.slow
def test_a_fetched_model_of_the_same_answers_is_not_tested_on_them(tmp_path):
    market, labels = Market(tmp_path), dict(enumerate(y))
    publish(market, "poor/trees", rule(1))
    shortlist = market.shortlist(X)
    assert shortlist.refs == ["poor/trees@1"]
    market.publish("mine/trees", model=ActiveReuse(X, labels=labels).model(), exact=True)
    reuse = ActiveReuse(X, shortlist, labels=labels)
    assert refs(reuse) == ["mine/trees@1"] and reuse.status().estimate is None


def test_a_regression_fetches_too(tmp_path):
    market, (rows, _) = Market(tmp_path), trees(2)
    market.publish("poor/height", X[:150], X["x1"][:150], exact=True)
    market.publish("good/height", rows[:150] + 0.3, rows["x0"][:150] + 0.3, exact=True)
    reuse = ActiveReuse(X, market.shortlist(X, 1), labels=dict(X["x0"][:10]))
    assert refs(reuse) == ["good/height@1"]


@pytest.mark.slow
def test_the_command_says_what_it_passed_over_and_fetched(run, market):
    X.assign(kind=y).to_csv("mine.csv", index=False)
    adapt = ("adapt", "mine.csv", "--oracle", "kind", "-k", 2, "--budget", 15)
    notes = run(*adapt, "-o", "mine.lw").stderr
    assert "Passed over 5 near-copies of copy0/trees@1" in notes and "Now also using good/trees@1" in notes
    saved = Path("mine.lw").read_bytes()
    again = run(*adapt, "-o", "mine.lw", "--json")
    assert "as before" in again.stderr and "good/trees@1" in json.loads(again.stdout)["shortlist"]
    assert Path("mine.lw").read_bytes() == saved
    assert "good/trees" not in run(*adapt, "-o", "kept.lw", "--no-fetch").output
    assert run(*adapt, "-o", "x.lw", "--model", "good/trees", "--share-classes").exit_code == 2


def test_data_of_a_kind_that_the_market_lacks_is_not_sent(market, monkeypatch):
    monkeypatch.setattr(market.backend, "search", lambda *_, **__: pytest.fail("It searched."))
    shortlist = market.shortlist([f"text number {number}" for number in range(30)])
    assert (shortlist.refs, shortlist.query.market_is_empty) == ([], False)
