"""The contents of the pages that list things: answers, rows to review, classes and people."""

from collections import Counter, defaultdict
from typing import Any

from learnmart.data.schema import Label, label_key
from learnmart.labels.records import Answer
from learnmart.server.labelling.prompts import descriptions, history
from learnmart.server.labelling.rows import PREVIEW_CHARACTERS, show
from learnmart.server.labelling.session import LabellingSession, Visitor

ANSWERS_PER_PAGE = 48
REVIEW_ROWS = 30


def answers(
    session: LabellingSession, visitor: Visitor, label: str | None, by: str | None, page: int
) -> dict[str, Any]:
    """One page of the rows with `label` ("" for the skipped). The owner sees all, or those `by` one."""
    reuse, name = session.reuse, by if visitor.is_owner else visitor.name
    source = session.labeller(name) if name else reuse
    listed: list[tuple[int, Label | None]] = [*reversed(source.answers.items())]
    listed += [(row, None) for row in reversed(source.skipped)]
    groups: dict[str, list] = {}
    for row, given in listed:
        if given is None or reuse.task == "classification":
            groups.setdefault("" if given is None else label_key(given), []).append((row, given))
    order = sorted(groups, key=lambda key: (not key, key))  # the skipped rows last
    chosen = listed if label is None else groups.get(label_key(label), [])
    pages = max(1, -(-len(chosen) // ANSWERS_PER_PAGE))
    page = min(max(page, 1), pages)
    people = reuse.labellers if visitor.is_owner else {}
    records: defaultdict[int | None, list[Answer]] = defaultdict(list)
    for record in reuse.records() if visitor.is_owner else ():
        records[record.row].append(record)
    return {
        "answers": [
            {
                "shown": show(reuse.data, row, PREVIEW_CHARACTERS, named=visitor.is_owner),
                "label": given,
                "records": records[row],
            }
            for row, given in chosen[(page - 1) * ANSWERS_PER_PAGE : page * ANSWERS_PER_PAGE]
        ],
        "counts": [{"label": groups[key][0][1], "rows": len(groups[key])} for key in order],
        "people": {person: count for person, count in people.items() if person},
        "total": len(listed),
        "page": page,
        "pages": pages,
    }


def review(session: LabellingSession, visitor: Visitor) -> dict[str, Any]:
    reuse = session.reuse
    return {
        "doubts": [
            {"shown": show(reuse.data, doubt.row, PREVIEW_CHARACTERS), "doubt": doubt}
            for doubt in reuse.review(REVIEW_ROWS)
        ],
        "conflicts": len(reuse.conflicts),
        "agreement": reuse.agreement(),
        "overlap": reuse.overlap,
        "history": history(session.labeller(visitor.name)),
    }


def classes(session: LabellingSession, visitor: Visitor) -> dict[str, Any]:
    reuse, me = session.reuse, session.labeller(visitor.name)
    counts, phrases = Counter((reuse if visitor.is_owner else me).answers.values()), reuse.descriptions
    return {
        "classes": [
            {"label": label, "description": said, "phrases": phrases.get(label, []), "rows": counts[label]}
            for label, said in descriptions(reuse).items()
        ],
        "history": history(me),
    }


def people(session: LabellingSession, _: Visitor) -> dict[str, Any]:
    reuse, invited, agreement = session.reuse, session.links.names, session.reuse.agreement()
    counts = reuse.labellers
    return {
        "people": [
            {
                "name": name,
                "answers": counts.get(name, 0),
                "agreement": agreement and agreement.by_labeller.get(name),
                "has_link": name in invited,
            }
            for name in dict.fromkeys([session.owner.name, *invited, *filter(None, counts)])
        ],
        "exposure": session.links.exposure,
        "labels_used": reuse.labels_used,
        "budget": reuse.budget,
        "overlap": reuse.overlap,
    }


def progress(session: LabellingSession, visitor: Visitor, *, estimate: bool = True) -> dict[str, Any]:
    """The owner gets the model's whole status, and the others only the counts."""
    reuse = session.reuse
    counts = {"labels_used": reuse.labels_used, "budget": reuse.budget}
    if not visitor.is_owner:
        return {**counts, "yours": len(session.labeller(visitor.name).answers)}
    if not estimate:
        return {**counts, "status": None}
    saving = {"saved": session.saved, "stale": session.stale}
    return {**counts, **saving, "status": reuse.status(), "conflicts": len(reuse.conflicts)}
