import pytest

from learnmart import Market
from tests.churn import customers


@pytest.fixture(scope="session")
def churn_market(tmp_path_factory):
    with Market(tmp_path_factory.mktemp("churn")) as market:
        market.publish("acme/churn", *customers(), license="MIT", exact=True)
        yield market


@pytest.fixture(scope="session")
def churn(churn_market):
    return churn_market.load("acme/churn")
