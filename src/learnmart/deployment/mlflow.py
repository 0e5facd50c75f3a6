"""What makes a folder with a graph an MLflow model. Writing it needs no MLflow, and loading it no pickle."""

import json
import platform
import re
from importlib import metadata, resources

import yaml

from learnmart.deployment.graph import Exported
from learnmart.models.model import Model
from learnmart.models.outputs import Outputs
from learnmart.storage import digest

LOADER = "learnmart_exported"
_OWN_IMPORT = re.compile(r"^from learnmart\.([\w.]+) import ", re.MULTILINE)
_OUTPUTS = {"b": "boolean", "i": "long", "f": "double", "O": "string"}


def mlflow_files(model: Model, exported: Exported, coverage: float | None) -> dict[str, bytes]:
    """The files to put beside `data/model.onnx`, by their paths."""
    packages = ["numpy", "pandas", "onnxruntime", "pillow"]
    if exported.tokenizers:
        packages.append("tokenizers")
    # MLflow itself requires the loader's other imports, pyarrow and pydantic, and limits their versions.
    requirements = ["mlflow", *(f"{name}=={metadata.version(name)}" for name in packages)]
    package, code = _loader()
    python, description = platform.python_version(), exported.description
    pyfunc = {
        "loader_module": f"{package}.deployment.runner",
        "code": "code",
        "data": "data",
        "env": {"conda": "conda.yaml", "virtualenv": "python_env.yaml"},
        "python_version": python,
    }
    signature = {"inputs": _inputs(model), "outputs": _outputs(model, coverage)}
    documents = {
        "MLmodel": {
            "flavors": {"python_function": pyfunc, "onnx": {"data": "data/model.onnx", "code": None}},
            "signature": {side: json.dumps(columns) for side, columns in signature.items()},
            "metadata": {key: description[key] for key in ("classes", "license", "sources")},
        },
        "python_env.yaml": {
            "python": python,
            "build_dependencies": ["pip"],
            "dependencies": ["-r requirements.txt"],
        },
        "conda.yaml": {
            "name": "learnmart-export",
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": requirements}],
        },
    }
    files = {name: yaml.safe_dump(document) for name, document in documents.items()} | code
    files["requirements.txt"] = "".join(f"{line}\n" for line in requirements)
    return {name: text.encode() for name, text in files.items()}


def _loader() -> tuple[str, dict[str, str]]:
    """A package's name and files: `runner` and the modules that it imports, which read cells and pictures."""
    sources, wanted = {}, ["deployment.runner"]
    for module in wanted:
        if (path := f"{module.replace('.', '/')}.py") not in sources:
            sources[path] = resources.files("learnmart").joinpath(path).read_text("utf-8")
            wanted += _OWN_IMPORT.findall(sources[path])
    # Exports of different releases can then be loaded into one process.
    package = f"{LOADER}_{digest(''.join(sources.values()).encode())[:8]}"
    renamed = rf"from {package}.\1 import "
    return package, {
        f"code/{package}/{path}": _OWN_IMPORT.sub(renamed, text) for path, text in sources.items()
    }


def _inputs(model: Model) -> list[dict[str, str]]:
    # Given a type, MLflow refuses gaps and pandas' categories, and reads dates in a way of its own.
    types = model.manifest.input_types
    return [{"name": name, "type": "binary" if kind == "image" else "any"} for name, kind in types.items()]


def _outputs(model: Model, coverage: float | None) -> list[dict[str, str]]:
    outputs = Outputs(model.manifest, coverage)
    names = {"prediction": next(iter(outputs.of(outputs.example)))}
    columns = outputs.columns(outputs.example).items()
    return [{"name": names.get(name, name), "type": _OUTPUTS[values.dtype.kind]} for name, values in columns]
