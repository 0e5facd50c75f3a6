"""Answers that come back from elsewhere. One replaces only an earlier answer of its own author."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import UTC
from typing import Any

from learnmart.data.schema import Label
from learnmart.errors import DataError
from learnmart.labels.answers import check_labels
from learnmart.labels.events import Action, Event, now
from learnmart.labels.keys import KEY
from learnmart.labels.log import Log, Slot
from learnmart.labels.records import Imported, Reply
from learnmart.labels.resolution import RowHistory
from learnmart.labels.sharing import SHEET, check_name, login_name, room_for

REVIEW = "review"
"""Stands for the sheet in the code of a question whose answer settles its row."""
NUMBERED = "Label Studio user "
_CODE = re.compile(rf"q([0-9a-f]{{6}}|{REVIEW})-(?:({KEY})|([0-9]{{1,12}}))")


def events_for(
    log: Log,
    replies: Sequence[Reply],
    by: str | None,
    classes: Sequence[Label],
    fingerprint: Callable[[], str],
) -> tuple[list[Event], Imported]:
    """The events that record `replies`, and what they come to. One bad reply records none."""
    handed = {(event.seat, event.row): event for event in log.events if event.do == "hold"}
    asked = [(reply, _question(log, reply, handed, fingerprint)) for reply in replies]
    found = [(reply, question) for reply, question in asked if question]
    filled = [(reply, question) for reply, question in found if reply.label is not None]
    labels = check_labels([reply.label for reply, _ in filled], log, classes)
    aliases = _aliases(log, found)
    _refuse_as_own(by, [question for reply, question in filled if not reply.by], handed.values())

    def signed(reply: Reply, question: Event, label: Any = None) -> Event:
        name = check_name(aliases.get(reply.by) or reply.by or by or question.by or login_name())
        time = reply.at or now()
        time = time if time.tzinfo else time.replace(tzinfo=UTC)
        do: Action = "skip" if reply.label is None else "settle" if question.do == "settle" else "answer"
        event = Event(
            do, question.row, question.id, label, by=name, at=time, suggested=reply.suggested, imported=True
        )
        return replace(event, values={"annotation": reply.id}) if reply.id else event

    told = [signed(*pair, label) for pair, label in zip(filled, labels, strict=True)]
    room = room_for(log, *{event.by for event in told}, *{question.by for _, question in found})
    events, imported = _new_answers(log, told, room)
    closed = {*log.answers, *log.skips, *map(log.slot, events)}
    events += [signed(*pair) for pair in found if pair[0].skip and log.slot(pair[1]) not in closed]
    # Each person's part is one change, for undo.
    events.sort(key=lambda event: event.by)
    events = [replace(each, joined=at > 0 and events[at - 1].by == each.by) for at, each in enumerate(events)]
    held = {(hold.seat, hold.row) for _, hold in log.held()}
    back = (question for _, question in found if (question.seat, question.row) in held)
    return [*(replace(hold, do="release", until=None) for hold in back), *events], imported


def _refuse_as_own(by: str | None, questions: Sequence[Event], holds: Iterable[Event]) -> None:
    """Under the name of someone who was asked the same rows, a second opinion would replace the first."""
    own = {hold.row for hold in holds if hold.by == by}
    if other := next((each.by for each in questions if each.by not in ("", by) and each.row in own), None):
        raise DataError(
            f"These questions were written for {other}, and {by} was asked some of them too. To record "
            f"the answers as {other}'s, leave out --labeller (by=)."
        )


def _aliases(log: Log, found: Sequence[tuple[Reply, Event]]) -> dict[str | None, str]:
    """The earlier name of each person who has a number in one export, and an address in another."""
    # An annotation that was stored without its id is known by its time.
    marks = ((each, (each.values or {}).get("annotation") or each.at) for each in log.events if each.imported)
    authors = {(event.row, mark): event.by for event, mark in marks}
    aliases: dict[str | None, str] = {}
    for reply, question in found:
        if reply.id and reply.by:
            earlier = authors.get((question.row, reply.id)) or authors.get((question.row, reply.at))
            if earlier and earlier.startswith(NUMBERED) != reply.by.startswith(NUMBERED):
                aliases[reply.by] = earlier
    return aliases


def _new_answers(log: Log, told: Sequence[Event], room: int | None) -> tuple[list[Event], Imported]:
    events, conflicts, changed = list[Event](), list[int](), dict[Slot, RowHistory]()
    known = absent = over = spent = corrected = 0
    for event in told:
        before = changed.get(slot := log.slot(event), log.history(slot))
        if _is_known(event, before):
            known += 1
            continue
        after = before.after(event)
        price = after.cost - before.cost if isinstance(slot, int) else 0
        if room is not None and spent + price > room:
            over += 1
            continue
        changed[slot], spent = after, spent + price
        events.append(event)
        corrected += len(after.annotations) == len(before.annotations)
        if not isinstance(slot, int):
            absent += 1
        elif after.in_conflict:
            conflicts.append(slot)
    return events, Imported(len(events), known, tuple(dict.fromkeys(conflicts)), absent, over, corrected)


def _is_known(event: Event, history: RowHistory) -> bool:
    """An old sheet must not bring back an answer that its author has since corrected."""
    own = [each for each in history.events if each.by in (event.by, "") and each.do == event.do]
    if event.do == "answer" and not own:
        return any(each.do == "given" and each.label == event.label for each in history.annotations)
    imported = [each for each in own if each.imported]
    if any(each.label == event.label for each in (*own[-1:], *imported[-1:])):
        return True
    return any(each.at and event.at and each.at > event.at for each in own)


def _question(
    log: Log, reply: Reply, handed: dict[tuple[str, str | None], Event], fingerprint: Callable[[], str]
) -> Event | None:
    """The event that handed the question out, or one like it."""
    if found := _CODE.fullmatch(reply.code.strip().lower()):
        sheet, key, position = found.groups()
        if hold := handed.get((SHEET + sheet, key)):
            return hold
        row = log.keys.find(key) if key else None
        # The codes of format 1 hold a position, and the start of a digest of all the rows.
        if position and int(position) < len(log.keys) and sheet == fingerprint()[:6]:
            row = int(position)
        if row is not None and sheet == REVIEW:
            return log.event("settle", row, label="")
        if row is not None:
            return log.event("release", row)
    if reply.label is None:
        return None
    raise DataError(
        f"Question {reply.code[:40]!r} is not about this data. "
        "Use the data that the questions were made from, and leave their codes as they are."
    )
