"""The steps that add, describe, rename, merge and remove classes, checked against those there are."""

from collections.abc import Iterable, Sequence
from typing import Any

from learnmart.data.dataset import list_names
from learnmart.data.schema import Label, label_key
from learnmart.errors import UsageError
from learnmart.labels.answers import check_label, check_text, merge_classes
from learnmart.labels.events import Event
from learnmart.labels.log import Log


class ClassChanges:
    """Each method gives the steps for one change, or none if nothing would change."""

    def __init__(self, log: Log, classes: Sequence[Label]) -> None:
        if log.task == "regression":
            raise UsageError("This task is regression, which has no classes. Answer with a number.")
        self._log, self._classes = log, tuple(classes)
        # Classes that have followed the models and the answers stop doing so at the first change.
        self._fixed = () if self._classes == log.classes else self._classes

    def add(self, label: Any, description: str | Iterable[str] | None) -> list[Event]:
        added = check_label(label, "classification", self._classes)
        added = added.strip() if isinstance(added, str) else added
        if added in self._classes and not self._fixed:
            return self.describe(added, description) if description else []
        merge_classes(self._classes, [added])
        return [Event("add", label=added, classes=self._fixed, phrases=_phrases(description))]

    def describe(self, label: Any, description: str | Iterable[str] | None) -> list[Event]:
        known, phrases = self._known(label), _phrases(description)
        same = phrases == self._log.descriptions.get(label_key(known), ())
        return [] if same else [Event("describe", label=known, classes=self._fixed, phrases=phrases)]

    def rename(self, old: Any, new: Any) -> list[Event]:
        known = self._known(old)
        into = check_label(new, "classification", [each for each in self._classes if each != known])
        into = into.strip() if isinstance(into, str) else into
        if into != known and into in self._classes:
            raise UsageError(f"{into!r} is already a class. Merge the two, or choose another name.")
        return [] if into == known else [Event("rename", label=known, into=into, classes=self._fixed)]

    def merge(self, labels: Iterable[Any], into: Any) -> list[Event]:
        """`into` is one of the classes, or a new name for them all."""
        merged = list(dict.fromkeys(map(self._known, [labels] if isinstance(labels, Label) else labels)))
        into = check_label(into, "classification", self._classes)
        steps = self.rename(merged.pop(0), into) if merged and into not in self._classes else []
        into = into if not steps or steps[0].into is None else steps[0].into
        others = (each for each in merged if each != into)
        return steps + [Event("merge", label=each, into=into, classes=self._fixed) for each in others]

    def remove(self, label: Any) -> list[Event]:
        known = self._known(label)
        if len(self._classes) < 2:
            raise UsageError(f"{known!r} is the only class. Rename it, or add another first.")
        return [Event("remove", label=known, classes=self._fixed)]

    def again(self, steps: Sequence[Event]) -> list[Event]:
        """The steps of a change that was undone, for the classes as they are now."""
        first = steps[0]
        if first.do in ("add", "describe"):
            return (self.add if first.do == "add" else self.describe)(first.label, first.phrases)
        if first.do == "remove":
            return self.remove(first.label)
        if first.do == "rename" and len(steps) == 1:
            return self.rename(first.label, first.into)
        return self.merge([step.label for step in steps], first.into)

    def _known(self, label: Any) -> Label:
        known = check_label(label, "classification", self._classes)
        if known not in self._classes:
            named = f"Name one of {list_names(self._classes)}" if self._classes else "Add it first"
            raise UsageError(f"There is no class {label!r}. {named}.")
        return known


def _phrases(description: str | Iterable[str] | None) -> tuple[str, ...]:
    listed = list(description) if isinstance(description, list | tuple) else [description or ""]
    for phrase in listed:
        if not isinstance(phrase, str):
            raise UsageError(f"The description is {description!r}. Give a text, a list of texts or None.")
        check_text(phrase)
    return tuple(str(phrase).strip() for phrase in listed if str(phrase).strip())
