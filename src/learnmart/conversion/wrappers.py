"""What to pass as `model=` when the model alone does not say how to use it. Light to import."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from learnmart.data.schema import Label
from learnmart.encoders.pixels import Pixels
from learnmart.storage import PathLike


@dataclass(frozen=True)
class Estimator:
    """A fitted scikit-learn, LightGBM or XGBoost model, with what it does not say itself.

    `classes` gives its classes other names. `columns` orders a table's columns for a model that was fitted
    on an array. `missing` is the number that stood for a gap in the `DMatrix` of an XGBoost `Booster`.
    """

    estimator: Any
    _: KW_ONLY
    classes: Sequence[Label] | None = None
    columns: Sequence[str] | None = None
    missing: float | None = None


@dataclass(frozen=True)
class OnnxModel:
    """An ONNX file, its bytes, or a ModelProto.

    `classes` names the outputs in order; by default they come from the graph, or else from the sorted
    labels. `columns` orders a table's columns for a graph with one input. `pixels` says how pictures are
    prepared; given as a dict, it may leave the size and layout to the graph.
    """

    graph: Any
    _: KW_ONLY
    classes: Sequence[Label] | None = None
    columns: Sequence[str] | None = None
    pixels: Pixels | Mapping[str, Any] | None = None


@dataclass(frozen=True)
class TorchModel:
    """A torch module that takes one batch of pixels or of numbers. The options are those of OnnxModel.

    `transform` is the owner's own function from a PIL image to a tensor. It is never stored: it serves to
    check that `pixels` does the same.
    """

    module: Any
    _: KW_ONLY
    classes: Sequence[Label] | None = None
    columns: Sequence[str] | None = None
    pixels: Pixels | Mapping[str, Any] | None = None
    transform: Callable[[Any], Any] | None = None


@dataclass(frozen=True)
class HubModel:
    """A Hugging Face classifier, `hf://ORG/NAME` or its folder, whose `classes` need other names."""

    name: PathLike
    _: KW_ONLY
    classes: Sequence[Label] | None = None


@dataclass(frozen=True)
class TextClassifier:
    """A Hugging Face classifier: its ONNX file, or a folder that holds `model.onnx`.

    `tokenizer.json` is looked for beside the graph, and so is `config.json`, for the names of the classes.
    """

    graph: PathLike
    tokenizer: PathLike | None = None
    _: KW_ONLY
    classes: Sequence[Label] | None = None
    max_tokens: int = 512


Wrapper = Estimator | OnnxModel | TorchModel | HubModel | TextClassifier
