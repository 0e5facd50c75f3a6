"""The events that add, describe, rename, merge and remove classes, checked against those there are."""

from collections.abc import Iterable, Sequence
from typing import Any

from learnmart.data.dataset import list_names
from learnmart.data.schema import Label, case_twins, class_key
from learnmart.data.tasks.spelling import check_class, check_text
from learnmart.errors import UsageError
from learnmart.labels.class_names import class_spelt, merge_classes
from learnmart.labels.events import Event
from learnmart.labels.log import Log


class ClassChanges:
    """Each method gives the events for one change, or none if nothing would change."""

    def __init__(self, log: Log, classes: Sequence[Label]) -> None:
        if not log.task.has_classes:
            raise UsageError("This task is regression, which has no classes. Answer with a number.")
        self._log, self._classes = log, tuple(classes)
        # Classes that have followed the models and the answers stop doing so at the first change.
        self._fixed = () if self._classes == log.classes else self._classes

    def add(self, label: Any, description: str | Iterable[str] | None) -> list[Event]:
        added = self._new_name(label)
        if added in self._classes and not self._fixed:
            return self.describe(added, description) if description else []
        merge_classes(self._classes, [added])
        return [Event("add", label=added, classes=self._fixed, phrases=_phrases(description))]

    def describe(self, label: Any, description: str | Iterable[str] | None) -> list[Event]:
        known, phrases = self._known(label), _phrases(description)
        same = phrases == self._log.descriptions.get(class_key(self._classes)(known), ())
        return [] if same else [Event("describe", label=known, classes=self._fixed, phrases=phrases)]

    def rename(self, old: Any, new: Any) -> list[Event]:
        known = self._changeable(old)
        into = self._new_name(new, known)
        if into != known and into in self._classes:
            raise UsageError(f"{into!r} is already a class. Merge the two, or choose another name.")
        return [] if into == known else [Event("rename", label=known, into=into, classes=self._fixed)]

    def merge(self, labels: Iterable[Any], into: Any) -> list[Event]:
        """`into` is one of the classes, or a new name for them all."""
        merged = list(dict.fromkeys(map(self._changeable, [labels] if isinstance(labels, Label) else labels)))
        into = check_class(into, self._classes)
        events = self.rename(merged.pop(0), into) if merged and into not in self._classes else []
        into = into if not events or events[0].into is None else events[0].into
        others = (each for each in merged if each != into)
        return events + [Event("merge", label=each, into=into, classes=self._fixed) for each in others]

    def remove(self, label: Any) -> list[Event]:
        known = self._changeable(label)
        if len(self._classes) < 2:
            raise UsageError(f"{known!r} is the only class. Rename it, or add another first.")
        return [Event("remove", label=known, classes=self._fixed)]

    def again(self, events: Sequence[Event]) -> list[Event]:
        """The events of a change that was undone, for the classes as they are now."""
        first = events[0]
        if first.do in ("add", "describe"):
            return (self.add if first.do == "add" else self.describe)(first.label, first.phrases)
        if first.do == "remove":
            return self.remove(first.label)
        if first.do == "rename" and len(events) == 1:
            return self.rename(first.label, first.into)
        return self.merge([event.label for event in events], first.into)

    def _new_name(self, typed: Any, old: Label | None = None) -> Label:
        """An answer must be able to name it, and typing cannot tell `travel alert` from `travel_alert`."""
        new = check_class(typed, [each for each in self._classes if each != old])
        new = new.strip() if isinstance(new, str) else new
        self._log.task.among([new]).check(new)
        if (alike := class_spelt(new, self._classes)) is not None and alike not in (new, old):
            raise UsageError(f"{new!r} is too like the class {alike!r}. Use that, or choose another name.")
        return new

    def _changeable(self, label: Any) -> Label:
        """With `MB` gone, later answers of `MB` would be taken for `Mb`."""
        if (known := self._known(label)) in case_twins(self._classes):
            raise UsageError(
                f"{known!r} differs from another class only in case, so it cannot be changed here. "
                "Change it in the data, and start a new output file."
            )
        return known

    def _known(self, label: Any) -> Label:
        known = check_class(label, self._classes)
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
