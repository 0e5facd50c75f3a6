"""A model's steps as the nodes of one ONNX graph, for exports and for answering single rows quickly."""
