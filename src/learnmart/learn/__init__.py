"""Priors, learners, the questions to ask and the estimate. It knows no file of answers."""
