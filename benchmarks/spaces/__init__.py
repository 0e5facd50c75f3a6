"""Search, `fits`, privacy and speed in the spaces of the pretrained encoders."""
