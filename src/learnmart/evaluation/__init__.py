"""How well a model does on labelled rows, and the thresholds and margins that such rows can set."""

from learnmart.evaluation.records import ClassificationScores, ClassScores, RegressionScores
from learnmart.evaluation.scoring import evaluate, evaluate_model

__all__ = ["ClassScores", "ClassificationScores", "RegressionScores", "evaluate", "evaluate_model"]
