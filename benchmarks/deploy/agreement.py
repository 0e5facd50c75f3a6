"""How far exports and served answers are from the model's own, on real rows."""

import base64
import json
import tempfile
from pathlib import Path

import httpx2
import numpy as np
import pandas as pd

import learnmart
from benchmarks import common
from benchmarks.deploy import models
from learnmart.deployment.runner import _load_pyfunc
from learnmart.server.hosting.app import create_app
from learnmart.server.running import serving


def run(options):
    lines = []
    for name, (model, X) in (
        models.tables(options.data) | models.texts(options.data) | models.pictures(options.data)
    ).items():
        kind, expected = model.manifest.inputs.kind, getattr(model, "predict_proba", model.outputs)(X)
        frame = X if kind == "table" else pd.DataFrame({kind: list(X)})
        sent = frame.map(lambda file: base64.b64encode(file).decode()) if kind == "image" else frame
        records = json.loads(sent.to_json(orient="records", double_precision=15))
        with tempfile.TemporaryDirectory() as folder:
            path = learnmart.export(model, Path(folder, "model.onnx")).path
            graph = path / "model.onnx" if path.is_dir() else path
            *_, exported = _load_pyfunc(graph.parent).outputs(frame).values()
            size = graph.stat().st_size
        # A table's first rows go one by one, since a single row has a graph of its own.
        alone = 200 if kind == "table" else 0
        with serving(create_app({"m": model})) as address, httpx2.Client(timeout=600) as client:
            answers = [
                each
                for body in (*records[:alone], records[alone:])
                for each in client.post(f"{address}/v2/models/m/predict", json=body).json()["predictions"]
            ]
        served = np.array(
            [[*each["probabilities"].values()] if "label" in each else [each["value"]] for each in answers]
        )
        scale = 1 if model.manifest.classes else np.abs(expected).max()
        differences = (f"{np.abs(found - expected).max() / scale:.0e}" for found in (exported, served))
        lines.append([name, f"{len(frame):,}", *differences, f"{size / 1e6:.2f} MB"])
    return common.kept_table("deploy-agreement", ["Model", "Rows", "Export", "Served", "Graph"], lines)
