"""A varied search, and the shortlist that is made from it."""

from dataclasses import replace

import httpx2
import numpy as np
import pytest

from learnmart import Market
from learnmart.models.format.manifest import Score
from learnmart.server.app import create_app
from learnmart.server.running import serving
from tests.evaluation.samples import payments
from tests.harness.markets import reviews, submission

MINE = reviews(0, seed=1)[0]


def publish(market, name, topic=0, score=0.9, rows=400):
    """Another model of the topic's data for each `score` or `rows`."""
    base = submission(name, topic)
    manifest = base.manifest.replace(score=Score(metric="accuracy", value=score, rows=rows))
    market.submit(replace(base, manifest=manifest))


def crowd(market):
    for rows in range(400, 412):
        publish(market, "acme/nightly", rows=rows)
    publish(market, "acme/moved", score=0.88)
    publish(market, "acme/moved", topic=1)
    publish(market, "copy/moved", score=0.88)
    publish(market, "coin/toss", score=0.51)
    publish(market, "zeta/far", topic=2)


def shown(hits):
    return [(hit.ref, hit.superseded_by, hit.chance) for hit in hits]


VARIED = [
    ("acme/nightly@12", None, False),
    ("acme/moved@1", "acme/moved@2", False),
    ("zeta/far@1", None, False),
    ("coin/toss@1", None, True),
]


def test_each_name_and_model_comes_once_and_guessers_last(market, location):
    with Market(location) as direct:  # a server takes a second over each upload
        crowd(direct)
    assert {hit.name for hit in market.search(MINE)} == {"acme/nightly"}
    for k in (1, 3, 10):
        assert shown(market.search(MINE, k, varied=True)) == VARIED[:k]
    assert [each.ref for each in market.search(MINE, varied=True).mixture] == ["acme/nightly@12"]
    market.yank("acme/moved@2")
    assert shown(market.search(MINE, varied=True, keywords="moved")) == [("acme/moved@1", None, False)]


def test_a_version_that_scored_clearly_worse_is_not_taken(tmp_path):
    market = Market(tmp_path)
    for score in (0.95, 0.94, 0.7, 0.5):
        publish(market, "acme/x", score=score)
    assert shown(market.search(MINE, varied=True)) == [("acme/x@2", "acme/x@4", False)]


def test_a_model_of_a_rare_class_is_no_guesser_unless_its_labels_were_noise(tmp_path):
    market, (X, y) = Market(tmp_path), payments(600, 0)
    noise = np.random.default_rng(0).permutation(y)
    for name, labels in {"acme/noise": noise, "acme/rare": y}.items():
        prepared = market.prepare(name, X[:190], labels[:190], exact=True)
        commonest = Score(metric="accuracy", value=np.mean(labels[:190] == "ok"), rows=190)
        market.submit(replace(prepared, manifest=prepared.manifest.replace(score=commonest)))
    market.publish("acme/values", X[:190], np.random.default_rng(0).normal(size=190))
    found = {hit.name: hit.chance for hit in market.search(X[190:], varied=True)}
    assert found == {"acme/rare": False, "acme/noise": True, "acme/values": True}


@pytest.mark.slow
def test_the_command_and_the_pages_mark_superseded_versions_and_guessers(run, tmp_path):
    crowd(market := Market(tmp_path / "market"))
    market.specify(MINE, exact=True).save("mine.json")
    assert "Add --varied" in run("search", "mine.json").stdout
    text = run("search", "mine.json", "--varied").stdout
    assert "acme/moved@1 is superseded by acme/moved@2" in text and "own rows: coin/toss@1" in text
    with serving(create_app(market.backend)) as url, (tmp_path / "mine.json").open("rb") as file:
        page = httpx2.post(f"{url}/search", files={"file": file}, headers={"Origin": url}).text
        earlier = httpx2.get(f"{url}/learnwares/acme/moved@1").text
    listed = page.split('id="hits"')[1].split("</ol>")[0]
    assert listed.count("<h2>") == 4 and listed.count("Superseded") == 1 == listed.count("than chance")
    assert "This version is superseded" in earlier
