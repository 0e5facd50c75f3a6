"""Find trained models that suit private data, then adapt them with a few labels."""

import os

from learnmart.errors import LearnmartError, LearnmartWarning

# Both libraries read these once, on import, and report usage unless told not to.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

__version__ = "0.1.0"
__all__ = ["LearnmartError", "LearnmartWarning"]
