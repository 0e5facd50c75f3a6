"""What every back end does, seen through `Market`: finding learnwares, and serving what specifies data."""

from dataclasses import replace
from importlib.resources import files

import pytest

from learnmart import errors
from learnmart.demo.digits import deal
from learnmart.encoders.pictures import pixel_encoder
from learnmart.market.client import Market
from learnmart.market.protocol import Filters
from learnmart.specs.specnet.fusion import Calibration
from learnmart.specs.specnet.generator import Generator
from tests.harness.markets import reviews, submission

CARDS = {
    "acme/books": {
        "description": "Sentiment of book reviews, café edition",
        "tags": ["NLP"],
        "license": "MIT",
    },
    "acme/films": {"description": "电影评论 100% film_noir", "tags": ["NLP", "c++"], "license": "Apache-2.0"},
    "zeta/toys": {"description": "Toy reviews OR nothing", "tags": ["retail"]},
}
FOUND = [
    ({}, "books films toys"),
    ({"owner": "acme"}, "books films"),
    ({"owner": "ac"}, ""),
    ({"tags": ["nlp"]}, "books films"),
    ({"tags": ["nlp", "C++"]}, "films"),
    ({"tags": ["c"]}, ""),
    ({"license": "mit"}, "books"),
    ({"kind": "text", "task": "classification", "classes": ["Good", "bad"]}, "books films toys"),
    ({"kind": "image"}, ""),
    ({"task": "regression"}, ""),
    ({"classes": ["neutral"]}, ""),
    ({"max_size": 1}, ""),
    ({"max_size": 10**30}, "books films toys"),
    ({"keywords": "REVIEW"}, "books toys"),
    ({"keywords": "reviews", "owner": "zeta"}, "toys"),
    ({"keywords": "retail"}, "toys"),
    ({"keywords": "评论"}, "films"),
    ({"keywords": "100%"}, "films"),
    ({"keywords": '"toy" -nothing*'}, "toys"),
    ({"keywords": "%"}, ""),
    ({"keywords": "'; DROP TABLE versions; --\0"}, ""),
    ({"owner": "\0", "license": "' OR ''='"}, ""),
]


def short_names(listings):
    return " ".join(sorted(listing.name.partition("/")[2] for listing in listings))


def test_search_ranks_and_filters_agree_with_and_without_data(market):
    for topic, (name, card) in enumerate(CARDS.items()):
        market.submit(submission(name, topic, **card))
    query = market.specify(reviews(1, seed=1)[0], exact=True)

    hits = market.search(query)
    assert [(hit.name, hit.fits) for hit in hits[:1]] == [("acme/films", True)]
    assert not hits[1].fits
    assert hits[0].distance < hits[1].distance <= hits[2].distance
    assert (hits.market_size, hits.mixture[0].ref, market.search(query, k=1)) == (3, "acme/films@1", hits[:1])
    for filters, names in FOUND:
        assert short_names(market.listings(**filters)) == names, filters
        assert short_names(market.search(query, **filters)) == names, filters
    with pytest.raises(errors.LimitError, match="100 keywords"):
        market.search(query, keywords=" ".join(f"w{number}" for number in range(101)))


def test_pages_follow_one_another_in_order_of_name(market):
    names = ["a-b/x", "a.b/x", "a/x", "a/x-1", "a_b/x"]
    for name in reversed(names):
        market.submit(submission(name))
    pages = [market.backend.listings(Filters(), limit=2)]
    while pages[-1].next:
        pages.append(market.backend.listings(Filters(), after=pages[-1].next, limit=2))
    assert [[listing.name for listing in page.listings] for page in pages] == [
        names[:2],
        names[2:4],
        names[4:],
    ]


def test_search_sees_what_another_process_wrote(market, location):
    query = market.specify(reviews(1, seed=1)[0], exact=True)
    market.submit(submission("acme/old", tags=["t"]))
    assert short_names(market.search(query, tags=["t"])) == "old"
    with Market(location) as other:
        other.submit(submission("acme/new", topic=1, tags=["t"]))
        other.yank("acme/old")
    assert short_names(market.search(query, tags=["t"])) == "new"


def test_a_new_generator_strands_nothing(market, location):
    digits = deal()[1].only("01")
    images, labels = digits.pictures, digits.labels
    old = Generator.from_bytes((files("learnmart.demo") / "digits-generator.safetensors").read_bytes())
    new = old.calibrated(Calibration(novelty_limit=0.5, seen_weight=0.125))
    market.install_image_encoder(pixel_encoder())
    market.install_image_encoder(pixel_encoder())
    with pytest.raises(errors.ConflictError, match="another image encoder"):
        market.install_image_encoder(pixel_encoder(4))
    market.install_generator(old)
    before = market.publish("acme/digits", images, labels, exact=True)
    old_query = market.specify(images, exact=True)

    market.install_generator(new)
    market.install_generator(new)
    with Market(location) as newcomer:
        assert [generator.space for generator in newcomer.generators()] == [new.space]
        assert newcomer.image_encoder().parts == pixel_encoder().parts
    assert market.search(images)[0].fits
    with pytest.raises(errors.UsageError, match="SpecNet"):
        market.search(images, method="specnet")

    after = market.respecify("acme/digits", images, labels)
    assert market.respecify("acme/digits", images, labels) == after
    assert (after.ref, after.manifest) == (before.ref, before.manifest)
    for query in (images, old_query):
        assert market.search(query, method="specnet", exact=True)[0].specification == after.specification
    assert market.verify(collect=True).problems == ()
    assert market.backend.blob(old.space) == old.to_bytes()
    assert [entry.action for entry in market.backend.audit(limit=3)] == [
        "add-specification",
        "install-generator",
        "publish",
    ]


def test_what_is_counted_and_filtered_follows_each_write(location):
    def in_space(name, space):
        sent = submission(name, tags=["kept"])
        summary = sent.specification.summary.model_copy(update={"space": space, "encoder": space})
        return replace(sent, specification=sent.specification.model_copy(update={"summary": summary}))

    with Market(location) as writer, Market(location) as reader:
        writes = [
            (lambda: writer.submit(in_space("acme/a", "one")), 1, ("one",), "a"),
            (lambda: writer.submit(in_space("acme/b", "two")), 2, ("one", "two"), "a"),
            (lambda: writer.submit(in_space("acme/c", "two")), 3, ("two", "one"), "a"),
            (lambda: writer.yank("acme/a"), 2, ("two",), ""),
            (lambda: writer.yank(writer.submit(in_space("acme/d", "one")).ref), 2, ("two",), ""),
            (lambda: writer.submit(in_space("acme/e", "one")), 3, ("two", "one"), "e"),
            (lambda: writer.yank("acme/a@1", undo=True), 4, ("one", "two"), "ae"),
            (lambda: writer.purge("acme/e@1"), 3, ("two", "one"), "a"),
        ]
        query = in_space("any/any", "one").specification
        for write, size, spaces, names in writes:
            write()
            found = reader.backend.search(query, 10, method="auto", filters=Filters(tags=("kept",)))
            assert found.market_size == size
            assert sorted(hit.name[-1] for hit in found.hits) == list(names)
            assert reader.backend.resources().spaces == {"text": spaces}
