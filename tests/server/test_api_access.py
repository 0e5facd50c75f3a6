"""Every route, with every kind of token and with none."""

import re
import time
from importlib.resources import files
from pathlib import Path
from unittest import mock

import pytest
from fastapi.testclient import TestClient

from learnmart.encoders import pictures as encoder
from learnmart.errors import ForbiddenError
from learnmart.market.backends import open_stored
from learnmart.market.client import Market
from learnmart.market.protocol import TokenRequest
from learnmart.server.app import create_app
from learnmart.server.running import serving
from tests.harness.markets import submission

INVALID = {"unknown", "expired", "revoked"}
OPERATOR = {"operator"}
OWNERS = {"owner", *OPERATOR}
WRITERS = {"other owner", *OWNERS}
READERS = {"reader", *WRITERS}
ANYONE = {None, *INVALID, *READERS}

LEARNWARE = "/api/v1/learnwares/{owner}/{name}"
ALLOWED = {
    ("GET", "/health"): ANYONE,
    ("GET", "/metrics"): READERS,
    ("GET", "/api/v1/learnwares"): READERS,
    ("POST", "/api/v1/search"): READERS,
    ("GET", LEARNWARE): READERS,
    ("GET", f"{LEARNWARE}/versions"): READERS,
    ("GET", "/api/v1/blobs/{digest}"): READERS,
    ("HEAD", "/api/v1/blobs/{digest}"): READERS,
    ("GET", "/api/v1/resources"): READERS,
    ("PUT", "/api/v1/resources/image-encoder"): WRITERS,
    ("PUT", "/api/v1/resources/encoder"): WRITERS,
    ("PUT", LEARNWARE): OWNERS,
    ("PATCH", f"{LEARNWARE}/specification"): OWNERS,
    ("PUT", f"{LEARNWARE}/yank"): OWNERS,
    ("DELETE", f"{LEARNWARE}/yank"): OWNERS,
    ("DELETE", LEARNWARE): OPERATOR,
    ("PUT", "/api/v1/resources/generator"): OPERATOR,
    ("GET", "/api/v1/tokens"): OPERATOR,
    ("POST", "/api/v1/tokens"): OPERATOR,
    ("DELETE", "/api/v1/tokens/{token_id}"): OPERATOR,
    ("GET", "/api/v1/audit"): OPERATOR,
    ("POST", "/api/v1/verify"): OPERATOR,
}


@pytest.fixture
def backend(tmp_path):
    return open_stored(tmp_path / "market")


@pytest.fixture
def secrets(backend):
    def make(role, **more):
        return backend.create_token(TokenRequest(role=role, **more)).secret

    with mock.patch("time.time", return_value=time.time() - 61):
        expired = make("operator", seconds=60)
    revoked = make("operator")
    backend.revoke_token(revoked)
    return {
        None: None,
        "unknown": revoked[:-1] + "x",
        "expired": expired,
        "revoked": revoked,
        "reader": make("reader"),
        "other owner": make("owner", owner="acm"),
        "owner": make("owner", owner="acme", seconds=600),
        "operator": make("operator"),
    }


def requests(backend):
    """A request that succeeds, given the right, for each route that has a body."""
    sent, pixels = submission("acme/x"), encoder.pixel_encoder()
    backend.install_image_encoder(pixels.to_bytes(), pixels.parts)
    generator = (files("learnmart.demo") / "digits-generator.safetensors").read_bytes()
    form = {
        "card": b"{}",
        "manifest": sent.manifest.to_bytes(),
        "specification": sent.specification.to_bytes(),
    }
    return {
        ("POST", "/api/v1/search"): {"content": form["specification"]},
        ("PATCH", f"{LEARNWARE}/specification"): {"content": form["specification"]},
        ("PUT", LEARNWARE): {"files": form},
        ("PUT", "/api/v1/resources/image-encoder"): {"files": {"encoder": pixels.to_bytes()}},
        ("PUT", "/api/v1/resources/encoder"): {"files": {"name": b"pixels", "encoder": pixels.to_bytes()}},
        ("PUT", "/api/v1/resources/generator"): {"files": {"generator": generator}},
        ("POST", "/api/v1/tokens"): {"json": {"role": "reader"}},
    }


@pytest.mark.parametrize("private", [False, True])
def test_every_route_with_every_token(backend, secrets, private):
    client, bodies = TestClient(create_app(backend, private=private)), requests(backend)
    paths = client.get("/openapi.json").json()["paths"]
    assert {(method.upper(), path) for path in paths for method in paths[path]} == ALLOWED.keys()
    spare = backend.create_token(TokenRequest(role="reader"))

    for (method, path), allowed in ALLOWED.items():
        listing = backend.publish(submission("acme/x"))
        url = path.format(
            owner="acme", name=f"x@{listing.version}", digest=listing.manifest, token_id=spare.id
        )
        for caller, secret in secrets.items():
            before = backend.audit(limit=1)
            headers = {"Authorization": f"Bearer {secret}"} if secret else {}
            response = client.request(method, url, headers=headers, **bodies.get((method, path), {}))
            if caller in allowed or (caller is None and allowed == READERS and not private):
                assert response.is_success, (method, path, caller, response.text)
            else:
                assert response.status_code == (403 if caller in READERS else 401), (method, path, caller)
                assert backend.audit(limit=1) == before


def test_the_manual_lists_every_route():
    manual = (Path(__file__).parents[2] / "docs" / "http.md").read_text()
    assert set(re.findall(r"^\| `([A-Z]+) (/\S+)`", manual, re.MULTILINE)) == ALLOWED.keys()


def test_no_secret_is_stored(secrets, tmp_path):
    stored = (tmp_path / "market" / "catalog.sqlite").read_bytes()
    assert not any(secret[-64:].encode() in stored for secret in secrets.values() if secret)


def test_an_owner_may_install_only_the_default_image_encoder(backend, secrets, monkeypatch):
    with serving(create_app(backend)) as url, Market(url, secrets["owner"]) as market:
        with pytest.raises(ForbiddenError, match="operator"):
            market.install_image_encoder(encoder.pixel_encoder())
        assert backend.image_encoder() is None
        # The real default is a download, so the small encoder takes its place.
        usual = (encoder.pixel_encoder().space,)
        monkeypatch.setattr("learnmart.server.api.resources.USUAL_PICTURE_SPACES", usual)
        market.install_image_encoder(encoder.pixel_encoder())
    assert backend.audit()[0].actor.startswith("owner acme")
