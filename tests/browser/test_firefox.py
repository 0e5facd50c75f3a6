"""The main flow of labelling in Firefox.

Playwright drives only its own builds of Firefox, so this sends WebDriver commands to its Marionette port.
"""

import json
import os
import shutil
import socket
import subprocess

import pytest

from learnmart import ActiveReuse, Model
from learnmart.server.labelling.running import labelling
from learnmart.server.labelling.session import LabellingSession
from tests.browser.support import eventually, intents, without_browser

FIREFOX = shutil.which("firefox") or shutil.which("firefox-esr")
ENTER, CONTROL, RIGHT = "\ue007", "\ue009", "\ue014"


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._read()
        self.send("NewSession")

    def _read(self):
        length = b"".join(iter(lambda: self._stream.read(1).strip(b":"), b""))
        return json.loads(self._stream.read(int(length)))

    def send(self, command, **arguments):
        message = json.dumps([0, 0, f"WebDriver:{command}", arguments]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._read()
        assert error is None
        return result.get("value")

    def read(self, selector, expression="textContent"):
        script = f"return document.querySelector(arguments[0])?.{expression}"
        return self.send("ExecuteScript", script=script, args=[selector])

    def press(self, *chords):
        keys = [
            {"type": way, "value": key} for each in chords for way in ("keyDown", "keyUp") for key in each
        ]
        self.send("PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": keys}])

    def hear(self, words):
        eventually(lambda: words in self.read("#notice") and not self.read("[data-unseen]", "tagName"))


@pytest.fixture
def firefox(tmp_path):
    if FIREFOX is None:
        without_browser("Firefox")
    (profile := tmp_path / "profile").mkdir()
    (profile / "user.js").write_text('user_pref("marionette.port", 0);\n')
    command = [FIREFOX, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, env={**os.environ, "HOME": str(profile)}) as process:
        try:
            told = profile / "MarionetteActivePort"
            port = int(eventually(lambda: told.exists() and told.read_text()))
            with socket.create_connection(("127.0.0.1", port), 60) as link, link.makefile("rwb") as stream:
                yield Firefox(stream)
        finally:
            process.terminate()


def test_labelling_from_a_link_to_the_saved_model(firefox, tmp_path):
    texts, classes = intents()
    reuse = ActiveReuse(texts, classes=classes, state=tmp_path / "mine.answers.json")
    session = LabellingSession(reuse, tmp_path / "mine.lw", 30)
    with labelling(session) as address:
        firefox.send("Navigate", url=session.invite("guest")[1])
        row = int(firefox.read("#question", "dataset.row"))
        firefox.hear("")
        firefox.press(*"travel alert")
        eventually(lambda: firefox.read("#matches [data-best]", "value") == "travel_alert")
        said = {
            ENTER: "is “travel_alert”",
            CONTROL + "z": "Took back",
            CONTROL + "y": "Restored",
            RIGHT: "Skipped",
        }
        for chord, words in said.items():
            firefox.press(chord)
            firefox.hear(words)
        assert [(each.by, each.row, each.label) for each in reuse.records()] == [
            ("guest", row, "travel_alert")
        ]
        assert firefox.read("#notice", "getBoundingClientRect().bottom <= innerHeight")

        firefox.send("Navigate", url=f"{address}grid")
        ticked = firefox.read(".tiles", "children.length")
        firefox.hear("")
        firefox.press(ENTER)
        firefox.hear(f"Labelled {ticked} row")
        firefox.send("Navigate", url=address)
        firefox.read("#save", "click()")
        eventually(lambda: "Saved the model" in firefox.read("#saving"))
    assert Model.load(tmp_path / "mine.lw").manifest.rows == 1 + ticked
