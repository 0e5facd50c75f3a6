"""The ONNX operators of our own networks, in torch. Each takes a node's inputs and its attributes."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import torch
from onnx import TensorProto
from torch import Tensor
from torch.nn import functional


def _reducing(reduce: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, axes, keepdims=1: reduce(x, dim=axes.tolist(), keepdim=bool(keepdims))


def _reshape(x: Tensor, shape: Tensor) -> Tensor:
    return x.reshape([side or x.shape[axis] for axis, side in enumerate(shape.tolist())])


def _pad(x: Tensor, pads: Tensor) -> Tensor:
    # ONNX lists all the starts and then all the ends, and torch pairs them from the last axis on.
    return functional.pad(x, pads.reshape(2, -1).T.flip(0).flatten().tolist())


def _convolve(x: Tensor, kernel: Tensor, bias: Tensor, strides: Any, pads: Sequence[int] = (0, 0)) -> Tensor:
    return functional.conv2d(x, kernel, bias, strides, pads[:2])


def _normalise(x: Tensor, gain: Tensor, shift: Tensor, axis: int, epsilon: float) -> Tensor:
    return functional.layer_norm(x, x.shape[axis:], gain, shift, epsilon)


OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Add": torch.add,
    "Cast": lambda x, to: x.to({TensorProto.FLOAT: torch.float32}[to]),
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _convolve,
    "Div": torch.div,
    "Erf": torch.erf,
    "Flatten": lambda x, axis=1: x.reshape(prod(x.shape[:axis]), -1),
    "Gather": lambda x, places, axis=0: x[(*[slice(None)] * axis, places)],
    "GlobalAveragePool": lambda x: x.mean((2, 3), keepdim=True),
    "LayerNormalization": _normalise,
    "MatMul": torch.matmul,
    "Max": torch.maximum,
    "MaxPool": lambda x, kernel_shape, strides, pads: functional.max_pool2d(
        x, kernel_shape, strides, pads[:2]
    ),
    "Mul": torch.mul,
    "Pad": _pad,
    "Pow": torch.pow,
    "Range": lambda start, end, step: torch.arange(int(start), int(end), int(step), device=end.device),
    "ReduceL2": _reducing(torch.linalg.vector_norm),
    "ReduceMax": _reducing(torch.amax),
    "ReduceMean": _reducing(torch.mean),
    "ReduceSum": _reducing(torch.sum),
    "Relu": torch.relu,
    "Reshape": _reshape,
    "Shape": lambda x, end=None: torch.tensor(x.shape[:end], device=x.device),
    "Softmax": lambda x, axis: x.softmax(axis),
    "Sub": torch.sub,
    "Tanh": torch.tanh,
    "Transpose": lambda x, perm: x.permute(perm),
    "Unsqueeze": lambda x, axes: x.unsqueeze(int(axes)),
}
