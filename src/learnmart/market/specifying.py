"""Specifications made with a market's encoders and generators, on the caller's machine."""

import itertools
from collections.abc import Iterator
from typing import Any

from learnmart.data.dataset import Dataset, as_dataset, as_model_sees
from learnmart.data.labels import labels_for
from learnmart.encoders.registry import Choice
from learnmart.errors import UsageError
from learnmart.market.encoders import MarketEncoders
from learnmart.market.protocol import Listing
from learnmart.specs.privacy import DEFAULT_EPSILON
from learnmart.specs.specification import Specification
from learnmart.specs.specify import specify


def specify_query(
    market: MarketEncoders, X: Any, encoder: Choice, *, kept: bool, **options: Any
) -> Specification:
    """A user's specification. One that is `kept` may be used in other markets than this."""
    pieces = _pieces(X)
    first = next(pieces)
    encoders = market.for_user(first, encoder, elsewhere=kept)
    return specify(
        itertools.chain([first], pieces), encoder=encoders, generators=market.generators(), **options
    )


def respecify(
    market: MarketEncoders, listing: Listing, stored: Specification, X: Any, y: Any, exact: bool
) -> Specification:
    """A published model's specification, made again with the market's generators and no less noise."""
    data = as_dataset(X, like=listing.inputs)
    labels = None if y is None else labels_for(data, y)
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
