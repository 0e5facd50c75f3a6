"""What makes a folder with a graph an MLflow model. Writing it needs no MLflow, and loading it no pickle."""

import json
import platform
from importlib import metadata, resources

import yaml

from learnmart.deployment.graph import Exported
from learnmart.models.model import Model
from learnmart.models.outputs import Outputs
from learnmart.models.vocabulary import known_categories

LOADER = "learnmart_exported"
# MLflow refuses whole numbers for a double and fractions for a long, and a number column may hold either.
_INPUTS = {"number": "any", "category": "string", "text": "string", "date": "datetime", "image": "binary"}
_OUTPUTS = {"b": "boolean", "i": "long", "f": "double", "O": "string"}


def mlflow_files(model: Model, exported: Exported, coverage: float | None) -> dict[str, bytes]:
    """The files to put beside `data/model.onnx`, by their paths."""
    packages = ["numpy", "pandas", "onnxruntime"]
    if exported.tokenizers:
        packages.append("tokenizers")
    if model.manifest.inputs.kind == "image":
        packages.append("pillow")
    requirements = ["mlflow", *(f"{name}=={metadata.version(name)}" for name in packages)]
    python, description = platform.python_version(), exported.description
    pyfunc = {
        "loader_module": LOADER,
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
    return {name: yaml.safe_dump(document).encode() for name, document in documents.items()} | {
        "requirements.txt": "".join(f"{line}\n" for line in requirements).encode(),
        f"code/{LOADER}.py": resources.files(__package__).joinpath("runner.py").read_bytes(),
    }


def _inputs(model: Model) -> list[dict[str, str]]:
    types, known = model.manifest.input_types, known_categories(model)
    # Codes may come as numbers or truths too.
    for column in model.manifest.inputs.columns:
        if any(name.isdecimal() or name.lower() in ("true", "false") for name in known.get(column.key, ())):
            types[column.name] = "number"
    return [{"name": name, "type": _INPUTS[kind]} for name, kind in types.items()]


def _outputs(model: Model, coverage: float | None) -> list[dict[str, str]]:
    outputs = Outputs(model.manifest, coverage)
    names = {"prediction": next(iter(outputs.of(outputs.example)))}
    columns = outputs.columns(outputs.example).items()
    return [{"name": names.get(name, name), "type": _OUTPUTS[values.dtype.kind]} for name, values in columns]
