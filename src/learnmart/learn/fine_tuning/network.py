"""An ONNX graph that torch can train, so that each network is described once."""

from collections.abc import Sequence

import numpy as np
import onnx
import torch
from onnx import numpy_helper

from learnmart.encoders.networks.quantised import quantised_weights
from learnmart.errors import ModelError
from learnmart.graphs.checks import attributes_of, inputs_of, parse_graph
from learnmart.learn.fine_tuning.operators import OPERATORS

_PRODUCTS = ("MatMul", "Conv")
_WEIGHTED = (*_PRODUCTS, "Add", "LayerNormalization")


class Network:
    """Its `weights` are those of the last `share` of its layers. Products in eight bits are run as floats."""

    def __init__(self, graph: bytes, share: float, device: str = "cpu") -> None:
        self._model, self._device = parse_graph(graph), device
        arrays = {each.name: numpy_helper.to_array(each) for each in self._model.graph.initializer}
        self._nodes, self._scales = _in_floats(self._model.graph)
        if unknown := sorted({node.op_type for node in self._nodes} - OPERATORS.keys()):
            raise ModelError(
                f"The encoder uses {', '.join(unknown)}, which fine-tuning cannot train. Use a built-in one."
            )
        arrays |= {name: arrays[name] * arrays[scales] for name, scales in self._scales.items()}
        self._constants = {name: torch.tensor(array, device=device) for name, array in arrays.items()}
        self._last_use = {name: place for place, node in enumerate(self._nodes) for name in node.input}

        layers = [
            place
            for place, node in enumerate(self._nodes)
            if node.op_type in _PRODUCTS and node.input[1] in arrays
        ]
        trained = self._nodes[layers[int(len(layers) * (1 - share))] :] if layers else []
        names = (name for node in trained if node.op_type in _WEIGHTED for name in node.input)
        self.weights = {
            name: self._constants[name].requires_grad_()
            for name in names
            if name in arrays and arrays[name].ndim
        }

    def __call__(self, *inputs: np.ndarray | torch.Tensor) -> torch.Tensor:
        fed = zip(inputs_of(self._model), inputs, strict=True)
        values = self._constants | {each.name: torch.as_tensor(x, device=self._device) for each, x in fed}
        for place, node in enumerate(self._nodes):
            operands = [values[name] for name in node.input]
            values[node.output[0]] = OPERATORS[node.op_type](*operands, **attributes_of(node))
            for name in {name for name in node.input if self._last_use[name] == place}:
                del values[name]
        return values[self._model.graph.output[0].name]

    def written(self) -> onnx.ModelProto:
        """The graph as it came, with the weights as they are now."""
        arrays = {name: each.numpy(force=True) for name, each in self.weights.items()}
        for name in [name for name in arrays if name in self._scales]:
            # Most weights move by under half a step of eight bits, which plain rounding would undo.
            steps = self._constants[self._scales[name]].numpy(force=True)
            dither = np.random.default_rng(0).random(arrays[name].shape, np.float32) - 0.5
            arrays[name], arrays[self._scales[name]] = quantised_weights(arrays[name] + dither * steps)
        for tensor in self._model.graph.initializer:
            if tensor.name in arrays:
                tensor.CopyFrom(numpy_helper.from_array(arrays[tensor.name], tensor.name))
        return self._model


def _in_floats(graph: onnx.GraphProto) -> tuple[Sequence[onnx.NodeProto], dict[str, str]]:
    """The nodes with a plain product for each `quantised.product`, and the name of each matrix's scales."""
    makers = {node.output[0]: node for node in graph.node}
    needed, nodes, scales = {graph.output[0].name}, [], {}
    for node in reversed(graph.node):
        if node.output[0] not in needed:
            continue
        before = makers.get(node.input[0]) if node.op_type == "Mul" else None
        if before is not None and before.op_type == "DequantizeLinear":
            tokens, matrix, _ = makers[before.input[0]].input
            scales[matrix] = node.input[1]
            node = onnx.helper.make_node("MatMul", [makers[tokens].input[0], matrix], node.output)
        needed.update(node.input)
        nodes.append(node)
    return nodes[::-1], scales
