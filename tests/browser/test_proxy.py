"""The API and the pages behind a real nginx, with TLS and a path prefix, on each kind of storage."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest

from learnmart import Market
from learnmart.errors import UsageError
from learnmart.server.app import create_app
from tests.browser.support import drop, expect, reviews, sign_in
from tests.harness.markets import empty_market, operator_token
from tests.market.places import require_services, served

CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
  access_log off;
  client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path a; uwsgi_temp_path b; scgi_temp_path c;
  server {{
    listen 127.0.0.1:{port} ssl;
    ssl_certificate certificate.pem; ssl_certificate_key key.pem;
    location /models/ {{ proxy_pass {upstream}; client_max_body_size 1g; }}
  }}
}}
"""
CERTIFY = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -subj /CN=127.0.0.1 "
    "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem"
)


@contextmanager
def nginx(folder, port, upstream):
    if not (shutil.which("nginx") and shutil.which("openssl")):
        required = os.environ.get("LEARNMART_REQUIRE_SERVICES") == "1"
        (pytest.fail if required else pytest.skip)("This test needs nginx and openssl on the PATH.")
    subprocess.run(CERTIFY.split(), cwd=folder, check=True, capture_output=True)
    (folder / "nginx.conf").write_text(CONFIGURATION.format(port=port, upstream=upstream))
    with subprocess.Popen(["nginx", "-p", folder, "-e", "stderr", "-c", "nginx.conf"]) as proxy:
        try:
            while not (folder / "nginx.pid").exists():
                assert proxy.poll() is None
                time.sleep(0.02)
            yield
        finally:
            proxy.terminate()


# With a final slash in proxy_pass, nginx takes the prefix off; without, it keeps it.
@pytest.mark.parametrize(("store", "slash"), [("sqlite", "/"), ("postgres", "")])
def test_the_whole_job_behind_a_proxy(browser, store, slash, tmp_path, monkeypatch):
    if store == "postgres":
        require_services()
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    address = f"https://127.0.0.1:{port}/models"
    with (
        empty_market(store) as location,
        served(location, private=True, public_url=f"{address}/") as upstream,
        nginx(tmp_path, port, upstream + slash),
        browser.new_context(ignore_https_errors=True) as context,
    ):
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate.pem"))
        with Market(address, secret := operator_token(location)) as market:
            market.publish("acme/books", *reviews("books"), exact=True)
            texts, labels = reviews("books", seed=1)
            assert market.load(market.search(texts)[0].ref).score(texts, labels) == 1
            market.specify(texts, exact=True).save(tmp_path / "mine.json")

        page, answers = context.new_page(), []
        page.on("response", lambda answer: answers.append((answer.url, answer.status)))
        page.goto(f"{address}/map")
        sign_in(page, secret)
        expect(page).to_have_url(f"{address}/map")
        assert [(each["path"][:8], each["secure"]) for each in context.cookies()] == [("/models/", True)]
        drop(page, tmp_path / "mine.json")
        expect(page.locator(".command").first).to_contain_text(f"--market {address}")
        page.locator("#hits a").click()
        page.locator("summary", has_text="Yank").click()
        page.get_by_role("button", name="Yank").click()
        expect(page.get_by_role("button", name="Restore")).to_be_visible()
        assert all(url.startswith(f"{address}/") and status != 404 for url, status in answers), answers
        assert any(".css" in url for url, _ in answers)


@pytest.mark.parametrize("url", ["example.org/market", "https://", "https://a/b?c", "https://[", "ftp://a"])
def test_a_bad_public_address_is_refused(stocked, url):
    with pytest.raises(UsageError, match="https://HOST"):
        create_app(stocked.backend, public_url=url)
