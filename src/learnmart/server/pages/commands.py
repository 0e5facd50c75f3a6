"""The commands that pages offer to copy. The market's address comes from the request, so all is quoted."""

import json
import shlex
from collections.abc import Mapping

from learnmart.data.schema import Kind
from learnmart.market.protocol import Listing

_DATA = {"table": "data.csv", "text": "data.csv", "image": "pictures/"}
_FLAGS = {
    "keywords": "--keywords",
    "task": "--model-task",
    "owner": "--owner",
    "tag": "--tag",
    "classes": "--model-classes",
    "license": "--license",
    "megabytes": "--max-size",
}


def first_steps(address: str, kind: Kind, filters: Mapping[str, str], classes: str = "") -> dict[str, str]:
    """Commands that name no learnware. They keep the page's `filters` and the visitor's `classes`."""
    data, task = _DATA[kind], ["--classes", classes] if classes else []
    kept = [word for name, flag in _FLAGS.items() if name in filters for word in (flag, filters[name])]
    return {
        "spec": _command(address, "spec", data, "-o", "mine.spec.json"),
        "publish": _command(address, "publish", "OWNER/NAME", data, "--label", "COLUMN"),
        "adapt": _command(address, "adapt", data, *task, *kept, "--web", "-o", "mine.lw"),
        "mixture": _command(address, "predict", "mixture", data, *kept, "-o", "predictions.csv"),
        "token": _command("FOLDER", "token", "create", "--owner", "NAME"),
    }


def ways_to_use(address: str, listing: Listing) -> dict[str, str]:
    """Commands for one learnware, by their headings."""
    ref, data = listing.ref, _DATA[listing.kind]
    return {
        "Predict": _command(address, "predict", ref, data, "-o", "predictions.csv"),
        "Adapt it with a few labels": _command(
            address, "adapt", data, "--model", ref, "--web", "-o", "mine.lw"
        ),
        "Download": _command(address, "pull", ref),
        "Load in Python": (
            f"import learnmart\nmarket = learnmart.Market({json.dumps(address)})\n"
            f"model = market.load({json.dumps(ref)})"
        ),
    }


def map_command(address: str, ref: str) -> str:
    return _command(address, "map", ref, _DATA["table"], "-o", "map.toml")


def _command(address: str, *words: str) -> str:
    return shlex.join(["learnmart", *words, "--market", address])
