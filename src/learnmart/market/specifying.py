"""Specifications made with a market's encoders and generators, on the caller's machine."""

import itertools
from collections.abc import Iterator
from typing import Any

from learnmart.data.dataset import Dataset, Texts, as_dataset, as_model_sees
from learnmart.data.labels import labels_for
from learnmart.encoders.registry import Choice
from learnmart.errors import PrivacyError, UsageError
from learnmart.mapping.models import free_text_column
from learnmart.market.encoders import MarketEncoders
from learnmart.market.protocol import Listing
from learnmart.models.steps.base import Batch
from learnmart.specs.privacy import DEFAULT_EPSILON, chosen_epsilon, part_of_budget
from learnmart.specs.specification import FreeText, Specification
from learnmart.specs.specify import specify


def specify_query(
    market: MarketEncoders, X: Any, encoder: Choice, *, elsewhere: bool, **options: Any
) -> Specification:
    """A user's specification. With `elsewhere`, it may be used in other markets than this.

    Where the market has models of text, a table's free text is described as text too.
    """
    pieces = _pieces(X)
    first = next(pieces)
    pieces, encoders = itertools.chain([first], pieces), market.for_user(first, encoder, elsewhere=elsewhere)
    column = free_text_column(first.schema)
    if column is None or not market.backend.resources().spaces.get("text"):
        return specify(pieces, encoder=encoders, generators=market.generators(), **options)

    texts: list[str] = []

    def noting_text(piece: Dataset) -> Dataset:
        texts.extend(Batch(piece).texts(column))
        return piece

    # The two descriptions are of the same rows, so they share the budget.
    if epsilon := chosen_epsilon(options["epsilon"], options["exact"] or options.get("local", False)):
        options["epsilon"] = part_of_budget(epsilon, 1 / 2)
    table = specify(map(noting_text, pieces), encoder=encoders, generators=market.generators(), **options)
    try:
        encoders = market.for_user(Texts(texts), None if encoder == "columns" else encoder, elsewhere=False)
        options["rkme"] = False
        text = specify(Texts(texts), encoder=encoders, **options)
    except PrivacyError:  # too few distinct texts
        return table
    return table.model_copy(update={"text": FreeText(summaries=text.summaries, privacy=text.privacy)})


def respecify(
    market: MarketEncoders, listing: Listing, stored: Specification, X: Any, y: Any, exact: bool
) -> Specification:
    """A published model's specification, made again with the market's generators and no less noise."""
    data = as_dataset(X, like=listing.inputs)
    labels = None if y is None else labels_for(data, y, task=listing.task)
    if exact and stored.privacy:
        raise UsageError(f"{listing.ref} was published with noise. Leave out --exact, or publish it again.")
    data = as_model_sees(data, listing.inputs)
    specification = specify(
        data,
        labels,
        task=listing.task,
        encoder=market.for_generators(data),
        generators=market.generators(),
        epsilon=min(stored.privacy.epsilon, DEFAULT_EPSILON) if stored.privacy else None,
        exact=exact or stored.is_public,
    )
    if not specification.specnet:
        raise UsageError(
            "No generator in this market takes this data, or it has too few rows for a vector to show "
            "through the noise. Train one with `learnmart specnet train`, or add --exact for public rows."
        )
    return specification


def _pieces(X: Any) -> Iterator[Dataset]:
    if isinstance(X, Iterator):
        head = list(itertools.islice(X, 1))
        X = itertools.chain(head, X)
        if head and (isinstance(head[0], Dataset) or hasattr(head[0], "columns")):
            return map(as_dataset, X)
    return iter([as_dataset(X)])
