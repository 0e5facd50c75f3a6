import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

# onnxruntime always starts with its reports off, so that the test itself sends nothing.
SCRIPT = """
import os, warnings
import onnxruntime
from huggingface_hub import constants
{before}
calls, disable = [], onnxruntime.disable_telemetry_events
onnxruntime.disable_telemetry_events = lambda: calls.append(disable())
assert not constants.HF_HUB_DISABLE_TELEMETRY
with warnings.catch_warnings(record=True) as said:
    import learnmart
assert constants.HF_HUB_DISABLE_TELEMETRY and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
print(len(calls), [str(each.message)[:41] for each in said])
"""


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        ("del os.environ['ORT_DISABLE_TELEMETRY']", "1 ['onnxruntime was imported before learnmart']"),
        ("", "0 []"),
    ],
)
def test_libraries_that_were_imported_first_are_silenced_too(before, expected):
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "0"}
    for name in ("DISABLE_TELEMETRY", "DO_NOT_TRACK"):
        environment.pop(name, None)
    command = [sys.executable, "-c", SCRIPT.format(before=before)]
    assert subprocess.check_output(command, env=environment, text=True).strip() == expected
