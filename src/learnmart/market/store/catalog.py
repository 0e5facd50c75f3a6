"""The queries and updates on a market's versions. Callers own the transaction."""

import re
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import sqlalchemy as sa

from learnmart.errors import ConflictError, NotFoundError, PurgedError, UsageError
from learnmart.market.protocol import MAX_PAGE, AuditEntry, Filters, Listing, Page, Reference
from learnmart.market.store import keywords
from learnmart.market.store.database import Change
from learnmart.market.store.filters import IS_SPACE, SPACE, for_list, terms_of
from learnmart.market.store.tables import LISTED, audit, specifications, stems, uses, versions
from learnmart.market.store.tables import terms as terms_table
from learnmart.storage import digest

MAX_VERSION = 999_999_999
THE_MARKET = 0


class Position(NamedTuple):
    """Where a page is in the list: how many there are, how many it skips, and the previous page's `after`."""

    total: int
    skipped: int
    previous: str | None


def find(connection: sa.Connection, reference: Reference) -> tuple[int, Listing]:
    """A version's id and listing; for a bare name, those of the newest version that is not yanked."""
    named = sa.select(versions).where(versions.c.name == reference.name)
    wanted = versions.c.newest if reference.version is None else versions.c.version == reference.version
    row = connection.execute(named.where(wanted)).first()
    if row is not None and row.status == "purged":
        raise PurgedError(f"{reference} was purged by the market's operator. Use another version.")
    if row is not None:
        return row.id, Listing.model_validate_json(row.listing)
    others = history(connection, reference.name)
    if not others:
        raise NotFoundError(f"The market has no {reference.name}. `learnmart list` shows what it has.")
    if reference.version is None:
        raise NotFoundError(
            f"Every version of {reference.name} is yanked. Name one exactly, such as {others[0].ref}."
        )
    raise NotFoundError(f"The market has no {reference}. Its latest version is {others[0].ref}.")


def history(connection: sa.Connection, name: str) -> list[Listing]:
    query = sa.select(versions.c.listing).where(versions.c.name == name, versions.c.status != "purged")
    texts = connection.scalars(query.order_by(versions.c.version.desc()))
    return [Listing.model_validate_json(text) for text in texts]


def page(connection: sa.Connection, filters: Filters, after: str | None, limit: int) -> Page:
    query = for_list(connection, filters).with_only_columns(versions.c.listing)
    if filters.keywords:
        query = query.offset(_skipped(after))
    elif after:
        query = query.where(versions.c.name > Reference.parse(after).name)
    texts = connection.scalars(query.limit(limit + 1)).all()
    listings = tuple(Listing.model_validate_json(text) for text in texts[:limit])
    if len(texts) <= limit:
        return Page(listings=listings)
    return Page(
        listings=listings, next=str(_skipped(after) + limit) if filters.keywords else listings[-1].name
    )


def position(connection: sa.Connection, filters: Filters, after: str | None, limit: int) -> Position:
    names = for_list(connection, filters).with_only_columns(versions.c.name).order_by(None)
    total = connection.execute(names.with_only_columns(sa.func.count())).scalar_one()
    if filters.keywords:
        skipped = _skipped(after)
        return Position(total, skipped, str(skipped - limit) if skipped > limit else None)
    earlier = names.where(versions.c.name <= (Reference.parse(after).name if after else ""))
    skipped = connection.execute(earlier.with_only_columns(sa.func.count())).scalar_one()
    previous = connection.scalar(earlier.order_by(versions.c.name.desc()).offset(limit).limit(1))
    return Position(total, skipped, previous)


def _skipped(after: str | None) -> int:
    """Matches are not in order of name, so a page of them starts after a count."""
    if after and not re.fullmatch("[0-9]{1,9}", after):
        raise UsageError("That is no page of these keywords' matches. Start from the first page.")
    return int(after or 0)


def wholly_yanked(connection: sa.Connection, owner: str | None) -> list[str]:
    """The names, of one owner or of all, that have a yanked version and no listed one."""
    names = sa.select(versions.c.name)
    if owner is not None:
        names = names.where(versions.c.name.startswith(f"{owner}/", autoescape=True))
    query = names.where(versions.c.status == "yanked").except_(names.where(LISTED))
    return list(connection.scalars(query.order_by("name").limit(MAX_PAGE)))


def listed(connection: sa.Connection, ids: Collection[int]) -> dict[int, Listing]:
    """The listings of those versions that are still searchable."""
    rows = connection.execute(sa.select(versions).where(versions.c.id.in_(ids)))
    return {row.id: Listing.model_validate_json(row.listing) for row in rows if row.status == "listed"}


def size(connection: sa.Connection) -> int:
    return connection.execute(sa.select(sa.func.count()).where(LISTED)).scalar_one()


def place(connection: sa.Connection, reference: Reference, content: str) -> Listing | int:
    """The version that already has this content, or else the number to publish it under."""
    named = versions.c.name == reference.name
    if reference.version is not None:
        row = connection.execute(
            sa.select(versions).where(named, versions.c.version == reference.version)
        ).first()
        if row is None:
            return reference.version
        if row.content == content:
            return Listing.model_validate_json(row.listing)
        why = "was purged, and its number is never reused" if row.status == "purged" else "has other content"
        raise ConflictError(f"{reference} {why}. Publish as {reference.name} to get the next version.")
    same = sa.select(versions.c.listing).where(named, versions.c.content == content)
    if text := connection.scalar(same.order_by(versions.c.status, versions.c.version.desc()).limit(1)):
        return Listing.model_validate_json(text)
    last = connection.scalar(sa.select(sa.func.max(versions.c.version)).where(named)) or 0
    if last >= MAX_VERSION:
        raise ConflictError(f"{reference.name} has no version numbers left. Publish under another name.")
    return last + 1


def rows_of(key: int, listing: Listing, content: str, blobs: Iterable[str]) -> dict[sa.Table, list[dict]]:
    """The rows that make up a new version, apart from its specification."""
    version = {"id": key, "name": listing.name, "version": listing.version, "kind": listing.kind}
    version |= {"size": listing.size, "content": content, "newest": True, **_mutable(listing, key)}
    words = keywords.words_of(listing)
    return {
        versions: [version],
        uses: [{"digest": name, "holder": key} for name in {*blobs}],
        terms_table: [{"term": term, "holder": key} for term in {*words, *terms_of(listing)}],
        stems: [{"rowid": key, "words": " ".join(words)}],
    }


def insert(change: Change, listing: Listing, content: str, blobs: Iterable[str]) -> None:
    for table, rows in rows_of(change.number, listing, content, blobs).items():
        change.connection.execute(table.insert(), rows)
    _mark_newest(change.connection, listing.name)


def update(change: Change, key: int, listing: Listing) -> None:
    """Store a version's new yank mark or specification."""
    change.connection.execute(
        versions.update().where(versions.c.id == key).values(_mutable(listing, change.number))
    )
    _mark_newest(change.connection, listing.name)


def refile(connection: sa.Connection, key: int, listing: Listing) -> None:
    """File a version under the space that it now has."""
    connection.execute(terms_table.delete().where(terms_table.c.holder == key, IS_SPACE))
    for term in terms_of(listing):
        if term.startswith(SPACE):
            connection.execute(terms_table.insert(), {"term": term, "holder": key})


def bury(change: Change, key: int, listing: Listing) -> list[str]:
    """Leave only a version's name and number. Returns the digests that it was the last to use."""
    connection = change.connection
    held = connection.scalars(sa.select(uses.c.digest).where(uses.c.holder == key)).all()
    tombstone = {"status": "purged", "size": 0, "content": None, "specification": None, "listing": None}
    connection.execute(
        versions.update().where(versions.c.id == key).values(changed=change.number, **tombstone)
    )
    connection.execute(uses.delete().where(uses.c.holder == key))
    connection.execute(terms_table.delete().where(terms_table.c.holder == key))
    keywords.forget(connection, stems.c.rowid == key)
    _mark_newest(connection, listing.name)
    freed = [name for name in held if not is_used(connection, name)]
    connection.execute(specifications.delete().where(specifications.c.digest.in_(freed)))
    return freed


def hold(connection: sa.Connection, holder: int, name: str) -> None:
    """Note that a version, or the market itself, needs a blob."""
    if not connection.scalar(sa.select(sa.exists().where(uses.c.digest == name, uses.c.holder == holder))):
        connection.execute(uses.insert(), {"digest": name, "holder": holder})


def is_used(connection: sa.Connection, name: str) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(uses.c.digest == name))))


def read_specification(connection: sa.Connection, name: str) -> bytes | None:
    return connection.scalar(sa.select(specifications.c.content).where(specifications.c.digest == name))


def write_specification(connection: sa.Connection, holder: int, content: bytes) -> None:
    name = digest(content)
    connection.execute(specifications.delete().where(specifications.c.digest == name))
    connection.execute(specifications.insert(), {"digest": name, "content": content})
    hold(connection, holder, name)


def audit_log(connection: sa.Connection, before: int | None, limit: int) -> list[AuditEntry]:
    query = sa.select(audit).order_by(audit.c.id.desc()).limit(limit)
    rows = connection.execute(query if before is None else query.where(audit.c.id < before))
    return [AuditEntry.model_validate(dict(row)) for row in rows.mappings()]


def _mutable(listing: Listing, change: int) -> dict[str, Any]:
    return {
        "status": "yanked" if listing.yanked else "listed",
        "changed": change,
        "specification": listing.specification,
        "listing": listing.model_dump_json(),
    }


def _mark_newest(connection: sa.Connection, name: str) -> None:
    named = versions.c.name == name
    if_listed = sa.case((LISTED, versions.c.version), else_=0)
    newest = versions.c.version == connection.scalar(sa.select(sa.func.max(if_listed)).where(named))
    connection.execute(versions.update().where(named, versions.c.newest != newest).values(newest=newest))
