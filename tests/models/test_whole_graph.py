"""A whole model as one ONNX graph, run by bare onnxruntime."""

import numpy as np
import onnx
import pandas as pd
import pytest

from learnmart.errors import ModelError
from learnmart.graphs.runtime import onnxruntime
from learnmart.models.export.graph import whole_graph
from tests.models.building import convert_model, train_model

random = np.random.default_rng(0)
ROWS = pd.DataFrame({"n0": random.normal(size=90), "value": random.choice(["a", "b", None], 90)})


def run(model, rows):
    graph = whole_graph(model)
    onnx.checker.check_model(graph, full_check=True)
    session = onnxruntime.InferenceSession(graph.SerializeToString(), providers=["CPUExecutionProvider"])
    filled = rows.fillna(dict.fromkeys(rows.select_dtypes(exclude="number"), ""))
    return session.run(None, {name: filled[[name]].to_numpy() for name in rows})[0]


def test_inputs_are_named_after_the_columns_whatever_their_names():
    model = train_model(ROWS, ROWS["n0"] + ROWS["value"].eq("a"))
    assert run(model, ROWS)[:, 0] == pytest.approx(model.predict(ROWS), abs=1e-5)


@pytest.mark.parametrize(("opset", "rows"), [(11, "N"), (18, "3"), (21, "N")])
def test_a_stored_graph_of_any_age_or_batch_size_is_taken_in(opset, rows, tmp_path):
    header = f'<ir_version: 10, opset_import: ["": {opset}]>'
    text = f"g (float[{rows}, 2] x) => (float[{rows}, 2] y) {{ y = Softmax(x) }}"
    onnx.save(onnx.parser.parse_model(header + text), tmp_path / "model.onnx")
    table = pd.DataFrame(random.normal(size=(30, 2)), columns=["a", "b"])
    model = convert_model(tmp_path / "model.onnx", table, table["a"] < table["b"])
    assert run(model, table[:3]) == pytest.approx(model.predict_proba(table[:3]), abs=1e-6)


def test_a_step_without_a_translation_is_refused_by_name():
    dated = ROWS.assign(day=pd.date_range("2020", periods=90))
    with pytest.raises(ModelError, match="'dates' steps cannot be exported"):
        whole_graph(train_model(dated, ROWS["n0"]))
