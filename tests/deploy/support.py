"""Running an export as its user would, and skipping what needs a tool that is not installed."""

import importlib.util
import os

import numpy as np
import onnx
import pytest

import learnmart
from learnmart.deployment.probes import PROBING
from learnmart.deployment.runner import _load_pyfunc
from learnmart.graphs.runtime import onnxruntime
from learnmart.models.model import dataset_for, run_all


def require(present, name):
    if not present:
        (pytest.fail if os.environ.get("LEARNMART_REQUIRE_SERVICES") else pytest.skip)(
            f"{name} is not installed"
        )


def require_package(name):
    require(importlib.util.find_spec(name), name)


def bare(model, folder, **options):
    """A function from named columns to named outputs, with nothing between them but onnxruntime."""
    path = learnmart.export(model, folder / "model.onnx", **options).path
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    names = [each.name for each in session.get_outputs()]

    def run(columns):
        types = {each.name: object if "string" in each.type else float for each in session.get_inputs()}
        feed = {name: np.array(columns[name], dtype)[:, None] for name, dtype in types.items()}
        return dict(zip(names, session.run(None, feed), strict=True))

    return run


def assert_exports(model, X, folder):
    """The export, checked on made-up rows only, agrees on these too."""
    path = learnmart.export(model, folder / "model.onnx").path
    rows = dataset_for(X, model.manifest.inputs)
    found = _load_pyfunc(path if path.is_dir() else folder).outputs(
        PROBING[rows.kind].as_frame(rows, model.manifest.inputs)
    )
    (expected,) = run_all([model], rows)
    if model.manifest.classes:
        np.testing.assert_allclose(found["probabilities"], model.predict_proba(rows), atol=1e-4)
    else:
        np.testing.assert_allclose(found["value"], expected, atol=1e-4 * np.abs(expected).max())
    return path
