"""Which encoders a learner gets. Stand-ins take the place of the downloads."""

import numpy as np
import pandas as pd
import pytest

import learnmart
from learnmart.data.dataset import Images, Texts, as_dataset
from learnmart.encoders import registry
from learnmart.encoders.pictures import pixel_encoder
from learnmart.encoders.registry import choose_encoder, choose_encoders, open_encoder
from learnmart.errors import LearnmartWarning, UnavailableError, UsageError
from tests import samples
from tests.networks.samples import RECORDED

ENGLISH = Texts(samples.reviews().text)
PICTURES = Images(samples.pictures(rows=4)[0])


def stand_in(name):
    encoder, known = learnmart.Encoder(), registry.ENCODERS[name]
    encoder.name, encoder.kind, encoder.space = name, known.kind, known.space
    return encoder


def cut_off(*names):
    def refuse():
        raise UnavailableError("Cannot download it.")

    for name in names:
        registry.ENCODERS[name] = registry.ENCODERS[name]._replace(load=refuse)


def names(encoders):
    return [(getattr(each, "for_text", None) or each).name for each in encoders]


@pytest.fixture(autouse=True)
def _no_downloads(monkeypatch):
    monkeypatch.delenv("LEARNMART_ENCODER")
    monkeypatch.setattr(registry, "_unavailable", set())
    for name in registry.ENCODERS.keys() - {"columns", "words", "pixels"}:
        registry.ENCODERS[name] = registry.ENCODERS[name]._replace(load=lambda name=name: stand_in(name))


@pytest.mark.slow
def test_english_is_learnt_from_two_encoders_and_specified_by_one():
    assert names(choose_encoders(ENGLISH)) == ["e5", "english"]
    assert choose_encoder(ENGLISH).name == "english"


def test_a_tables_free_text_gets_the_same_encoders():
    frame = pd.DataFrame({"review": ENGLISH.texts, "stars": np.arange(len(ENGLISH)) % 5})
    assert names(choose_encoders(as_dataset(frame))) == names(choose_encoders(ENGLISH))
    assert names(choose_encoders(as_dataset(frame), "words,e5")) == ["words", "e5"]
    assert names(choose_encoders(as_dataset(frame.assign(review=1)))) == ["columns"]


@pytest.mark.parametrize("choice", ["words, e5", "words,e5,", ["words", "e5"], ("words", "e5", "words")])
def test_several_are_chosen_by_a_list_or_with_commas(choice):
    assert names(choose_encoders(ENGLISH, choice)) == ["words", "e5"]


def test_one_that_is_chosen_stands_alone(monkeypatch):
    assert names(choose_encoders(ENGLISH, "english")) == ["english"]
    monkeypatch.setenv("LEARNMART_ENCODER", "words,pixels")
    assert names(choose_encoders(ENGLISH) + choose_encoders(PICTURES)) == ["words", "pixels"]


@pytest.mark.parametrize(("choice", "complaint"), [([], "is empty"), ("e5,pixels", "takes pictures")])
def test_a_bad_list_is_refused(choice, complaint):
    with pytest.raises(UsageError, match=complaint):
        choose_encoders(ENGLISH, choice)


@pytest.mark.parametrize(("held", "used"), [([], "words"), (["english"], "english")])
def test_with_no_network_what_is_at_hand_serves_and_says_so_once(held, used):
    cut_off("e5", "english")
    with pytest.warns(LearnmartWarning, match=f"{used} is used instead") as said:
        for _ in range(2):
            assert names(choose_encoders(ENGLISH, None, list(map(stand_in, held)))) == [used]
    assert len(said) == 1


def test_pictures_are_learnt_from_siglip_and_specified_by_dinov2():
    for held in ([], [stand_in("siglip")], [stand_in("dinov2")]):
        assert names(choose_encoders(PICTURES, None, held)) == ["siglip"]
        assert choose_encoder(PICTURES, None, held).name == "dinov2"


def test_pictures_without_siglip_are_learnt_from_dinov2():
    cut_off("siglip")
    with pytest.warns(LearnmartWarning, match="dinov2 is used instead"):
        assert names(choose_encoders(PICTURES)) == ["dinov2"]


def test_pictures_keep_the_special_encoder_of_the_models_at_hand():
    assert names(choose_encoders(PICTURES, None, [pixel_encoder(4)])) == ["pixels-4"]


def test_names_are_encoded_as_text_where_the_encoder_reads_text():
    encoder = open_encoder(RECORDED / "bert")
    assert (encoder.encode_names(["ant", "bee"]) == encoder.encode(Texts(["ant", "bee"]))).all()
    assert pixel_encoder().encode_names(["ant"]) is None


def test_a_longer_text_costs_more_until_the_windows_are_full():
    encoder = open_encoder(RECORDED / "bert")
    short, long, full, beyond = (encoder.seconds_per_row(Texts(["a" * n])) for n in (9, 900, 9_000, 90_000))
    assert 0 < 10 * short < long < full == beyond
    assert open_encoder("words").seconds_per_row(ENGLISH) == 0
