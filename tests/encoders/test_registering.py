"""A new encoder is one class and one line, and then serves the whole job."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import learnmart
from learnmart.encoders import registry
from learnmart.encoders.pictures import ImageEncoder, pixel_encoder
from learnmart.encoders.tolerance import USUAL
from learnmart.errors import ModelError, UsageError
from tests import samples
from tests.models.building import train_model


class Letters(learnmart.Encoder):
    name, kind, space, dimensions = "letters", "text", "letter pairs 1", 26 * 26
    tolerance = USUAL["text"].model_copy(update={"drift": 0.03})
    batch_rows = 50

    def encode_batch(self, rows):
        vectors = np.zeros((len(rows), self.dimensions), np.float32)
        for vector, text in zip(vectors, rows.texts, strict=True):
            letters = np.array([ord(letter) % 26 for letter in text if letter.isalpha()], int)
            np.add.at(vector, 26 * letters[:-1] + letters[1:], 1)
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)


@pytest.fixture
def market(tmp_path):
    learnmart.register_encoder(Letters())
    with learnmart.Market(tmp_path / "market") as market:
        yield market


def reviews(topic, seed=0):
    return samples.reviews(topic, seed=seed).to_dict("list").values()


@pytest.mark.slow
def test_a_registered_encoder_publishes_searches_adapts_and_predicts(market, tmp_path):
    for topic in samples.TOPICS:
        assert market.publish(f"shop/{topic}", *reviews(topic), encoder="letters").encoder == "letters"
    texts, labels = reviews("kitchen", seed=1)

    hits = market.search(texts)
    assert [summary.space for summary in hits.query.summaries] == [Letters.space]
    assert hits.query.summary.tolerance == Letters.tolerance
    assert (hits[0].ref, hits[0].fits) == ("shop/kitchen@1", True)
    assert not any(hit.fits for hit in hits[1:])

    reuse = learnmart.ActiveReuse(texts, [market.load(hit.ref) for hit in hits], encoder="letters")
    reuse.tell({row: labels[row] for row in reuse.ask(30)})
    reuse.model().save(tmp_path / "mine.lw")
    mine = learnmart.Model.load(tmp_path / "mine.lw")
    assert mine.encoder.name == "letters"
    assert mine.score(*reviews("kitchen", seed=2)) > 0.9
    assert market.publish("me/mine", mine, exact=True).space == Letters.space


def test_without_the_encoder_its_learnwares_are_found_by_words_and_say_what_they_need(market):
    market.publish("shop/books", *reviews("books"), encoder="letters")
    del registry.ENCODERS["letters"]
    (hit,) = market.search(next(iter(reviews("books", seed=1))))
    assert hit.fits
    with pytest.raises(ModelError, match=r"needs the encoder 'letters'.*register_encoder"):
        market.load(hit.ref)


@pytest.mark.slow
@pytest.mark.parametrize("own", ["letters", "words"])
def test_learnwares_of_two_spaces_are_ranked_together(market, own):
    other = "words" if own == "letters" else "letters"
    for topic in samples.TOPICS:
        market.publish(f"shop/{topic}", *reviews(topic), encoder=own if topic == "travel" else other)
    hits = market.search(next(iter(reviews("travel", seed=1))))
    assert len(hits.query.summaries) == 2
    assert (hits[0].name, hits[0].fits) == ("shop/travel", True)
    assert sorted(hit.name for hit in hits) == [f"shop/{topic}" for topic in samples.TOPICS]
    assert [hit.distance for hit in hits] == sorted(hit.distance for hit in hits)


@pytest.mark.slow
@pytest.mark.parametrize(("own", "other"), [("letters", "words"), ("words", "letters")])
@pytest.mark.parametrize("seed", range(3))
def test_among_those_that_fit_the_nearest_is_first_in_either_space(market, own, other, seed):
    texts, labels = reviews("books", seed)
    diluted = [*texts[:-4], *next(iter(reviews("travel")))[:4]]
    market.publish("shop/alike", diluted, labels, encoder=other, exact=True)
    # Only the letters see a stop word, so the two spaces disagree a little on how far this one is.
    market.publish("shop/same", [f"{text} of" for text in texts], labels, encoder=own, exact=True)
    assert [(hit.name, hit.fits) for hit in market.search(texts)] == [
        ("shop/same", True),
        ("shop/alike", True),
    ]


def test_bad_choices_name_the_way_out(market):
    class Impostor(Letters):
        space = "another"

    with pytest.raises(UsageError, match="already called 'letters'"):
        learnmart.register_encoder(Impostor())
    with pytest.raises(UsageError, match=r"takes text, not pictures. Use .*resnet18"):
        market.publish("art/warm", *samples.pictures(), encoder="letters")
    with pytest.raises(UsageError, match="is Python"):
        market.install_encoder("letters")


def test_a_market_hands_out_several_encoders(run):
    small, large = pixel_encoder(2), pixel_encoder(4)
    with learnmart.Market() as market:
        market.publish("art/warm", *samples.pictures(("red", "yellow")), encoder=small)
        market.publish("art/cool", *samples.pictures(("blue", "green")), encoder=large)
    with learnmart.Market() as newcomer:
        assert {each.name: each.parts for each in newcomer.encoders()} == {
            each.name: each.parts for each in (small, large)
        }
        for name, colours in {"art/warm": ("red", "yellow"), "art/cool": ("blue", "green")}.items():
            assert newcomer.search(samples.pictures(colours, seed=1)[0])[0].name == name
    assert "pixels-4" in run("encoders").stdout


def test_predict_mixture_routes_with_the_encoder_that_only_the_market_has(run, tmp_path):
    with learnmart.Market() as market:
        market.install_image_encoder(pixel_encoder(4))
        for name, colours in {"art/warm": ("red", "yellow"), "art/cool": ("blue", "green")}.items():
            rows = samples.pictures(colours)
            market.publish(
                name, *rows, train_model(*rows, encoder=pixel_encoder(2)), encoder=pixel_encoder(4)
            )
    pictures, labels = samples.pictures(tuple(samples.COLOURS), seed=1)
    (tmp_path / "mine").mkdir()
    for number, picture in enumerate(pictures):
        Image.fromarray(picture).save(tmp_path / "mine" / f"{number:02}.png")
    done = run("predict", "mixture", "mine", "--rule", "route", "-o", "out.csv")
    assert done.exit_code == 0, done.stderr
    assert pd.read_csv(tmp_path / "out.csv")["prediction"].tolist() == labels.tolist()


@pytest.mark.slow
def test_the_command_learns_from_several_encoders_and_searches_in_the_markets_spaces(market, run):
    market.publish("shop/books", *reviews("books"), encoder="words")
    samples.reviews("books", seed=1).to_csv("mine.csv", index=False)
    options = ["--encoder", "words,letters", "--oracle", "label", "--budget", 5]
    done = run("adapt", "mine.csv", "-o", "mine.lw", *options)
    assert done.exit_code == 0, done.stderr
    assert "Starting from shop/books@1" in done.output


def test_a_registered_network_keeps_its_tolerance_in_a_model():
    plain = pixel_encoder(3)
    (graph,) = plain.parts.values()
    own = ImageEncoder.of(plain.definition.pixels, graph, plain.dimensions, "own", Letters.tolerance)
    learnmart.register_encoder(own)
    assert registry.restore_encoder(own.definition, own.parts.__getitem__).tolerance == Letters.tolerance
