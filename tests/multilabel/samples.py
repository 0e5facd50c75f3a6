import numpy as np
import pandas as pd

NAMES = ["refund", "billing", "delivery"]  # not sorted, on purpose
WORDS = {
    "refund": "refund money back",
    "billing": "billing invoice charge",
    "delivery": "delivery parcel late",
}
FILLER = "hello please today order account team thanks again week help".split()  # noqa: SIM905


def tickets(rows=200, seed=0):
    """Texts, and for each the sorted list of its topics. Refunds are rare, and some have no topic."""
    random = np.random.default_rng(seed)
    flags = random.random((rows, 3)) < [0.12, 0.4, 0.4]
    labels = [sorted(np.array(NAMES)[each].tolist()) for each in flags]
    words = [[*random.choice(FILLER, 5), *(WORDS[name] for name in each)] for each in labels]
    return [" ".join(each) for each in words], labels


def readings(rows=200, seed=0):
    """A table, and the labels that follow from its columns."""
    frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, 3)), columns=["x", "y", "z"])
    return frame, [sorted(np.array(NAMES)[each].tolist()) for each in frame.to_numpy() > [0.9, 0.2, 0.2]]


def flags(labels, names=("billing", "delivery", "refund")):
    return np.array([[name in each for name in names] for each in labels], int)
