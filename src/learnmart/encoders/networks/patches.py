"""Pictures as tokens: one for each square patch (Dosovitskiy et al., 2021)."""

from math import isqrt

import numpy as np

from learnmart.encoders.networks.layers import Layers
from learnmart.encoders.pixels import Pixels

PIXELS = "pixels"
# The parameter of Keys' cubic that torch uses, and DINOv2 was therefore trained with.
CUBIC = -0.75


def patch_tokens(
    layers: Layers, pixels: Pixels, projection: str, positions: np.ndarray
) -> tuple[str, np.ndarray]:
    """A token for each patch, and the square grid of `positions`, stretched to give one for each."""
    weights, add, patch = layers.weights, layers.graph.add, int(layers.weights.config["patch_size"])
    height, width = pixels.height, pixels.width
    weights.refuse_if(
        height % patch or width % patch, f"has patches that do not fill {width} by {height} pixels"
    )
    grid = positions.reshape(isqrt(len(positions)), -1, layers.width).astype(np.float64)
    grid = _resample(_resample(grid, height // patch).swapaxes(0, 1), width // patch).swapaxes(0, 1)
    positions = grid.reshape(-1, layers.width).astype(np.float32)
    x = add(
        "Conv", PIXELS, weights[f"{projection}.weight"], weights[f"{projection}.bias"], strides=[patch] * 2
    )
    return add("Transpose", add("Reshape", x, [0, layers.width, len(positions)]), perm=[0, 2, 1]), positions


def _resample(grid: np.ndarray, size: int) -> np.ndarray:
    """Bicubic interpolation along the first axis, as torch's with `align_corners=False`."""
    places = (np.arange(size) + 0.5) * (len(grid) / size) - 0.5
    result = np.zeros((size, *grid.shape[1:]))
    for step in (-1, 0, 1, 2):
        neighbours = np.floor(places) + step
        far = np.abs(places - neighbours)
        inner = ((CUBIC + 2) * far - (CUBIC + 3)) * far * far + 1
        outer = ((CUBIC * far - 5 * CUBIC) * far + 8 * CUBIC) * far - 4 * CUBIC
        values = grid[neighbours.astype(int).clip(0, len(grid) - 1)]
        result += np.where(far <= 1, inner, outer)[:, None, None] * values
    return result
