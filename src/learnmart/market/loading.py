"""Downloads a learnware's model."""

from pathlib import Path

from learnmart.errors import UsageError
from learnmart.graphs.parts import Part
from learnmart.market.protocol import Backend, Reference
from learnmart.models.format.manifest import Manifest
from learnmart.models.model import Model
from learnmart.storage import PathLike

_LARGE_PART = 2**20


def load_model(market: Backend, ref: PathLike) -> Model:
    if not isinstance(ref, str) or ref.startswith("hf://") or _is_model_folder(ref):
        from learnmart.conversion.hub_models import load_hub_model

        return load_hub_model(ref)
    listing = market.listing(Reference.parse(ref))
    manifest = Manifest.from_bytes(market.blob(listing.manifest))
    return Model(
        manifest,
        {name: _part(market, name, size) for name, size in manifest.parts.items()},
        # Drift and mappings would take an inferred one for the owner's data.
        specification=None if listing.inferred else market.blob(listing.specification),
        ref=listing.ref,
        license=listing.license,
    )


def _part(market: Backend, name: str, size: int) -> bytes:
    # Models share their encoder, which is far larger than the rest of them.
    held = Part.held(name) if size > _LARGE_PART else None
    return held.content if held else market.blob(name)


def _is_model_folder(ref: str) -> bool:
    """A learnware's name stays one, even where a folder is called the same."""
    try:
        Reference.parse(ref)
    except UsageError:
        return Path(ref, "config.json").is_file()
    return False
