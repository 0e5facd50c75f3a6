"""The benchmarks' environment variables. Light to import."""

import os


def use_light_encoders() -> None:
    """Read text as words and pictures with ResNet-18, here and in child processes."""
    os.environ["LEARNMART_ENCODER"] = "words,resnet18"
