"""The data-only steps that models are made of. Importing them is cheap."""
