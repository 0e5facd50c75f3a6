"""Publish the models that a team already has: in a folder, on the Hugging Face Hub or in MLflow."""

import os
import re
import tempfile
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import yaml

from learnmart.conversion.files import PICKLES, load_model_file
from learnmart.conversion.mlflow_folders import DESCRIPTION, booster_file
from learnmart.data.schema import Record
from learnmart.encoders.networks.hub import SCHEME, WEIGHTS, Repository
from learnmart.errors import LearnmartError, NotFoundError, UnavailableError, UsageError, require_extra
from learnmart.market.client import Market
from learnmart.market.protocol import NAME_PATTERN, Reference
from learnmart.progress import track
from learnmart.storage import digest
from learnmart.validation import one_line

MLFLOW = "mlflow:"
_FOLDER_MARKS = (DESCRIPTION, WEIGHTS, "pytorch_model.bin", "tokenizer.json")
# Those that cannot be opened are found too, so that no model is passed over in silence.
_MODEL_FILES = {".lw", ".onnx", *PICKLES, ".bst", ".cbm", ".h5", ".keras", ".pmml", ".tflite", ".ubj"}
_COMPRESSED = re.compile(r"\.(bz2|gz|lzma|xz|z)$")
_FRONT_MATTER = re.compile(r"\A\s*---\n(.*?)\n---\n", re.DOTALL)
_LONGEST_DESCRIPTION = 1_000


class Outcome(Record):
    """What became of one model. `ref` is its name in the market, and `problem` why it is not there."""

    source: str
    state: Literal["imported", "already there", "failed"]
    ref: str | None = None
    problem: str | None = None


class _Found(NamedTuple):
    """A model that has not been opened. `fetch` gives its path, and may use a folder that it is lent."""

    source: str
    name: str
    fetch: Callable[[str], str]
    version: int | None = None
    description: str | None = None
    license: str | None = None


def import_models(
    market: Market,
    sources: Sequence[str],
    owner: str,
    *,
    trust_pickle: bool = False,
    license: str | None = None,
    **options: Any,
) -> list[Outcome]:
    """Publish each model with no rows, and go on past those that fail. A second run makes no copies.

    `license` is for the models that state none. The `options` are those of `Market.prepare`.
    """
    if not re.fullmatch(NAME_PATTERN, owner.lower()):
        raise UsageError(f"{owner!r} cannot be an owner. Use letters, digits, dots, dashes and underscores.")
    outcomes, taken = [], dict[str, str]()
    for each in track([each for source in sources for each in _find(source)], "Importing"):
        try:
            reference = Reference(f"{owner.lower()}/{_plain_name(each.name)}", each.version)
            with tempfile.TemporaryDirectory() as folder:
                model = load_model_file(each.fetch(folder), trust_pickle=trust_pickle)
                # A registry's versions share their model's name.
                origin = each.source if each.version is None else each.name
                if (first := taken.setdefault(reference.name, origin)) != origin:
                    raise UsageError(f"{first} has the same name, {reference.name}. Rename one of them.")
                description, stated = _card(each)
                submission = market.prepare(
                    str(reference), model=model, description=description, license=stated, **options
                )
            card = submission.card.model_copy(update={"license": submission.card.license or license})
            known, ref = _manifests(market, reference.name), str(reference)
            # A registry's description can be edited, but a version with its number cannot.
            if known.get(ref) != digest(submission.manifest.to_bytes()):
                ref = market.submit(replace(submission, card=card)).ref
            outcomes.append(
                Outcome(source=each.source, state="already there" if ref in known else "imported", ref=ref)
            )
        except LearnmartError as error:
            outcomes.append(Outcome(source=each.source, state="failed", problem=str(error)))
    return outcomes


def _plain_name(name: str) -> str:
    """`Modèle 2` as `modele-2`."""
    letters = (each for each in unicodedata.normalize("NFKD", name) if not unicodedata.combining(each))
    if plain := re.sub(r"[^a-z0-9._]+", "-", "".join(letters).casefold()).strip("-._")[:64]:
        return plain
    raise UsageError("Its name has no Latin letter or digit. Rename it, or name it with `learnmart publish`.")


def _manifests(market: Market, name: str) -> dict[str, str]:
    """The digest of each version's model, by its reference."""
    with suppress(NotFoundError):
        return {listing.ref: listing.manifest for listing in market.versions(name)}
    return {}


def _find(source: str) -> list[_Found]:
    if source.startswith(SCHEME):
        return [_Found(source, source.partition("@")[0].rpartition("/")[2], lambda _: source)]
    if source.startswith(MLFLOW):
        found = _in_registry(source.removeprefix(MLFLOW))
    elif not Path(source).exists():
        raise NotFoundError(f"There is nothing at {source}. Give a folder, hf://ORG/NAME or mlflow:URI.")
    else:
        found = list(_on_disk(Path(source), ()))
    if not found:
        raise NotFoundError(f"{source} holds no model. Check it, or see `learnmart import --help`.")
    return found


def _on_disk(path: Path, names: tuple[str, ...]) -> Iterator[_Found]:
    """A model is called after its path below the folder that was given."""
    suffix = Path(_COMPRESSED.sub("", path.name.lower())).suffix
    is_file = path.is_file() and (suffix in _MODEL_FILES or booster_file(path))
    if is_file or any((path / mark).is_file() for mark in _FOLDER_MARKS):
        own = path.stem if is_file else path.resolve().name
        yield _Found(str(path), "-".join([*names[:-1], own]), lambda _: str(path))
    elif path.is_dir() and not (names and path.is_symlink()):
        for child in sorted(path.glob("[!.]*")):
            yield from _on_disk(child, (*names, child.name))


def _card(found: _Found) -> tuple[str, str | None]:
    """The description and the licence: the registry's, or else those of README.md or NAME.md."""
    if found.description is not None:
        return found.description, found.license
    path = Path(found.source).with_suffix(".md")
    if not Path(found.source).is_file() and (repository := Repository(found.source)).has("README.md"):
        path = repository.path("README.md")
    text, license = path.read_text("utf-8-sig", "replace") if path.is_file() else "", None
    if front := _FRONT_MATTER.match(text):
        with suppress(yaml.YAMLError, AttributeError):
            license = yaml.safe_load(front[1]).get("license")
    paragraphs = re.split(r"\n\s*\n", re.sub(r"(?m)^#.*", "", _FRONT_MATTER.sub("", text)))
    prose = (" ".join(each.split()) for each in paragraphs if re.match(r"\s*(\*\*)?\w", each))
    if not isinstance(license, str) or license == "other":
        license = None  # conversion reads a Hugging Face card's more fully
    return next(prose, "")[:_LONGEST_DESCRIPTION], license


def _in_registry(uri: str) -> list[_Found]:
    """Every version of every registered model, with its number."""
    # MLflow would create it.
    if uri.startswith("sqlite:///") and not Path(uri.removeprefix("sqlite:///")).is_file():
        raise NotFoundError(f"There is no MLflow database at {uri}. Check the path.")
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")  # it would draw one for each model
    mlflow = require_extra("mlflow", "mlflow", "Reading an MLflow registry")

    def fetch(name: str, version: str, folder: str) -> str:
        with _asking_mlflow():
            address = client.get_model_version_download_uri(name, version)
            return mlflow.artifacts.download_artifacts(
                address, dst_path=folder, tracking_uri=uri, registry_uri=uri
            )

    with _asking_mlflow():
        client = mlflow.MlflowClient(uri, uri)
        models = {each.name: each for each in _all_pages(client.search_registered_models)}
        versions = sorted(
            _all_pages(client.search_model_versions), key=lambda each: (each.name, int(each.version))
        )
    return [
        _Found(
            f"models:/{each.name}/{each.version}",
            each.name,
            partial(fetch, each.name, each.version),
            int(each.version),
            each.description or models[each.name].description or "",
            (models[each.name].tags | each.tags).get("license"),
        )
        for each in versions
    ]


def _all_pages(search: Callable[..., Any]) -> Iterator[Any]:
    yield from (page := search())
    while page.token:
        yield from (page := search(page_token=page.token))


@contextmanager
def _asking_mlflow() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each of its stores has errors of its own
        raise UnavailableError(
            f"MLflow failed ({one_line(error)}). Check the registry's URI and files."
        ) from error
