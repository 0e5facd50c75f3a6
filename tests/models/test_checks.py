"""Models as a stranger could offer them: each is refused before it runs, or stopped while it does."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper

from learnmart.errors import FormatError, LimitError, MissingExtraError, ModelError, UsageError
from learnmart.models.checks import trial_run
from learnmart.models.format.manifest import Manifest
from learnmart.models.model import Model
from learnmart.models.steps.table import Strings
from learnmart.models.steps.terms import is_plain_pattern
from tests.models.building import convert_model
from tests.models.graphs import graph, offered

ROWS = np.ones((2, 1))
OF_STRINGS = "(string[N, 1] x) => (float[N, 1] y)"
TO_NUMBERS = 'y = ai.onnx.ml.LabelEncoder<keys_strings=["a"], values_floats=[1.0]>'


def test_a_plain_graph_runs():
    assert offered(graph("y = Neg(x)")).predict(ROWS).tolist() == [-1, -1]
    assert offered(graph(f"{TO_NUMBERS}(x)", OF_STRINGS), Strings).predict(np.array([["a"]])).tolist() == [1]


@pytest.mark.parametrize(
    "place", ["weight", "constant", "list", "sparse", "subgraph", "function", "training"]
)
def test_an_external_tensor_is_refused_wherever_it_is(place):
    tensor = onnx.TensorProto(name="t", data_type=1, dims=[1], data_location=onnx.TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="weights.bin")
    constant, proto = helper.make_node("Constant", [], ["c"], value=tensor), graph("y = Neg(x)")
    inner, attributes = helper.make_graph([constant], "inner", [], []), proto.graph.node[0].attribute
    {
        "weight": lambda: proto.graph.initializer.append(tensor),
        "constant": lambda: proto.graph.node.append(constant),
        "list": lambda: attributes.append(helper.make_attribute("extra", [tensor])),
        "sparse": lambda: proto.graph.sparse_initializer.add(values=tensor),
        "subgraph": lambda: attributes.append(helper.make_attribute("extra", inner)),
        "function": lambda: proto.functions.add(node=[constant]),
        "training": lambda: proto.training_info.add(algorithm=inner),
    }[place]()
    with pytest.raises(ModelError, match="tensors in other files"):
        offered(proto)
    with pytest.raises(ModelError, match="tensors in other files"):
        convert_model(proto, ROWS, task="regression")


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        (
            "y = Loop<body = b (int64 i, bool c, float[N, 1] v) => (bool d, float[N, 1] w) "
            "{d = Identity(c) w = Neg(v)}>(, , x)",
            "not allowed: Loop",
        ),
        ("y = RandomNormalLike(x)", "not allowed: RandomNormalLike"),
        ("y = mine.Neg(x)", "not allowed: mine.Neg"),
        ("y = com.microsoft.Gelu(x)", "not allowed: com.microsoft.Gelu"),
        ("s = Cast<to=8>(x) y = Cast<to=1>(s)", "strings from numbers"),
        ("y = Neg(nothing)", "not valid ONNX"),
    ],
)
def test_operators_outside_the_list_are_refused(body, fault):
    with pytest.raises(ModelError, match=fault):
        offered(graph(body))


@pytest.mark.parametrize(
    "body",
    [
        "n = Shape(x) s = Tile(x, n)",
        "n = Shape(x) s = Gather(x, n)",
        "s0 = Identity(x) "
        + " ".join(f"s{k + 1} = Concat<axis=1>(s{k}, s{k})" for k in range(40))
        + " s = Identity(s40)",
    ],
)
def test_strings_cannot_be_multiplied(body):
    with pytest.raises(ModelError, match="copy strings without bound"):
        offered(graph(f"{body} {TO_NUMBERS}(s)", OF_STRINGS), Strings)


def test_a_tree_with_a_cycle_is_refused():
    def tree(back):
        return graph(
            f"""y = ai.onnx.ml.TreeEnsembleRegressor<n_targets=1, nodes_treeids=[0, 0, 0],
            nodes_nodeids=[0, 1, 2], nodes_modes=["BRANCH_LEQ", "BRANCH_LEQ", "LEAF"],
            nodes_featureids=[0, 0, 0], nodes_values=[5.0, 5.0, 0.0],
            nodes_truenodeids=[1, {back}, 0], nodes_falsenodeids=[2, 2, 0],
            target_treeids=[0], target_nodeids=[2], target_ids=[0], target_weights=[7.0]>(x)"""
        )

    offered(tree(2))
    for back in (0, 1):
        with pytest.raises(ModelError, match="cycle"):
            offered(tree(back))


def test_a_graph_that_wants_too_much_memory_is_stopped():
    greedy = graph(
        "big = ConstantOfShape(sides) total = ReduceSum<keepdims=0>(big) y = Add(x, total)",
        weights="int64[2] sides = {40000, 40000}",
    )
    with pytest.raises(LimitError, match="2,048 MiB"):
        offered(greedy).predict(ROWS)


def test_rows_that_need_too_much_memory_together_are_run_apart():
    # One row needs a single value here, and two need 4 GiB.
    steep = graph(
        "rows = Shape<end=1>(x) side = Pow(rows, power) big = ConstantOfShape(side) "
        "zero = ReduceSum<keepdims=0>(big) y = Add(x, zero)",
        weights="int64 power = {30}",
    )
    assert offered(steep).predict(np.arange(3.0)[:, None]).tolist() == [0, 1, 2]


@pytest.mark.slow
def test_a_graph_that_takes_too_long_is_stopped(monkeypatch):
    products = " ".join(f"m{k + 1} = MatMul(m{k}, m{k})" for k in range(2000))
    slow = graph(
        f"m0 = ConstantOfShape(sides) {products} t = ReduceSum<keepdims=0>(m2000) y = Add(x, t)",
        weights="int64[2] sides = {1200, 1200}",
    )
    monkeypatch.setenv("LEARNMART_MODEL_SECONDS", "1")
    with pytest.raises(LimitError, match="over 1 s"):
        offered(slow).predict(ROWS)


@pytest.mark.parametrize(
    "body", ["y = Concat<axis=0>(x, x)", "y = Concat<axis=1>(x, x)", "z = Sub(x, x) y = Div(z, z)"]
)
def test_a_trial_run_catches_misshapen_and_undefined_outputs(body):
    model = offered(graph(body, "(float[N, 1] x) => (float[M, K] y)"))
    with pytest.raises(ModelError):
        trial_run(model.manifest, model.parts)


@pytest.mark.slow
def test_every_kind_of_trained_model_passes_a_trial_run(
    table_model, regression_model, text_model, image_model
):
    for model in (table_model, regression_model, text_model, image_model):
        assert trial_run(model.manifest, model.parts) is None


def test_parts_must_be_present_and_match_their_digests(text_model):
    name, content = next(iter(text_model.parts.items()))
    with pytest.raises(FormatError, match="digest"):
        Model(text_model.manifest, {**text_model.parts, name: content[:-1] + b"?"})
    with pytest.raises(FormatError, match="lacks its part"):
        Model(text_model.manifest, {})


def test_a_manifest_must_hold_together(text_model):
    fields = json.loads(text_model.manifest.to_bytes())
    first, second, third = fields["steps"]
    for error, message, change in [
        (FormatError, "newer than this release", {"format": 3, "unknown": 1}),
        (FormatError, "earlier steps", {"steps": [first, second | {"inputs": [1]}, third]}),
        (FormatError, "not among the inputs", {"inputs": {"kind": "image"}}),
        (FormatError, "same name", {"classes": ["a", "a "]}),
        (FormatError, "2 values for 3 classes", {"classes": [1, 2, 3]}),
        (LimitError, "1 GiB", {"parts": dict.fromkeys(fields["parts"], 2**30)}),
    ]:
        with pytest.raises(error, match=message):
            Manifest.from_bytes(json.dumps(fields | change).encode())
    with pytest.raises(FormatError):
        Manifest.from_bytes(b"[" * 100_000)


def test_only_token_patterns_that_cannot_backtrack_far_are_plain():
    for pattern in (r"(?u)\b\w\w+\b", r"\S+", r"[^\s,]+", r"\b[a-zA-Z]{3,}\b", r"\b[^\d\W]+\b", r"\w{1,}"):
        assert is_plain_pattern(pattern), pattern
    for pattern in (
        r"(a+)+b",
        r"\w+\w+!",
        r"\w*\w*",
        r"\w+\b",
        r"[a](\w+)+[b]",
        r"[\]]|(a*)*[b]",
        r"[^](a+)+[]]",
        "",
    ):
        assert not is_plain_pattern(pattern), pattern


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [("DEVICE", "cuda", MissingExtraError), ("DEVICE", "tpu", UsageError), ("THREADS", "many", UsageError)],
)
def test_settings_that_cannot_be_met_are_named(name, value, error, monkeypatch):
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CPUExecutionProvider"])
    monkeypatch.setenv(f"LEARNMART_{name}", value)
    with pytest.raises(error, match=f"LEARNMART_{name}"):
        offered(graph("y = Neg(x)")).predict(ROWS)
