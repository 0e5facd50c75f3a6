"""`host` with requests that are large, many, abandoned or stalled. No test here is timed."""

import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx2
import numpy as np
import pytest

from learnmart.errors import DataError
from learnmart.server.hosting import admission
from learnmart.server.hosting.app import create_app
from learnmart.server.hosting.scheduling import Scheduler
from learnmart.server.running import serving
from tests.models.samples import reviews

pytestmark = pytest.mark.slow
ROUTE = "/v2/models/m/predict"
TEXTS = reviews(3000)[0]


class Slow:
    """A server whose model takes 10 ms for a text, fails on "bad", and waits while it is not `going`."""

    def __init__(self, model, stack, **limits):
        self.batches, self.going, slowed = [], threading.Event(), model.replace()
        self.going.set()

        def outputs(rows):
            self.batches.append(len(rows))
            self.going.wait(60)
            time.sleep(0.01 * len(rows))
            if "bad" in rows.texts:
                raise DataError("A bad text.")
            return model.outputs(rows)

        slowed.outputs = outputs
        address = stack.enter_context(serving(create_app({"m": slowed}, **limits)))
        stack.callback(self.going.set)
        self.client = stack.enter_context(httpx2.Client(base_url=address, timeout=60))
        self.batches.clear()

    def post(self, texts):
        return self.client.post(ROUTE, json=texts)

    @contextmanager
    def sending(self, body, length=None):
        with socket.create_connection(("127.0.0.1", self.client.base_url.port), 60) as connection:
            head = f"POST {ROUTE} HTTP/1.1\r\nHost: here\r\nContent-Length: {length or len(body)}\r\n\r\n"
            connection.sendall(head.encode() + body)
            yield connection


@pytest.fixture
def slow(text_model):
    with ExitStack() as stack:
        yield lambda **limits: Slow(text_model, stack, **limits)


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def shares(response):
    return [list(each["probabilities"].values()) for each in response.json()["predictions"]]


def test_a_small_request_passes_large_ones_which_stop_when_their_clients_go(slow):
    server, body = slow(), json.dumps(TEXTS).encode()
    with server.sending(body), server.sending(body), server.sending(body):
        until(lambda: len(server.batches) > 6)
        assert server.post(TEXTS[:1]).status_code == 200
        assert sum(server.batches) < len(TEXTS)

    def idle():
        before = len(server.batches)
        time.sleep(0.5)
        return len(server.batches) == before

    until(idle)
    assert sum(server.batches) < len(TEXTS)


def test_a_request_in_slices_is_answered_in_order(slow, text_model):
    server = slow()
    np.testing.assert_allclose(
        shares(server.post(TEXTS[:40])), text_model.predict_proba(TEXTS[:40]), atol=1e-6
    )
    assert len(server.batches) > 1


def test_waiting_requests_are_gathered_and_a_bad_one_fails_alone(slow, text_model, monkeypatch):
    monkeypatch.setenv("LEARNMART_THREADS", "1")
    server = slow()
    server.going.clear()
    waiting, submit = [], Scheduler._submit
    monkeypatch.setattr(Scheduler, "_submit", lambda own, piece: waiting.append(submit(own, piece)))
    with ThreadPoolExecutor(12) as clients:
        answers = clients.map(server.post, [[text] for text in [*TEXTS[:11], "bad"]])
        until(lambda: len(waiting) == 12)
        server.going.set()
        *good, bad = answers
    assert max(server.batches) > 1 and bad.status_code == 400
    np.testing.assert_allclose(
        np.vstack(list(map(shares, good))), text_model.predict_proba(TEXTS[:11]), atol=1e-6
    )


def test_a_stalled_body_is_given_up(slow, monkeypatch):
    monkeypatch.setattr(admission, "STALL_SECONDS", 0.2)
    with slow().sending(b'["a', length=100) as connection:
        assert connection.makefile("rb").read().startswith(b"HTTP/1.1 408")


def test_past_its_budget_it_says_so_and_then_recovers(slow, monkeypatch):
    monkeypatch.setattr(admission, "LEAST_BUDGET_BYTES", 2**20)
    monkeypatch.setattr(admission, "STALL_SECONDS", 60)
    server = slow(max_body_bytes=2**10, max_rows=10)
    with ExitStack() as stalled:
        for _ in range(8):
            stalled.enter_context(server.sending(b'["a', length=100))
        until(lambda: server.client.get("/v2/health/ready").status_code == 503)
        busy = server.post(TEXTS[:1])
        assert (busy.status_code, busy.headers["Retry-After"]) == (503, "1")
    until(lambda: server.post(TEXTS[:1]).status_code == 200)
    assert server.client.get("/v2/health/ready").status_code == 200
