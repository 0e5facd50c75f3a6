"""What a session has taken over from earlier months, for those who go on labelling."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from learnmart.labels.log import Log


@dataclass(frozen=True)
class Inherited:
    """So many labelled `rows`, of which some are `present` in this month's data."""

    rows: int
    present: int
    labellers: dict[str, int]
    """How many of the rows each person answered."""
    first: datetime | None
    last: datetime | None
    absent_conflicts: int
    """Open conflicts about rows that are no longer there to be shown."""


def inherited_in(log: Log) -> Inherited | None:
    histories = {slot: history for slot, history in log.histories.items() if history.carried}
    if not histories:
        return None
    answers = [(slot, each) for slot in histories for each in histories[slot].annotations if each.carried]
    named = {(slot, each.by) for slot, each in answers if each.by}
    times = [each.at for _, each in answers if each.at]
    absent = [history for slot, history in histories.items() if not isinstance(slot, int)]
    return Inherited(
        rows=len(histories),
        present=len(histories) - len(absent),
        labellers=dict(sorted(Counter(name for _, name in named).items())),
        first=min(times, default=None),
        last=max(times, default=None),
        absent_conflicts=sum(history.in_conflict for history in absent),
    )
