import importlib.util
import json
import sys
import types
import zipfile

import pytest
from sklearn.datasets import load_wine

LAYOUT = """\
model: {class_name: Wine, kwargs: {}}
stat_specifications:
  - module_path: learnware.specification
    class_name: RKMETableSpecification
    file_name: stat.json
"""


@pytest.fixture(scope="session")
def wine():
    X, y = load_wine(return_X_y=True, as_frame=True)
    return (X - X.mean()) / X.std(), y


@pytest.fixture
def table_file():
    """The package's table specification of some rows, unreduced."""

    def build(rows, gamma=0.1):
        weights = [1 / len(rows)] * len(rows)
        fields = {"z": rows.tolist(), "beta": weights, "gamma": gamma, "num_points": 20 * len(rows)}
        return json.dumps(fields | {"type": "RKMETableSpecification"})

    return build


@pytest.fixture
def learnware_zip(tmp_path, wine, table_file):
    """Write a learnware of the wines; an entry given as None is left out."""

    def write(name="wine.zip", folder="", compression=zipfile.ZIP_DEFLATED, **changes):
        description = {
            "Task": {"Type": "Class", "Values": ["Classification"]},
            "License": {"Type": "Class", "Values": ["MIT"]},
            "Scenario": {"Type": "Tag", "Values": ["Agriculture", "Others"]},
            "Name": {"Type": "String", "Values": "Wine"},
            "Description": {"Type": "String", "Values": "Which grape?"},
            "Input": {"Dimension": 13, "Description": dict(enumerate(wine[0].columns))},
            "Output": {"Dimension": 3, "Description": {"0": "Barolo"}},
        }
        entries = {
            "layout": ("learnware.yaml", LAYOUT),
            "python": ("__init__.py", f"open({str(tmp_path / 'ran')!r}, 'w')"),
            "table": ("stat.json", table_file(wine[0].to_numpy())),
            "semantic": ("semantic_specification.json", json.dumps(description)),
        }
        with zipfile.ZipFile(tmp_path / name, "w", compression) as archive:
            for key, (entry, content) in entries.items():
                if (content := changes.get(key, content)) is not None:
                    archive.writestr(folder + entry, content)
        return tmp_path / name

    return write


@pytest.fixture
def open_exported(tmp_path, monkeypatch):
    """Load an exported zip's model as the package does, with a stand-in for its base class."""

    class BaseModel:
        def __init__(self, input_shape, output_shape):
            self.input_shape, self.output_shape = input_shape, output_shape

    def load(path):
        with zipfile.ZipFile(path) as archive:
            archive.extractall(tmp_path / "unpacked")
        found = importlib.util.spec_from_file_location("unpacked", tmp_path / "unpacked" / "__init__.py")
        with monkeypatch.context() as patch:
            patch.setitem(sys.modules, "learnware.model", types.SimpleNamespace(BaseModel=BaseModel))
            patch.setitem(sys.modules, "learnmart", None)
            patch.setitem(sys.modules, "unpacked", module := importlib.util.module_from_spec(found))
            found.loader.exec_module(module)
            del sys.modules["unpacked.runner"]
        return module.ExportedModel()

    return load
