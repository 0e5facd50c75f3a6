"""Find trained models that suit private data, then adapt them with a few labels."""

import os

import lazy_loader

from learnmart._moved import forward_old_names

# Both libraries read these once, on import, and report usage unless told not to.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

__version__ = "0.1.0"

# The public names are listed in __init__.pyi and imported on first use, which keeps start-up fast.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

forward_old_names()
