"""Small seeded data sets, each with something to learn."""

import numpy as np
import pandas as pd
from PIL import Image

NUMBERS = ["age", "income", "level"]
CATEGORIES = ["city", "plan"]


def people(rows=300, seed=0, gaps=False):
    """A mixed table, and an amount that depends on every column."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows),
            "city": rng.choice(["Oslo", "Lima", "Pune", "Kobe", "Graz"], rows, p=[0.4, 0.3, 0.2, 0.07, 0.03]),
            "income": rng.lognormal(1, 0.5, rows).round(1),
            "plan": rng.choice(["basic", "Gold plus"], rows),
            "level": rng.integers(0, 4, rows),
        }
    )
    amount = frame.age / 20 + frame.income / 2 + 2 * (frame.city == "Lima") + (frame.plan == "basic")
    amount += frame.level % 2 + rng.normal(0, 0.2, rows)
    if gaps:
        for name in ("income", "city"):
            frame.loc[rng.random(rows) < 0.1, name] = np.nan
    return frame, amount.to_numpy()


def bands(amount, count=2):
    """The amounts as named classes of equal size."""
    return np.array(["low", "mid", "top"], object)[pd.qcut(amount, count, labels=False)]


def reviews(rows=150, seed=0):
    rng = np.random.default_rng(seed)
    moods = {
        "bad": ["awful", "Dull", "not good", "broken", "naïve"],
        "good": ["great", "LOVELY", "good", "café", "5"],
    }
    filler = ["the", "it", "was", "a", "book", "film", "and", "very", "I", "don't", "x_y", "2024"]
    labels = rng.choice(list(moods), rows).astype(object)
    texts = [
        " ".join(rng.permutation([*rng.choice(moods[mood], 3), *rng.choice(filler, 7)])) + "."
        for mood in labels
    ]
    return texts, labels


def pictures(rows=40, seed=0):
    """Noisy pictures of mixed sizes, whose label is their strongest colour."""
    rng = np.random.default_rng(seed)
    labels = np.array(["blue", "red"] * (rows // 2), object)
    tints = {"blue": (0, 0, 120), "red": (120, 0, 0)}
    arrays = [rng.integers(0, 130, (*rng.integers(12, 30, 2), 3)) + tints[label] for label in labels]
    return [Image.fromarray(array.astype(np.uint8)) for array in arrays], labels
