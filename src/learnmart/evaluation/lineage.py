"""The models inside a mixture or an adapted model, whose training rows flatter it as its own do."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import cast

from learnmart.errors import LearnmartError
from learnmart.models.format.manifest import Manifest
from learnmart.models.model import Model
from learnmart.models.training_rows import learnt_digests
from learnmart.storage import cache_folder, write_whole


def remember_members(model: Model, members: Iterable[Model]) -> None:
    """Note those of the `members`, and of theirs, whose training rows this machine knows."""
    known = [
        each for member in members for each in (member, *members_of(member)) if len(learnt_digests(each))
    ]
    if lines := dict.fromkeys(each.manifest.to_bytes() for each in known):
        with suppress(LearnmartError):
            write_whole(_path(model), b"\n".join(lines), private=True)


def members_of(model: Model) -> list[Model]:
    """Each has only its manifest, which is all that it takes to find its training rows."""
    try:
        manifests = map(Manifest.from_bytes, _path(model).read_bytes().splitlines())
        return [cast(Model, SimpleNamespace(manifest=each)) for each in manifests]
    except (OSError, LearnmartError):
        return []


def _path(model: Model) -> Path:
    return cache_folder() / "training-rows" / f"{model.manifest.weights_digest}.members"
