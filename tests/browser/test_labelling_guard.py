"""Other sites in the user's browser can neither read the labelling page nor post to it."""

import socket
from urllib.parse import urlsplit

import pytest
from starlette.responses import HTMLResponse
from starlette.testclient import TestClient

from learnmart import ActiveReuse
from learnmart.errors import UnavailableError
from learnmart.server.labelling import serve_labelling
from learnmart.server.labelling.app import create_app
from learnmart.server.labelling.running import labelling
from learnmart.server.labelling.session import LabellingSession
from tests.browser.support import expect, reviews

TEXTS, _ = reviews("books")
ANSWER = {"action": "answer", "row": "0", "label": "bad"}
PATHS = ["", "?format=json", "matches", "progress", "answers", "pictures/0", "static/labelling.js"]


@pytest.fixture
def session(tmp_path):
    return LabellingSession(ActiveReuse(TEXTS, classes=["bad", "good"]), tmp_path / "mine.lw")


@pytest.fixture
def client(session):
    return TestClient(create_app(session, "secret"), "http://127.0.0.1:8000")


def test_even_a_site_that_knows_the_address_gets_nothing(browser, serve, servers, session):
    address = servers.enter_context(labelling(session))
    with browser.new_page() as page:
        page.goto(serve(HTMLResponse(f'<iframe src="{address}"></iframe><a href="{address}">Open</a>')))
        outcomes = page.evaluate(
            """async ([address, answer]) => {
                const body = new URLSearchParams(answer);
                const tries = [fetch(address), fetch(address, {method: "POST", mode: "no-cors", body})];
                return (await Promise.allSettled(tries)).map((each) => each.status);
            }""",
            [address, ANSWER],
        )
        assert outcomes == ["rejected", "rejected"]
        assert session.reuse.answers == {}
        assert "Which class" not in page.frames[1].content()
        page.get_by_role("link").click()
        expect(page.get_by_role("heading", level=1)).to_contain_text("Which class")


@pytest.mark.parametrize("start", ["", "secre/", "secrets/", "é/", "other/secret/"])
def test_nothing_is_served_without_the_secret(client, session, start):
    for path in PATHS:
        response = client.get(f"/{start}{path}")
        assert response.status_code == 403
        assert "secret" not in response.text + str(response.headers)
    assert client.post(f"/{start}", data=ANSWER).status_code == 403
    assert session.reuse.answers == {}


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "rebound.example:8000", "origin": "http://rebound.example:8000"},
        {"host": "127.0.0.1.rebound.example"},
        {"origin": "http://127.0.0.1:8001"},
        {"origin": "null"},
        {"sec-fetch-site": "same-site", "sec-fetch-dest": "image"},
    ],
)
def test_another_host_or_origin_is_refused_despite_the_secret(client, session, headers):
    assert {client.get(f"/secret/{path}", headers=headers).status_code for path in PATHS} == {403}
    assert client.post("/secret/", data=ANSWER, headers=headers).status_code == 403
    assert session.reuse.answers == {}


def test_a_forwarded_port_works_and_nothing_is_cached_or_referred(client, session):
    headers = {"host": "localhost:9999", "origin": "http://localhost:9999"}
    response = client.post("/secret/", data=ANSWER, headers=headers)
    assert session.reuse.answers == {0: "bad"}
    assert (response.headers["cache-control"], response.headers["referrer-policy"]) == (
        "no-store",
        "same-origin",
    )
    assert "default-src 'none'" in response.headers["content-security-policy"]


def test_each_start_has_its_own_secret_on_loopback(session):
    with labelling(session) as one, labelling(session) as other:
        assert urlsplit(one).hostname == "127.0.0.1"
        assert urlsplit(one).path != urlsplit(other).path and len(urlsplit(one).path) > 32


def test_a_busy_port_is_one_clear_error(session):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UnavailableError, match="--port"):
        serve_labelling(session.reuse, output=session.output, port=taken.getsockname()[1], open_browser=False)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"action": "explode"},
        {"action": "skip"},
        {"action": "add", "label": " "},
        {"action": "add", "label": "x" * 10_000},
        ANSWER | {"row": "60"},
        ANSWER | {"row": "-1"},
        ANSWER | {"label": "other"},
    ],
)
def test_a_bad_request_is_refused_and_changes_nothing(client, session, fields):
    before = session.reuse.revision
    response = client.post("/secret/?format=json", data=fields)
    assert response.status_code in (400, 422) and response.json()["notice"]
    assert session.reuse.revision == before


def test_each_page_has_a_json_twin(client):
    client.post("/secret/", data=ANSWER)
    home = client.get("/secret/?format=json").json()
    assert home["question"]["shown"]["text"] in TEXTS and home["status"]["labels_used"] == 1
    [answer] = client.get("/secret/answers?format=json").json()["answers"]
    assert (answer["shown"]["row"], answer["label"]) == (0, "bad")
