import pytest

from learnmart.data.reading import ReadOptions, read_file
from learnmart.data.sources import base, parquet


@pytest.fixture
def read(tmp_path):
    """Write text or bytes to a file, and read it with these options."""

    def write_and_read(content, name="rows.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_file(path, ReadOptions(**options))

    return write_and_read


@pytest.fixture
def small_batches(monkeypatch):
    """Make a few dozen rows enough for several pieces."""
    monkeypatch.setattr(base, "BATCH_ROWS", 7)
    monkeypatch.setattr(parquet, "BATCH_ROWS", 7)
