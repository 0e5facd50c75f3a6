"""Keyword search and filters, over one table of terms that is the same in every database.

What a user types is only ever cut into words and bound as values, so none of it is query syntax.
"""

import re
import unicodedata
from contextlib import suppress
from urllib.parse import quote

import sqlalchemy as sa

from learnmart.data.schema import label_key
from learnmart.data.scripts import UNSPACED
from learnmart.errors import LimitError, UsageError
from learnmart.market.protocol import Filters, Listing, Reference
from learnmart.market.store.tables import terms, versions
from learnmart.storage import digest

MAX_CONDITIONS = 100

_WORD_LENGTH = 40
_MAX_WORDS_INDEXED = 5_000
# Starts the term that names a version's space, which is quoted since PostgreSQL's text holds no NUL.
SPACE = "#"
IS_SPACE = (terms.c.term > SPACE) & (terms.c.term < chr(ord(SPACE) + 1))
_RUNS = re.compile(rf"([{UNSPACED}]+)|([^\W_{UNSPACED}]+)")


def terms_of(listing: Listing) -> set[str]:
    """Every term under which a version can be found."""
    text = [listing.name, *listing.tags, listing.description, *map(str, listing.classes)]
    words = list(dict.fromkeys(_words(" ".join(text))))[:_MAX_WORDS_INDEXED]
    facets = Filters(
        task=listing.task,
        classes=tuple(map(label_key, listing.classes)),
        tags=listing.tags,
        license=listing.license,
        owner=listing.name.partition("/")[0],
    )
    return {*words, *_facets(facets), *([SPACE + quote(listing.space)] if listing.space else [])}


def conditions(filters: Filters) -> list[sa.ColumnElement[bool]]:
    """What a row of `versions` must meet. Each keyword matches the words that start with it."""
    if exact := exact_version(filters):
        others = conditions(filters.model_copy(update={"keywords": None}))
        return [versions.c.name == exact.name, versions.c.version == exact.version, *others]
    words, facets = set(_words(filters.keywords or "")), _facets(filters)
    if len(words) + len(facets) > MAX_CONDITIONS:
        raise LimitError(f"A search takes at most {MAX_CONDITIONS} keywords and filters. Use fewer.")
    matches = [terms.c.term == facet for facet in facets]
    matches += [(terms.c.term >= word) & (terms.c.term < _after(word)) for word in words]
    wanted: list[sa.ColumnElement[bool]] = [
        versions.c.id.in_(sa.select(terms.c.holder).where(match)) for match in matches
    ]
    if (filters.keywords or "").strip() and not words:
        wanted.append(sa.false())
    if filters.kind is not None:
        wanted.append(versions.c.kind == filters.kind)
    if filters.max_size is not None:
        wanted.append(versions.c.size <= max(-1, min(filters.max_size, 2**62)))
    return wanted


def exact_version(filters: Filters) -> Reference | None:
    """The version that the keywords name, if they are just `owner/name@version`."""
    with suppress(UsageError):
        reference = Reference.parse((filters.keywords or "").strip())
        return reference if reference.version else None
    return None


def _words(text: str) -> list[str]:
    decomposed = unicodedata.normalize("NFKD", text).casefold()
    plain = "".join(letter for letter in decomposed if not unicodedata.category(letter).startswith("M"))
    words = []
    for unspaced, word in _RUNS.findall(plain):
        if word:
            words.append(word[:_WORD_LENGTH])
        else:
            words += [unspaced[start : start + 2] for start in range(len(unspaced))]
    return words


def _facets(filters: Filters) -> set[str]:
    pairs = [("task", filters.task), ("license", filters.license), ("owner", filters.owner)]
    pairs += [("class", label) for label in filters.classes] + [("tag", tag) for tag in filters.tags]
    # Hashed, so that any text makes a short key; the "=" keeps keywords from matching it.
    return {
        "=" + digest(f"{facet}:{label_key(value)}".encode(errors="replace"))[:24]
        for facet, value in pairs
        if value is not None
    }


def _after(prefix: str) -> str:
    """The first text past all that start so. Unicode's last character is not in every database's encoding."""
    return prefix[:-1] + chr(ord(prefix[-1]) + 1)
