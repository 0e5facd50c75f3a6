"""scikit-learn's bundled digits, dealt out to an operator, some owners and a user who share no picture."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.datasets import load_digits


@dataclass(frozen=True)
class Digits:
    """Pictures of 8 by 8 pixels, and the digit in each."""

    pictures: np.ndarray
    labels: np.ndarray

    def take(self, positions: np.ndarray | slice) -> Self:
        return type(self)(self.pictures[positions], self.labels[positions])

    def only(self, digits: str) -> Self:
        """The pictures of some digits, written as in `"358"`."""
        return self.take(np.isin(self.labels, [int(digit) for digit in digits]))


def deal() -> tuple[Digits, Digits, Digits]:
    """The operator's, the owners' and the user's pictures."""
    bundled = load_digits()
    dark_on_light = 255 - np.round(bundled.images * 255 / 16).astype(np.uint8)
    shuffled = Digits(dark_on_light, bundled.target).take(
        np.random.default_rng(0).permutation(len(dark_on_light))
    )
    return shuffled.take(slice(600)), shuffled.take(slice(600, 1100)), shuffled.take(slice(1100, None))
