import os
from fnmatch import fnmatchcase
from unittest import mock

# The suite runs in several processes, and thread pools in each would only fight for the cores.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "LEARNMART_THREADS"):
    os.environ.setdefault(variable, "1")

import pytest  # noqa: E402
from click.testing import CliRunner  # noqa: E402
from hypothesis import HealthCheck, settings  # noqa: E402

from learnmart.cli.main import cli  # noqa: E402
from learnmart.encoders import registry  # noqa: E402

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=HealthCheck,
)
settings.load_profile("seeded")

# Marked slow, beside the single tests that carry the mark themselves. Each is the start of a test's id.
SLOW = (
    "tests/browser/",
    "tests/server/test_api_",  # each upload starts a process
    "tests/cli/test_start_up.py",
    "tests/docs/test_manual.py::test_examples_run",
    "tests/market/test_crashes.py",
    "tests/market/test_search_index.py",
    "tests/models/test_catalogue.py",
    "tests/models/test_torch.py",
    "*/specnet/test_calibration.py",
    "*/specnet/test_training.py",
    "tests/market/*postgres",
    "tests/market/*http",
)


def pytest_itemcollected(item):
    if any(fnmatchcase(item.nodeid, f"{start}*") for start in SLOW):
        item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def _private_folders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LEARNMART_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("LEARNMART_MARKET", str(tmp_path_factory.mktemp("default") / "market"))
        # Tests of the pretrained encoders ask for them; the others need no download and little time.
        patch.setenv("LEARNMART_ENCODER", "words,resnet18")
        patch.setenv("LEARNMART_SECRET", "the noise in the tests is always the same")
        patch.delenv("LEARNMART_TOKEN", raising=False)
        yield


@pytest.fixture(autouse=True)
def _own_encoders():
    """An encoder that a test or one of the manual's examples registers is gone for the next."""
    with mock.patch.dict(registry.ENCODERS):
        yield


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command in this process, in an empty folder whose `market` is the default market."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LEARNMART_MARKET", str(tmp_path / "market"))

    def invoke(*arguments, input=None):
        return CliRunner().invoke(cli, [str(each) for each in arguments], input=input, catch_exceptions=False)

    return invoke
