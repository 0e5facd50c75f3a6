"""Accuracy against labels: the default strategy, ACMR, the paper's baselines and outside ones."""
