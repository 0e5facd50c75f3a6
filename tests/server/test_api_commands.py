"""The operator's commands, and what a running server reports."""

import json

import httpx2
from fastapi.testclient import TestClient

from learnmart.market.backends import open_stored
from learnmart.market.client import Market
from learnmart.server.app import create_app
from learnmart.server.running import listen
from tests.harness.markets import reviews, server_process, submission


def test_a_served_market_is_run_from_the_command_line(run, tmp_path):
    operator = run("token", "create", "--operator").stdout.strip()
    with (
        (tmp_path / "log").open("w") as log,
        server_process(str(tmp_path / "market"), "--private", log=log) as (url, _),
    ):
        assert url.startswith("http://127.0.0.1:")
        remote = ("--market", url, "--token", operator)
        made = json.loads(
            run("token", "create", "--owner", "acme", "--expires", "2h", "--json", *remote).stdout
        )
        with Market(url, made["secret"]) as market:
            market.submit(submission("acme/x"))
            assert market.search(reviews(7)[0], keywords="confidential") == []
        assert run("list", "--market", url).exit_code == 8
        assert run("purge", "acme/x@1", *remote, input="n\n").exit_code == 1
        assert run("purge", "acme/x@1", *remote, input="y\n").exit_code == 0
        assert made["id"] in run("token", "revoke", made["id"], *remote).stdout
        assert "revoked" in run("list", "--market", url, "--token", made["secret"]).stderr
        assert f"owner acme ({made['id']})" in run("audit", *remote).stdout
        metrics = httpx2.get(
            f"{url}/metrics", headers={"Authorization": f"Bearer {operator}"}, trust_env=False
        ).text

    assert 'learnmart_requests_total{method="POST",route="/api/v1/search",status="200"} 1.0' in metrics
    logged = (tmp_path / "log").read_text()
    search = next(
        line for line in map(json.loads, logged.splitlines()) if line.get("route") == "/api/v1/search"
    )
    assert (search["status"], search["actor"]) == (200, f"owner acme ({made['id']})")
    assert not any(secret in logged + metrics for secret in ("confidential", operator, made["secret"]))
    listed = run("token", "list").stdout
    assert made["id"] in listed and "revoked" in listed and made["secret"] not in listed


def test_a_search_writes_nothing(tmp_path):
    backend, sent = open_stored(tmp_path), submission("acme/x")
    backend.publish(sent)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    response = TestClient(create_app(backend)).post(
        "/api/v1/search?k=1", content=sent.specification.to_bytes()
    )
    assert response.json()["hits"][0]["ref"] == "acme/x@1"
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_health_fails_when_the_catalog_does_and_names_no_folder(tmp_path):
    backend = open_stored(tmp_path)
    backend.publish(submission("acme/x"))
    client = TestClient(create_app(backend))
    assert client.get("/health").json() == {"status": "ok"}
    (tmp_path / "catalog.sqlite").write_bytes(b"not a database" * 100)
    for path in ("/health", "/api/v1/learnwares"):
        response = client.get(path)
        assert (response.is_server_error, tmp_path.name in response.text) == (True, False)


def test_mistakes_get_one_line_and_create_nothing(run, tmp_path):
    with listen() as busy:
        mistakes = {
            ("token", "create"): "--owner NAME",
            ("token", "create", "--operator", "--read-only"): "one of",
            ("token", "create", "--owner", "acme/x"): "before its slash",
            ("token", "create", "--operator", "--expires", "soon"): "90d",
            ("token", "create", "--operator", "--expires", "999999999d"): "Bad",
            ("token", "revoke", "nonsense"): "token list",
            ("purge", "acme/x"): "exact version",
            ("serve", "--port", busy.getsockname()[1]): "--port",
            ("serve", "--market", f"http://127.0.0.1:{busy.getsockname()[1]}"): "own folder",
        }
        for arguments, advice in mistakes.items():
            result = run(*arguments)
            assert (result.exit_code > 0, advice in result.stderr, result.stderr.count("\n")) == (
                True,
                True,
                1,
            ), arguments
    assert not (tmp_path / "market").exists()
