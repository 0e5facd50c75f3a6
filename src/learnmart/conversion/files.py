"""Open a model file that the owner names on the command line."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from learnmart.conversion.mlflow_folders import (
    DESCRIPTION,
    booster_file,
    load_booster,
    load_skops,
    read_flavour,
)
from learnmart.conversion.wrappers import Estimator, HubModel, OnnxModel, TextClassifier, TorchModel, Wrapper
from learnmart.data.schema import Label
from learnmart.encoders.networks.hub import SCHEME
from learnmart.errors import ModelError, NotFoundError, UsageError
from learnmart.models.model import Model
from learnmart.storage import PathLike
from learnmart.validation import one_line

TORCH_FILES = (".pt", ".pth", ".pt2")
PICKLES = (".joblib", ".pkl", ".pickle", ".sav", ".skops", *TORCH_FILES)


def load_model_file(
    path: PathLike,
    *,
    trust_pickle: bool = False,
    classes: Sequence[Label] | None = None,
    pixels: Mapping[str, Any] | None = None,
) -> Model | Wrapper:
    """What `convert_model` takes, from .lw, .onnx, a Hugging Face or MLflow model, or a trusted pickle."""
    if str(path).startswith(SCHEME) or Path(path, "config.json").is_file():
        if pixels is not None:
            raise UsageError("A Hugging Face model states its own preprocessing. Leave out --pixels.")
        return HubModel(path, classes=classes)
    path, columns = Path(path), None
    if not path.exists():
        raise NotFoundError(f"There is no model at {path}. Check the path.")
    if (path / DESCRIPTION).is_file():
        flavour = read_flavour(path)
        path, columns = flavour.path, flavour.columns
        if flavour.name in ("xgboost", "lightgbm") and path.suffix.lower() not in PICKLES:
            return Estimator(load_booster(flavour), classes=classes, columns=columns)
    suffix = path.suffix.lower()
    if path.is_dir():
        return TextClassifier(path, classes=classes)
    if suffix == ".lw":
        if classes or pixels:
            raise UsageError(
                f"{path} has its own classes and preprocessing. Leave out --classes and --pixels."
            )
        return Model.load(path)
    if suffix == ".onnx":
        return OnnxModel(path, classes=classes, columns=columns, pixels=pixels)
    if booster := booster_file(path):
        return Estimator(load_booster(booster), classes=classes)
    if suffix not in PICKLES:
        raise UsageError(
            f"{path} is not named like a model that can be opened. Give .onnx, .lw, {', '.join(PICKLES)}, "
            "a booster's own file or a folder. Unpack a compressed file, and export other models to ONNX."
        )
    loaded = load_skops(path, trusted=trust_pickle) if suffix == ".skops" else None
    if loaded is None and not trust_pickle:
        raise UsageError(
            f"Opening {path} would run whatever code it holds. If you made it yourself, add --trust-pickle "
            "(in Python, load it and pass the object); only the converted model is stored."
        )
    if loaded is None:
        loaded = _unpickled(path, suffix)
    if hasattr(loaded, "state_dict"):
        return TorchModel(loaded, classes=classes, columns=columns, pixels=pixels)
    if not hasattr(loaded, "predict"):
        raise ModelError(
            f"{path} holds a {type(loaded).__name__}, which cannot predict. Save the whole model alone."
        )
    return Estimator(loaded, classes=classes, columns=columns)


def _unpickled(path: Path, suffix: str) -> Any:
    try:
        # The comparison that follows says more than scikit-learn's warning about other versions.
        with warnings.catch_warnings(action="ignore"):
            if suffix in TORCH_FILES:
                import torch

                if suffix == ".pt2":  # an archive that may hold pickles too
                    return torch.export.load(path)
                return torch.load(path, map_location="cpu", weights_only=False)
            import joblib

            return joblib.load(path)
    except Exception as error:
        raise ModelError(
            f"Cannot open {path} ({type(error).__name__}: {one_line(error)}). "
            "Install the packages that made it, or save it again."
        ) from error
