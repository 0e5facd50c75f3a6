import re

import pytest
from starlette.responses import HTMLResponse
from starlette.testclient import TestClient

from learnmart.server.app import create_app
from tests.browser.support import expect, sign_in

YANK = "/learnwares/acme/books@2/yank"


def signed_in(market, secret, **options):
    client = TestClient(create_app(market.backend, **options))
    answer = client.post("/sign-in", data={"token": secret})
    assert answer.status_code == 200
    client.base_url = answer.url
    return client


def test_a_closed_market_opens_with_a_token_and_closes_on_signing_out(page, serve, own_market, token):
    address, secret = serve(create_app(own_market.backend, private=True)), token("reader").secret
    page.goto(f"{address}/learnwares/acme/books@1")
    expect(page.get_by_text("This market is closed")).to_be_visible()
    sign_in(page, "lm_mistyped")
    expect(page.get_by_role("alert")).to_contain_text("not one of this market's")
    sign_in(page, f" {secret} ")
    expect(page.get_by_role("heading", level=1)).to_have_text("acme/books@1")
    expect(page.get_by_text("Yank this version")).to_have_count(0)

    [cookie] = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")
    assert secret not in page.content() + page.url + page.evaluate("document.cookie")

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_text("This market is closed")).to_be_visible()
    assert page.context.cookies() == []


def test_an_owner_yanks_and_restores_their_own_version(page, serve, own_market, token):
    address, owner = serve(create_app(own_market.backend)), token("owner", "zeta")
    page.goto(f"{address}/learnwares/zeta/tools")
    page.get_by_role("link", name="Sign in").click()
    sign_in(page, owner.secret)
    page.get_by_text("Yank this version").click()
    page.get_by_role("button", name="Yank version 1").click()
    expect(page.locator("#standing")).to_contain_text("This version is yanked")
    assert own_market.show("zeta/tools@1").yanked
    entry = own_market.backend.audit(limit=1)[0]
    assert (entry.actor, entry.action) == (owner.actor, "yank")

    page.goto(f"{address}/learnwares/zeta/tools")
    page.get_by_role("button", name="Restore version 1").click()
    expect(page.locator("#standing")).to_have_count(0)
    assert not own_market.show("zeta/tools@1").yanked


def test_a_server_on_another_port_is_sent_nothing_of_the_token(page, serve, own_market, token):
    received = []

    async def neighbour(scope, receive, send):
        if scope["type"] == "http":
            received.extend(value.decode() for _, value in scope["headers"])
            await HTMLResponse("Another program")(scope, receive, send)

    address, other = serve(create_app(own_market.backend, private=True)), serve(neighbour)
    page.goto(f"{address}/map")
    sign_in(page, secret := token("operator").secret)
    expect(page).to_have_url(f"{address}/map")
    [cookie] = page.context.cookies()
    for path in ("/", "/map", "/signed-in/", "/signed-in/0/map"):
        with page.expect_navigation(url=other + path):
            page.evaluate("address => { location = address }", other + path)
        assert page.evaluate("Object.values(localStorage).join()") == ""
    assert received
    assert [each for each in received if secret in each or cookie["path"] in each] == []

    for mistyped in ("/nothing", f"{cookie['path']}/nothing"):
        assert page.goto(address + mistyped).status == 404
    page.goto(f"{address}/learnwares/acme/books")
    expect(page.locator("#who")).to_have_text("operator")
    page.reload()
    expect(page.locator("#who")).to_have_text("operator")


def test_a_signed_in_link_is_an_ordinary_one_for_anyone_else(page, serve, own_market, token):
    address = serve(create_app(own_market.backend))
    page.goto(f"{address}/sign-in")
    sign_in(page, token("operator").secret)
    link = page.get_by_role("link", name="Map").get_attribute("href")
    page.context.clear_cookies()  # as closing the browser does
    for path in ("/map", link):
        page.goto(address + path)
        page.wait_for_function("() => localStorage.getItem('signed in at /') === null")
        expect(page.get_by_role("link", name="Sign in")).to_be_visible()
        expect(page).to_have_url(f"{address}/map")


def test_a_page_on_another_port_cannot_yank_with_the_cookie(page, serve, own_market, token):
    """SameSite alone would let this through: ports do not make two sites."""
    address = serve(create_app(own_market.backend))
    page.goto(f"{address}/sign-in")
    sign_in(page, token("operator").secret)
    address += page.context.cookies()[0]["path"]
    page.goto(serve(HTMLResponse(f'<form method="post" action="{address}{YANK}"><button>Go</button></form>')))
    page.get_by_role("button").click()
    expect(page.get_by_text("came from another site")).to_be_visible()
    assert not own_market.show("acme/books@2").yanked


@pytest.mark.parametrize("path", [YANK, "/sign-in", "/sign-out", "/search"])
def test_posts_from_other_sites_are_refused_in_old_browsers_too(own_market, token, path):
    client = signed_in(own_market, token("operator").secret)
    for headers in ({"origin": "http://other.example"}, {"origin": "null"}, {"sec-fetch-site": "cross-site"}):
        assert client.post(path, headers=headers).status_code == 403


@pytest.mark.parametrize(
    ("holder", "status"),
    [(None, 401), (["reader"], 403), (["owner", "zeta"], 403), (["owner", "acme"], 200), (["operator"], 200)],
)
def test_who_may_yank(own_market, token, holder, status):
    anonymous = TestClient(create_app(own_market.backend))
    client = signed_in(own_market, token(*holder).secret) if holder else anonymous
    assert client.post(YANK, headers={"origin": "http://testserver"}).status_code == status
    assert own_market.show("acme/books@2").yanked == (status == 200)


def test_a_closed_market_shows_nothing_without_a_good_token(own_market, token):
    reader = token("reader")
    client = signed_in(own_market, reader.secret, private=True)
    assert "acme/books" in client.get("/?format=json").text
    own_market.backend.revoke_token(reader.id)
    assert "expired or was revoked" in client.get("/").text
    for path in ("/", "/map", "/learnwares/zeta/tools"):
        for response in (client.get(path), client.get(f"{path}?format=json"), client.post("/search")):
            assert response.status_code == 401
            assert "acme" not in response.text
    bearer = {"authorization": f"Bearer {token('reader').secret}"}
    assert "acme/books" in client.get("/map?format=json", headers=bearer).text


def test_signing_in_leads_only_to_this_site(own_market, token):
    client, secret = (
        TestClient(create_app(own_market.backend), follow_redirects=False),
        token("reader").secret,
    )

    def destination(wanted):
        answer = client.post("/sign-in", data={"token": secret, "next": wanted})
        return re.fullmatch("/signed-in/[0-9a-f]{32}(.*)", answer.headers["location"])[1]

    assert destination("/map?space=text") == "/map?space=text"
    for elsewhere in ("//other.example", "/\\other.example", "/\t/other.example", "https://other.example"):
        assert destination(elsewhere) == "/"


def test_the_cookie_is_secure_over_https(own_market, token):
    client = TestClient(create_app(own_market.backend), "https://testserver", follow_redirects=False)
    assert "Secure" in client.post("/sign-in", data={"token": token("reader").secret}).headers["set-cookie"]
