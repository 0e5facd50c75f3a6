"""Derive the image encoder's centre from synthetic pictures: `python -m benchmarks.encoder_centre`.

The output is src/learnmart/encoders/resnet_centre.txt. Replacing that file makes a new space.
"""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from safetensors.numpy import load_file

from learnmart.encoders import resnet
from learnmart.encoders.networks.hub import WEIGHTS, Repository
from learnmart.graphs.runtime import Session

CANVAS = 96
# Half of the synthetic mean is a trait of drawn shapes: taking it all out would add it to every photograph.
SHARE = 0.5


def texture(rng):
    grain = rng.choice([2, 3, 6, 16, 40])
    colour = rng.normal(120, 55) + rng.normal(0, 22, 3)
    values = colour + rng.normal(0, 30, (grain, grain, 1)) + rng.normal(0, 6, (grain, grain, 3))
    return Image.fromarray(values.clip(0, 255).astype(np.uint8)).resize((CANVAS, CANVAS))


def picture(rng):
    """A few textured shapes that overlap near the middle, as objects do."""
    canvas, blur = texture(rng), ImageFilter.GaussianBlur(rng.uniform(0, 1.5))
    for layer in range(rng.integers(2, 9)):
        mask = Image.new("L", canvas.size)
        middle, radius = rng.normal(CANVAS / 2, 16, 2), rng.uniform(3, 30, 2) / (1 + layer / 8)
        pen = ImageDraw.Draw(mask)
        (pen.ellipse if rng.random() < 0.6 else pen.rectangle)([*(middle - radius), *(middle + radius)], 255)
        canvas.paste(texture(rng), mask=mask.rotate(rng.choice([0, rng.uniform(0, 180)])).filter(blur))
    return canvas.resize([int(rng.choice([32, 64]))] * 2)


def derive_centre(count=2048):
    rng = np.random.default_rng(0)
    weights = load_file(Repository(resnet.REPOSITORY).path(WEIGHTS))
    session = Session(resnet.resnet_graph(weights, np.zeros(resnet.DIMENSIONS, np.float32)))
    batches = (resnet.PIXELS.apply([picture(rng) for _ in range(32)]) for _ in range(count // 32))
    return SHARE * np.concatenate([session.run([batch]) for batch in batches]).mean(axis=0)


if __name__ == "__main__":
    for line in derive_centre().reshape(-1, 16):
        print(*(f"{value:.4f}" for value in line))
