"""Builds, checks and runs ONNX graphs."""
