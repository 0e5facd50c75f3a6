"""Builds the ONNX graphs of pretrained networks from Hugging Face repositories, without torch."""
