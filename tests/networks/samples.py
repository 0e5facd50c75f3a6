"""The inputs on which transformers' outputs were recorded."""

import json
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

RECORDED = Path(__file__).parent / "recorded"

PINNED = {
    "english": ("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"),
    "multilingual": (
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    ),
    "dinov2": ("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"),
}
TOKENIZERS = [
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
]
TEXT_FAMILIES = ["bert", "distilbert", "roberta", "xlm-roberta", "mpnet"]
PICTURE_FAMILIES = ["vit", "dinov2", "resnet", "resnet-basic"]
SIDES = [126, 224]
CLASS_NAMES = ["ant", "Bee", "the cow that jumped over the moon"]

TEXTS = [
    "My card has not arrived yet.",
    "Grüße aus Köln,\twie GEHT'S?",
    "今天天气很好 🙂",
    "",
    "the quick brown fox jumps over a lazy dog, and then naps. " * 60,
]


def pictures():
    """Waves of colour, in shapes whose middles fall on whole pixels at each size that is tried."""
    made = []
    for number, (width, height) in enumerate([(96, 96), (120, 60), (50, 100)]):
        y, x, channel = np.indices((height, width, 3))
        waves = x * (number + 2) + y * y // 40 + channel * (70 + x // 9)
        made.append(Image.fromarray(np.abs(waves % 510 - 255).astype(np.uint8)))
    return made


def changed(family, parent, files=()):
    """A copy of a tiny checkpoint. A dict is merged into its file, and None deletes one."""
    folder = Path(shutil.copytree(RECORDED / family, parent / family))
    for name, content in dict(files).items():
        path = folder / name
        path.parent.mkdir(exist_ok=True)
        if content is None:
            path.unlink()
            continue
        if isinstance(content, dict) and path.exists():
            content = json.loads(path.read_bytes()) | content
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return folder
