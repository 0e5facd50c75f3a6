"""Keywords rank a list and narrow a search, in the same way on every back end."""

import shutil
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnmart import errors
from learnmart.market.backends import open_stored
from learnmart.market.client import Market
from learnmart.market.protocol import Filters
from learnmart.market.store.copying import copy_market
from tests.compatibility import record_database
from tests.harness.markets import empty_market, submission
from tests.market.places import require_services
from tests.market.test_storage import RELEASED

DESCRIPTIONS = {
    "acme/books": "Sentiment of book reviews, café edition",
    "acme/cards": "Fraud on cards",
    "acme/films": "电影评论 การบินไทย",
    "acme/objects": "Object detection",
    "acme/spam": "Detecting spam in the office",
    "zeta/claims": "Detects fraudulent claims",
    "zeta/delays": "The delay of a flight, by category",
    "zeta/toys": "Toy reviews OR nothing",
}
# The list, best first. A search keeps those before the bar.
FOUND = {
    "flights": "delays",
    "categories": "delays",
    "categor": "delays",
    "detecti": "objects spam",
    "fraud detection": "claims | cards objects spam",
    "detection of fraud": "claims | cards objects spam",
    "cards detection": "cards objects spam claims",
    "fraud unheard": "cards claims",
    "reviews cafe": "books | toys",
    "acme/films": "films | books cards objects spam",
    "book OR toy": "books toys",
    "or": "toys",
    "toy NOT reviews": "toys | books",
    "words:toy & !(reviews)": "toys | books",
    "评论": "films",
    "论": "films",
    "电影推荐": "films",
    "论文": "",
    "การบิน": "films",
    "zeta/toys@1": "toys",
}


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def described(request):
    if request.param == "postgres":
        require_services()
    with empty_market(request.param) as location, Market(location) as market:
        for name, description in DESCRIPTIONS.items():
            market.submit(submission(name, description=description))
        yield market


def short(listings):
    return [listing.name.partition("/")[2] for listing in listings]


def searched(market, **filters):
    return sorted(short(market.search(submission("any/any").specification, **filters)))


def test_a_list_ranks_all_matches_and_a_search_keeps_the_best(described):
    for keywords, expected in FOUND.items():
        assert short(described.listings(keywords=keywords)) == expected.replace("|", "").split(), keywords
        assert searched(described, keywords=keywords) == sorted(expected.partition("|")[0].split()), keywords


def test_the_best_matches_are_those_that_pass_the_other_filters(described):
    assert searched(described, keywords="fraud detection", owner="acme") == ["cards", "objects", "spam"]


@given(st.lists(st.sampled_from(["NEAR", "AND", *"\"'*:^(){}&|!<->\\%_\0\ud800 ", "٣"]), max_size=12))
def test_no_text_is_query_syntax(described, signs):
    noise = "".join(signs)
    assert short(described.listings(keywords=f"{noise} flights {noise}")) == ["delays"]


def test_pages_of_matches_follow_one_another(described):
    backend, filters, after, pages = described.backend, Filters(keywords="acme/films"), None, []
    for _ in range(3):
        page = backend.listings(filters, after=after, limit=2)
        pages.append((short(page.listings), tuple(backend.position(filters, after, 2))))
        after = page.next
    assert after is None
    assert pages == [
        (["films", "books"], (5, 0, None)),
        (["cards", "objects"], (5, 2, None)),
        (["spam"], (5, 4, "2")),
    ]
    with pytest.raises(errors.UsageError, match="first page"):
        backend.listings(filters, after="acme/books")


def test_a_version_that_cannot_be_a_hit_hides_no_weaker_match(tmp_path):
    older = shutil.copytree(RELEASED / "market", tmp_path / "market")
    with Market(older) as market:
        table = next(market.listings(kind="table")).name
        market.submit(submission("acme/weak", description=table.partition("/")[2]))
        assert searched(market, keywords=table) == ["weak"]
        market.submit(submission("acme/strong", description=table))
        assert searched(market, keywords=table) == ["strong"]
        market.yank("acme/strong")
        assert searched(market, keywords=table) == ["weak"]


def test_stems_work_in_a_stored_catalog_and_in_its_copy(store, location, tmp_path):
    if store == "postgres":
        older = record_database.restore(shutil.copytree(RELEASED / "database", tmp_path / "old"), location)
    else:
        older = shutil.copytree(RELEASED / "market", tmp_path / "old")
    with closing(open_stored(older)) as source, closing(open_stored(tmp_path / "copy")) as target:
        copy_market(source, target)
        for market in (source, target):
            name = market.listings(Filters()).listings[0].name
            inflected = Filters(keywords=name.partition("/")[0].removesuffix("s") + "ing")
            assert name in [listing.name for listing in market.listings(inflected).listings]
