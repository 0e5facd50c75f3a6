"""The models that a session starts from: last month's, and those that were given or shortlisted."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from typing import Any

from learnmart.adapt.models import read_class_map
from learnmart.adapt.months import Inheritance, Previous
from learnmart.adapt.session import Session
from learnmart.adapt.shortlist import ModelSelection
from learnmart.data.dataset import Dataset
from learnmart.data.schema import Label, TaskName
from learnmart.errors import UsageError
from learnmart.evaluation.estimators import as_model
from learnmart.labels.recorder import Recorder
from learnmart.mapping.models import Candidate, MappingChoice, candidates_for
from learnmart.market.choosing.meanings import Described
from learnmart.market.choosing.shortlist import Shortlist
from learnmart.models.format.manifest import Manifest
from learnmart.models.model import Model
from learnmart.storage import PathLike


class StartingModels:
    """`leading` describes last month's model, or else the first of the others."""

    def __init__(
        self,
        models: Any,
        previous: Previous | None,
        X: Any,
        labels: Any,
        classes: Described,
        state: PathLike | None,
    ) -> None:
        self._previous, self._classes, self._selection = previous, classes, None
        if isinstance(models, Shortlist):
            self._selection = ModelSelection(models, state, classes, X, labels)
            self._offered: Sequence[Any] = self._selection.candidates(self._selection.record.first)
        else:
            several = [] if models is None else [models] if hasattr(models, "predict") else models
            self._offered = [_opened(each, X, classes) for each in several]
        first = previous or next(iter(self._offered), None)
        model = first.model if isinstance(first, Previous | Candidate) else first
        self.leading: Manifest | None = model.manifest if model else None

    @property
    def news(self) -> str:
        """A sentence on the further models that were tried, if the labels rejected the first."""
        return str(self._selection.record) if self._selection else ""

    def task(self, named: TaskName | None, is_open: bool) -> TaskName | None:
        """The task that was `named`. Where it `is_open`, a model of several labels says that it is those."""
        before = self._previous.model.manifest.task if self._previous else named
        if named != before and "multilabel" in (named, before):
            raise UsageError(
                f"The earlier model is for {before}, not {named}. Give it with --model (models)."
            )
        found_by_names = self._classes and self._selection
        if not named and is_open and self.leading and self.leading.target.independent and not found_by_names:
            return self.leading.task
        return named

    def class_map(self, given: object) -> Mapping[str, Label]:
        """The user's class for each `label_key` of the models'. It grows as a shortlist fetches more."""
        found = self._selection.class_map if self._selection else {}
        return ChainMap(read_class_map(given, list(self._classes)), found)

    def fitted_to(self, data: Dataset, inherited: Inheritance, mapping: MappingChoice) -> list[Candidate]:
        """The first models, as they take these columns. Any later ones are fitted to the same."""
        self._fit = lambda offered: candidates_for([*inherited.models, *offered], data, mapping)
        return self._fit(self._offered)

    def resumed(self, first: list[Candidate]) -> list[Candidate]:
        """Those that an earlier run's labels put in place of the `first`, if they did."""
        if self._selection and self._selection.record.in_use != self._selection.record.first:
            return self._fit(self._selection.candidates())
        return first

    def store(self, recorder: Recorder) -> None:
        if self._selection:
            self._selection.store(recorder)

    def follow(self, recorder: Recorder, session: Session) -> None:
        """If the labels have rejected a shortlist's models, fetch others."""
        if self._selection:
            self._selection.follow(recorder, session, self._fit)


def _opened(given: Any, X: Any, classes: Described) -> Model | Candidate:
    if isinstance(given, Model | Candidate):
        return given
    task = (model := as_model(given, X)).manifest.target
    numbered = task.independent and task.classes == tuple(range(task.width))
    if numbered and classes and all(isinstance(each, str) for each in classes):
        raise UsageError(
            f"The {model.ref} only numbers its labels, so it would say nothing of yours. Name them in its "
            "order: learnmart.Estimator(model, classes=[...])."
        )
    return model
