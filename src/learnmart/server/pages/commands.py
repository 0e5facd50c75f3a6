"""The commands that pages offer to copy. The market's address comes from the request, so all is quoted."""

import json
import shlex

from learnmart.data.schema import Kind
from learnmart.market.protocol import Listing

_DATA = {"table": "data.csv", "text": "data.csv", "image": "pictures/"}


def first_steps(address: str, kind: Kind) -> dict[str, str]:
    """Commands that name no learnware."""
    return {
        "spec": _command(address, "spec", _DATA[kind], "-o", "mine.spec.json"),
        "publish": _command(address, "publish", "OWNER/NAME", _DATA[kind], "--label", "COLUMN"),
        "adapt": _command(address, "adapt", _DATA[kind], "--web", "-o", "mine.lw"),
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
