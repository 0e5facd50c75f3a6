"""The models inside a mixture or an adapted model, whose training rows flatter it as its own do."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from learnmart.errors import LearnmartError
from learnmart.models.format.manifest import Manifest
from learnmart.models.model import Model
from learnmart.models.training_rows import learnt_digests
from learnmart.storage import cache_folder, write_whole


def remember_members(model: Model, members: Iterable[Model]) -> None:
    """Note those of the `members`, and of theirs, whose training rows this machine knows."""
    manifests = (each for member in members for each in (member.manifest, *members_of(member)))
    if lines := dict.fromkeys(each.to_bytes() for each in manifests if len(learnt_digests(each))):
        with suppress(LearnmartError):
            write_whole(_path(model), b"\n".join(lines), private=True)


def members_of(model: Model) -> list[Manifest]:
    try:
        return list(map(Manifest.from_bytes, _path(model).read_bytes().splitlines()))
    except (OSError, LearnmartError):
        return []


def _path(model: Model) -> Path:
    return cache_folder() / "training-rows" / f"{model.manifest.weights_digest}.members"
