"""A network's settings and weights.

A graph's digest names a space of vectors, so weights only ever go through elementwise operations that
IEEE 754 rounds exactly. A matrix product would give other last bits on another processor.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from learnmart.encoders.networks.hub import WEIGHTS, Repository
from learnmart.encoders.networks.recipe import AS_PUBLISHED, Recipe
from learnmart.errors import LearnmartError, ModelError
from learnmart.validation import one_line

TABLE_ROWS_AT_ONCE = 16_384
_OLD_NAMES = {"LayerNorm.gamma": "LayerNorm.weight", "LayerNorm.beta": "LayerNorm.bias"}


class Checkpoint:
    """Refuses what it can from `config.json`; the weights are downloaded when the first is asked for."""

    def __init__(
        self, repository: Repository, families: Collection[str], kind: str, recipe: Recipe = AS_PUBLISHED
    ) -> None:
        self.repository, self.recipe = repository, recipe
        repository.path("config.json")
        self.config: dict[str, Any] = repository.json("config.json")
        self.family = str(self.config.get("model_type"))
        if self.family not in families:
            raise ModelError(
                f"{repository} is a model of type {self.family[:40]!r}. For {kind}, use one of these types: "
                f"{', '.join(families)}; or export it to ONNX."
            )
        self.refuse_if("auto_map" in self.config, "needs code of its own, which learnmart never runs")
        self.refuse_if("quantization_config" in self.config, "is quantised")
        self.refuse_if(repository.has(f"{WEIGHTS}.index.json"), "is split over several files of weights")
        if not repository.has(WEIGHTS):
            raise ModelError(
                f"{repository} has no {WEIGHTS}, and a pickle such as pytorch_model.bin could run any code. "
                "If you trust it, load it with transformers, call save_pretrained, and give that folder."
            )

    def refuse_if(self, condition: object, fault: str) -> None:
        if condition:
            raise ModelError(f"{self.repository} {fault}. Use another model, or export it to ONNX.")

    def setting(self, name: str, *supported: Any) -> Any:
        """The value of a setting, whose default is the first of those `supported`."""
        value = self.config.get(name, supported[0])
        self.refuse_if(value not in supported, f"has {name} {str(value)[:40]!r}, which is not supported")
        return value

    def require_head(self, ending: str) -> None:
        named = list(map(str, self.config.get("architectures") or ()))
        if named and not any(name.endswith(ending) for name in named):
            raise ModelError(
                f"{self.repository} is a {named[0][:60]}, which does not classify whole rows. "
                f"Use a model whose architecture ends in {ending}."
            )

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> np.ndarray:
        # Opened anew each time, since the pages of a mapped file count as memory until it is closed.
        with safe_open(self._path, "np") as file:
            return file.get_tensor(self._stored(name)).astype(np.float32, copy=False)

    def half(self, name: str) -> np.ndarray:
        """A large table in half precision, never whole in memory in single."""
        with safe_open(self._path, "np") as file:
            table = np.empty(file.get_slice(self._stored(name)).get_shape(), np.float16)
        for start in range(0, len(table), TABLE_ROWS_AT_ONCE):
            rows = slice(start, min(start + TABLE_ROWS_AT_ONCE, len(table)))
            with safe_open(self._path, "np") as file:
                table[rows] = file.get_slice(self._stored(name))[rows]
        return table

    def _stored(self, name: str) -> str:
        self.refuse_if(name not in self, f"lacks the weights {name}")
        return self._names[name]

    @cached_property
    def _path(self) -> Path:
        return self.repository.path(WEIGHTS)

    @cached_property
    def _names(self) -> dict[str, str]:
        """A model with a head keeps its body under the family's name, and one without does not."""
        body = "roberta." if self.family in ("xlm-roberta", "camembert") else f"{self.family}."
        with safe_open(self._path, "np") as file:
            names = {stored.removeprefix(body): stored for stored in file.keys()}  # noqa: SIM118
        return names | {
            name.replace(old, new): stored
            for name, stored in names.items()
            for old, new in _OLD_NAMES.items()
        }


@contextmanager
def blaming(repository: Repository) -> Iterator[None]:
    """Files that do not fit together give an error that names the repository."""
    try:
        yield
    except LearnmartError:
        raise
    except (LookupError, ValueError, TypeError, AttributeError, ArithmeticError, SafetensorError) as error:
        raise ModelError(
            f"The files of {repository} are damaged or do not fit together "
            f"({type(error).__name__}: {one_line(error)}). Download or save them again."
        ) from error
