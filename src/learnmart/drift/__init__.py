"""Whether new rows still resemble those that a model learnt from."""
