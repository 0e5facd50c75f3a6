"""The built-in networks, downloaded at their pinned revisions."""

import io
import os
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import learnmart
from learnmart.data.dataset import Images, Texts
from learnmart.encoders import registry, sentences
from learnmart.encoders.language import encoder_for_language
from learnmart.encoders.networks.hub import Repository
from learnmart.errors import LearnmartWarning, UnavailableError, UsageError
from learnmart.graphs.runtime import onnxruntime
from tests import samples
from tests.networks.samples import PINNED

FOOD = ["The soup was cold and salty.", "We baked bread with olives.", "Fry the onions in butter."]
SPORT = ["He scored in the last minute.", "The match ended in a draw.", "She won the tennis final."]
GERMAN = ["Die Suppe war kalt und versalzen.", "Das Spiel endete unentschieden."]


def downloaded(name):
    try:
        return registry.open_encoder(name)
    except UnavailableError:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"The encoder {name} cannot be downloaded")


@pytest.fixture(scope="module")
def english():
    return downloaded("english")


@pytest.fixture
def market(tmp_path, monkeypatch):
    """A market whose users make no choice of encoder."""
    monkeypatch.delenv("LEARNMART_ENCODER")
    with learnmart.Market(tmp_path / "market") as market:
        yield market


@pytest.fixture
def offline(monkeypatch):
    def refuse():
        raise UnavailableError("Cannot download it.")

    monkeypatch.setattr(registry, "_unavailable", set())
    for name in ("english", "e5", "multilingual", "dinov2", "siglip"):
        monkeypatch.setitem(registry.ENCODERS, name, registry.ENCODERS[name]._replace(load=refuse))


def reviews(topic, seed=0):
    return tuple(samples.reviews(topic, rows=60, seed=seed).to_dict("list").values())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("english", [-0.0944, 0.028, 0.0493, 0.0408]),
        ("multilingual", [-0.0757, -0.0157, 0.0053, 0.0408]),
        ("dinov2", [0.0511, 0.0118, -0.0175, -0.0914]),
    ],
)
def test_the_spaces_never_change(name, start):
    encoder = downloaded(name)
    picture = Image.fromarray((np.indices((40, 50, 3)).T @ [3, 5, 70] % 256).T.astype(np.uint8))
    (vector,) = encoder.encode(Texts(FOOD[:1]) if encoder.kind == "text" else Images([picture]))
    assert encoder.space == registry.ENCODERS[name].space
    assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-5)
    assert vector[:4] == pytest.approx(start, abs=2e-4)


@pytest.mark.slow
def test_e5_in_eight_bits_is_near_e5_as_published():
    rows, quick = Texts(FOOD + SPORT), downloaded("e5")
    published = downloaded("intfloat/e5-small-v2@ffb93f3bd4047442299a41ebb6fa998a38507c52")
    assert quick.space == registry.ENCODERS["e5"].space != published.space
    assert (quick.encode(rows) * published.encode(rows)).sum(axis=1).min() > 0.99


@pytest.mark.slow
def test_siglip_knows_pictures_by_name():
    siglip, colours = downloaded("siglip"), ["red", "green", "blue"]
    rows = siglip.encode(Images([Image.new("RGB", (64, 64), colour) for colour in colours]))
    names = siglip.encode_names([f"the colour {colour}" for colour in colours])
    assert siglip.space == registry.ENCODERS["siglip"].space
    assert (rows @ names.T).argmax(axis=1).tolist() == [0, 1, 2]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["english", "e5"])
def test_a_vector_depends_on_its_text_alone(name, tmp_path, monkeypatch):
    encoder, texts = downloaded(name), [*FOOD, "", " ", "\ud83d", "word " * 700, *SPORT]
    together = encoder.encode(Texts(texts))
    monkeypatch.setenv("LEARNMART_CACHE", str(tmp_path))
    alone = np.concatenate([encoder.encode(Texts([text])) for text in texts])
    assert together == pytest.approx(alone, abs=1e-6)
    assert np.linalg.norm(together, axis=1) == pytest.approx(1, abs=1e-5)


@pytest.mark.slow
def test_the_end_of_a_long_text_counts(english):
    start = "The committee met again and read the minutes. " * 40
    food, sport, *long = english.encode(
        Texts([FOOD[0], SPORT[0], *(start + " ".join(ending * 12) for ending in (FOOD, SPORT))])
    )
    assert long[0] @ food > long[1] @ food + 0.1
    assert long[1] @ sport > long[0] @ sport + 0.1


@given(st.integers(0, 300), st.integers(1, 40), st.integers(1, 5))
def test_windows_reach_both_ends_and_cover_all_that_they_can(length, room, most):
    ids = list(range(length))
    pieces = sentences.windows(ids, room, most)
    assert 1 <= len(pieces) <= most and max(map(len, pieces)) <= room
    assert pieces[0][:1] == ids[:1]
    if most > 1:
        assert pieces[-1][-1:] == ids[-1:]
    if length <= room * most:
        assert sorted({each for piece in pieces for each in piece}) == ids


@pytest.mark.slow
def test_links_and_mentions_are_left_out(english):
    plain, dressed = english.encode(Texts([FOOD[0], f"RT @user: @ann {FOOD[0]} https://t.co/x1 http"]))
    assert dressed == pytest.approx(plain, abs=1e-6)
    for kept in ("write to ann@example.org", "httpd is down", "@user"):
        assert sentences.without_boilerplate(kept) == kept


@pytest.mark.slow
def test_only_new_rows_are_encoded(english, tmp_path, monkeypatch):
    monkeypatch.setenv("LEARNMART_CACHE", str(tmp_path))
    english.encode(Texts(["This loads the network, which encodes its neutral texts."]))
    computed, run = [], onnxruntime.InferenceSession.run

    def counting(session, outputs, feed, options):
        computed.extend(feed["input_ids"])
        return run(session, outputs, feed, options)

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", counting)
    first = english.encode(Texts(FOOD * 2))
    assert len(computed) == len(FOOD)
    second = english.encode(Texts([SPORT[0], *FOOD]))
    assert len(computed) == len(FOOD) + 1
    assert (second[1:] == first[:3]).all()


@pytest.mark.parametrize(
    ("texts", "name"),
    [
        (FOOD + SPORT, "english"),
        (samples.reviews().text.tolist(), "english"),
        (GERMAN, "multilingual"),
        (FOOD + SPORT + GERMAN, "multilingual"),
        (["汤又冷又咸。", "比赛以平局结束。"], "multilingual"),
        ([f"{number} {number * 37} {number * 1013} 52 7" for number in range(50)], "words"),
        (["", " "], "words"),
    ],
)
def test_the_language_decides_the_default(texts, name):
    assert encoder_for_language(texts) == name


@pytest.mark.slow
def test_a_market_hands_its_encoder_to_users_with_no_network(english, market, request, run):
    for topic in ("books", "kitchen"):
        assert market.publish(f"shop/{topic}", *reviews(topic)).encoder == "english"
    market.publish("old/travel", *reviews("travel"), encoder="words")
    request.getfixturevalue("offline")

    with warnings.catch_warnings(action="error"), learnmart.Market(market.location) as newcomer:
        for name in ("shop/kitchen", "old/travel"):
            hits = newcomer.search(reviews(name.partition("/")[2], seed=1)[0])
            assert [hit.fits for hit in hits] == [True, False, False] and hits[0].name == name
        texts, labels = reviews("kitchen", seed=1)
        assert newcomer.search(texts, encoder="words")[0].name == "shop/kitchen"
        with pytest.warns(LearnmartWarning, match="english is used instead"):  # the market lacks e5
            reuse = learnmart.ActiveReuse(texts, [newcomer.load("shop/kitchen")])
        assert [each.name for each in reuse.encoders] == ["english"]
        assert reuse.model().score(texts, labels) > 0.9
    assert "english" in run("encoders").stdout


def test_with_no_network_text_is_read_as_words_and_says_so_once(offline, market):
    with pytest.warns(LearnmartWarning, match="words is used instead") as said:
        for topic in ("books", "kitchen"):
            market.publish(f"shop/{topic}", *reviews(topic))
        assert market.search(reviews("books", seed=1)[0])[0].name == "shop/books"
    assert len(said) == 1
    assert market.load("shop/books").encoder is None
    with pytest.raises(UnavailableError):
        market.publish("shop/travel", *reviews("travel"), encoder="english")


@pytest.mark.slow
def test_a_german_user_finds_and_uses_an_english_model(market):
    downloaded("multilingual")
    texts = [f"{first} {second}" for kind in (FOOD, SPORT) for first in kind for second in (*kind, "")]
    market.publish("news/topics", texts, np.repeat(["food", "sport"], 12), encoder="multilingual")
    market.publish("shop/books", *reviews("books"), encoder="words")
    assert market.search(GERMAN)[0].name == "news/topics"
    assert market.load("news/topics").predict(GERMAN).tolist() == ["food", "sport"]


@pytest.mark.slow
def test_a_folder_or_a_hub_id_is_an_encoder_and_its_path_stays_private(english, market):
    repository = Repository("@".join(PINNED["english"]))
    folder = repository.path("config.json").parent
    assert (
        registry.open_encoder(folder).space
        == registry.open_encoder("@".join(PINNED["english"])).space
        == english.space
    )
    assert str(folder.parent).encode() not in market.specify(reviews("books")[0], encoder=folder).to_bytes()
    with pytest.raises(UsageError, match=r"no encoder 'englsh'. Use one of"):
        market.specify(reviews("books")[0], encoder="englsh")


@pytest.mark.slow
def test_epsilon_covers_all_spaces_with_one_budget(english, market):
    rows = {topic: samples.reviews(topic, rows=400) for topic in ("books", "kitchen")}
    market.publish("shop/books", rows["books"].text, rows["books"].label, epsilon=3)
    market.publish("shop/kitchen", rows["kitchen"].text, rows["kitchen"].label, epsilon=3, encoder="words")
    both, one = (market.specify(rows["books"].text, epsilon=3, encoder=name) for name in (None, "words"))
    assert (len(both.summaries), len(one.summaries)) == (2, 1)
    assert both.privacy.noise == pytest.approx(one.privacy.noise * 2**0.5)
    assert both.summaries[0].counts == both.summaries[1].counts
    assert market.search(both)[0].name == "shop/books"


@pytest.mark.slow
def test_pictures_get_dinov2_and_those_of_resnet18_stay_findable(market):
    downloaded("dinov2")

    def files(colours, seed):
        pictures, labels = samples.pictures(colours, rows=20, seed=seed)
        saved = [io.BytesIO() for _ in pictures]
        for picture, file in zip(pictures, saved, strict=True):
            Image.fromarray(picture).save(file, "PNG")
        return [file.getvalue() for file in saved], list(labels)

    market.publish("art/old", *files(("red", "yellow"), 0), encoder=downloaded("resnet18"), exact=True)
    assert market.publish("art/new", *files(("blue", "green"), 0), exact=True).encoder == "dinov2"
    for name, colours in {"art/old": ("red", "yellow"), "art/new": ("blue", "green")}.items():
        assert market.search(files(colours, 1)[0])[0].name == name


@pytest.mark.slow
def test_words_join_the_sentence_vectors_only_where_they_help(english, market):
    random = np.random.default_rng(0)
    codes = random.integers(1000, 1030, 150)
    jargon = [f"{random.choice(FOOD + SPORT)} Part {code}." for code in codes]
    market.publish("acme/jargon", jargon, random.permutation(30)[codes - 1000] % 2)
    market.publish("acme/plain", jargon, [any(each in text for each in FOOD) for text in jargon])
    steps = {
        name: {step.op for step in market.load(name).manifest.steps} for name in ("acme/jargon", "acme/plain")
    }
    assert {"encode", "words"} <= steps["acme/jargon"]
    assert "encode" in steps["acme/plain"] and "words" not in steps["acme/plain"]
