"""What the things said about one row come to: its label, any conflict, and its cost.

One rule holds within a month and across months, since all of them are one history in the order of time.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from learnmart.data.tasks.label_sets import LabelSet
from learnmart.labels.events import Event


class RowHistory:
    """`events` are all that label the row, oldest first. `annotations` are those not corrected since."""

    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.events = tuple(events)
        self.annotations: tuple[Event, ...] = ()
        for event in self.events:
            self.annotations = _with_annotation(self.annotations, event)
        self.label = resolved_label(self.annotations)

    def __bool__(self) -> bool:
        return bool(self.events)

    def after(self, event: Event) -> "RowHistory":
        """An event from an earlier month goes before this month's that were said later."""
        place = len(self.events)
        while event.carried and place and _is_later(self.events[place - 1], event):
            place -= 1
        return RowHistory([*self.events[:place], event, *self.events[place:]])

    @property
    def in_conflict(self) -> bool:
        return len(self.annotations) > 1 and len({each.label for each in _votes(self.annotations)}) > 1

    @property
    def carried(self) -> bool:
        """Whether it was labelled in an earlier month."""
        return any(each.carried for each in self.events)

    @cached_property
    def known_at_start(self) -> bool:
        """Whether it came labelled, with the data or from an earlier month."""
        return any(each.do == "given" or each.carried for each in self.events)

    @property
    def learnt(self) -> bool:
        """Whether the model that was carried on has learnt this label already."""
        learnt = [each for each in self.events if each.learnt]
        return bool(learnt) and RowHistory(learnt).label == self.label

    @property
    def cost(self) -> int:
        """What it takes of the budget: one label for each person who answered, unless it came labelled."""
        if not self.events or self.known_at_start:
            return 0
        return len({each.by for each in self.annotations if each.do == "answer"}) or 1


def resolved_label(annotations: Sequence[Event]) -> Any:
    """The latest verdict of a review, else the majority, else the first answer; of lists, label by label."""
    if len(annotations) < 2:
        return annotations[0].label if annotations else None
    votes = _votes(annotations)
    if votes[0].do == "settle":
        return votes[0].label
    if isinstance(first := votes[0].label, LabelSet):
        counts = Counter(name for each in votes for name in each.label)
        return LabelSet(name for name, count in counts.items() if 2 * count + (name in first) > len(votes))
    return Counter(each.label for each in votes).most_common(1)[0][0]


def _with_annotation(annotations: tuple[Event, ...], event: Event) -> tuple[Event, ...]:
    """The data's label replaces the data's, and an answer replaces its author's and any nameless one."""
    if event.do == "given":
        return (*(each for each in annotations if each.do != "given"), event)
    if event.do == "settle":
        return (*annotations, event)
    own = [each.do == "answer" and each.by in (event.by, "") for each in annotations]
    kept = [each for each, corrected in zip(annotations, own, strict=True) if not corrected]
    # A correction keeps its place, since the first answer wins a tie.
    in_place = any(own) and not any(each.do == "settle" for each in annotations)
    kept.insert(own.index(True) if in_place else len(kept), event)
    if not event.imported:
        kept.sort(key=lambda each: each.do != "given")
    return tuple(kept)


def _votes(annotations: Sequence[Event]) -> Sequence[Event]:
    """The latest verdict and what came after. A direct answer overrules the data's label before it."""
    verdicts = [place for place, each in enumerate(annotations) if each.do == "settle"]
    if verdicts:
        return annotations[verdicts[-1] :]
    answered = any(each.do == "answer" and not each.imported for each in annotations)
    return annotations[1:] if answered and annotations[0].do == "given" else annotations


def _is_later(own: Event, carried: Event) -> bool:
    if own.carried:
        return False
    return carried.at is None or (own.at is not None and own.at >= carried.at)


NO_HISTORY = RowHistory()
