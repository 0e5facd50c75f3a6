from tests.evaluation.samples import FUTURE, payments  # noqa: F401
