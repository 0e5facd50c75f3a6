"""One run of the page: whose it is, who is invited, and what has been saved."""

import threading
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from learnmart.adapt.active import ActiveReuse
from learnmart.data.schema import label_key
from learnmart.errors import UsageError
from learnmart.labels.labeller import Labeller
from learnmart.server.labelling.keys import ClassKeys
from learnmart.server.labelling.links import Links
from learnmart.server.labelling.predictions import is_saved_predictions, predictions_path, write_predictions
from learnmart.server.labelling.settings import SettingsFile

_SEAT = "page"


@dataclass(frozen=True)
class Visitor:
    """The owner runs the page. Anybody else came by a link, and sees only the rows that they are asked."""

    name: str
    is_owner: bool


class LabellingSession:
    """Several people's labelling, each from any number of tabs."""

    def __init__(
        self,
        reuse: ActiveReuse,
        output: Path,
        budget: int | None = None,
        ids: pd.Series | None = None,
        *,
        labeller: str | None = None,
        host: str | None = None,
        public_url: str | None = None,
    ) -> None:
        self.reuse, self.output, self.predictions = reuse, output, predictions_path(output)
        self.owner = Visitor(reuse.labeller(labeller).name, is_owner=True)
        settings = SettingsFile(reuse.state)
        self.links, self.keys = Links(settings, host, public_url), ClassKeys(settings)
        reuse.offer_budget(budget)
        self._ids = reuse.ids if ids is None else ids
        self._saved_revision: int | None = None
        self._saving = threading.Lock()
        self._turns: defaultdict[str, threading.RLock] = defaultdict(threading.RLock)

    def labeller(self, name: str) -> Labeller:
        return self.reuse.labeller(name, seat=_SEAT)

    def turn(self, visitor: Visitor) -> threading.RLock:
        """Held through a move, so that one person's tabs move one after another. Nobody else waits for it."""
        return self._turns[visitor.name]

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
            revision, model = self.reuse.revision, self.reuse.model()
            model.save(self.output)
            gaps = write_predictions(self.predictions, self.reuse, model, self._ids)
            self._saved_revision = revision
        return f"Saved the model as {self.output} and the predictions as {self.predictions}.{gaps}"

    def save_again(self) -> str | None:
        """Bring up to date what was saved before, in this run or an earlier one."""
        return self.save() if not self.saved and is_saved_predictions(self.predictions) else None
