"""Which versions pass a search's filters, by the terms under which each is filed."""

from contextlib import suppress
from urllib.parse import quote

import sqlalchemy as sa

from learnmart.data.schema import Kind, label_key
from learnmart.errors import LimitError, UsageError
from learnmart.market.protocol import Filters, Listing, Reference
from learnmart.market.store import keywords
from learnmart.market.store.tables import LISTED, terms, versions
from learnmart.storage import digest

MAX_CONDITIONS = 100

# Starts the term that names a version's space, which is quoted since PostgreSQL's text holds no NUL.
SPACE = "#"
IS_SPACE = (terms.c.term > SPACE) & (terms.c.term < chr(ord(SPACE) + 1))


def terms_of(listing: Listing) -> set[str]:
    """The terms that filters look for. They never start like a word."""
    owner, classes = listing.name.partition("/")[0], tuple(map(label_key, listing.classes))
    own = _facets(
        Filters(task=listing.task, classes=classes, tags=listing.tags, license=listing.license, owner=owner)
    )
    if listing.space:
        own.add(SPACE + quote(listing.space))
    return own


def for_list(connection: sa.Connection, filters: Filters) -> sa.Select:
    """The newest versions that match any keyword, the best match first, and then in order of name."""
    query, matches = _passing(connection, filters)
    if matches is not None:
        query = query.order_by(matches.c.matched.desc(), matches.c.rarest)
    return query.where(LISTED if _exact_version(filters) else versions.c.newest).order_by(versions.c.name)


def for_search(connection: sa.Connection, filters: Filters, kind: Kind) -> list[int]:
    """The versions that match the most keywords: data orders a search, so weaker ones cannot go last."""
    query, matches = _passing(connection, filters)
    if matches is None:
        return list(connection.scalars(query))
    rows = connection.execute(
        query.add_columns(matches.c.matched).where(LISTED, versions.c.kind == kind)
    ).all()
    most = max((matched for _, matched in rows), default=0)
    return [key for key, matched in rows if matched == most]


def _passing(connection: sa.Connection, filters: Filters) -> tuple[sa.Select, sa.Subquery | None]:
    words, facets = keywords.words(filters.keywords or "", asked=True), _facets(filters)
    if len(words) + len(facets) > MAX_CONDITIONS:
        raise LimitError(f"A search takes at most {MAX_CONDITIONS} keywords and filters. Use fewer.")
    query = sa.select(versions.c.id)
    for facet in facets:
        query = query.where(versions.c.id.in_(sa.select(terms.c.holder).where(terms.c.term == facet)))
    if filters.kind is not None:
        query = query.where(versions.c.kind == filters.kind)
    if filters.max_size is not None:
        query = query.where(versions.c.size <= max(-1, min(filters.max_size, 2**62)))
    if exact := _exact_version(filters):
        return query.where(versions.c.name == exact.name, versions.c.version == exact.version), None
    if words:
        matches = keywords.matches(connection, words)
        return query.join(matches, matches.c.holder == versions.c.id), matches
    if (filters.keywords or "").strip():  # only signs, which no learnware is filed under
        query = query.where(sa.false())
    return query, None


def _exact_version(filters: Filters) -> Reference | None:
    """The version that the keywords name, if they are just `owner/name@version`."""
    with suppress(UsageError):
        reference = Reference.parse((filters.keywords or "").strip())
        return reference if reference.version else None
    return None


def _facets(filters: Filters) -> set[str]:
    pairs = [("task", filters.task), ("license", filters.license), ("owner", filters.owner)]
    pairs += [("class", label) for label in filters.classes] + [("tag", tag) for tag in filters.tags]
    # Hashed, so that any text makes a short key.
    return {
        "=" + digest(f"{facet}:{label_key(value)}".encode(errors="replace"))[:24]
        for facet, value in pairs
        if value is not None
    }
