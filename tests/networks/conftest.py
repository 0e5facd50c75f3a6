import pytest
from huggingface_hub import constants

from tests.networks.hub_server import serving
from tests.networks.samples import changed


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A Hub of our own that holds a tiny text classifier, and an empty cache."""
    files = {"pytorch_model.bin": b"pickle", "modeling.py": b"code", "README.md": b"---\nlicense: mit\n---\n"}
    folder = changed("mpnet", tmp_path / "served", files)
    with serving(folder) as server:
        # The client reads its variables once, on import.
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "downloads"))
        server.folder = folder
        yield server
