"""`Pixels` in a graph, from pictures of any size.

ONNX's Resize differs from Pillow by enough to move a probability by several percent. So each axis is scaled
here by a matrix that is worked out from the picture's size, with Pillow's kernels and its rounding.
"""

import numpy as np
import PIL

from learnmart.encoders.pixels import MAX_ASPECT, Pixels
from learnmart.models.translation.writer import ModelWriter, Operand, ints

_WEIGHT_STEPS = np.float64(2**22)
_GREY = np.array([19595, 38470, 7471]) / 2**16
_ONE, _HALF, _ZERO = np.float64(1), np.float64(0.5), np.float64(0)


def preprocessed(writer: ModelWriter, pictures: str, pixels: Pixels) -> str:
    """What `pixels.apply` gives, from bytes of shape [N, height, width, 3]."""
    values = writer.cast(writer.add("Transpose", pictures, perm=[0, 3, 1, 2]), np.float64)
    if pixels.channels == "grey":
        values = _bytes(
            writer, writer.add("ReduceSum", writer.add("Mul", values, _GREY[:, None, None]), ints(1))
        )
    sides = [writer.cast(writer.add("Squeeze", writer.side(pictures, axis)), np.float64) for axis in (1, 2)]
    shorter = writer.add("Min", *sides)
    (down, lost_height), (across, lost_width) = (
        _scaling(writer, side, shorter, wanted, pixels)
        for side, wanted in zip(sides, (pixels.height, pixels.width), strict=True)
    )

    def narrowed(values: str) -> str:
        return _bytes(writer, writer.add("MatMul", values, writer.add("Transpose", across)))

    def lowered(values: str) -> str:
        return _bytes(writer, writer.add("MatMul", down, values))

    # Pillow rounds after each axis, and since version 13 starts with a height that shrinks much more.
    least = writer.add("Max", writer.add("Add", lost_width, lost_width), _ZERO)
    tall = writer.add(
        "Greater", lost_height, least if int(PIL.__version__.split(".")[0]) >= 13 else np.float64(np.inf)
    )
    scaled = writer.either(tall, lambda: narrowed(lowered(values)), lambda: lowered(narrowed(values)))
    values = writer.cast(scaled, np.float32)
    if pixels.channels == "bgr":
        values = writer.add("Gather", values, ints(2, 1, 0), axis=1)
    mean, std = (np.array(each, np.float32)[:, None, None] for each in (pixels.mean, pixels.std))
    values = writer.add(
        "Div", writer.add("Sub", writer.add("Div", values, np.float32(pixels.divide_by)), mean), std
    )
    return writer.add("Transpose", values, perm=[0, 2, 3, 1]) if pixels.channels_last else values


def _scaling(writer: ModelWriter, side: str, shorter: str, wanted: int, pixels: Pixels) -> tuple[str, str]:
    """The weight of each of the `side` old pixels in each of the `wanted` new ones, and how many are lost."""
    add = writer.add
    used = side
    scaled: Operand = np.float64(wanted)
    if pixels.shorter_side is not None:
        used = add("Min", side, add("Mul", shorter, np.float64(MAX_ASPECT)))
        scaled = add("Floor", add("Div", add("Mul", used, np.float64(pixels.shorter_side)), shorter))
    old = add("Sub", add("Range", _ZERO, side, _ONE), _margin(writer, side, used))
    new = add("Add", np.arange(wanted, dtype=float)[:, None], _margin(writer, scaled, np.float64(wanted)))
    step, lost = add("Div", used, scaled), add("Sub", used, scaled)
    if pixels.interpolation == "nearest":
        # Pillow adds the step up as it goes, and its rounding decides between two equally near pixels.
        steps = add(
            "Concat", add("Mul", step, np.array([0.5])), add("Expand", step, _list(writer, scaled)), axis=0
        )
        centres = add("Gather", add("CumSum", steps, np.int64(0)), writer.cast(new, np.int64))
        return writer.cast(add("Equal", old, add("Floor", centres)), np.float64), lost

    centres, width = add("Mul", add("Add", new, _HALF), step), add("Max", step, _ONE)
    distances = add("Mul", add("Add", add("Sub", old, centres), _HALF), add("Div", _ONE, width))
    reach = add("Mul", width, np.float64({"box": 0.5, "bilinear": 1, "bicubic": 2}[pixels.interpolation]))
    first = add("Max", add("Floor", add("Add", add("Sub", centres, reach), _HALF)), _ZERO)
    end = add("Min", add("Floor", add("Add", add("Add", centres, reach), _HALF)), used)
    inside = add("And", add("GreaterOrEqual", old, first), add("Less", old, end))
    weights = add("Where", inside, _kernel(writer, distances, pixels.interpolation), _ZERO)
    weights = add("Mul", add("Div", weights, add("ReduceSum", weights, ints(1))), _WEIGHT_STEPS)
    whole = add("Mul", add("Sign", weights), add("Floor", add("Add", add("Abs", weights), _HALF)))
    return add("Div", whole, _WEIGHT_STEPS), lost


def _kernel(writer: ModelWriter, distances: str, interpolation: str) -> str:
    add = writer.add
    if interpolation == "box":
        inside = add("And", add("Greater", distances, -_HALF), add("LessOrEqual", distances, _HALF))
        return writer.cast(inside, np.float64)
    x = add("Abs", distances)
    if interpolation == "bilinear":
        return add("Max", add("Sub", _ONE, x), _ZERO)

    def polynomial(*factors: float) -> str:
        total = writer.constant(np.float64(factors[0]))
        for factor in factors[1:]:
            total = add("Add", add("Mul", total, x), np.float64(factor))
        return total

    # Keys' cubic convolution, with a = -0.5.
    far = add("Where", add("Less", x, np.float64(2)), polynomial(-0.5, 2.5, -4, 2), _ZERO)
    return add("Where", add("Less", x, _ONE), polynomial(1.5, -2.5, 0, 1), far)


def _margin(writer: ModelWriter, whole: Operand, kept: Operand) -> str:
    return writer.add("Round", writer.add("Mul", writer.add("Sub", whole, kept), _HALF))


def _list(writer: ModelWriter, number: Operand) -> str:
    return writer.add("Unsqueeze", writer.cast(writer.add("Identity", number), np.int64), ints(0))


def _bytes(writer: ModelWriter, values: str) -> str:
    return writer.add("Clip", writer.add("Floor", writer.add("Add", values, _HALF)), _ZERO, np.float64(255))
