"""The categories and words that a model knows, whichever of its steps holds them."""

import json

from learnmart.data.schema import name_key
from learnmart.models.model import Model
from learnmart.models.steps.table import Lookup
from learnmart.models.steps.terms import Terms
from learnmart.models.steps.transformer import Transformer
from learnmart.models.steps.words import Words


def known_categories(model: Model) -> dict[str, list[str]]:
    """The categories that a model looks up, by the key of the input that holds them."""
    known: dict[str, dict[str, None]] = {}
    for step in model.manifest.steps:
        found = [(rule.source, list(rule.values)) for rule in step.mapping.rules if rule.values]
        if isinstance(step, Lookup):
            sources = (step.mapping.rule(column.name).source for column in step.columns)
            found += zip(sources, step.categories(model.program.parts), strict=True)
        for source, names in found:
            if source is not None:
                known.setdefault(name_key(source), {}).update(dict.fromkeys(filter(None, names)))
    return {key: list(names) for key, names in known.items()}


def known_terms(model: Model) -> list[str]:
    """The terms of its vocabularies, tokenizers and graphs."""
    parts, terms = model.program.parts, []
    for step in model.manifest.steps:
        if isinstance(step, Words | Terms):
            terms += step.vocabulary(parts)
        elif isinstance(step, Transformer):
            # A vocabulary lists tokens alone or with their scores, and marks those that start a word.
            tokens = json.loads(parts[step.tokenizer].content)["model"].get("vocab", ())
            terms += [(token if isinstance(token, str) else token[0]).lstrip("▁Ġ") for token in tokens]
    return terms or graph_strings(model)


def graph_strings(model: Model) -> list[str]:
    """The categories or words inside its graphs, if it gives them strings."""
    return sorted(model.program.graph_strings)
