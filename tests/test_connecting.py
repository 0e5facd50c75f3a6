"""Proxy and certificate settings, for a market's client and for the Hub. Every address is on loopback."""

import os
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

import huggingface_hub
import pytest
from huggingface_hub import constants

from learnmart.encoders.networks.hub import Repository
from learnmart.errors import UnavailableError
from learnmart.market.client import Market
from tests.networks.hub_server import COMMIT, serving


class Socks(socketserver.BaseRequestHandler):
    """Just enough of SOCKS5 to relay one request to the port that it names, on loopback."""

    def handle(self):
        client = self.request
        client.recv(64)
        client.sendall(self.server.greeting)
        if not (asked := client.recv(64)):
            return
        self.server.ports.append(port := int.from_bytes(asked[-2:]))
        client.sendall(b"\5\0\0\1" + bytes(6))
        if (request := client.recv(65536)).startswith((b"GET", b"HEAD")):
            with socket.create_connection(("127.0.0.1", port)) as onward, suppress(OSError):
                onward.sendall(request)
                client.sendall(onward.makefile("rb").read())


@contextmanager
def socks_proxy(monkeypatch, greeting=b"\5\0"):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks) as server:
        server.greeting, server.ports, server.daemon_threads = greeting, [], True
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{server.server_address[1]}")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr("learnmart.market.http.connection.PAUSES_WHEN_UNREACHABLE", ())
    (tmp_path / "config.json").write_text("{}")
    huggingface_hub.close_session()
    with serving(tmp_path) as server:
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "downloads"))
        yield server
    huggingface_hub.close_session()


@pytest.fixture(params=["market", "hub"])
def connect(request, hub):
    if request.param == "hub":
        return lambda: Repository("acme/tiny").commit
    return lambda: Market(hub.url.replace("http", "https")).show("acme/x")


def test_both_go_through_a_socks_proxy(hub, monkeypatch):
    with socks_proxy(monkeypatch) as proxy:
        assert Repository("acme/tiny").commit == COMMIT
        with pytest.raises(UnavailableError, match="proxy in ALL_PROXY"):  # this proxy relays no TLS
            Market(hub.url.replace("http", "https")).show("acme/x")
    assert set(proxy.ports) == {hub.server_port} and len(proxy.ports) == len(hub.requests) + 1


def test_a_proxy_that_does_not_speak_socks_is_named(connect, monkeypatch):
    with socks_proxy(monkeypatch, b"HTTP/1.1 400"), pytest.raises(UnavailableError, match="in ALL_PROXY"):
        connect()


@pytest.mark.parametrize("proxy", ["socks://me:secret@127.0.0.1:9", "http://127.0.0.1:secret"])
def test_a_malformed_proxy_is_named_but_not_shown(connect, proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", proxy)
    with pytest.raises(UnavailableError, match=r"HTTPS_PROXY.*socks5://") as failure:
        connect()
    assert "secret" not in str(failure.value)


@pytest.mark.parametrize("name", ["absent.pem", "words.pem", "."])
def test_a_wrong_certificate_file_is_named(connect, name, tmp_path, monkeypatch):
    (tmp_path / "words.pem").write_text("no certificate")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / name))
    with pytest.raises(UnavailableError, match=r"SSL_CERT_FILE.*PEM file"):
        connect()
