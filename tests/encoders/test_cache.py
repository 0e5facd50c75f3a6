"""A damaged cache of vectors costs one run's time, and never changes a vector."""

import numpy as np
import pytest

from learnmart.data.dataset import Texts
from learnmart.encoders import cache
from learnmart.encoders.registry import open_encoder
from learnmart.graphs.runtime import Session
from tests.networks.samples import RECORDED

VECTORS = {bytes([number]) * 64: np.random.default_rng(number).bytes(1536) for number in range(40)}


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("LEARNMART_CACHE", str(tmp_path))
    return tmp_path / "vectors-1.sqlite"


def assert_harmless_and_mended():
    assert cache.recall(list(VECTORS)).items() <= VECTORS.items()
    cache.remember(VECTORS)
    cache.remember(VECTORS)  # the first may have been what found the damage
    assert cache.recall(list(VECTORS)) == VECTORS


@pytest.mark.parametrize("share", [0.0001, 0.1, 0.5, 0.99])
def test_a_cut_file_is_mended(file, share):
    cache.remember(VECTORS)
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    assert_harmless_and_mended()


def test_damaged_bytes_anywhere_are_mended(file):
    cache.remember(VECTORS)
    whole, random = file.read_bytes(), np.random.default_rng(0)
    description = whole.index(b"CREATE TABLE")
    anywhere = random.choice(np.flatnonzero(np.frombuffer(whole, np.uint8)), 20)
    for place in [*range(0, 100, 8), *range(description - 24, description + 72, 8), *anywhere]:
        file.write_bytes(whole[:place] + random.bytes(8) + whole[place + 8 :])
        assert_harmless_and_mended()


def test_a_damaged_vector_is_computed_again(file):
    encoder, rows = open_encoder(RECORDED / "bert"), Texts(["ant", "bee"])
    first = encoder.encode(rows)
    assert first[0].tobytes() in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(first[0].tobytes(), np.ones_like(first[0]).tobytes()))
    assert (encoder.encode(rows) == first).all()


def test_a_later_encoder_runs_only_its_own_text(file, monkeypatch):
    with cache.unused():
        expected = open_encoder(RECORDED / "bert").encode(Texts(["bee"]))
    assert not file.exists()
    open_encoder(RECORDED / "bert").encode(Texts(["ant", "centre"]))
    rows, run = [], Session.run
    monkeypatch.setattr(Session, "run", lambda own, fed, size: rows.extend(fed[0]) or run(own, fed, size))
    assert (open_encoder(RECORDED / "bert").encode(Texts(["bee"])) == expected).all()
    assert len(rows) == 1
