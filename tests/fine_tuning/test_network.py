"""The graphs of every family of encoder, run and trained in torch."""

import numpy as np
import pytest

from learnmart.data.dataset import Texts, as_dataset
from learnmart.encoders.networks.hub import Repository
from learnmart.encoders.networks.recipe import Recipe
from learnmart.encoders.pretrained import pretrained
from learnmart.errors import ModelError
from learnmart.graphs.runtime import Session
from learnmart.graphs.writer import GraphWriter
from learnmart.learn.fine_tuning.inputs import INPUTS
from tests.networks.samples import RECORDED, TEXTS, pictures

torch = pytest.importorskip("torch")
from learnmart.learn.fine_tuning.network import Network  # noqa: E402

FAMILIES = sorted(each.name for each in RECORDED.iterdir() if each.is_dir())


def _graph_and_inputs(family, int8=False):
    encoder = pretrained(Repository(str(RECORDED / family)), recipe=Recipe(int8=int8))
    rows = Texts(TEXTS) if encoder.kind == "text" else as_dataset(pictures())
    return encoder.parts[encoder.definition.graph], INPUTS[encoder.kind](encoder, rows).batch([0, 1, 2])


def _both(graph, network, inputs):
    ours = network(*inputs).numpy(force=True)
    return ours, Session(graph).run(inputs, ours.shape[1])


@pytest.mark.slow
@pytest.mark.parametrize("int8", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_torch_and_onnxruntime_agree_before_and_after_training(family, int8):
    graph, inputs = _graph_and_inputs(family, int8)
    network, tolerance = Network(graph, 0.5), 0.05 if int8 else 1e-4
    start, stored = _both(graph, network, inputs)
    assert np.linalg.norm(start - stored) < tolerance * np.linalg.norm(stored)

    optimiser = torch.optim.Adam(network.weights.values(), 0.03)
    for _ in range(10):
        (network(*inputs) * torch.tensor(start[:, ::-1].copy())).sum().backward()
        optimiser.step()
    trained, stored = _both(network.written().SerializeToString(), network, inputs)
    assert np.linalg.norm(trained - stored) < tolerance * np.linalg.norm(stored)
    assert np.linalg.norm(trained - start) > 0.2 * np.linalg.norm(start)


def test_the_earlier_layers_stay_as_they_were():
    graph = GraphWriter()
    rows = "rows"
    for _ in range(4):
        rows = graph.add(
            "Add", graph.add("MatMul", rows, np.eye(2, dtype=np.float32)), np.ones(2, np.float32)
        )
    assert list(Network(graph.to_bytes({"rows": [2]}, rows, 2), 0.5).weights) == ["c4", "c5", "c6", "c7"]


def test_changes_finer_than_eight_bits_are_kept():
    from learnmart.encoders.networks import quantised

    graph, matrix = GraphWriter(), np.random.default_rng(0).normal(size=(1024, 64)).astype(np.float32)
    output = quantised.product(graph, quantised.quantised_tokens(graph, "rows"), matrix)
    network, ones = Network(graph.to_bytes({"rows": [1024]}, output, 64), 1.0), np.ones((1, 1024), np.float32)
    before, change = network(ones).numpy(force=True), 0.005  # an eighth of a step
    with torch.no_grad():
        next(iter(network.weights.values())).add_(change)
    after = Session(network.written().SerializeToString()).run([ones], 64)
    assert (after - before).mean() == pytest.approx(1024 * change, rel=0.1)


def test_an_unknown_operator_is_named():
    graph = GraphWriter()
    with pytest.raises(ModelError, match="uses Softsign, which fine-tuning cannot train"):
        Network(graph.to_bytes({"rows": [2]}, graph.add("Softsign", "rows"), 2), 0.5)
