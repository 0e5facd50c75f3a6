"""Serves models over the Open Inference Protocol. It keeps and logs no row."""
