"""What every back end does, seen through `Market`: publishing, loading and withdrawing."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from learnmart import errors
from learnmart.market.backends import open_stored
from learnmart.market.protocol import TokenRequest
from learnmart.models.model import Model
from learnmart.specs.specify import specify
from learnmart.storage import digest
from tests.harness.markets import reviews, submission


def refs(listings):
    return [listing.ref for listing in listings]


def test_an_empty_market_is_empty(market):
    hits = market.search(reviews(0)[0])
    assert (hits, hits.market_size, list(market.listings()), market.versions("acme/x")) == ([], 0, [], [])
    assert market.generators() == []
    assert market.verify(collect=True).versions == 0
    for action in (market.show, market.load, market.yank, market.purge):
        with pytest.raises(errors.NotFoundError, match="acme/x"):
            action("acme/x@1")
    with pytest.raises(errors.UsageError, match=r"1,?000"):
        market.search(reviews(0)[0], k=10**30)


def test_a_published_model_comes_back_with_its_card_and_label_types(market):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 2)), columns=["Größe", "b"])
    labels = (rows["b"] > 0).astype(int)
    sent = market.prepare("Acme/Table", rows, labels, description="ünï\0<b>", license="MIT", tags=["a b"])
    listing = market.submit(sent)

    assert listing == market.show("acme/table")
    assert (listing.ref, listing.description, listing.license) == ("acme/table@1", "ünï\0<b>", "MIT")
    assert (listing.tags, listing.kind, listing.rows) == (("a b",), "table", 80)
    assert [(type(label), label) for label in listing.classes] == [(int, 0), (int, 1)]
    loaded = market.load("acme/table")
    np.testing.assert_array_equal(
        loaded.predict_proba(rows), Model(sent.manifest, sent.parts).predict_proba(rows)
    )
    assert loaded.specification == sent.specification.to_bytes()
    assert refs(market.search(rows)) == ["acme/table@1"]
    lacking = market.search(rows[["b"]])
    assert (lacking, [each.missing_columns for each in lacking.left_out]) == ([], [("Größe",)])


def test_versions_are_immutable_and_repeats_are_harmless(market):
    first = market.submit(submission("acme/x"))
    second = market.submit(submission("acme/x", description="again"))
    before = market.verify(), market.backend.audit()

    assert refs([first, second]) == ["acme/x@1", "acme/x@2"]
    assert market.submit(submission("acme/x")) == market.submit(submission("acme/x@1")) == first
    with pytest.raises(errors.ConflictError, match="acme/x@1 has other content"):
        market.submit(submission("acme/x@1", weights=1))
    assert (market.verify(), market.backend.audit()) == before

    assert market.submit(submission("acme/x@7")).ref == "acme/x@7"
    assert market.submit(submission("acme/x", topic=1)).ref == "acme/x@8"
    assert market.submit(submission("acme/x@5", topic=2)).ref == "acme/x@5"
    assert [listing.version for listing in market.versions("acme/x")] == [8, 7, 5, 2, 1]
    assert refs(market.listings()) == [market.show("acme/x").ref] == ["acme/x@8"]


def test_a_refused_publish_leaves_nothing(market):
    good = submission("acme/x")
    texts, _ = reviews(0)
    table = market.specify(pd.DataFrame({"a": range(20)}))
    tiny = specify(texts.take([0, 1, 2]), local=True)
    for bad, error in [
        (replace(good, parts=dict.fromkeys(good.parts, b"other")), errors.FormatError),
        (replace(good, specification=table), errors.DataError),
        (replace(good, specification=tiny), errors.PrivacyError),
    ]:
        with pytest.raises(error):
            market.submit(bad)
    report = market.verify()
    assert (report.versions, report.blobs, report.orphans) == (0, 0, 0)


def test_a_yanked_version_leaves_search_but_loads_by_its_reference(market):
    query = reviews(1, seed=1)[0]
    market.submit(submission("acme/x", topic=0))
    market.submit(submission("acme/x", topic=1))
    assert refs(market.search(query)) == ["acme/x@2", "acme/x@1"]

    assert market.yank("acme/x").ref == market.yank("acme/x@2").ref == "acme/x@2"
    assert refs(market.search(query)) == refs(market.listings()) == ["acme/x@1"]
    assert market.search(query).market_size == 1
    assert (market.load("acme/x").ref, market.load("acme/x@2").ref) == ("acme/x@1", "acme/x@2")
    assert market.show("acme/x@2").yanked

    market.yank("acme/x@1")
    with pytest.raises(errors.NotFoundError, match="yanked"):
        market.load("acme/x")
    assert not market.yank("acme/x@2", undo=True).yanked
    assert refs(market.search(query)) == refs(market.listings()) == ["acme/x@2"]


def test_a_purged_version_is_gone_and_its_number_is_never_reused(market, location):
    market.submit(submission("acme/x"))
    leak = submission("acme/x", topic=1, weights=1, description="secret")
    leaked = market.submit(leak)
    assert len(market.search(reviews(1)[0])) == 2
    with pytest.raises(errors.UsageError, match="exact version"):
        market.purge("acme/x")
    market.purge("acme/x@2")

    with pytest.raises(errors.PurgedError):
        market.load("acme/x@2")
    assert refs(market.search(reviews(1)[0])) == refs(market.versions("acme/x")) == ["acme/x@1"]
    assert list(market.listings(keywords="secret")) == []
    for name in (leaked.manifest, leaked.specification):
        with pytest.raises(errors.NotFoundError):
            market.backend.blob(name)
    with closing(open_stored(location)) as stored:
        assert not any(map(stored.blobs.has, leak.parts.keys() - submission("acme/x").parts.keys()))
    assert market.load("acme/x").predict(["goodness"]).shape == (1,)

    with pytest.raises(errors.ConflictError, match="never reused"):
        market.submit(submission("acme/x@2"))
    assert market.submit(leak).ref == "acme/x@3"
    assert (market.verify().problems, market.verify().orphans) == ((), 0)


def test_verify_finds_damage_and_orphans_and_publishing_again_mends(market, location):
    sent = submission("acme/x")
    listing, part = market.submit(sent), next(iter(sent.parts))
    with closing(open_stored(location)) as stored:
        stored.blobs.write(part, b"rot")
        stored.blobs.delete(listing.manifest)
        stored.blobs.write(digest(b"orphan"), b"orphan")

    report = market.verify()
    assert set(report.problems) == {
        f"acme/x@1: blob {part} is damaged.",
        f"acme/x@1: blob {listing.manifest} is missing.",
    }
    assert (report.orphans, report.collected) == (1, 0)
    for name in (part, listing.manifest):
        with pytest.raises(errors.FormatError, match="damaged"):
            market.backend.blob(name)
    with pytest.raises(errors.NotFoundError):
        market.backend.blob(digest(b"orphan"))

    assert market.submit(sent) == listing
    assert market.verify(collect=True).collected == 1
    assert (market.verify().problems, market.verify().orphans) == ((), 0)


def test_tokens_are_managed_and_every_write_is_audited(market):
    made = market.backend.create_token(TokenRequest(role="owner", owner="Acme", seconds=60, note="ci"))
    market.submit(submission("acme/x"))
    market.yank("acme/x")
    market.yank("acme/x@1", undo=True)
    market.purge("acme/x@1")
    assert (made.owner, made.state) == ("acme", "active")
    assert (
        market.backend.revoke_token(made.secret).state == market.backend.list_tokens()[-1].state == "revoked"
    )
    with pytest.raises(errors.NotFoundError):
        market.backend.revoke_token("0" * 12)

    newest = market.backend.audit(limit=4)
    entries = [*newest, *market.backend.audit(before=newest[-1].id, limit=2)]
    assert [(entry.action, entry.subject) for entry in reversed(entries)] == [
        ("create-token", made.actor),
        *((action, "acme/x@1") for action in ("publish", "yank", "unyank", "purge")),
        ("revoke-token", made.actor),
    ]
    remote = market.location.startswith("http")
    assert {entry.actor for entry in entries} == {
        market.backend.list_tokens()[0].actor if remote else "local"
    }
