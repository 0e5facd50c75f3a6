"""The models that `learnmart adapt` starts from, each fitted to the user's columns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from learnmart.cli.common import note, open_model
from learnmart.cli.mapping import print_proposals
from learnmart.errors import DataError, ModelError

if TYPE_CHECKING:
    from learnmart.data.dataset import Dataset
    from learnmart.mapping.models import Candidate
    from learnmart.market.client import Market


def starting_models(
    market: Market,
    data: Dataset,
    refs: Sequence[str],
    k: int,
    encoder: str | None,
    map_file: Path | None,
    filters: dict[str, Any],
) -> list[Candidate]:
    """The named models, or else the first hits, whether or not they fit: the labels will judge them."""
    from learnmart.mapping.files import read_map
    from learnmart.mapping.models import candidates_for

    mapping, mapped_ref = read_map(map_file) if map_file else (None, None)
    if refs:
        candidates = candidates_for([open_model(market, ref) for ref in refs], data, mapping)
    else:
        hits = market.search(data, k=k, encoder=encoder, partial=True, **filters) if k else None
        # A search cannot see what the file says, so it may miss the model that the file was written for.
        found, models = dict.fromkeys(filter(None, [mapped_ref, *(hit.ref for hit in hits or ())])), []
        for ref in found:
            with _or_left_out(ref):
                models.append(market.load(ref))
        candidates = []
        for each in candidates_for(models, data, mapping):
            with _or_left_out(each.model.ref):
                each.model.predict(data.take(range(min(len(data), 8))))
                candidates.append(each)
        if candidates:
            note(f"Starting from {', '.join(dict.fromkeys(str(each.model.ref) for each in candidates))}.")
        elif hits is not None:
            cause = "No model in the market runs on this data" if hits.market_size else "The market is empty"
            cause += " and passes the filters" if filters and hits.market_size else ""
            note(f"{cause}, so learning starts from scratch.")
    guessed = [each for each in candidates if each.proposal.guesses and not each.second_choice]
    print_proposals([(each.model.ref or "The model", each.proposal) for each in guessed], aside=True)
    if guessed:
        note("To correct a guess, write it to a file with `learnmart map`, and add --map.")
    return candidates


@contextmanager
def _or_left_out(ref: str | None) -> Iterator[None]:
    try:
        yield
    except (DataError, ModelError) as error:
        note(f"Leaving out {ref}: {error}")
