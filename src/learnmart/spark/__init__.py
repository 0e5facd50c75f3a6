"""Predicting, specifying and drawing a pool on Apache Spark, for data that outgrows a machine."""

from typing import Any

import lazy_loader

from learnmart.errors import require_extra

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name in __all__:
        require_extra("pyspark", "spark", "Working on Spark")
    return _load(name)
