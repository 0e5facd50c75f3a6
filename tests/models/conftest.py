import os

import numpy as np
import pytest

from learnmart.encoders.pictures import pixel_encoder
from learnmart.encoders.resnet import resnet_encoder
from learnmart.errors import UnavailableError
from tests.models.building import train_model
from tests.models.samples import bands, people, pictures, reviews


@pytest.fixture(autouse=True)
def seeded():
    """An estimator with no `random_state` draws from NumPy's global generator."""
    np.random.seed(0)


@pytest.fixture(scope="session")
def table_model():
    frame, amount = people(gaps=True)
    return train_model(frame, bands(amount))


@pytest.fixture(scope="session")
def regression_model():
    return train_model(*people())


@pytest.fixture(scope="session")
def text_model():
    return train_model(*reviews())


@pytest.fixture(scope="session")
def image_model():
    return train_model(*pictures(), encoder=pixel_encoder())


@pytest.fixture(scope="session")
def resnet():
    try:
        return resnet_encoder()
    except UnavailableError:
        if os.environ.get("CI"):
            raise
        pytest.skip("ResNet-18 cannot be downloaded")
