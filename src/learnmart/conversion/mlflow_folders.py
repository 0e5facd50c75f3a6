"""Find the model in an MLflow folder, and open the formats that it uses. No stored code is run."""

import importlib
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from learnmart.data.names import list_names
from learnmart.errors import ModelError, require_extra
from learnmart.validation import one_line

DESCRIPTION = "MLmodel"
MAX_DESCRIPTION_BYTES = 2**22
# For each flavour, the entry that names its file.
FLAVOURS = {
    "onnx": "data",
    "sklearn": "pickled_model",
    "xgboost": "data",
    "lightgbm": "data",
    "pytorch": "model_data",
}
_BOOSTER_START = re.compile(
    rb'(?P<lightgbm>tree\s+version=)|(?P<xgboost>\{(\s*"|L\0{7}\x07)learner[":\s]*\{)'
)


class Flavour(NamedTuple):
    """The model's file, and the class to load it into if it is in a booster's own format.

    `columns` are those of its signature, in the order in which MLflow hands them to the model.
    """

    name: str
    path: Path
    model_class: str
    columns: list[str] | None


def read_flavour(folder: Path) -> Flavour:
    try:
        with (folder / DESCRIPTION).open("rb") as stream:
            description = yaml.safe_load(stream.read(MAX_DESCRIPTION_BYTES))
        flavours = description["flavors"]
        if flavours.get("python_function", {}).get("loader_module", "").startswith("learnmart_exported"):
            raise ModelError(
                f"{folder} is an export of a learnware. Publish the .lw file that it was made from."
            )
        if (name := next((name for name in FLAVOURS if name in flavours), None)) is None:
            raise ModelError(
                f"{folder} has only the flavours {list_names(list(flavours))}, which cannot be converted. "
                f"Save the model with one of {', '.join(FLAVOURS)}."
            )
        path = folder / flavours[name][FLAVOURS[name]]
        if name == "pytorch":
            path /= "model.pt2" if (path / "model.pt2").exists() else "model.pth"
        flavour = Flavour(name, path, str(flavours[name].get("model_class", "")), _columns(description))
    except (
        OSError,
        yaml.YAMLError,
        LookupError,
        TypeError,
        AttributeError,
        ValueError,
        RecursionError,
    ) as error:
        raise ModelError(
            f"{folder / DESCRIPTION} is damaged ({one_line(error)}). Save the model again."
        ) from error
    if not path.is_file() or not path.resolve().is_relative_to(folder.resolve()):
        raise ModelError(f"{folder} does not hold its model's file, {path.name}. Save it again.")
    return flavour


def _columns(description: dict[str, Any]) -> list[str] | None:
    inputs = json.loads((description.get("signature") or {}).get("inputs") or "[]")
    names = [each.get("name") for each in inputs if each["type"] != "tensor"]
    # A frame that was made from an array has numbers for names.
    return names if names and all(isinstance(name, str) for name in names) else None


def load_skops(path: Path, *, trusted: bool) -> Any:
    """The object in a skops file. Unless it is `trusted`, None if it holds types that skops doubts."""
    skops = require_extra("skops.io", "mlflow", "Opening a .skops file")
    try:
        doubted = skops.get_untrusted_types(file=path)
        return skops.load(path, trusted=doubted) if trusted or not doubted else None
    except Exception as error:
        raise ModelError(f"Cannot open {path} ({one_line(error)}). Save the model again.") from error


def booster_file(path: Path) -> Flavour | None:
    """What a booster's `save_model` wrote. Its start tells, since it is often called .json or .txt."""
    with suppress(OSError), path.open("rb") as stream:
        if found := _BOOSTER_START.match(stream.read(100)):
            return Flavour(str(found.lastgroup), path, "", None)
    return None


def load_booster(flavour: Flavour) -> Any:
    """A booster from XGBoost's or LightGBM's own format, which holds no code."""
    try:
        library = importlib.import_module(flavour.name)
        if flavour.name == "lightgbm":
            return library.Booster(model_file=flavour.path)
        kind = flavour.model_class.rpartition(".")[2]
        booster = getattr(library, kind if kind in ("XGBClassifier", "XGBRegressor") else "Booster")()
        booster.load_model(bytearray(flavour.path.read_bytes()))
        return booster
    except Exception as error:  # each library has errors of its own
        raise ModelError(
            f"Cannot open {flavour.path} ({one_line(error)}). Install {flavour.name}, or save it again."
        ) from error
