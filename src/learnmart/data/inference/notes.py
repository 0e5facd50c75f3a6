"""What was detected in a file, in plain words, with the flag that changes each choice."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from learnmart.data.inference.layout import FileLayout
from learnmart.data.inference.plans import ColumnPlan
from learnmart.data.inference.survey import Survey
from learnmart.data.names import counted, list_names

_DATE_NAME = re.compile(r"date|day|born|birth|(ed|_at|_on)$", re.IGNORECASE)
_SERIAL = re.compile(r"[1-5]\d{4}")


def notes_on(layout: FileLayout) -> list[str]:
    """One line on the whole, then one for each choice that a person might want to overrule."""
    columns: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    marks: set[str] = set()
    for key, plan in (layout.features | layout.outputs).items():
        if key == layout.roles.text:
            if empty := layout.rows - layout.surveys[key].count:
                columns[f"{counted(empty, 'text')} in", " had no words"].append(plan.name)
            continue
        if plan.type != "text":
            marks.update(layout.surveys[key].marks)
        for note in _on_column(layout.surveys[key], plan, detected=layout.options.like is None):
            columns[note].append(plan.name)
    notes = [f"Read {_contents(layout)} from {layout.source.path}.", *layout.source.notes.values()]
    notes += [f"{start} {list_names(names, 5)}{end}." for (start, end), names in columns.items()]
    if marks:
        notes.append(f"Read {list_names(sorted(marks))} as missing (--missing).")
    return notes


def _contents(layout: FileLayout) -> str:
    if content := layout.roles.text or layout.roles.image:
        column = "" if layout.source.roles else f" in column {layout.surveys[content].name!r}"
        return counted(layout.rows, "text" if layout.roles.text else "picture") + column
    types = Counter(plan.type for plan in layout.features.values())
    shares = ", ".join(f"{count:,} {name}" for name, count in types.most_common())
    return f"{counted(layout.rows, 'row')} of {counted(len(layout.features), 'column')} ({shares})"


def _on_column(survey: Survey, plan: ColumnPlan, *, detected: bool) -> Iterator[tuple[str, str]]:
    """The words before and after the names of the columns."""
    if not survey.count:
        yield "No values in", ""
    elif plan.notation is not None:
        if plan.notation.note and not survey.native_only:
            yield plan.notation.note, ""
        if _DATE_NAME.search(plan.name) and survey.whole and all(map(_SERIAL.fullmatch, survey.sample())):
            yield "Read as numbers, though they look like a spreadsheet's serial dates:", ""
        if survey.blank_numbers:
            yield "Read None, infinite values and spreadsheet errors as missing in", ""
    elif detected and plan.type == "text":
        yield "Free text in", "; to use one column alone, add --text COLUMN"
    elif detected and survey.tallies and survey.coded:
        yield "Kept as codes, since numbers would lose digits:", " (--number)"
    elif detected and survey.tallies and survey.count < 2 * survey.readable < 2 * survey.count:
        yield "Read as categories, since only some values are numbers or dates:", ""
    if plan.respelled:
        odd, usual = next(iter(plan.respelled.items()))
        yield f"Merged spellings, such as {odd!r} into {usual!r}, in", ""
