"""One run of the page: whose it is, who is invited, and what has been saved."""

import math
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from learnmart.adapt.active import ActiveReuse
from learnmart.data.schema import MAX_COLUMNS, label_key
from learnmart.data.tasks import Task, task_named
from learnmart.errors import ConflictError, ForbiddenError, UsageError
from learnmart.labels.answers import check_row
from learnmart.labels.keys import ids_for
from learnmart.labels.labeller import Labeller
from learnmart.labels.sharing import GLANCE_SECONDS
from learnmart.reports.rows import Excerpt, view
from learnmart.server.labelling.links import Links
from learnmart.server.labelling.predictions import is_saved_predictions, write_predictions
from learnmart.server.labelling.settings import SettingsFile

LONGEST_TEXT = 50_000


@dataclass(frozen=True)
class Visitor:
    """The owner runs the page. Anybody else came by a link, and sees only the rows that they are asked."""

    name: str
    is_owner: bool


class LabellingSession:
    """Several people's labelling, each from any number of tabs."""

    glance_milliseconds = round(1000 * GLANCE_SECONDS)
    more_labels = 10
    idle_seconds = 60
    """An owner who has answered nothing for so long is taken to be only watching."""

    def __init__(
        self,
        reuse: ActiveReuse,
        output: Path = Path("model.lw"),
        budget: int | None = None,
        ids: pd.Series | None = None,
        *,
        labeller: str | None = None,
        host: str | None = None,
        public_url: str | None = None,
    ) -> None:
        self.reuse, self.output, self.predictions = reuse, output, output.with_suffix(".predictions.csv")
        self.owner = Visitor(reuse.labeller(labeller).name, is_owner=True)
        self.settings = SettingsFile(reuse.state)
        self.links = Links(self.settings, host, public_url)
        reuse.offer_budget(budget)
        self._ids = reuse.ids if ids is None else ids_for(reuse.data, ids)
        self._saved_revision: int | None = None
        self._owner_answered = -math.inf
        self._saving = threading.Lock()
        self._turns: defaultdict[str, threading.RLock] = defaultdict(threading.RLock)

    @property
    def task(self) -> Task:
        """With no metric: `reuse.target` would fit the model to choose one, on every request."""
        return task_named(self.reuse.task, self.reuse.classes)

    def labeller(self, name: str) -> Labeller:
        return self.reuse.labeller(name, seat="page")

    def turn(self, visitor: Visitor) -> threading.RLock:
        """Held through a request, so that one person's tabs take turns. Nobody else waits for it."""
        return self._turns[visitor.name]

    def note_answer(self, visitor: Visitor) -> None:
        if visitor.is_owner:
            self._owner_answered = time.monotonic()

    def make_room(self, visitor: Visitor) -> None:
        """The row of an owner who is only watching must not keep the budget's last label from the team."""
        watching = time.monotonic() - self._owner_answered > self.idle_seconds
        if watching and not visitor.is_owner and self.labeller(visitor.name).room == 0:
            self.labeller(self.owner.name).release()

    def is_own_row(self, visitor: Visitor, row: int) -> bool:
        me = self.labeller(visitor.name)
        return row in me.held or row in me.answers or row in me.skipped

    def visible_row(self, visitor: Visitor, row: int) -> int:
        """`row`, if this person may see it."""
        row = check_row(row, len(self.reuse.data))
        if not (visitor.is_owner or self.is_own_row(visitor, row)):
            raise ForbiddenError(f"Row {row} is not one of yours. You can open the rows that you were asked.")
        return row

    def show(self, visitor: Visitor, row: int, *, whole: bool = False) -> Excerpt:
        """The row or its preview. Only the owner learns where a picture's file is."""
        shown = view(self.reuse.data, row, LONGEST_TEXT, MAX_COLUMNS) if whole else view(self.reuse.data, row)
        return shown if visitor.is_owner or shown.picture is None else replace(shown, text="")

    def guest_name(self, typed: str) -> str:
        """The name that an invited person's answers will carry, spelt as it was before."""
        if not typed.strip():
            raise UsageError("A link needs a name, which the person's answers will carry. Give one.")
        if label_key(typed) == label_key(self.owner.name):
            raise UsageError(f"“{self.owner.name}” is your own name here. Give the other person another.")
        known = {label_key(name): name for name in (*self.reuse.labellers, *self.links.names)}
        return known.get(label_key(typed)) or self.labeller(typed).name

    def invite(self, typed: str) -> tuple[str, str]:
        """The person's name, and a new link for them."""
        name = self.guest_name(typed)
        return name, self.links.make(name)

    def revoke(self, name: str) -> None:
        """End a person's link. Their answers stay, and their rows go to the others."""
        self.labeller(self.links.revoke(name)).release()

    @property
    def keeping(self) -> str:
        """What becomes of the answers when the page stops."""
        if self.reuse.state is None:
            return "The answers are in memory only, and last as long as the program."
        return f"Each answer is kept in {Path(self.reuse.state).name} as you give it."

    @property
    def saved(self) -> bool:
        return self._saved_revision == self.reuse.revision

    @property
    def stale(self) -> bool:
        """Whether the answers have changed since this run last saved."""
        return self._saved_revision is not None and not self.saved

    def save(self) -> str:
        with self._saving:
            if self.predictions.exists() and not is_saved_predictions(self.predictions):
                raise ConflictError(
                    f"{self.predictions} was not saved by this page. Move it, and save again."
                )
            revision, model = self.reuse.revision, self.reuse.save(self.output)
            gaps = write_predictions(self.predictions, self.reuse, model, self._ids)
            self._saved_revision = revision
        return f"Saved the model as {self.output} and the predictions as {self.predictions}.{gaps}"

    def save_again(self) -> str | None:
        """Bring up to date what was saved before, in this run or an earlier one."""
        return self.save() if not self.saved and is_saved_predictions(self.predictions) else None
