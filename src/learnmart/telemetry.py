"""Turns off the usage reports of onnxruntime and Hugging Face, whichever was imported first."""

import os
import sys
import warnings

from learnmart.errors import LearnmartWarning


def turn_off_telemetry() -> None:
    was_off = os.environ.get("ORT_DISABLE_TELEMETRY") == "1"
    # Both libraries read these once, on import. Child processes inherit them.
    os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    if hub := sys.modules.get("huggingface_hub.constants"):
        vars(hub)["HF_HUB_DISABLE_TELEMETRY"] = True
    if (runtime := sys.modules.get("onnxruntime")) and not was_off:
        runtime.disable_telemetry_events()
        warnings.warn(
            "onnxruntime was imported before learnmart, and may have reported its start to Microsoft. Its "
            "reports of use are now off. To stop all, import learnmart first or set ORT_DISABLE_TELEMETRY=1.",
            LearnmartWarning,
            stacklevel=3,
        )
