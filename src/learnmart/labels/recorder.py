"""The one path by which answers reach their file, and their rows are kept."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from learnmart.data.dataset import Dataset
from learnmart.data.schema import Label
from learnmart.errors import LearnmartError
from learnmart.labels.answers import classes_in
from learnmart.labels.journal import Journal
from learnmart.labels.kept_rows import MOST_KEPT, KeptRows
from learnmart.labels.keys import RowKeys
from learnmart.labels.log import Log
from learnmart.storage import PathLike


class Recorder(Journal):
    """The journal of `data`. Until classes are declared, they follow the answers and `model_classes`."""

    def __init__(self, path: PathLike | None, data: Dataset, keys: RowKeys) -> None:
        super().__init__(path, data, keys)
        self.model_classes: list[Sequence[Label]] = []

    def classes(self, log: Log) -> tuple[Label, ...]:
        return classes_in(log, self.model_classes)

    def kept_rows(self, log: Log) -> KeptRows | None:
        """Where labelled rows are kept, if they are."""
        keeps = log.settings.get("keep_rows", True) and len(log.histories) <= MOST_KEPT
        return KeptRows(self.path) if keeps and self.path else None

    @contextmanager
    def editing(self) -> Iterator[Log]:
        """The rows that are newly answered are kept once the lock is free, so that nobody waits."""
        with super().editing() as before:
            yield before
            log = self._log
        added = log.events[len(before.events) :]
        slots = {str(each.row): log.slot(each) for each in added if each.do == "answer" and not each.carried}
        rows = {key: row for key, row in slots.items() if isinstance(row, int) and not before.history(row)}
        if rows and (kept := self.kept_rows(log)):
            with suppress(LearnmartError):  # the answer is safe, and the next save keeps its row
                kept.add(self.data, rows)
