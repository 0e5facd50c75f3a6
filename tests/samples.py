"""Small seeded data sets with a known structure."""

import numpy as np
import pandas as pd

TOPICS = {
    "books": "novel author chapter plot page story reader paperback ending prose",
    "kitchen": "blender knife oven kettle blade steel lid handle dishwasher pan",
    "travel": "hotel flight beach luggage airport ticket room tour breakfast pool",
}
OPINIONS = {
    "negative": "awful broken boring refund waste poor",
    "positive": "great lovely superb delightful recommend perfect",
}
COLOURS = {"red": (200, 40, 40), "green": (40, 180, 60), "blue": (40, 60, 200), "yellow": (220, 210, 50)}


def patients(site=0, rows=120, seed=0):
    """A table whose values depend on the site, and whose label depends on the pressure."""
    random = np.random.default_rng([site, seed])
    ill = random.random(rows) < 0.5
    return pd.DataFrame(
        {
            "age": random.normal(25 + 25 * site, 3, rows).round(),
            "pressure": random.normal(110 + 40 * ill, 6).round(1),
            "dose": random.normal(2 + 9 * site, 0.4, rows).round(2),
            "ward": random.choice([f"north {site}", f"south {site}"], rows),
            "label": np.where(ill, "ill", "well"),
        }
    )


def reviews(topic="books", rows=120, seed=0):
    """Reviews whose nouns give the topic, and whose adjectives give the label."""
    random = np.random.default_rng([list(TOPICS).index(topic), seed])
    labels = random.choice(list(OPINIONS), rows)
    texts = [
        " ".join([*random.choice(TOPICS[topic].split(), 8), *random.choice(OPINIONS[label].split(), 3)])
        for label in labels
    ]
    return pd.DataFrame({"text": texts, "label": labels})


def pictures(colours=("red", "green"), rows=60, seed=0):
    """Noisy pictures with a square of colour, each colour in a corner of its own, and their labels."""
    random = np.random.default_rng(seed)
    labels = np.resize(colours, rows)
    images = random.integers(0, 40, (rows, 16, 16, 3), dtype=np.uint8)
    for image, label in zip(images, labels, strict=True):
        top, left = (8 * half for half in divmod(list(COLOURS).index(label), 2))
        image[top : top + 8, left : left + 8] += np.array(COLOURS[label], dtype=np.uint8) // 10 * 9
    return images, labels
