"""Keeps the modules of earlier releases importable under their old names."""

import importlib
import pkgutil
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# For each old package, the packages that its modules went to. `old>new` marks a new name.
_MOVES = {
    "data": {"data.inference": "layout notations plans roles survey remarks>notes"},
    "models": {
        "graphs": "graphs>writer graph_checks>checks operators runtime limits parts",
        "encoders": "encoder>pictures pixels resnet vector_cache>cache",
        "models.format": "manifest archive",
        "models.training": "learners",
    },
    "specs": {
        "encoders": "encoders>registry",
        "search": "index comparison entries parts verdict routing hull",
        "specs.specnet": "fusion",
        "specs.rkme": "rkme_fitting>fitting",
    },
    "specs.specnet": {"search.specnet": "training calibration checkpoint corpus fitting loss network"},
    "reuse": {
        "reuse.session": "answers journal sheets status assessment",
        "reuse.strategies": "auto acmr strategy pool predictor",
    },
    "market": {
        "market": "records>protocol",
        "market.store": "blobs catalog copying database stored tables tokens",
        "market.http": "connection remote",
    },
    "market.peer": {"market.peer": "plan>codes"},
}
MOVED = {
    f"learnmart.{source}.{names.split('>')[0]}": f"learnmart.{target}.{names.split('>')[-1]}"
    for source, targets in _MOVES.items()
    for target, modules in targets.items()
    for names in modules.split()
}
RENAMED = {
    "learnmart.market.peer.plan.Plan": "learnmart.market.peer.codes:CodedModel",
    "learnmart.models.encoder.DEFAULT_SPACE": "learnmart.encoders.spaces:RESNET_SPACE",
    "learnmart.models.encoder.EncoderDefinition": "learnmart.encoders.definitions:PictureDefinition",
    "learnmart.models.encoder.default_encoder": "learnmart.encoders.resnet:resnet_encoder",
    "learnmart.specs.encoders.RowEncoder": "learnmart.encoders.base:Encoder",
    "learnmart.specs.encoders.row_encoder": "learnmart._moved:row_encoder",
}


def row_encoder(schema: Any, image_encoder: Any = None) -> Any:
    """The encoder that release 0.1 used for data of this schema."""
    registry = importlib.import_module("learnmart.encoders.registry")
    choices = {"table": "columns", "text": "words", "image": image_encoder or "resnet18"}
    return registry.open_encoder(choices[schema.kind]).for_inputs(schema)


class _Forwarder:
    """An import hook. Each old module is an empty one that looks its names up in the new one."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        target = importlib.import_module(MOVED[module.__name__])

        def look_up(name: str) -> object:
            renamed = RENAMED.get(f"{module.__name__}.{name}")
            return pkgutil.resolve_name(renamed) if renamed else getattr(target, name)

        vars(module).update(__getattr__=look_up, __dir__=lambda: dir(target))


def forward_old_names() -> None:
    sys.meta_path.append(_Forwarder())
