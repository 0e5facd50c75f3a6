"""The time for one row, beside scikit-learn and bare onnxruntime."""

import json
import tempfile
import time
from pathlib import Path

import numpy as np
from skl2onnx import to_onnx
from sklearn.base import clone

import learnmart
from benchmarks import common
from benchmarks.deploy import models
from learnmart.graphs.runtime import onnxruntime

ROUNDS, ROWS = 15, 40


def bare(graph, frame):
    """A call of onnxruntime for each row, with its inputs made beforehand."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, options)
    types = {
        "tensor(string)": object,
        "tensor(int64)": np.int64,
        "tensor(double)": float,
        "tensor(float)": np.float32,
    }
    columns = dict(zip(session.get_inputs(), (frame[name] for name in frame), strict=True))
    feeds = [
        {
            each.name: cells[row : row + 1].to_numpy(types[each.type])[:, None]
            for each, cells in columns.items()
        }
        for row in range(ROWS)
    ]
    return lambda row: session.run(None, feeds[row])


def run(options):
    tables, original = models.tables(options.data), models.pipeline(options.data)
    X, y, _ = models.adult(options.data)
    frames, records = [X.iloc[[row]] for row in range(ROWS)], json.loads(X[:ROWS].to_json(orient="records"))
    # skl2onnx takes no gaps among strings, and no dashes in names.
    filled = X[:10_000].fillna("?")
    plain = filled.rename(columns=lambda name: name.replace("-", "_"))
    graph = to_onnx(
        clone(original).fit(plain, y[:10_000]), plain[:1], options={"zipmap": False}, target_opset=18
    )
    calls = {
        ("scikit-learn pipeline", "DataFrame"): lambda row: original.predict_proba(frames[row]),
        ("the pipeline by skl2onnx", "bare"): bare(graph.SerializeToString(), plain),
    }
    for name, (model, _) in tables.items():
        if name.startswith("adult"):
            name += f" ({len(model.manifest.sources)} kept)" if "adapted" in name else ""
            calls[name, "DataFrame"] = lambda row, model=model: model.predict_proba(frames[row])
            calls[name, "record"] = lambda row, model=model: model.predict_proba([records[row]])
            with tempfile.TemporaryDirectory() as folder:
                path = learnmart.export(model, Path(folder, "model.onnx")).path
                calls[name, "bare"] = bare(path.read_bytes(), filled[model.feature_names_in_])
    times = {key: [] for key in calls}
    for _ in range(ROUNDS):
        for key, call in calls.items():
            call(0)
            started = time.process_time()
            for row in range(ROWS):
                call(row)
            times[key].append((time.process_time() - started) / ROWS)
    ways = ("DataFrame", "record", "bare")
    lines = [
        [
            name,
            *(f"{np.median(times[name, way]) * 1e6:,.0f}" if (name, way) in times else "-" for way in ways),
        ]
        for name in dict.fromkeys(name for name, _ in calls)
    ]
    return common.kept_table(
        "deploy-one-row",
        ["CPU µs for one row", "From a DataFrame", "From a record", "Bare onnxruntime"],
        lines,
    )
