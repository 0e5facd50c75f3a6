"""The builders of models, for plain frames and lists. In the product, `Market` makes the Dataset."""

from learnmart.conversion import convert
from learnmart.data.dataset import as_dataset
from learnmart.learn import training


def train_model(X, *arguments, **options):
    return training.train_model(as_dataset(X), *arguments, **options)


def convert_model(model, X, *arguments, **options):
    return convert.convert_model(model, as_dataset(X), *arguments, **options)
