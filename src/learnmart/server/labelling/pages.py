"""What each page holds. A template shows it, and so does the page's JSON twin."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from learnmart.data.schema import Label, Record, label_key
from learnmart.errors import ConflictError
from learnmart.labels.records import Answer, Inherited
from learnmart.learn.estimates import Estimate
from learnmart.reports.plots import MOST_STEPS, Axis, Plot
from learnmart.server.labelling import questions
from learnmart.server.labelling.questions import GRID_ROWS, descriptions, history, question
from learnmart.server.labelling.requests import LabelRequest, RequestHandler
from learnmart.server.labelling.session import LabellingSession, Visitor
from learnmart.validation import checked

ANSWERS_PER_PAGE = 48
REVIEW_ROWS = 30


class Query(Record):
    """A `row` to answer, which answers to list, a class's `name`, or what is `typed`.

    A question that a list led to names that list in `back`, with its filters and a row `near` this one.
    """

    row: int | None = None
    label: str | None = None
    by: str | None = None
    page: int = 1
    back: Literal["answers", "review"] | None = None
    near: int | None = None
    name: str | None = None
    typed: str = ""
    format: str | None = None
    posted: bool = False
    """Whether the page follows a request that was carried out."""


Contents = Callable[[LabellingSession, Visitor, Query], dict[str, Any]]


def visit(
    session: LabellingSession,
    visitor: Visitor,
    contents: Contents,
    fields: Mapping[str, str],
    posted: LabelRequest | None,
) -> tuple[dict[str, Any], int]:
    """Carry out what is `posted`. Gives what the page then holds, and the HTTP status."""
    query, outcome, status = checked(Query, **fields), {}, 200
    if posted is not None:
        try:
            outcome = RequestHandler(session, visitor, posted).handle()
            query = query.model_copy(update={"posted": True})
        except ConflictError as error:
            # The tab has fallen behind, so it gets the page as it is now.
            outcome, status = {"notice": str(error)}, error.http_status
    return contents(session, visitor, query) | outcome, status


def label(session: LabellingSession, visitor: Visitor, query: Query) -> dict[str, Any]:
    """The estimate can take seconds, so a browser gets the question first and asks for that afterwards."""
    panel = progress(session, visitor, query) if query.format == "json" else _counts(session, visitor)
    return {"question": question(session, visitor, query.row), **panel}


def grid(session: LabellingSession, visitor: Visitor, query: Query) -> dict[str, Any]:
    """Similar rows to confirm as one class. Those that were left unticked are then asked one by one."""
    me = session.labeller(visitor.name)
    # The address may be older than a change of classes.
    wanted = session.reuse.current_class(query.name) if query.name else None
    with session.turn(visitor):
        session.make_room(visitor)
        unticked = [row for row in me.held if query.posted or row == query.row]
        if unticked:
            return {"question": question(session, visitor, unticked[0]), "wanted": wanted}
        group, changes = me.ask_group(GRID_ROWS, label=wanted), history(me)
    if group is None:
        return {"rows": [], "history": changes, "wanted": wanted}
    rows = [session.show(visitor, row) for row in group.rows]
    description = descriptions(session.reuse).get(group.label)
    shown = {"rows": rows, "label": group.label, "description": description}
    return shown | {"history": changes, "wanted": wanted}


def matches(session: LabellingSession, _: Visitor, query: Query) -> dict[str, Any]:
    return {"options": questions.matches(session.reuse, query.typed)}


def answers(session: LabellingSession, visitor: Visitor, query: Query) -> dict[str, Any]:
    """One page of the rows with a label ("" for the skipped). The owner sees all, or one person's."""
    reuse, name = session.reuse, query.by if visitor.is_owner else visitor.name
    source = session.labeller(name) if name else reuse
    listed: list[tuple[int, Label | None]] = [*reversed(source.answers.items())]
    listed += [(row, None) for row in reversed(source.skipped)]
    counts = Counter[Label | None](session.task.classes_in(source.answers.values()))
    counts.update(None for _ in source.skipped)
    chosen = [(row, given) for row, given in listed if query.label is None or _is(given, query.label)]
    pages = max(math.ceil(len(chosen) / ANSWERS_PER_PAGE), 1)
    page = min(max(query.page, 1), pages)
    records: defaultdict[int | None, list[Answer]] = defaultdict(list)
    for record in reuse.records() if visitor.is_owner else ():
        records[record.row].append(record)
    return {
        "answers": [
            {"shown": session.show(visitor, row), "label": given, "records": records[row]}
            for row, given in chosen[(page - 1) * ANSWERS_PER_PAGE : page * ANSWERS_PER_PAGE]
        ],
        "counts": [
            {"label": each, "rows": counts[each]}
            for each in sorted(counts, key=lambda each: (each is None, label_key(each)))
        ],
        "people": reuse.labellers if visitor.is_owner else {},
        "inherited": _inherited(session, visitor),
        "total": len(listed),
        "page": page,
        "pages": pages,
    }


def review(session: LabellingSession, visitor: Visitor, _: Query) -> dict[str, Any]:
    reuse = session.reuse
    return {
        "doubts": [
            {"shown": session.show(visitor, each.row), "doubt": each} for each in reuse.review(REVIEW_ROWS)
        ],
        "conflicts": len(reuse.conflicts),
        "inherited": _inherited(session, visitor),
        "agreement": reuse.agreement(),
        "overlap": reuse.overlap,
        "history": history(session.labeller(visitor.name)),
    }


def classes(session: LabellingSession, visitor: Visitor, _: Query) -> dict[str, Any]:
    reuse, me = session.reuse, session.labeller(visitor.name)
    given, phrases = (reuse if visitor.is_owner else me).answers, reuse.descriptions
    counts = Counter(session.task.classes_in(given.values()))
    return {
        "classes": [
            {"label": each, "phrases": phrases.get(each, []), "rows": counts[each]} for each in reuse.classes
        ],
        "history": history(me),
    }


def people(session: LabellingSession, visitor: Visitor, _: Query) -> dict[str, Any]:
    reuse, invited, agreement = session.reuse, session.links.names, session.reuse.agreement()
    counts, inherited = reuse.labellers, _inherited(session, visitor)
    earlier = inherited.labellers if inherited else {}
    return {
        "people": [
            {
                "name": name,
                "answers": counts.get(name, 0),
                "earlier_answers": earlier.get(name, 0),
                "agreement": agreement and agreement.by_labeller.get(name),
                "has_link": name in invited,
            }
            for name in dict.fromkeys([session.owner.name, *invited, *counts, *earlier])
        ],
        "exposure": session.links.exposure,
        "labels_used": reuse.labels_used,
        "budget": reuse.budget,
        "overlap": reuse.overlap,
    }


def progress(session: LabellingSession, visitor: Visitor, _: Query) -> dict[str, Any]:
    """The owner gets the model's whole status, and the others only the counts."""
    panel = _counts(session, visitor)
    if visitor.is_owner:
        panel |= {"saved": session.saved, "stale": session.stale, "status": session.reuse.status()}
        panel["inherited"] = _inherited(session, visitor)
    return panel


PAGES: dict[str, tuple[str, Contents]] = {
    "": ("label.html", label),
    "grid": ("grid.html", grid),
    "answers": ("answers.html", answers),
    "review": ("review.html", review),
    "classes": ("classes.html", classes),
    "people": ("people.html", people),
    "progress": ("progress.html", progress),
    "matches": ("matches.html", matches),
}
"""The template and the contents at each address."""


def estimate_plot(history: Sequence[Estimate]) -> Plot:
    """The estimate by number of labels, in the band of its interval."""
    labels, values, last = [each.labels for each in history], [each.value for each in history], history[-1]
    # The first intervals of an error are so wide that fitting them in would flatten the line.
    y = Axis.around("Error", [0, *values, last.high]) if last.is_error else Axis("Score")
    plot = Plot("", "", Axis.around("Labels", [*labels, labels[0] + MOST_STEPS]), y, height=170)
    plot.band(labels, [each.low for each in history], [each.high for each in history])
    return plot.line(labels, values)


def _counts(session: LabellingSession, visitor: Visitor) -> dict[str, Any]:
    yours = len(session.labeller(visitor.name).answers)
    return {"labels_used": session.reuse.labels_used, "budget": session.reuse.budget, "yours": yours}


def _inherited(session: LabellingSession, visitor: Visitor) -> Inherited | None:
    return session.reuse.inherited if visitor.is_owner else None


def _is(given: object, name: str) -> bool:
    names = given if isinstance(given, list) else [given]
    return name == "" if given is None else label_key(name) in map(label_key, names)
