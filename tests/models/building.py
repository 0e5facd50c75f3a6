"""The builders of models, for plain frames and lists. In the product, `Market` makes the Dataset."""

from learnmart.data.dataset import as_dataset
from learnmart.models.conversion import convert
from learnmart.models.training import train


def train_model(X, *arguments, **options):
    return train.train_model(as_dataset(X), *arguments, **options)


def convert_model(model, X, *arguments, **options):
    return convert.convert_model(model, as_dataset(X), *arguments, **options)
