from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from learnmart.data.dataset import as_dataset
from tests.models.building import train_model

GOOD = ["great", "lovely", "superb", "sturdy", "works"]
BAD = ["awful", "broken", "refund", "flimsy", "waste"]
FILLER = [f"word{number}" for number in range(60)]


def _reviews(rows, seed):
    rng = np.random.default_rng(seed)
    labels = rng.choice(["negative", "positive"], rows).tolist()
    texts = [
        " ".join([*rng.choice(GOOD if label == "positive" else BAD, 2), *rng.choice(FILLER + GOOD + BAD, 8)])
        for label in labels
    ]
    return texts, labels


def _patients(rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"age": rng.normal(50, 10, rows), "dose": rng.normal(size=rows), "ward": rng.choice(["a", "b"], rows)}
    )
    return frame, (frame["age"] / 10 + 2 * frame["dose"] + (frame["ward"] == "a")).to_numpy()


@pytest.fixture(scope="session")
def reviews():
    """A pool of short reviews, and a model that was trained on other ones."""
    texts, labels = _reviews(200, 0)
    other_texts, other_labels = _reviews(100, 1)
    model = train_model(as_dataset(other_texts), np.array(other_labels), task="classification")
    return SimpleNamespace(X=texts, y=labels, model=model.replace(ref="acme/reviews@1", license="MIT"))


@pytest.fixture(scope="session")
def patients():
    """A table with a value to predict, and a model whose values are all 3 too high."""
    frame, values = _patients(200, 0)
    other_frame, other_values = _patients(100, 1)
    model = train_model(as_dataset(other_frame), other_values + 3, task="regression")
    return SimpleNamespace(X=frame, y=values, model=model)


@pytest.fixture
def answer():
    """Answer `count` questions truthfully, one at a time, and return their rows."""

    def answer_questions(reuse, truth, count):
        rows = []
        for _ in range(count):
            rows += reuse.ask(1)
            reuse.tell({rows[-1]: truth[rows[-1]]})
        return rows

    return answer_questions
