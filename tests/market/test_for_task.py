"""Searching by the user's classes and labels, which stay on the user's machine."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from learnmart import ActiveReuse, Market
from learnmart.cli.main import cli
from learnmart.data.dataset import as_dataset
from learnmart.encoders.registry import open_encoder
from learnmart.errors import UsageError
from learnmart.learn.features import fit_features
from learnmart.market.choosing import by_labels, for_task
from learnmart.market.choosing.for_task import rank_on_server
from learnmart.market.choosing.meanings import Meanings
from learnmart.market.protocol import Card, Filters, Reference, Submission
from learnmart.models.blueprint import Blueprint
from learnmart.specs.specify import specify

TONES = ["negative", "positive"]


def rows(seed, shift=0.0, count=120):
    return pd.DataFrame(np.random.default_rng(seed).normal(shift, size=(count, 12))).add_prefix("x")


MINE = rows(0)
TRUTH = np.where(MINE["x0"] > 0, "positive", "negative")
FEW = dict(enumerate(TRUTH[:20]))


def publish(market, name, classes, column, shift=0.0):
    """A model whose classes are ranges of one column, from low to high."""
    data, blueprint = as_dataset(rows([*name.encode()], shift)), Blueprint()
    features = blueprint.features(fit_features(as_dataset(MINE)))
    weights = np.outer(np.eye(blueprint.size(features))[column], np.linspace(-3, 3, len(classes)))
    output = blueprint.probabilities(blueprint.linear(features, weights))
    model = blueprint.build(output, task="classification", classes=classes)
    specification = specify(data, model.predict(data), exact=True)
    market.submit(Submission(Reference(name), Card(), model.manifest, model.parts, specification))


def fill(market, classes):
    """Models of the user's kind of data that predict other things, and one from afar that does the task."""
    for column in range(1, 8):
        publish(market, f"near/m{column}", [f"cold{column}", f"hot{column}"], column)
    publish(market, "far/tone", classes, 0, shift=1)
    return market


@pytest.fixture
def folder(tmp_path):
    with Market(tmp_path / "market") as market:
        yield market


@pytest.mark.parametrize(
    ("theirs", "ours", "links"),
    [
        (["neg", "POS"], TONES, {"neg": "negative", "POS": "positive"}),
        (
            ["1 star", "3 stars", "4 stars", "5_stars"],
            TONES,
            {"1 star": TONES[0], "4 stars": TONES[1], "5_stars": TONES[1]},
        ),
        (["4 stars", "5 stars"], ["4 stars", "5 stars"], {"4 stars": "4 stars", "5 stars": "5 stars"}),
        (
            ["tench, Tinca tinca", "CardArrival"],
            ["tench", "card_arrival"],
            {"tench, Tinca tinca": "tench", "CardArrival": "card_arrival"},
        ),
        ([0, 1], [0, 1], {}),
        (["no", "yes"], ["no", "yes"], {}),
        ([], TONES, {}),
    ],
)
def test_names_are_linked_by_what_they_say(theirs, ours, links):
    assert Meanings([theirs]).links(dict.fromkeys(ours, ())) == [links]


@pytest.mark.slow
def test_the_encoder_links_synonyms_and_not_opposites():
    models = [["automobile", "airplane", "frog"], ["inbound", "outbound"], ["neutral", "negative"]]
    meanings = Meanings(models, lambda: open_encoder("english"))
    assert meanings.links({"car": (), "p7": ["a plane"]})[0] == {"automobile": "car", "airplane": "p7"}
    assert meanings.links({"inbound": (), "internal": ()})[1] == {"inbound": "inbound"}
    assert meanings.links({"positive": (), "other": ()})[2] == {}
    assert meanings.shares({"car": (), "plane": ()}).argmax() == 0


@pytest.mark.slow
def test_a_model_of_the_task_is_found_beyond_the_nearest_and_the_market_learns_no_class(
    market, location, monkeypatch
):
    monkeypatch.setattr(for_task, "TASK_DEPTH", 4)
    owner = fill(Market(location), ["neg", "pos"])
    assert "far/tone@1" not in [hit.ref for hit in market.search(MINE, 4)]
    first, *others = market.search(MINE, 3, for_classes=TONES)
    assert (first.ref, first.meaning, first.fits) == ("far/tone@1", 0.95, False)
    assert first.reason.startswith("It has 2 of your 2 classes, with 'neg' for 'negative'")
    assert [hit.ref for hit in others] == [hit.ref for hit in market.search(MINE, 2)]

    publish(owner, "far/exact", TONES, 0, shift=2)
    owner.close()
    assert market.search(MINE, 3, for_classes=TONES)[0].ref == "far/exact@1"
    assert not market.search(MINE, 3, for_classes=TONES, owner="near")[0].meaning

    class Recording:
        def __getattr__(self, name):
            return lambda *given, **named: (
                calls.append((name, given, named)) or getattr(backend, name)(*given, **named)
            )

    backend, asked = market.backend, []
    for classes in (TONES, ["cold3", "hot3"]):
        calls, user = [], Market(market.location)
        user.backend = Recording()
        user.search(MINE, 3, for_classes=classes)
        asked.append(calls)
    assert asked[0] == asked[1] != []


def test_a_server_ranks_for_a_visitor_who_types_their_classes(folder):
    fill(folder, ["1 star", "5 stars"])
    hits = folder.search(MINE, 3)
    ranked = rank_on_server(folder.backend, hits.query, hits, Filters(), TONES)
    assert [hit.ref for hit in ranked] == ["far/tone@1", *(hit.ref for hit in hits)]
    assert len(rank_on_server(folder.backend, hits.query, hits, Filters(), ["0", "1"])) == 3


def test_the_shortlist_has_room_for_the_task_and_for_the_data(folder):
    fill(folder, TONES)
    for column in (8, 9, 10):
        publish(folder, f"far/other{column}", TONES, column, shift=2)
    refs = folder.shortlist(MINE, 3, for_classes=TONES).refs
    assert [ref.split("/")[0] for ref in refs] == ["far", "far", "near"]
    assert refs[0] == "far/tone@1"


def test_a_session_reads_stars_as_its_own_classes_before_any_label(folder):
    publish(folder, "far/stars", ["5 stars", "4 stars", "2 stars", "1 star"], 0)
    reuse = ActiveReuse(MINE, folder.shortlist(MINE), classes=TONES)
    assert reuse.model().score(MINE, np.where(TRUTH == "positive", "negative", "positive")) > 0.9


@pytest.mark.slow
def test_labels_find_a_model_with_meaningless_names_and_pass_over_a_mislabelled_one(folder):
    fill(folder, ["LABEL_1", "LABEL_0"])
    publish(folder, "near/reversed", TONES[::-1], 0)
    publish(folder, "near/poor", TONES, 9)
    hits = folder.search(MINE, labels=FEW)
    assert (hits[0].ref, hits[-1].ref) == ("far/tone@1", "near/reversed@1")
    assert hits[0].agreement > 0.6 > -0.6 > hits[-1].agreement
    assert folder.shortlist(MINE, 1, labels=FEW).refs == ["far/tone@1"]
    assert folder.search(MINE, labels=dict(enumerate(MINE["x0"][:20])))[0].agreement > 0.5


def test_class_means_choose_what_is_downloaded(folder, monkeypatch):
    monkeypatch.setattr(by_labels, "MOST_RUN", 1)
    fill(folder, [0, 1])
    publish(folder, "near/tone", [0, 1], 0, shift=0.3)
    hits = folder.search(MINE, labels=TRUTH)
    assert [hit.name.split("/")[1] for hit in hits if hit.agreement is not None] == ["tone"]


def test_too_few_labels_change_nothing_and_bad_input_is_refused(folder):
    fill(folder, [0, 1])
    plain = [hit.ref for hit in folder.search(MINE)]
    for labels in ({0: "a", 1: "b"}, dict.fromkeys(range(20), "a"), {}):
        assert [hit.ref for hit in folder.search(MINE, labels=labels)] == plain
    with pytest.raises(UsageError, match="in place of its specification"):
        folder.search(folder.specify(MINE), labels=FEW)
    with pytest.raises(UsageError, match="Give a list"):
        folder.search(MINE, for_classes="negative,positive")


@pytest.mark.slow
def test_the_command_takes_classes_and_labels(folder, tmp_path):
    fill(folder, ["neg", "pos"])
    MINE.assign(tone=pd.Series(FEW)).to_csv(tmp_path / "mine.csv", index=False)
    command = ["search", str(tmp_path / "mine.csv"), "--label", "tone", "--market", folder.location]
    shown = CliRunner().invoke(cli, [*command, "--for-classes", "negative,positive"]).stdout
    assert "Meaning" in shown
    assert "far/tone@1: It has 2 of your 2 classes" in shown
    first = json.loads(CliRunner().invoke(cli, [*command, "--by-labels", "--json"]).stdout)["hits"][0]
    assert first["ref"] == "far/tone@1"
    assert first["agreement"] > 0.6
