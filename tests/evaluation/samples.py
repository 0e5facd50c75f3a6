import numpy as np
import pandas as pd
from scipy.special import expit


def payments(rows, seed):
    """About one in nine is fraud."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["size", "hour"])
    return X, np.where(rng.random(rows) < expit(2.5 * X["size"] - 3.8), "fraud", "ok")


FUTURE = payments(20_000, 99)
