"""Say in plain words what publishing a model would show."""

from collections.abc import Iterator, Sequence

from learnmart.data.names import list_names
from learnmart.models.model import Model
from learnmart.models.steps.base import Parts, Step
from learnmart.models.steps.compute import Graph, Scale
from learnmart.models.steps.encode import Encode
from learnmart.models.steps.table import Lookup, Numbers
from learnmart.models.steps.terms import Terms
from learnmart.models.steps.transformer import Transformer
from learnmart.models.steps.words import Words


def describe_model(model: Model, most: int = 12) -> list[str]:
    """One sentence for each kind of thing that the model holds, listing up to `most` names in each."""
    manifest = model.manifest
    size = f"{manifest.size / 1e6:.1f} MB" if manifest.size >= 1e5 else f"{manifest.size / 1e3:.1f} kB"
    lines = [f"The model's weights and tables ({size}). Anyone who has them can run and study the model."]
    if manifest.inputs.columns:
        lines.append(_listed("Column names", [column.name for column in manifest.inputs.columns], most))
    if manifest.classes:
        lines.append(_listed("Class names", manifest.classes, most))
    lines += [line for step in manifest.steps for line in _describe_step(step, model.program.parts, most)]
    if manifest.rows is not None:
        lines.append(f"The number of rows ({manifest.rows:,}).")
    if manifest.score:
        lines.append(f"The held-out score: {manifest.score}.")
    if isinstance(manifest.threshold, tuple):
        lines.append(f"Its thresholds ({manifest.threshold_text}).")
    elif manifest.threshold is not None:
        lines.append(f"The threshold for {manifest.positive} ({manifest.threshold:.3g}).")
    if manifest.abstention:
        lines.append(f"The probability under which it abstains ({manifest.abstention.cutoff:.3g}).")
    if manifest.margins:
        lines.append("Quantiles of its held-out predictions and errors, for prediction intervals.")
    if manifest.sources:
        lines.append(
            _listed("The models it was adapted from", [source.name for source in manifest.sources], most)
        )
    return list(dict.fromkeys(lines))


def _describe_step(step: Step, parts: Parts, most: int) -> Iterator[str]:
    for rule in step.mapping.rules:
        if rule.values:
            yield _listed(f"Your codes in {rule.source!r}", list(rule.values), most)
    if step.mapping:
        yield "How your columns are renamed and converted for the models that this one was adapted from."
    if isinstance(step, Lookup):
        for column, names in zip(step.columns, step.categories(parts), strict=True):
            if names:
                yield _listed(f"Categories of {column.name!r}", names, most)
    elif isinstance(step, Words):
        yield _vocabulary(step.vocabulary(parts), most) + " Each is in at least three rows."
    elif isinstance(step, Terms):
        yield _vocabulary(step.vocabulary(parts), most)
    elif isinstance(step, Scale):
        yield "The mean and spread of each column of numbers or dates."
    elif isinstance(step, Numbers) and step.fill:
        yield _listed("Column means, to fill gaps", [column.name for column in step.columns], most)
    elif isinstance(step, Encode):
        yield f"The frozen {step.encoder.kind} encoder, which has not seen your rows."
    elif isinstance(step, Transformer):
        yield "The tokenizer, with its whole vocabulary."
    elif isinstance(step, Graph):
        yield from _describe_graph(parts[step.part].content, most)


def _describe_graph(content: bytes, most: int) -> Iterator[str]:
    from learnmart.graphs.checks import parse_graph, stores_rows

    graph = parse_graph(content).graph
    if any(map(stores_rows, graph.node)):
        yield "TRAINING ROWS, which this kind of model keeps and anyone can read."
    if any(node.op_type.startswith("TreeEnsemble") for node in graph.node):
        yield "Decision trees, whose thresholds lie at or between values of the data."
    attributes = [each for node in graph.node for each in node.attribute if each.name != "nodes_modes"]
    words = [word for each in attributes if each.name != "classlabels_strings" for word in each.strings]
    if words:
        yield _listed(
            "Words or categories in the graph", [word.decode(errors="replace") for word in words], most
        )


def _vocabulary(terms: Sequence[str], most: int) -> str:
    # From all over the alphabet: the first few would be numbers.
    examples = list_names(terms[:: max(1, len(terms) // most)][:most], most)
    return f"A vocabulary of {len(terms):,} words and phrases" + (f", such as {examples}." if terms else ".")


def _listed(title: str, names: Sequence[object], most: int) -> str:
    return f"{title} ({len(names):,}): {list_names(names, most)}."
