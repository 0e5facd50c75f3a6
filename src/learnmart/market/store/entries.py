"""Reads the catalog's versions into an index of specifications."""

import warnings
from collections.abc import Iterable
from functools import lru_cache

import sqlalchemy as sa
from pydantic_core import from_json, to_json

from learnmart.data.schema import Schema
from learnmart.errors import FormatError, LearnmartWarning
from learnmart.market.store.tables import specifications, versions
from learnmart.search.index import SpecIndex
from learnmart.specs.specification import Specification

ENTRIES = sa.select(
    versions.c.id, versions.c.changed, versions.c.status, versions.c.listing, specifications.c.content
).outerjoin(specifications, specifications.c.digest == versions.c.specification)


def apply(index: SpecIndex, rows: Iterable[sa.Row]) -> None:
    """Bring an index up to date with rows of `ENTRIES`."""
    for row in rows:
        if row.status != "listed":
            index.remove(row.id)
            continue
        # Validating every whole listing would take as long as all the rest of a load.
        listing = from_json(row.listing)
        try:
            specification = Specification.from_bytes(row.content or b"")
        except FormatError:
            message = (
                f"Search skips {listing['ref']}, whose specification is damaged. Run `learnmart verify`."
            )
            warnings.warn(message, LearnmartWarning, stacklevel=1)
            continue
        score = listing["score"] and listing["score"]["value"]
        index.add(
            row.id,
            specification,
            needs=_schema(to_json(listing["inputs"])),
            score=score,
            rows=listing["rows"],
        )


@lru_cache(maxsize=64)
def _schema(text: bytes) -> Schema:
    return Schema.model_validate_json(text)
