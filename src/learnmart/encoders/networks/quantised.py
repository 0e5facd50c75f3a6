"""Matrix products in eight bits, with standard operators only.

Each token has a scale of its own, as in Dettmers et al. (2022), so no row of a batch affects another.
"""

from typing import NamedTuple

import numpy as np

from learnmart.graphs.writer import GraphWriter

LEVELS = np.float32(127)
ZERO = np.uint8(128)
# So many columns fit the processor's cache, which halves the time to build a network.
COLUMNS_AT_ONCE = 64
_TINY = np.float32(1e-20)


class Tokens(NamedTuple):
    """The names of a matrix of bytes with a row for each token, its rows' scales, and the shape they had."""

    values: str
    scales: str
    shape: str


def quantised_tokens(graph: GraphWriter, x: str) -> Tokens:
    add = graph.add
    rows = add("Flatten", x, axis=-1)
    largest = add("ReduceMax", add("Abs", rows), [1], keepdims=0)
    scales = add("Div", add("Max", largest, _TINY), LEVELS)
    values = add("QuantizeLinear", rows, scales, add("Expand", ZERO, add("Shape", scales)), axis=0)
    return Tokens(values, scales, add("Concat", add("Shape", x, end=-1), [-1], axis=0))


def quantised_weights(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrix in whole numbers, and the scale of each column."""
    weights, scales = np.empty(matrix.shape, np.int8), np.empty(matrix.shape[1], np.float32)
    for start in range(0, len(scales), COLUMNS_AT_ONCE):
        columns = slice(start, start + COLUMNS_AT_ONCE)
        block = matrix[:, columns]
        # Without VNNI, x86 adds each two neighbouring products in 16 bits, so two weights must fit in eight.
        pairs = block[:-1:2] + block[1::2]
        largest = np.maximum(np.abs(block).max(axis=0), np.abs(pairs).max(axis=0))
        scales[columns] = np.maximum(largest, _TINY) / LEVELS
        weights[:, columns] = np.rint(block / scales[columns]).astype(np.int8)
    return weights, scales


def product(graph: GraphWriter, tokens: Tokens, matrix: np.ndarray) -> str:
    """About `x @ matrix`, for the `x` that the tokens were made of."""
    weights, scales = quantised_weights(matrix)
    whole = graph.add("MatMulInteger", tokens.values, weights, ZERO)
    # onnxruntime would fuse a Cast and one Mul by both scales into a kernel that misreads those of the rows.
    rows = graph.add("DequantizeLinear", whole, tokens.scales, axis=0)
    return graph.add("Reshape", graph.add("Mul", rows, scales), tokens.shape)
