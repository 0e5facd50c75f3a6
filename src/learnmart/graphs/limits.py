"""The limits on a running model, and the settings that move them."""

import os

from learnmart.errors import LimitError, UsageError


def seconds() -> int:
    """How long a model may work on one batch of rows."""
    return setting("LEARNMART_MODEL_SECONDS", 120)


def mebibytes() -> int:
    """How much memory the tensors of all running graphs may take together."""
    return setting("LEARNMART_MODEL_MEBIBYTES", 2048)


def too_slow() -> LimitError:
    return LimitError(
        f"The model ran for over {seconds()} s on one batch. Use another, or raise LEARNMART_MODEL_SECONDS."
    )


def setting(name: str, default: int) -> int:
    value = os.environ.get(name) or str(default)
    if not value.isdecimal():
        raise UsageError(f"{name} is {value!r}. Set it to a whole number.")
    return int(value)
