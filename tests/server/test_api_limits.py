"""Requests and uploads that a server must refuse, and stay well."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import urlsplit

import httpx2
import pytest

from learnmart import errors
from learnmart.encoders.pictures import pixel_encoder
from learnmart.market.client import Market
from learnmart.models.format.manifest import Manifest
from learnmart.server.limits import MEGABYTE, Limits
from learnmart.storage import digest
from tests.harness.markets import operator_token, submission
from tests.market.places import served


@pytest.fixture
def start(tmp_path):
    @contextmanager
    def start(**limits):
        token = operator_token(tmp_path)
        headers = {"Authorization": f"Bearer {token}"}
        with (
            served(tmp_path, limits=Limits(**limits)) as url,
            Market(url, token) as market,
            httpx2.Client(base_url=url, headers=headers, trust_env=False) as client,
        ):
            yield market, client
        report = Market(tmp_path).verify()
        assert (report.versions, report.orphans) == (0, 0)

    return start


def with_part(sent, content):
    """`sent`, with its weights swapped for `content` behind the library's back."""
    old, new = sent.manifest.steps[-2].part, digest(content)
    manifest = Manifest.from_bytes(sent.manifest.to_bytes().replace(old.encode(), new.encode()))
    parts = {name: part for name, part in sent.parts.items() if name != old} | {new: content}
    return replace(
        sent,
        manifest=manifest.model_copy(update={"parts": {n: len(p) for n, p in parts.items()}}),
        parts=parts,
    )


def test_a_body_past_the_limit_is_refused_declared_or_not(start):
    with start(upload_bytes=2000, body_bytes=MEGABYTE) as (market, client):
        with pytest.raises(errors.LimitError, match="limit of"):
            market.submit(submission("acme/x"))
        for content in (bytes(MEGABYTE + 1), iter([bytes(MEGABYTE)] * 2)):
            response = client.post("/api/v1/search", content=content)
            assert (response.status_code, "1 MB" in response.json()["detail"]) == (413, True)


@pytest.mark.parametrize(("length", "status"), [(10**12, b"413"), (10**8, b"401")])
def test_a_refusal_does_not_wait_for_the_upload(start, length, status):
    with (
        start() as (market, _),
        socket.create_connection(("127.0.0.1", urlsplit(market.location).port), 10) as peer,
    ):
        peer.sendall(
            b"PUT /api/v1/learnwares/acme/x HTTP/1.1\r\nHost: market\r\n"
            b"Content-Type: multipart/form-data; boundary=b\r\nContent-Length: %d\r\n\r\n" % length
        )
        assert peer.recv(100).split()[1] == status


def test_deep_json_is_refused(start):
    sent = submission("acme/x")
    form = {
        "card": b"{}",
        "manifest": sent.manifest.to_bytes(),
        "specification": sent.specification.to_bytes(),
    }
    with start() as (_, client):
        for depth in (202, 1_000_000):
            deep = b"[" * depth + b"]" * depth
            responses = [client.post(path, content=deep) for path in ("/api/v1/search", "/api/v1/tokens")]
            responses += [
                client.put("/api/v1/learnwares/acme/x", files=form | {field: deep}) for field in form
            ]
            assert {(each.status_code, "recursion limit" in each.text) for each in responses} == {(422, True)}


def test_requests_past_the_rate_get_429_and_a_time_to_wait(start):
    with start(requests_per_second=0.01) as (_, client):
        assert client.get("/health").status_code == 200
        refused = client.get("/api/v1/learnwares")
    assert (refused.status_code, refused.json()["error"]) == (429, "RateLimitError")
    assert 60 < int(refused.headers["Retry-After"]) <= 91


def test_the_client_waits_out_the_rate_limit(start):
    with start(requests_per_second=2) as (market, client):
        while client.get("/health").is_success:
            pass
        assert list(market.listings()) == []


def test_a_model_that_fails_its_check_is_not_stored(start):
    with start() as (market, _), pytest.raises((errors.ModelError, errors.FormatError)) as caught:
        market.submit(with_part(submission("acme/x"), b"these are no weights"))
    assert "crashed" not in str(caught.value)


@pytest.mark.parametrize(
    ("limits", "message"),
    [({"check_seconds": 0.05}, "0.05 seconds"), ({"check_memory_bytes": 20 * MEGABYTE}, "20 MB")],
)
def test_a_check_is_held_to_its_time_and_memory(start, limits, message):
    with start(**limits) as (market, client):
        with pytest.raises(errors.LearnmartError, match=message):
            market.submit(submission("acme/x"))
        assert client.get("/health").is_success


def test_a_damaged_generator_or_encoder_is_not_installed(start):
    definition = pixel_encoder().definition.model_copy(update={"graph": digest(b"no graph")})
    with start() as (market, _):
        with pytest.raises(errors.FormatError):
            market.backend.install_generator(b"no generator")
        with pytest.raises((errors.ModelError, errors.FormatError)):
            market.backend.install_image_encoder(
                definition.model_dump_json().encode(), {definition.graph: b"no graph"}
            )
        assert (market.generators(), market.backend.resources().image_encoder) == ([], None)


def test_requests_do_not_compete_for_the_threads_of_blas(tmp_path):
    # The suite itself runs on one thread, so this takes a process with the usual number.
    program = """
import sys, httpx2, threadpoolctl
from learnmart import Market
from learnmart.server.app import create_app
from learnmart.server.running import serving

with serving(create_app(Market(sys.argv[1]).backend)) as url:
    httpx2.get(f"{url}/health", trust_env=False).raise_for_status()
    print({pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"})
"""
    settings = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path], env=settings) == b"{1}\n"
