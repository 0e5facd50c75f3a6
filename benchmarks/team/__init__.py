"""Labelling month after month, the review list, and the speed of the file of answers."""
