import numpy as np
import pytest

from learnmart.data.dataset import as_dataset
from learnmart.data.tasks import task_named
from learnmart.learn.teachers import open_teachers
from tests.teachers.stand_in import chat_server


@pytest.fixture
def consult():
    """Open one teacher and ask it about every row. Gives it, and each row's opinion by class, or None."""

    def ask(given, X, classes=(), task="classification", positive=None, descriptions=None, calls=None):
        data, task = as_dataset(X), task_named(task, classes).choosing(positive=positive)
        (teacher,) = open_teachers([given], data, task, descriptions or {}, calls=calls)
        positions = np.arange(len(data))[: teacher.cost]
        teacher.expect(len(positions))
        scores = teacher.opinions(positions)
        return teacher, [None if np.isnan(row).any() else _opinion(teacher.classes, row) for row in scores]

    return ask


def _opinion(classes, row):
    if not classes:
        return row.item()
    return {label: round(share, 3) for label, share in zip(classes, row.tolist(), strict=True) if share}


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A stand-in for a language model's server, and an empty cache."""
    monkeypatch.setenv("LEARNMART_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("LEARNMART_TEACHER_KEY", raising=False)
    with chat_server() as running:
        yield running
