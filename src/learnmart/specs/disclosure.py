"""Says in plain words what a specification gives to whoever receives it. Light to import."""

from learnmart.data.names import counted
from learnmart.data.schema import KIND_NAMES
from learnmart.encoders.spaces import TEXT_SPACE
from learnmart.specs.privacy import MIN_ROWS
from learnmart.specs.rkme.embedding import Rkme
from learnmart.specs.specification import Specification
from learnmart.specs.summary import Summary

_WHAT_MEANS_SHOW = {
    "table": "how each column's values are spread, and its gaps",
    "words": "which words are common, to someone who tries likely words against them",
    "text": "what the texts are broadly about",
    "image": "what the pictures broadly look like, such as the kinds of object in them",
}


def describe_specification(specification: Specification) -> list[str]:
    """One sentence or two for each thing in `specification`. Names are listed in full, since all are sent."""
    if specification.inferred:
        return ["Means of rows that were made up from the model. They show nothing that it does not."]
    about = "about " if specification.privacy else ""
    rows = f"{about}{counted(specification.rows, 'row')}"
    lines = [f"That the data is {KIND_NAMES[specification.kind]}, and that this describes {rows}."]
    if specification.task:
        lines.append(f"That its labels are for {specification.task}.")
    columns = specification.inputs.columns
    for kind in dict.fromkeys(column.type for column in columns):
        names = [repr(column.name) for column in columns if column.type == kind]
        lines.append(f"The name of {counted(len(names), f'{kind} column')}: {', '.join(names)}.")
    if specification.summary is not None:
        lines += _describe_classes(specification.summary, about)
    for summary in specification.summaries:
        shown = "words" if summary.space == TEXT_SPACE else specification.kind
        lines.append(_describe_means(summary, _WHAT_MEANS_SHOW[shown], about))
    for summary in specification.text.summaries if specification.text else ():
        shown = "words" if summary.space == TEXT_SPACE else "text"
        lines.append(f"For its free text: {_describe_means(summary, _WHAT_MEANS_SHOW[shown], about)}")
    for space, vector in specification.specnet.items():
        lines.append(
            f"A SpecNet vector of {len(vector)} numbers, pooled over the rows (generator {space[:12]})."
        )
    if specification.rkme is not None:
        lines.append(_describe_rkme(specification.rkme))
    lines.append(_describe_protection(specification))
    lines.append(f"In all, {len(specification.to_bytes()):,} bytes of specification.")
    return lines


def _describe_classes(summary: Summary, about: str) -> list[str]:
    classes = [
        f"{label!r} ({about}{count:,})"
        for label, count in zip(summary.labels, summary.counts, strict=True)
        if label is not None
    ]
    listed = f"The name and row count of {counted(len(classes), 'class', 'classes')}: {', '.join(classes)}."
    return [listed] if classes else []


def _describe_means(summary: Summary, shown: str, about: str) -> str:
    if len(summary.counts) == 1:
        means = f"One mean of {summary.dimensions:,} numbers, over {about}{counted(summary.counts[0], 'row')}"
    else:
        means = (
            f"{len(summary.counts)} means of {summary.dimensions:,} numbers, "
            f"by {'class' if summary.labels[0] is not None else 'range of the labels'}; "
            f"the smallest is over {about}{counted(min(summary.counts), 'row')}"
        )
    source = f", from the encoder {summary.encoder!r}" if summary.encoder else ""
    return f"{means}{source}. Means show {shown}."


def _describe_rkme(rkme: Rkme) -> str:
    count, width = rkme.points.shape
    points = f"An RKME: {counted(count, 'weighted point')} of {width:,} numbers"
    if rkme.is_raw:
        return (
            f"{points}, in the table's own units. If the learnware package made them, "
            "some may be copies of rows."
        )
    return (
        f"{points}, built from groups of at least {MIN_ROWS} similar rows. It shows more than means do: "
        "typical rows, and far more clearly whether a known row was included."
    )


def _describe_protection(specification: Specification) -> str:
    if privacy := specification.privacy:
        if specification.text and specification.text.privacy:
            privacy = privacy.plus(specification.text.privacy)
        return (
            "All these numbers carry noise that hides each row: they are differentially private (epsilon "
            f"{privacy.epsilon:g}, delta {privacy.delta:g}). That does not cover column names or any model."
        )
    return "No noise is added, so it can show which rows it rests on. Share it only if they are public."
