"""What was detected in a file, in plain words, with the flag that changes each choice."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from learnmart.data.dataset import list_names
from learnmart.data.options import ReadOptions
from learnmart.data.plans import Plan
from learnmart.data.roles import Roles
from learnmart.data.sources.base import Source
from learnmart.data.sources.grid import counted
from learnmart.data.survey import Survey


def remarks_on(
    source: Source,
    rows: int,
    surveys: Mapping[str, Survey],
    roles: Roles,
    features: Mapping[str, Plan],
    outputs: Mapping[str, Plan],
    options: ReadOptions,
) -> list[str]:
    """One line on the whole, then one for each choice that a person might want to overrule."""
    remarks = [
        f"Read {_contents(source, rows, surveys, roles, features)} from {source.path}.",
        *source.notes.values(),
    ]
    columns: defaultdict[str, list[str]] = defaultdict(list)
    marks: set[str] = set()
    for key, plan in {**features, **outputs}.items():
        survey = surveys[key]
        marks |= survey.marks if plan.type != "text" else set()
        for remark in _on_column(survey, plan, options, in_table=key in features and roles.text is None):
            columns[remark].append(plan.name)
        if plan.respelled:
            odd, usual = next(iter(plan.respelled.items()))
            columns[f"Merged spellings, such as {odd!r} into {usual!r}, in \0."].append(plan.name)
    remarks += [remark.replace("\0", list_names(names, 5)) for remark, names in columns.items()]
    if marks := marks - {""}:
        remarks.append(f"Read {list_names(sorted(marks))} as missing (--missing).")
    return remarks


def _contents(
    source: Source, rows: int, surveys: Mapping[str, Survey], roles: Roles, features: Mapping[str, Plan]
) -> str:
    if content := roles.image or roles.text:
        column = "" if source.roles else f" in column {surveys[content].name!r}"
        return counted(rows, "picture" if roles.image else "text") + column
    types = ", ".join(
        f"{count} {name}" for name, count in Counter(plan.type for plan in features.values()).most_common()
    )
    return f"{counted(rows, 'row')} of {counted(len(features), 'column')} ({types})"


def _on_column(survey: Survey, plan: Plan, options: ReadOptions, *, in_table: bool) -> list[str]:
    """Remarks with a NUL where the names of the columns go."""
    remarks = []
    if not survey.count and in_table:
        remarks.append("No values in \0.")
    elif plan.notation is not None:
        if plan.notation.note and survey.strings_only:
            remarks.append(f"{plan.notation.note}: \0.")
        if survey.blank_numbers:
            remarks.append("Read None and spreadsheet errors as missing in \0.")
        if any(word.endswith("%") for word in survey.sample[:20]):
            remarks.append("Read percentages as fractions in \0.")
    elif options.like is None:
        if survey.code is not None and plan.type == "category":
            remarks.append("Kept as codes, since a number would lose digits: \0.")
        elif 2 * survey.readable > survey.count and survey.tallies and not options.category:
            remarks.append("Read as categories, since only some values are numbers or dates: \0.")
        if plan.type == "text" and in_table:
            remarks.append("Free text in \0; to use one column alone, add --text COLUMN.")
    return remarks
