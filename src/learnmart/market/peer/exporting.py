"""Write a table model as a zip that the `learnware` package accepts and predicts with."""

import tempfile
import zipfile
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from learnmart.data.dataset import Table
from learnmart.errors import ModelError, PrivacyError, UsageError
from learnmart.market.peer.archive import LAYOUT_FILE, SEMANTICS_FILE
from learnmart.market.peer.codes import CodedModel
from learnmart.market.peer.runner import Runner
from learnmart.market.peer.semantics import format_semantics
from learnmart.market.protocol import Card
from learnmart.models.model import Model, dataset_for
from learnmart.specs.peer_files import TABLE_TYPE, format_peer_table
from learnmart.specs.rkme.embedding import Rkme, raw_space
from learnmart.specs.rkme.fitting import fit_rkme
from learnmart.specs.specification import Specification
from learnmart.storage import PathLike, replacing

# The package's defaults. Its market compares specifications properly only when they share a gamma.
GAMMA, POINTS = 0.1, 100

_CHECKED_ROWS = 2_000
_TABLE_FILE = "stat.json"
_LAYOUT = {
    "model": {"class_name": "ExportedModel", "kwargs": {}},
    "stat_specifications": [
        {
            "module_path": "learnware.specification",
            "class_name": TABLE_TYPE,
            "file_name": _TABLE_FILE,
            "kwargs": {},
        }
    ],
}
_WRAPPER = """\
from pathlib import Path

from learnware.model import BaseModel

from .runner import Runner


class ExportedModel(BaseModel):
    def __init__(self):
        self._runner = Runner(Path(__file__).parent)
        super().__init__(input_shape=(self._runner.width,), output_shape=(self._runner.outputs,))

    def predict(self, X):
        return self._runner.predict(X)
"""


def export_learnware(
    model: Model,
    path: PathLike,
    X: Any = None,
    *,
    card: Card | None = None,
    gamma: float | None = None,
    exact: bool = False,
) -> Rkme:
    """Write `model` to a zip, and return the RKME inside it.

    The package describes data in its own units, which a learnmart specification does not keep, so `X` must
    give the rows that the model learnt from. Noise cannot hide them there, so `exact` must say that they are
    public. A learnware that came from the package with its points needs neither.
    """
    model.manifest.target.refuse_several("The learnware package", "Share the model as a .lw file")
    coded = CodedModel(model)
    if X is not None and not exact:
        raise PrivacyError(
            "The learnware package's specification shows which rows it was made from, and noise cannot hide "
            "them. Add --exact (exact=True) if they are public, or share the model as a .lw file."
        )
    table, rkme, rows = _stored_points(model, gamma) if X is None else _fit_points(model, coded, X, gamma)
    files = coded.files()
    _compare(model, coded, files, table)
    card = card or Card(license=model.license)
    if model.manifest.sources:
        sources = (f"{each.name} ({each.license or 'no licence stated'})" for each in model.manifest.sources)
        credited = f"{card.description}\n\nAdapted from {', '.join(sources)}.".strip()
        card = card.model_copy(update={"description": credited})
    outputs = list(map(str, model.classes_.tolist())) if model.manifest.classes else ["prediction"]
    files |= {
        LAYOUT_FILE: yaml.safe_dump(_LAYOUT).encode(),
        "__init__.py": _WRAPPER.encode(),
        "runner.py": resources.files(__package__).joinpath("runner.py").read_bytes(),
        "requirements.txt": b"numpy\nonnxruntime\n",
        _TABLE_FILE: format_peer_table(rkme, rows),
        SEMANTICS_FILE: format_semantics(
            model.ref or Path(path).stem, card, model.manifest.task, coded.describe_inputs(), outputs
        ),
    }
    with replacing(path) as stream, zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return rkme


def _stored_points(model: Model, gamma: float | None) -> tuple[Table, Rkme, int]:
    own = Specification.from_bytes(model.specification) if model.specification else None
    columns = model.manifest.inputs.columns
    if own is None or own.rkme is None or own.rkme.space != raw_space(len(columns)) or gamma is not None:
        raise UsageError(
            "The learnware package needs a specification in the table's own units. "
            "Give the rows that the model learnt from, with --exact if they are public."
        )
    return Table(pd.DataFrame(own.rkme.points, columns=[each.name for each in columns])), own.rkme, own.rows


def _fit_points(model: Model, coded: CodedModel, X: Any, gamma: float | None) -> tuple[Table, Rkme, int]:
    table = dataset_for(X, model.manifest.inputs)
    assert isinstance(table, Table)
    # The package fills gaps with the column's mean, so its users' specifications have them there too.
    numbers = pd.DataFrame(coded.to_array(table)).replace([np.inf, -np.inf], np.nan)
    filled = numbers.fillna(numbers.mean()).fillna(0).to_numpy()
    rkme = fit_rkme(filled, raw_space(filled.shape[1]), gamma=GAMMA if gamma is None else gamma, size=POINTS)
    return table, rkme, len(table)


def _compare(model: Model, coded: CodedModel, files: dict[str, bytes], table: Table) -> None:
    sample = table.take(np.unique(np.linspace(0, len(table) - 1, _CHECKED_ROWS).astype(int)))
    # The model goes first, since only it runs under limits of time and memory.
    if model.manifest.classes:
        expected = model.allowing_unknown_codes().predict_proba(sample)
    else:
        expected = model.outputs(sample)
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        exported = Runner(Path(folder)).predict(coded.to_array(sample))
    tolerance = 1e-4 * (1 if model.manifest.classes else np.abs(expected).max())
    if not np.allclose(exported, expected, rtol=0, atol=tolerance):
        raise ModelError(
            "The exported model does not predict as the original does, so nothing was written. "
            "Share the model as a .lw file instead."
        )
