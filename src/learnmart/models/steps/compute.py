"""Steps that work on the results of other steps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np

from learnmart.graphs.parts import Digest, unpack
from learnmart.models.steps.base import Batch, Parts, Runner, Step, Values, dense, require
from learnmart.models.steps.blocks import Block, DenseBlock, JoinedBlock

if TYPE_CHECKING:
    from learnmart.models.steps.writer import ModelWriter

MAX_DENSE_JOIN = 1024
MAX_DEVIATIONS = 6.0


class Scale(Step):
    """Standard scores, cut off at six and zero for a gap; then a flag for the gaps of some inputs."""

    op: Literal["scale"] = "scale"
    part: Digest

    def prepare(self, parts: Parts, sizes: Sequence[int]) -> Runner:
        tensors = parts[self.part].read(unpack)
        centre, gain, flagged = tensors["centre"], tensors["gain"], tensors["flagged"]
        require(centre.shape == gain.shape == flagged.shape == tuple(sizes), "its sizes differ")
        require(flagged.dtype == bool and self.size == len(centre) + flagged.sum(), "its sizes differ")

        def run(_: Batch, inputs: Sequence[Values]) -> Values:
            values = dense(inputs[0])
            scores = np.empty((len(values), self.size), np.float32)
            scaled = scores[:, : len(centre)]
            np.multiply(values - centre, gain, out=scaled, casting="same_kind")
            np.clip(scaled, -MAX_DEVIATIONS, MAX_DEVIATIONS, out=scaled)
            scaled[np.isnan(scaled)] = 0
            scores[:, len(centre) :] = np.isnan(values[:, flagged])
            return scores

        return run

    def write(self, writer: ModelWriter, inputs: Sequence[Block]) -> str:
        add, tensors, values = writer.add, writer.tensors(self.part), inputs[0].dense(writer)
        scores = add(
            "Mul", add("Sub", values, tensors["centre"].astype(float)), tensors["gain"].astype(float)
        )
        scores = add("Where", add("IsNaN", scores), 0.0, scores)
        scores = add("Clip", scores, -MAX_DEVIATIONS, MAX_DEVIATIONS)
        # The other form rounds to single precision, and a tree's threshold can tell the difference.
        rounded = writer.doubles(writer.cast(scores, np.float32))
        if not tensors["flagged"].any():
            return rounded
        gaps = add("Gather", add("IsNaN", values), np.flatnonzero(tensors["flagged"]), axis=1)
        return writer.side_by_side(rounded, writer.doubles(gaps))


class Join(Step):
    """Its inputs side by side."""

    op: Literal["join"] = "join"

    def prepare(self, parts: Parts, sizes: Sequence[int]) -> Runner:
        from scipy import sparse

        require(self.size == sum(sizes), "its sizes differ")

        def run(_: Batch, inputs: Sequence[Values]) -> Values:
            if self.size <= MAX_DENSE_JOIN or not any(map(sparse.issparse, inputs)):
                return np.hstack([dense(block) for block in inputs])
            return sparse.hstack([sparse.csr_array(block) for block in inputs], format="csr")

        return run

    def write(self, writer: ModelWriter, inputs: Sequence[Block]) -> Block:
        return JoinedBlock(tuple(inputs), self.size)


class Select(Step):
    """Some of its input's values, each times a gain. A sparse input stays sparse."""

    op: Literal["select"] = "select"
    part: Digest

    def prepare(self, parts: Parts, sizes: Sequence[int]) -> Runner:
        from scipy import sparse

        tensors = parts[self.part].read(unpack)
        places, gains = tensors["places"], tensors["gains"]
        require(len(sizes) == 1 and places.shape == gains.shape == (self.size,), "its sizes differ")
        require(places.dtype == np.int64 and 0 <= places.min() <= places.max() < sizes[0], "bad places")
        scaled = (gains != 1).any()

        def run(_: Batch, inputs: Sequence[Values]) -> Values:
            chosen = inputs[0][:, places]
            if not scaled:
                return chosen
            return (chosen * gains).tocsr() if sparse.issparse(chosen) else chosen * gains

        return run

    def write(self, writer: ModelWriter, inputs: Sequence[Block]) -> Block:
        tensors, (block,) = writer.tensors(self.part), inputs
        places, gains = tensors["places"], tensors["gains"].astype(float)
        if (np.diff(places) <= 0).any():
            distinct, places = np.unique(places, return_inverse=True)
            kept = block.select(writer, distinct, np.ones(len(distinct)))
            block = DenseBlock(kept.dense(writer), len(distinct))
        return block.select(writer, places, gains)


class Linear(Step):
    """`input @ weights + bias`, where the input may be sparse."""

    op: Literal["linear"] = "linear"
    part: Digest

    def prepare(self, parts: Parts, sizes: Sequence[int]) -> Runner:
        tensors = parts[self.part].read(unpack)
        weights, bias = tensors["weights"], tensors["bias"]
        require(
            len(sizes) == 1 and weights.shape == (sizes[0], self.size), "its weights have the wrong shape"
        )
        require(bias.shape == (self.size,), "its bias has the wrong shape")
        return lambda _, inputs: inputs[0] @ weights + bias

    def write(self, writer: ModelWriter, inputs: Sequence[Block]) -> str:
        tensors = writer.tensors(self.part)
        return writer.add("Sum", *inputs[0].times(writer, tensors["weights"]), tensors["bias"].astype(float))


class Probabilities(Step):
    """Scores as probabilities. A single score is that of the second of two classes.

    `softmax` takes logits, `sigmoid` takes one-against-the-rest logits, and `share` takes values
    that are probabilities already, or in proportion to them. `independent` takes a logit for each of
    several labels, and its results do not sum to one.
    """

    op: Literal["probabilities"] = "probabilities"
    link: Literal["softmax", "sigmoid", "share", "independent"]

    def prepare(self, parts: Parts, sizes: Sequence[int]) -> Runner:
        fewest = 1 if self.link == "independent" else 2
        require(len(sizes) == 1 and self.size == max(sizes[0], fewest), "its sizes differ")

        def run(_: Batch, inputs: Sequence[Values]) -> Values:
            # Classes go first, because NumPy is slow to reduce along a short last axis.
            scores = np.array(dense(inputs[0]).T, np.float64, order="C")
            if self.link == "softmax" and len(scores) > 1:
                scores = np.exp(scores - scores.max(axis=0))
            elif self.link != "share":
                scores = 1 / (1 + np.exp(np.minimum(-scores, 700)))
            if self.link == "independent":
                return scores.T
            return (np.vstack([1 - scores, scores]) if len(scores) == 1 else scores / scores.sum(axis=0)).T

        return run

    def write(self, writer: ModelWriter, inputs: Sequence[Block]) -> str:
        add, scores, single = writer.add, inputs[0].dense(writer), inputs[0].size == 1
        if self.link == "softmax" and not single:
            return add("Softmax", scores, axis=1)
        shares = scores if self.link == "share" else add("Sigmoid", scores)
        if self.link == "independent":
            return shares
        if single:
            return writer.side_by_side(add("Sub", 1.0, shares), shares)
        return add("Div", shares, add("ReduceSum", shares, [1]))


class Graph(Step):
    """An ONNX graph. Inputs go to its inputs in order, and its first output is the result."""

    op: Literal["graph"] = "graph"
    part: Digest

    def graphs(self) -> tuple[str, ...]:
        return (self.part,)

    def held(self, sizes: Sequence[int]) -> int:
        return self.size + sum(sizes)

    def prepare(self, parts: Parts, sizes: Sequence[int]) -> Runner:
        from learnmart.graphs.checks import check_graph
        from learnmart.graphs.runtime import session_of

        part = parts[self.part]
        require(part.read(check_graph) == len(sizes), "its graph takes another number of inputs")
        return lambda _, inputs: session_of(part).run([dense(values) for values in inputs], self.size)

    def write(self, writer: ModelWriter, inputs: Sequence[Block]) -> str:
        return writer.stored(self.part, [block.dense(writer) for block in inputs], self.size)
