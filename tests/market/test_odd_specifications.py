"""No valid specification, however odd, may break publishing or anyone's search."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from learnmart.data.schema import Schema
from learnmart.encoders.pictures import pixel_encoder
from learnmart.market.client import Market
from learnmart.specs.specification import Specification
from learnmart.specs.summary import Summary
from tests.harness.markets import submission

IMAGES = Schema(kind="image")


@st.composite
def specifications(draw):
    groups, dimensions = draw(st.sampled_from([1, 2, 100])), draw(st.sampled_from([1, 3]))
    values = np.random.default_rng(draw(st.integers(0, 9))).normal(size=(groups, dimensions))
    summary = Summary.of(
        draw(st.sampled_from(["\0", "' --"])),
        values * draw(st.sampled_from([0, 1e-7, 1, 1e9])),
        np.full(groups, draw(st.sampled_from([10, 10**12]))),
        [draw(st.one_of(st.none(), st.text(max_size=3)))] * groups,
    )
    return Specification(inputs=IMAGES, rows=draw(st.sampled_from([1, 10**12])), summary=summary)


@pytest.mark.slow
def test_whatever_is_published_can_be_searched_with(location):
    template = submission("acme/x")
    template = replace(template, manifest=template.manifest.model_copy(update={"inputs": IMAGES}))

    @settings(max_examples=20)
    @given(specifications(), st.text(max_size=20))
    def publish_and_search(specification, text):
        card = template.card.model_copy(update={"description": text, "license": text})
        listing = market.submit(replace(template, specification=specification, card=card))
        hits = market.search(specification, k=1000, license=text)
        assert listing.ref in [hit.ref for hit in hits]
        assert sum(member.weight for member in hits.mixture) > 0.99

    with Market(location) as market:
        market.install_image_encoder(pixel_encoder())
        publish_and_search()
