"""When the process that checks an upload dies, the operator gets its words and the uploader the cause."""

import logging

import pytest

from learnmart import errors
from learnmart.market.client import Market
from learnmart.server import inspection
from learnmart.server.limits import Limits
from tests.harness.markets import operator_token, submission
from tests.market.places import served

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("fault", "told", "logged"),
    [
        ("raise KeyError(__file__)", r"crashed its check \(KeyError\)", "KeyError"),
        ("os.kill(os.getpid(), signal.SIGTERM)", r"signal 15, Terminated", "starting"),
        ("os._exit(3)", "exit status 3", "starting"),
        ("bytearray(2**60)", "needed over 4001 MB", "MemoryError"),
    ],
)
def test_the_cause_is_named_without_the_servers_paths(tmp_path, monkeypatch, caplog, fault, told, logged):
    break_child(tmp_path, monkeypatch, fault)
    location, limits = tmp_path / "market", Limits(check_memory_bytes=4001 * 2**20)
    token = operator_token(location)
    with (
        served(location, limits=limits) as url,
        Market(url, token) as market,
        pytest.raises(errors.ModelError, match=told) as caught,
    ):
        market.submit(submission("acme/x"))
    assert "/" not in str(caught.value)
    [record] = [each for each in caplog.records if each.levelno == logging.ERROR]
    assert logged in record.fields["stderr"] and str(tmp_path) in record.fields["stderr"]


def test_a_broken_installation_is_not_blamed_on_the_upload(tmp_path, monkeypatch, caplog):
    break_child(tmp_path, monkeypatch, "import no_such_library")
    with pytest.raises(errors.UnavailableError):
        inspection.inspect("model", tmp_path, "any", Limits())
    assert "no_such_library" in caplog.records[-1].fields["stderr"]


def break_child(folder, monkeypatch, fault):
    """Put a package in the real one's place for child processes, which import from this process's path."""
    (folder / "broken").mkdir()
    start = "import os, signal, sys; print('starting', __file__, file=sys.stderr)"
    (folder / "broken" / "learnmart.py").write_text(f"{start}\n{fault}\n")
    monkeypatch.syspath_prepend(folder / "broken")
