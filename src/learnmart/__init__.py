"""Find trained models that suit private data, then adapt them with a few labels."""

import lazy_loader

from learnmart.telemetry import turn_off_telemetry

turn_off_telemetry()

__version__ = "0.1.0"

# The public names are listed in __init__.pyi and imported on first use, which keeps start-up fast.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
