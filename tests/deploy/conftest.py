import os

import pytest

import learnmart
from tests.models.building import train_model
from tests.models.conftest import image_model, regression_model, table_model, text_model  # noqa: F401
from tests.models.samples import bands, people

# MLflow reports usage unless told not to.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"


@pytest.fixture(scope="session")
def adapted(table_model):  # noqa: F811
    """A model adapted from two, of which one is fitted to other rows."""
    frame, amount = people(seed=1, gaps=True)
    sources = [
        table_model.replace(ref="acme/people@1", license="MIT"),
        train_model(frame[:150], bands(amount)[:150]).replace(ref="acme/others@2", license="CC-BY-4.0"),
    ]
    reuse = learnmart.ActiveReuse(frame, sources, classes=["low", "mid"])
    reuse.tell(dict(enumerate(bands(amount)[:40])))
    return reuse.model()
