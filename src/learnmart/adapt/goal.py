"""What a session is measured by: the metric and the positive class."""

from dataclasses import replace

from learnmart.adapt.session import Learning
from learnmart.data.schema import Label
from learnmart.data.tasks import Task
from learnmart.labels.log import Log
from learnmart.labels.recorder import Recorder
from learnmart.models.format.manifest import Manifest


class Goal:
    """What the user leaves open is as they last chose, or as in the `earlier` model, or suits the data."""

    def __init__(
        self, recorder: Recorder, metric: str | None, positive: Label | None, earlier: Manifest | None
    ) -> None:
        self._recorder, log = recorder, recorder.read()
        chosen = log.settings.get("chosen", {})
        old_metric = chosen.get("metric", earlier and earlier.metric)
        old_positive = chosen.get("positive", earlier and earlier.positive)
        before = replace(
            log.task,
            metric=old_metric if old_metric in log.task.metrics else None,
            positive=None if old_positive is None else log.current(old_positive),
        )
        if positive is not None and (renamed := log.current(positive)) is not None:
            positive = renamed
        self._choice = before.among(recorder.classes(log)).choosing(metric, positive)

    def asked(self, log: Log) -> Task:
        """What the user chose, as far as it still applies."""
        choice, classes = self._choice, self._recorder.classes(log)
        if choice.name != log.task.name:
            return log.task.among(classes)
        positive = None if choice.positive is None else log.current(choice.positive)
        return replace(choice, positive=positive).among(classes)

    def in_use(self, log: Log, now: Learning) -> Task:
        """The same, with the open choices made."""
        asked, stored = self.asked(log), log.settings.get("metric")
        metric = asked.metric or (stored if stored in asked.metrics else asked.metrics[0])
        return now.completed(replace(asked, metric=metric))

    def settle(self, log: Log, now: Learning) -> None:
        """Keep the user's choices, and the metric of the start, so that the estimate can be followed."""
        choices = {"metric": self._choice.metric, "positive": self._choice.positive}
        if chosen := {name: each for name, each in choices.items() if each is not None}:
            with self._recorder.editing():
                self._recorder.set(chosen=chosen)
        if "metric" not in log.settings or not log.asked:
            metric = now.completed(now.task).metric
            with self._recorder.editing():
                self._recorder.set(metric=metric)
