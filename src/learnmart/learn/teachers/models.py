"""Models as teachers: learnmart's own, and those from Hugging Face that only transformers can run."""

from typing import Any

import numpy as np

from learnmart.conversion.hub_models import load_hub_model
from learnmart.data.dataset import Dataset
from learnmart.data.schema import KIND_NAMES, Kind, label_key
from learnmart.data.tasks import Classification, Multilabel, task_named
from learnmart.encoders.networks import text, vision
from learnmart.encoders.networks.hub import MAX_WEIGHTS_BYTES, WEIGHTS, Repository
from learnmart.errors import DataError, ModelError, UsageError, require_extra
from learnmart.learn.priors.names import as_words
from learnmart.learn.teachers.base import Context, Teacher
from learnmart.learn.teachers.columns import as_plain
from learnmart.learn.teachers.costly import CostlyTeacher, Reply
from learnmart.models.model import Model, dataset_for, run_all
from learnmart.models.synonyms import match_synonyms
from learnmart.validation import one_line

LARGE_BYTES = 100 * 2**20
"""A network of this size takes minutes for a pool's sample."""
USUAL_TOKENS = 512


class ModelTeacher(CostlyTeacher):
    """A small model is asked about every row, and its replies are not worth keeping."""

    usual_cost = 1_000

    def __init__(self, model: Model, name: str, context: Context) -> None:
        super().__init__(name, context, model.manifest.model_dump(mode="json"))
        self.model, self.classes = model, tuple(match_synonyms(model.manifest.classes, self.task.classes))
        self.license = model.license
        if self.classes and self.task.has_classes:
            self.task = task_named(model.manifest.task, self.task.classes)
        dataset_for(self.data, model.manifest.inputs)
        if self.data.kind == "table" or sum(model.manifest.parts.values()) < LARGE_BYTES:
            self.cost = None

    def opinions(self, positions: np.ndarray) -> np.ndarray:
        if self.cost is None:
            return run_all([self.model], self.data.take(positions))[0]
        return super().opinions(positions)

    def ask(self, row: Dataset) -> Reply:
        return Reply(run_all([self.model], row)[0][0].tolist())


class PipelineTeacher(CostlyTeacher):
    """A classifier that transformers runs. An entailment model judges a sentence about each class."""

    def __init__(self, repository: Repository, name: str, context: Context) -> None:
        self._repository, self._labels = repository, _labels_of(repository)
        self._kind: Kind = "image" if repository.has("preprocessor_config.json") else "text"
        if context.data.kind != self._kind:
            raise DataError(
                f"{name} reads {KIND_NAMES[self._kind]}. Give data of that kind, or another teacher."
            )
        if not (repository.has(WEIGHTS) or repository.has(f"{WEIGHTS}.index.json")):
            raise ModelError(f"{name} has no {WEIGHTS}, and a pickle could run any code. Use another model.")
        self._options: dict[str, Any]
        if _entails(repository):
            self.classes, self._labels = context.task.classes, _phrases(name, context)
            self._options = {"candidate_labels": self._labels, "multi_label": context.task.independent}
        else:
            self.classes = tuple(match_synonyms(self._labels, context.task.classes))
            several = repository.json("config.json").get("problem_type") == "multi_label_classification"
            self._options = {
                "top_k": len(self._labels),
                "function_to_apply": "sigmoid" if several else "softmax",
            }
            if self._kind == "text":
                self._options["truncation"] = True
            if context.task.has_classes:
                kind = Multilabel if several else Classification
                context = context._replace(task=kind(context.task.classes))
        super().__init__(name, context, [repository.name, repository.commit, self._options])

    def prepare(self) -> None:
        transformers = require_extra("transformers", "transformers", f"The teacher {self.name}")
        job = "zero-shot" if "candidate_labels" in self._options else self._kind
        # A repository's settings may name an attention kernel, which would be downloaded and run.
        loading = {"use_safetensors": True, "attn_implementation": "eager"}
        try:
            self._pipeline = transformers.pipeline(
                f"{job}-classification",
                self._repository.name,
                revision=None if self._repository.folder else self._repository.commit,
                trust_remote_code=False,
                model_kwargs=loading,
            )
        except (OSError, ValueError, ImportError) as error:
            raise ModelError(f"Cannot load {self.name} ({one_line(error)}). Use another model.") from error
        if self._kind == "text":  # a tokenizer may not know how long a text its network takes
            tokenizer = self._pipeline.tokenizer
            positions = text.positions_of(self._repository.json("config.json")) or USUAL_TOKENS
            tokenizer.model_max_length = min(tokenizer.model_max_length, positions)

    def ask(self, row: Dataset) -> Reply:
        (item,) = as_plain(row)
        if item == "":
            return Reply(None)
        found = self._pipeline(item, **self._options)
        if isinstance(found, dict):
            shares = dict(zip(found["labels"], found["scores"], strict=True))
        else:
            shares = {each["label"]: each["score"] for each in found}
        return Reply([shares[label] for label in self._labels])


def hub_teacher(source: str, name: str, context: Context) -> Teacher:
    """What can be built as a graph runs without torch."""
    repository = Repository(source)
    config = repository.json("config.json")
    known = config.get("model_type") in (*text.FAMILIES, *vision.FAMILIES)
    fits = repository.has(WEIGHTS) and repository.missing_bytes() < MAX_WEIGHTS_BYTES
    if known and fits and not _entails(repository):
        return ModelTeacher(load_hub_model(source), name, context)
    heads = ("ForSequenceClassification", "ForImageClassification")
    if len(_labels_of(repository)) < 2 or not any(head in str(config.get("architectures")) for head in heads):
        raise ModelError(f"{source} is no classifier. Serve a language model, and give its address instead.")
    return PipelineTeacher(repository, name, context)


def _labels_of(repository: Repository) -> list[str]:
    return list(dict.fromkeys(map(str, repository.json("config.json").get("id2label", {}).values())))


def _entails(repository: Repository) -> bool:
    return any(label.lower().startswith("entail") for label in _labels_of(repository))


def _phrases(name: str, context: Context) -> list[str]:
    """Each class's first description, or else its name."""
    phrases = [
        next(iter(context.descriptions.get(label_key(label), ())), as_words(label))
        for label in context.task.classes
    ]
    if len(phrases) < 2 or "" in phrases or len(set(phrases)) < len(phrases):
        raise UsageError(
            f"{name} judges what the classes mean. Name them in words with --classes, or give each a "
            "description of its own with --class-file (classes=)."
        )
    return phrases
