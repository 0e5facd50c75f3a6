"""Answers that come back from elsewhere. They never take the place of one that is there."""

import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC

from learnmart.data.schema import Label
from learnmart.errors import DataError, LearnmartWarning
from learnmart.labels.answers import check_labels
from learnmart.labels.events import LABELLING, Action, Event, now
from learnmart.labels.keys import KEY
from learnmart.labels.log import Log, Opinions, Slot, cost, standing, with_opinion
from learnmart.labels.records import Imported, Reply
from learnmart.labels.sharing import SHEET, check_name, login_name, room_for

REVIEW = "review"
"""Stands for the sheet in the code of a question whose answer settles its row."""
_CODE = re.compile(rf"q([0-9a-f]{{6}}|{REVIEW})-(?:({KEY})|([0-9]{{1,12}}))")


def steps_for(
    log: Log,
    replies: Sequence[Reply],
    by: str | None,
    classes: Sequence[Label],
    fingerprint: Callable[[], str],
) -> tuple[list[Event], Imported]:
    """The steps that record `replies`, and what they come to. One bad reply records none."""
    handed = {(step.seat, step.row): step for step in log.steps if step.do == "hold"}
    asked = [(reply, _question(log, reply, handed, fingerprint)) for reply in replies]
    found = [(reply, question) for reply, question in asked if question]
    filled = [(reply, question) for reply, question in found if reply.label is not None]
    labels = check_labels([reply.label for reply, _ in filled], log, classes)

    def signed(reply: Reply, question: Event, label: Label | None = None) -> Event:
        name, time = check_name(reply.by or by or question.by or login_name()), reply.at or now()
        time = time if time.tzinfo else time.replace(tzinfo=UTC)
        do: Action = "skip" if reply.label is None else "settle" if question.do == "settle" else "answer"
        return Event(
            do, question.row, question.id, label, by=name, at=time, suggested=reply.suggested, imported=True
        )

    told = [signed(*pair, label) for pair, label in zip(filled, labels, strict=True)]
    room = room_for(log, *{step.by for step in told}, *{question.by for _, question in found})
    steps, imported = _new_answers(log, told, room)
    closed = {*log.answers, *log.skips, *map(log.slot, steps)}
    steps += [signed(*pair) for pair in found if pair[0].skip and log.slot(pair[1]) not in closed]
    # Each person's part is one change, for undo.
    steps.sort(key=lambda step: step.by)
    steps = [replace(step, joined=at > 0 and steps[at - 1].by == step.by) for at, step in enumerate(steps)]
    held = {(hold.seat, hold.row) for _, hold in log.held()}
    back = (question for _, question in found if (question.seat, question.row) in held)
    return [*(replace(hold, do="release", until=None) for hold in back), *steps], imported


def warn_of(imported: Imported, path: object) -> None:
    if imported.conflicts or imported.over_budget:
        warnings.warn(f"Of the answers in {path}: {imported}", LearnmartWarning, stacklevel=3)


def _new_answers(log: Log, told: Sequence[Event], room: int | None) -> tuple[list[Event], Imported]:
    # An answer that its author has since corrected is known too, or an old sheet would bring it back.
    said = {
        (log.slot(step), step.by, log.current(step.label), step.do)
        for number, step in enumerate(log.steps)
        if step.do in LABELLING and step.label is not None and number not in log.undone
    }
    steps, conflicts, changed = list[Event](), list[int](), dict[Slot, Opinions]()
    known = absent = over = spent = 0
    for step in told:
        opinions = changed.get(slot := log.slot(step), log.opinions.get(slot, ()))
        same = any(each.label == step.label and each.by in (step.by, "") for each in opinions)
        if opinions and ((same and step.do == "answer") or (slot, step.by, step.label, step.do) in said):
            known += 1
            continue
        after = with_opinion(opinions, step)
        price = cost(after) - cost(opinions) if isinstance(slot, int) else 0
        if room is not None and spent + price > room:
            over += 1
            continue
        changed[slot], spent, absent = after, spent + price, absent + (not isinstance(slot, int))
        steps.append(step)
        if isinstance(slot, int) and step.do == "answer" and standing(opinions) not in (None, step.label):
            conflicts.append(slot)
    return steps, Imported(len(steps), known, tuple(dict.fromkeys(conflicts)), absent, over)


def _question(
    log: Log, reply: Reply, handed: dict[tuple[str, str | None], Event], fingerprint: Callable[[], str]
) -> Event | None:
    """The step that handed the question out, or one like it."""
    if found := _CODE.fullmatch(reply.code.strip().lower()):
        sheet, key, position = found.groups()
        if hold := handed.get((SHEET + sheet, key)):
            return hold
        row = log.keys.find(key) if key else None
        # The first release's codes hold a position, and the start of a digest of all the rows.
        if position and int(position) < len(log.keys) and sheet == fingerprint()[:6]:
            row = int(position)
        if row is not None and sheet == REVIEW:
            return log.step("settle", row, label="")
        if row is not None:
            return log.step("release", row)
    if reply.label is None:
        return None
    raise DataError(
        f"Question {reply.code[:40]!r} is not about this data. "
        "Use the data that the questions were made from, and leave their codes as they are."
    )
