"""How well a model does on labelled rows, and the thresholds and margins that such rows can set."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submod_attrs={"scoring": ["evaluate_model"]})
