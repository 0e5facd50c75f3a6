import numpy as np
import pytest
from sklearn.datasets import load_digits

from learnmart.data.dataset import as_dataset
from learnmart.encoders.pictures import pixel_encoder


@pytest.fixture(scope="session")
def digits():
    """Shuffled pictures of digits, their features and their labels."""
    bundle = load_digits()
    order = np.random.default_rng(0).permutation(len(bundle.target))
    pictures = as_dataset((bundle.images[order] * 15).astype(np.uint8))
    return pictures, pixel_encoder().encode(pictures), bundle.target[order]


@pytest.fixture(scope="session")
def generator(digits):
    """Trained on digits 0 to 6 among the first 1,000 pictures."""
    pytest.importorskip("torch")
    from learnmart.search.specnet.training import train_generator

    pictures, _, labels = digits
    rows = np.flatnonzero(labels[:1000] < 7)
    return train_generator(pictures.take(rows), labels[rows], encoder=pixel_encoder(), steps=100)


@pytest.fixture(scope="session")
def vector_of(digits, generator):
    """The exact vector of the pictures at some positions."""
    features = digits[1]
    return lambda rows: generator.vector(generator.traits(features[rows]), features[rows])


@pytest.fixture(scope="session")
def fresh_rows(digits):
    """Positions of pictures that the generator never met: `{digit: count}`, from either end."""
    labels = digits[2]

    def choose(counts, step=1):
        unmet = np.arange(1000, len(labels))[::step]
        return np.concatenate([unmet[labels[unmet] == digit][:count] for digit, count in counts.items()])

    return choose
