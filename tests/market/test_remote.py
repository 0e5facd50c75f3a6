"""The HTTP client, against a real server with faults put in front of it."""

from contextlib import closing, contextmanager

import numpy as np
import pytest
from starlette.responses import PlainTextResponse, RedirectResponse

from learnmart import errors
from learnmart.market.backends import open_stored
from learnmart.market.client import Market
from learnmart.market.http import cache, connection, remote
from learnmart.market.protocol import TokenRequest
from learnmart.server.app import create_app
from learnmart.server.running import serving
from learnmart.specs.specify import specify
from tests.harness.markets import operator_token, reviews, submission


class Front:
    """Notes each request, and answers it with the next planned fault for its method, if there is one."""

    def __init__(self, app):
        self.app, self.seen, self.faults, self.lose_answers = app, [], {}, False

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return
        self.seen.append(scope)
        if not self.faults.get(scope["method"]):
            await self.app(scope, receive, send)
            return
        if self.lose_answers:
            await self.app(scope, receive, self._drop)
        await self.faults[scope["method"]].pop(0)(scope, receive, send)

    async def _drop(self, _):
        pass

    def paths(self, method):
        return [scope["path"] for scope in self.seen if scope["method"] == method]


pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _own_cache_and_no_pauses(tmp_path, monkeypatch):
    monkeypatch.setenv("LEARNMART_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(connection, "PAUSES_WHEN_BUSY", (0, 0, 0))
    monkeypatch.setattr(connection, "PAUSES_WHEN_UNREACHABLE", (0,))


@contextmanager
def fronted(folder):
    with closing(open_stored(folder)) as backend:
        backend.publish(submission("acme/x"))
        front = Front(create_app(backend))
        with serving(front) as url:
            yield Market(url, operator_token(folder)), front


@pytest.fixture
def served(tmp_path):
    with fronted(tmp_path / "market") as pair:
        yield pair


def test_blobs_are_downloaded_once_and_again_if_the_cache_rots(served, tmp_path):
    market, front = served
    market.load("acme/x")
    downloads = [path for path in front.paths("GET") if "/blobs/" in path]
    front.seen.clear()
    market.load("acme/x")
    assert front.paths("GET") == ["/api/v1/learnwares/acme/x"]

    for path in (tmp_path / "cache").glob("*/*/*"):
        path.write_bytes(b"rot")
    market.load("acme/x")
    assert [path for path in front.paths("GET") if "/blobs/" in path] == downloads


def test_a_blob_that_fails_its_digest_is_refused_and_not_kept(served, tmp_path):
    market, front = served
    manifest = market.show("acme/x").manifest
    front.faults["GET"] = [PlainTextResponse("tampered")]
    with pytest.raises(errors.FormatError, match="damaged"):
        market.backend.blob(manifest)
    assert not (tmp_path / "cache" / "blobs").exists()


def test_a_cache_that_cannot_be_written_is_no_obstacle(served, tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert served[0].load("acme/x").ref == "acme/x@1"


def test_a_large_part_that_the_server_has_is_not_sent_again(served, monkeypatch):
    market, front = served
    sizes = []
    for threshold in (2**20, 0):
        monkeypatch.setattr(remote, "_LARGE_PART", threshold)
        market.submit(submission(f"acme/copy{threshold}"))
        sizes.append(int(dict(front.seen[-1]["headers"])[b"content-length"]))
    assert sizes[0] - sizes[1] > submission("acme/x").manifest.size
    assert market.verify().problems == ()


def test_lost_answers_are_retried_without_doing_anything_twice(served):
    market, front = served
    front.lose_answers = True
    front.faults["PUT"] = [PlainTextResponse("", 502), PlainTextResponse("", 503)]
    assert market.submit(submission("acme/x", topic=1)).ref == "acme/x@2"
    front.faults["PUT"] = [PlainTextResponse("", 504)]
    market.yank("acme/x")
    assert [(each.version, each.yanked) for each in market.versions("acme/x")] == [(2, True), (1, False)]

    front.faults["POST"] = [PlainTextResponse("", 503)]
    with pytest.raises(errors.UnavailableError):
        market.backend.create_token(TokenRequest(role="reader"))
    assert front.paths("POST") == ["/api/v1/tokens"]


def test_a_client_works_from_its_cache_when_the_server_is_down(tmp_path):
    texts = reviews(0, seed=1)[0]
    with fronted(tmp_path / "market") as (market, _):
        market.submit(submission("acme/leak"))
        market.load("acme/leak@1")
        open_stored(tmp_path / "market").purge(submission("acme/leak@1").reference)
        with pytest.raises(errors.PurgedError):
            market.load("acme/leak@1")
        hits = market.search(texts)
        expected = market.load(hits[0].ref).predict_proba(texts)

    offline = Market(market.location)
    with pytest.warns(errors.LearnmartWarning, match="not answering") as warned:
        assert offline.search(texts) == hits
        for ref in ("acme/x", "acme/x@1"):
            np.testing.assert_array_equal(offline.load(ref).predict_proba(texts), expected)
    assert len(warned) == 1
    for ref in ("acme/never-seen", "acme/leak", "acme/leak@1"):
        with pytest.raises(errors.UnavailableError, match="Cannot reach"):
            offline.load(ref)


def test_a_listing_is_kept_for_good_even_if_its_owner_is_called_search():
    kept, refs = cache.Cache("http://127.0.0.1"), [f"search/model@{version}" for version in range(1, 300)]
    for ref in refs:
        kept.keep_answer(ref, ref.encode())
    assert [kept.answer(ref) for ref in refs] == [ref.encode() for ref in refs]


def test_the_token_goes_to_no_redirect_target_and_no_proxy(served, monkeypatch):
    market, front = served
    other = Front(PlainTextResponse("hello"))
    with serving(other) as elsewhere:
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, elsewhere)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        front.faults["GET"] = [RedirectResponse(elsewhere)]
        with pytest.raises(errors.UsageError, match="follows no redirects"):
            market.show("acme/x")
    assert (len(front.seen), other.seen) == (1, [])


def test_a_summary_of_a_few_rows_is_never_sent(served):
    market, front = served
    with pytest.raises(errors.PrivacyError):
        market.search(specify(reviews(0)[0].take([0]), local=True))
    assert front.seen == []


def test_a_newer_server_may_say_more_but_another_site_is_no_market(served):
    market, front = served
    listing = market.show("acme/x")
    front.faults["GET"] = [PlainTextResponse(listing.model_dump_json()[:-1] + ', "stars": 5}')]
    assert market.show("acme/x") == listing
    for status in (200, 404):
        front.faults["GET"] = [PlainTextResponse("<html>", status)]
        with pytest.raises(errors.LearnmartError, match="as a market does"):
            market.show("acme/x")
