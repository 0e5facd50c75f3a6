import math
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnmart.search.specnet.corpus import Corpus, CorpusClass
from learnmart.specs.specnet.generator import pixels_of

pytestmark = pytest.mark.slow


seeds = st.integers(0, 2**32 - 1)


def loss_by_plain_loop(vectors, logits, indicators, balance, margin):
    cross_entropy = 0.0
    for scores, present in zip(logits, indicators, strict=True):
        for score, is_present in zip(scores, present, strict=True):
            probability = 1 / (1 + math.exp(-score))
            cross_entropy -= math.log(probability if is_present else 1 - probability)
    hinges = [
        max(0, math.dist(vectors[a], vectors[p]) - math.dist(vectors[a], vectors[n]) + margin)
        for a, p, n in permutations(range(len(vectors)), 3)
        if indicators[a] @ indicators[p] > indicators[a] @ indicators[n]
    ]
    return cross_entropy / len(vectors) + balance * sum(hinges) / max(len(hinges), 1)


@given(seeds, st.integers(1, 8), st.floats(0, 10), st.floats(0, 2))
def test_the_loss_equals_a_plain_loop(seed, tasks, balance, margin):
    import torch

    from learnmart.search.specnet.loss import specnet_loss

    random = np.random.default_rng(seed)
    parts = random.normal(size=(tasks, 3)), random.normal(size=(tasks, 4)), random.random((tasks, 4)).round()
    loss = specnet_loss(*map(torch.from_numpy, parts), balance=balance, margin=margin)
    assert loss.item() == pytest.approx(loss_by_plain_loop(*parts, balance, margin))


def test_equal_vectors_have_a_finite_gradient():
    import torch

    from learnmart.search.specnet.loss import triplet_loss

    vectors = torch.zeros(3, 2, requires_grad=True)
    triplet_loss(vectors, torch.tensor([[1.0, 1, 0, 0], [0, 1, 1, 0], [0, 0, 1, 1]]), 0.5).backward()
    assert vectors.grad.isfinite().all()


@pytest.fixture(scope="module", params=["features", "conv"])
def untrained(request, digits):
    """A network with its corpus, whose pictures are coloured so that a mix-up of channels shows."""
    import torch

    from learnmart.search.specnet.network import SpecNet

    pictures, features = digits[0].take(np.arange(300)), digits[1][:300]
    pixels = (pixels_of(pictures) * [1, 0.5, 0.2]).astype(np.uint8) if request.param == "conv" else None
    classes = [CorpusClass.split(rows) for rows in np.split(np.arange(300), 3)]
    corpus = Corpus(pictures.schema, "digits", features, classes, pixels)
    torch.manual_seed(0)
    network = SpecNet(corpus)
    with torch.no_grad():
        network.h1.weight *= 10
        network.traits(torch.from_numpy(corpus.rows))  # Moves batch normalisation off its defaults.
    return network.eval().requires_grad_(False), corpus


def one_set(network, rows):
    import torch

    return network(torch.from_numpy(rows), torch.arange(len(rows))[None, None])[0][0].numpy()


def test_the_torch_free_generator_agrees_with_torch(untrained):
    import torch

    from learnmart.search.specnet.fitting import export_generator

    network, corpus = untrained
    generator, rows = export_generator(network, corpus), corpus.rows[:20]
    traits = generator.traits(rows)
    assert traits == pytest.approx(network.traits(torch.from_numpy(rows)).numpy(), abs=1e-5)
    assert generator.embed(traits.max(axis=0)) == pytest.approx(one_set(network, rows), abs=1e-5)

    sets = torch.rand(1, 4000, 20).argsort()[..., :10]
    assert generator.vector(traits, corpus.features[:20])[:-1] == pytest.approx(
        network(torch.from_numpy(rows), sets)[0][0].numpy(), abs=5e-3
    )


@given(seeds)
def test_order_invariance_and_propositions_1_and_2_hold_for_the_network(untrained, seed):
    import torch

    from learnmart.search.specnet.network import TRAITS

    network, corpus = untrained
    random = np.random.default_rng(seed)
    rows = corpus.rows[random.choice(300, TRAITS + 12, replace=False)]
    critical = np.unique(network.traits(torch.from_numpy(rows)).argmax(dim=0))
    between = random.permutation(np.r_[critical, random.choice(len(rows), 15)])
    assert len(critical) <= TRAITS
    assert one_set(network, rows[between]) == pytest.approx(one_set(network, rows), abs=1e-5)
