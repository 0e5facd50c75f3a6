"""Write a model in a form that runs without learnmart, once that is shown to predict the same."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from learnmart.deployment.comparison import compare_export
from learnmart.deployment.example import example_script
from learnmart.deployment.graph import whole_graph
from learnmart.deployment.mlflow import LOADER, mlflow_files
from learnmart.encoders import cache
from learnmart.errors import ConflictError, UsageError
from learnmart.models.format.manifest import Agreement
from learnmart.models.model import Model, dataset_for
from learnmart.storage import PathLike, is_stream, write_folder, write_whole

Format = Literal["onnx", "mlflow"]

GRAPH = "model.onnx"
# All that an earlier export can have left in a folder, beside MLflow's loader.
_OWN = (
    GRAPH,
    "tokenizer*.json",
    "example.py",
    "MLmodel",
    "conda.yaml",
    "python_env.yaml",
    "requirements.txt",
)


class Export(NamedTuple):
    """The file or folder that was written, and how closely it agreed with the model."""

    path: Path
    agreement: Agreement


def export(
    model: Model, path: PathLike, *, format: Format = "onnx", X: Any = None, coverage: float | None = None
) -> Export:
    """Write `model` as one ONNX file, or as an MLflow folder.

    A model whose tokenizer cannot be in the graph gets a folder, named like `path` without `.onnx`. The
    export is first compared with the model, on rows of `X` or else on made-up ones. With `coverage`, a
    regression gives `low` and `high` too.
    """
    if format not in get_args(Format):
        raise UsageError(f"There is no format {format!r}. Choose from {', '.join(get_args(Format))}.")
    if not isinstance(model, Model):
        raise UsageError(f"A {type(model).__name__} cannot be exported. Give a Model, such as reuse.model().")
    data = None if X is None else dataset_for(X, model.manifest.inputs)
    path, exported = Path(path), whole_graph(model, coverage)
    files = {GRAPH: exported.graph.SerializeToString(deterministic=True), **exported.tokenizers}
    # The cache would let the model skip its encoder, and has no use for made-up rows.
    with cache.unused():
        agreement = compare_export(model, files, data)
    if format == "mlflow":
        inner = {f"data/{name}": content for name, content in files.items()}
        _replace_folder(path, inner | mlflow_files(model, exported, coverage))
    elif exported.tokenizers:
        path = path.with_suffix("") if path.suffix.lower() == ".onnx" else path
        _replace_folder(path, files | {"example.py": example_script(exported)})
    elif path.is_dir():
        write_whole(path := path / GRAPH, files[GRAPH])
    else:
        write_whole(path, files[GRAPH])
    return Export(path, agreement)


def _replace_folder(path: Path, files: Mapping[str, bytes]) -> None:
    """Put a whole new folder in the place of an earlier export, and of nothing else."""
    if path.is_file() or is_stream(path):
        raise ConflictError(f"This export is a folder, and {path} is not. Remove it, or name another.")
    held = [each.relative_to(path) for each in path.rglob("*") if not each.is_dir()]
    ours = any(each.name == GRAPH for each in held) and all(map(_is_own, held))
    if held and not ours:
        raise ConflictError(f"{path} holds other files than an export's. Name an empty or a new folder.")
    write_folder(path, files)


def _is_own(file: Path) -> bool:
    is_loader = file.parts[0] == "code" and LOADER in str(file)
    return is_loader or any(map(file.match, _OWN))
