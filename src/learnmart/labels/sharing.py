"""How the rows and the budget are shared out among labellers."""

import getpass
import numbers
from collections.abc import Iterable

from learnmart.errors import UsageError
from learnmart.labels.log import Log

MAX_LABELLER_LENGTH = 100
GLANCE_SECONDS = 0.25
"""How long a row must have been on screen before it takes an answer. Nobody reads and reacts sooner."""
SHEET, GRID = "sheet ", "grid "
"""How the seats of questions that were handed out, and of groups, begin."""


def login_name() -> str:
    """The name under which answers are recorded unless another is given."""
    try:
        return check_name(getpass.getuser())
    except (OSError, KeyError, UsageError):  # a container may have no name for its user
        return "me"


def check_name(name: object) -> str:
    plain = " ".join(name.split()) if isinstance(name, str) else ""
    if not (0 < len(plain) <= MAX_LABELLER_LENGTH and plain.isprintable()):
        raise UsageError(
            f"{str(name)[:40]!r} cannot name a labeller. Give 1 to {MAX_LABELLER_LENGTH} plain characters."
        )
    return plain


def check_count(count: object, what: str = "rows") -> int:
    if isinstance(count, bool) or not isinstance(count, numbers.Integral) or int(count) < 0:
        raise UsageError(f"Cannot ask for {count!r} {what}. Give a whole number, such as 5.")
    return int(count)


def room_for(log: Log, *names: str) -> int | None:
    """How many labels the budget still allows these people. What others hold is promised to them."""
    if log.budget is None:
        return None
    return max(log.budget - log.labels_used - sum(hold.by not in names for _, hold in log.held()), 0)


def open_to(log: Log, name: str, rows: Iterable[int]) -> list[int]:
    """Those of `rows` that nobody has, or that one other person has and that are for two."""
    holders: dict[int, set[str]] = {}
    for row, hold in log.held():
        holders.setdefault(row, set()).add(hold.by)

    def is_open(row: int) -> bool:
        annotations, skippers = log.history(row).annotations, log.skips.get(row, ())
        if name in skippers or (skippers and not annotations):
            return False
        people = {each.by for each in annotations} | holders.get(row, set())
        answered = all(each.do == "answer" and each.by and not each.carried for each in annotations)
        return not people or (log.overlaps(row) and answered and len(people) == 1 and name not in people)

    return list(filter(is_open, rows))


def second_opinions(log: Log, name: str) -> list[int]:
    """The rows that wait for a second person, which `name` can be."""
    if not log.settings.get("overlap"):
        return []
    begun = dict.fromkeys([*log.answers, *(row for row, _ in log.held())])
    return open_to(log, name, [row for row in begun if log.overlaps(row)])
