"""`Pixels` in a graph, from pictures of any size.

ONNX's Resize differs from Pillow by enough to move a probability by several percent. So each axis is scaled
here by a matrix that is worked out from the picture's size, with Pillow's kernels and its rounding.
"""

import numpy as np
import PIL

from learnmart.encoders.pixels import MAX_ASPECT, Pixels
from learnmart.graphs.writer import Operand
from learnmart.models.steps.writer import ModelWriter

_WEIGHT_STEPS = 2.0**22
_GREY = np.array([19595, 38470, 7471]) / 2**16
_REACHES = {"box": 0.5, "bilinear": 1.0, "bicubic": 2.0}


def preprocessed(writer: ModelWriter, pixels: Pixels) -> str:
    """What `pixels.apply` gives, from the input `image`: bytes of shape [N, height, width, 3]."""
    add, pictures = writer.add, writer.take("image", np.uint8, ["height", "width", 3])
    values = writer.doubles(add("Transpose", pictures, perm=[0, 3, 1, 2]))
    if pixels.channels == "grey":
        values = _bytes(writer, add("ReduceSum", add("Mul", values, _GREY[:, None, None]), [1]))
    height, width = (writer.doubles(add("Squeeze", writer.side(pictures, axis))) for axis in (1, 2))
    shorter = add("Min", height, width)
    down, lost_height = _scaling(writer, height, shorter, pixels.height, pixels)
    across, lost_width = _scaling(writer, width, shorter, pixels.width, pixels)

    def narrowed(values: str) -> str:
        return _bytes(writer, add("MatMul", values, add("Transpose", across)))

    def lowered(values: str) -> str:
        return _bytes(writer, add("MatMul", down, values))

    # Pillow rounds after each axis, and since version 13 starts with a height that shrinks much more.
    least = (
        add("Max", add("Mul", lost_width, 2.0), 0.0) if int(PIL.__version__.split(".")[0]) >= 13 else np.inf
    )
    tall = writer.branch(lambda: narrowed(lowered(values)))
    wide = writer.branch(lambda: lowered(narrowed(values)))
    scaled = add("If", add("Greater", lost_height, least), then_branch=tall, else_branch=wide)
    values = add("Div", writer.cast(scaled, np.float32), np.float32(pixels.divide_by))
    if pixels.channels == "bgr":
        values = add("Gather", values, [2, 1, 0], axis=1)
    mean, std = (np.array(each, np.float32)[:, None, None] for each in (pixels.mean, pixels.std))
    values = add("Div", add("Sub", values, mean), std)
    return add("Transpose", values, perm=[0, 2, 3, 1]) if pixels.channels_last else values


def _scaling(writer: ModelWriter, side: str, shorter: str, wanted: int, pixels: Pixels) -> tuple[str, str]:
    """The weight of each of the `side` old pixels in each of the `wanted` new ones, and how many are lost."""
    add = writer.add
    if pixels.shorter_side is None:
        used, scaled = side, writer.constant(float(wanted))
    else:
        used = add("Min", side, add("Mul", shorter, float(MAX_ASPECT)))
        scaled = add("Floor", add("Div", add("Mul", used, float(pixels.shorter_side)), shorter))
    old = add("Sub", add("Range", 0.0, side, 1.0), _margin(writer, side, used))
    new = add("Add", np.arange(wanted, dtype=float)[:, None], _margin(writer, scaled, float(wanted)))
    step, lost = add("Div", used, scaled), add("Sub", used, scaled)
    if pixels.interpolation == "nearest":
        # Pillow adds the step up as it goes, and its rounding decides between two equally near pixels.
        whole_steps = add("Expand", step, add("Unsqueeze", writer.cast(scaled, np.int64), [0]))
        steps = add("Concat", add("Mul", step, [0.5]), whole_steps, axis=0)
        centres = add("Gather", add("CumSum", steps, 0), writer.cast(new, np.int64))
        return writer.doubles(add("Equal", old, add("Floor", centres))), lost
    centres, width = add("Mul", add("Add", new, 0.5), step), add("Max", step, 1.0)
    distances = add("Mul", add("Add", add("Sub", old, centres), 0.5), add("Div", 1.0, width))
    reach = add("Mul", width, _REACHES[pixels.interpolation])
    first = add("Max", _rounded(writer, add("Sub", centres, reach)), 0.0)
    end = add("Min", _rounded(writer, add("Add", centres, reach)), used)
    inside = add("And", add("GreaterOrEqual", old, first), add("Less", old, end))
    weights = add("Where", inside, _kernel(writer, distances, pixels.interpolation), 0.0)
    weights = add("Mul", add("Div", weights, add("ReduceSum", weights, [1])), _WEIGHT_STEPS)
    whole = add("Mul", add("Sign", weights), _rounded(writer, add("Abs", weights)))
    return add("Div", whole, _WEIGHT_STEPS), lost


def _kernel(writer: ModelWriter, distances: str, interpolation: str) -> str:
    add = writer.add
    if interpolation == "box":
        return writer.doubles(add("And", add("Greater", distances, -0.5), add("LessOrEqual", distances, 0.5)))
    x = add("Abs", distances)
    if interpolation == "bilinear":
        return add("Max", add("Sub", 1.0, x), 0.0)

    def cubic(a: float, b: float, c: float, d: float) -> str:
        return add("Add", add("Mul", add("Add", add("Mul", add("Add", add("Mul", a, x), b), x), c), x), d)

    # Keys' cubic convolution, with a = -0.5.
    far = add("Where", add("Less", x, 2.0), cubic(-0.5, 2.5, -4.0, 2.0), 0.0)
    return add("Where", add("Less", x, 1.0), cubic(1.5, -2.5, 0.0, 1.0), far)


def _margin(writer: ModelWriter, whole: Operand, kept: Operand) -> str:
    return writer.add("Round", writer.add("Mul", writer.add("Sub", whole, kept), 0.5))


def _rounded(writer: ModelWriter, values: str) -> str:
    return writer.add("Floor", writer.add("Add", values, 0.5))


def _bytes(writer: ModelWriter, values: str) -> str:
    return writer.add("Clip", _rounded(writer, values), 0.0, 255.0)
