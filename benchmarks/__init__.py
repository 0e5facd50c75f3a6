"""The papers' experiments, baselines and timings. Run each with `python -m benchmarks.NAME DATA_FOLDER`."""

import learnmart  # noqa: F401  (turns onnxruntime's telemetry off before anything imports it)
