"""How much an earlier month's model, or its labelled rows, still count.

The function that labelled those rows and today's are two draws of one process, with a correlation that the
new labels choose. At one the rows count in full, and at zero not at all.
"""

import numpy as np
from scipy.special import softmax

from learnmart.learn.evidence import class_evidence, value_evidence
from learnmart.learn.solvers import Kernel

CORRELATIONS = {1.0: 0.3, 0.9: 0.3, 0.7: 0.2, 0.4: 0.1, 0.0: 0.1}
"""With their odds, chosen on the tuning streams of benchmarks/team."""
SOFTENING, SOFT_ODDS = 0.3, 0.75
"""On rows that have drifted, a model's logits are likely to need this factor."""


def softened(mixes: np.ndarray, log_odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each hypothesis, and then each as a much less sure one."""
    odds = np.log([1 - SOFT_ODDS, SOFT_ODDS])
    return np.vstack([mixes, SOFTENING * mixes]), (odds[:, None] + log_odds).ravel()


def correlation(
    kernel: np.ndarray, prior: np.ndarray, answers: np.ndarray, old: np.ndarray, noise: np.ndarray
) -> float:
    """Its posterior mean. The `old` rows come first, so the evidence differs only over the new ones."""
    across = old[:, None] != old
    kernels = np.stack([kernel * np.where(across, each, 1) for each in CORRELATIONS])
    if answers.dtype.kind == "i":
        evidence = class_evidence(prior[None], kernels.astype(np.float32), answers)
    else:
        evidence = value_evidence(prior[None], kernels, answers, noise)
    return float(softmax(np.log(list(CORRELATIONS.values())) + evidence[:, 0]) @ list(CORRELATIONS))


def loosened(kernel: Kernel, hold: np.ndarray) -> Kernel:
    """`kernel` between rows that each have this correlation, (rows, 1), with today's function."""
    own = np.sqrt(1 - hold**2)
    return lambda dual: hold * kernel(hold * dual) + own * kernel(own * dual)
