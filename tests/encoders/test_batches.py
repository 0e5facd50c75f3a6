"""Texts share a run of the network, and none affects another's vector."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnmart.data.dataset import Texts
from learnmart.encoders import cache, sentences
from learnmart.encoders.networks.hub import Repository
from learnmart.encoders.networks.recipe import Recipe
from learnmart.encoders.pretrained import pretrained
from learnmart.graphs.runtime import Session
from tests.networks.samples import RECORDED


@given(st.lists(st.integers(0, 600), min_size=1, max_size=80), st.integers(0, 20))
def test_batches_keep_the_order_and_their_limits(lengths, most_padding):
    pieces = [[place] * length for place, length in enumerate(sorted(lengths))]
    batches = list(sentences.in_batches(pieces, 2, most_padding))
    assert [piece for batch in batches for piece in batch] == pieces
    for batch in batches:
        assert sum(len(batch[-1]) - len(piece) for piece in batch) <= most_padding
        assert len(batch) == 1 or len(batch) * (len(batch[-1]) + 2) <= sentences.TOKENS_AT_ONCE


@pytest.mark.parametrize("int8", [False, True])
@pytest.mark.parametrize("family", ["bert", "distilbert", "mpnet", "roberta"])
def test_a_vector_is_the_same_alone_and_only_full_precision_is_padded(family, int8, monkeypatch):
    encoder = pretrained(Repository(RECORDED / family), recipe=Recipe(int8=int8))
    texts, masks, run = ["a " * count for count in range(12)], [], Session.run
    with cache.unused():
        alone = np.concatenate([encoder.encode(Texts([text])) for text in texts])
        monkeypatch.setattr(
            Session, "run", lambda own, fed, size: masks.append(fed[1]) or run(own, fed, size)
        )
        assert encoder.encode(Texts(texts)) == pytest.approx(alone, abs=1e-5)
    assert all(mask.all() for mask in masks) == int8
