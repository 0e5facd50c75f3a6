"""Which versions match which keywords: by the start of a word, or by its English stem.

What a user types is only ever cut into words and bound as values, so none of it is query syntax.
"""

import re
import unicodedata

import sqlalchemy as sa

from learnmart.data.scripts import UNSPACED
from learnmart.market.protocol import Listing
from learnmart.market.store.tables import stems, terms

_WORD_LENGTH = 40
_MAX_WORDS_INDEXED = 5_000
_RUNS = re.compile(rf"([{UNSPACED}]+)|([^\W_{UNSPACED}]+)")
# They start many words, and would count as matches.
_STOP_WORDS = {"a", "an", "and", "by", "for", "from", "in", "of", "on", "or", "the", "to", "with"}


def words(text: str, *, asked: bool = False) -> list[str]:
    """Without case, accents or repeats. A script without spaces gives each two characters in a row."""
    decomposed = unicodedata.normalize("NFKD", text).casefold()
    plain = "".join(letter for letter in decomposed if not unicodedata.category(letter).startswith("M"))
    found = []
    for unspaced, word in _RUNS.findall(plain):
        if word:
            found.append(word[:_WORD_LENGTH])
        else:
            # The last character is kept alone only so that a keyword of one character finds it.
            pairs = max(len(unspaced) - 1, 1) if asked else len(unspaced)
            found += [unspaced[start : start + 2] for start in range(pairs)]
    if asked and not _STOP_WORDS.issuperset(found):
        found = [word for word in found if word not in _STOP_WORDS]
    return list(dict.fromkeys(found))


def words_of(listing: Listing) -> list[str]:
    text = [listing.name, *listing.tags, listing.description, *map(str, listing.classes)]
    return words(" ".join(text))[:_MAX_WORDS_INDEXED]


def matches(connection: sa.Connection, asked: list[str]) -> sa.Subquery:
    """For each `holder` of any of these words: how many it `matched`, and how many share its `rarest`."""
    # An older catalog lacks them while its disk cannot be written.
    has_stems = connection.dialect.name != "sqlite" or sa.inspect(connection).has_table(stems.name)
    each = []
    for word in asked:
        # The first text past all that start so. Unicode's last character is not in every encoding.
        past = word[:-1] + chr(ord(word[-1]) + 1)
        ways = [sa.select(terms.c.holder).distinct().where(terms.c.term >= word, terms.c.term < past)]
        if has_stems and word.isascii():
            ways.append(sa.select(stems.c.rowid).where(_has_stem(connection, word)))
        holders = sa.union(*ways).subquery()
        each.append(sa.select(holders.c.holder, sa.func.count().over().label("holders")))
    found = sa.union_all(*each).subquery().c
    counts = sa.func.count().label("matched"), sa.func.min(found.holders).label("rarest")
    return sa.select(found.holder, *counts).group_by(found.holder).subquery()


def restem(connection: sa.Connection) -> None:
    """Fill the full-text index afresh, with the words of each version."""
    texts = sa.select(terms.c.holder, sa.func.aggregate_strings(terms.c.term, " ")).group_by(terms.c.holder)
    forget(connection, sa.true())
    connection.execute(stems.insert().from_select(list(stems.c), texts.where(terms.c.term >= "a")))


def forget(connection: sa.Connection, which: sa.ColumnElement[bool]) -> None:
    connection.execute(stems.delete().where(which))
    if connection.dialect.name == "sqlite":  # which keeps deleted words until it merges its index
        connection.exec_driver_sql("INSERT INTO stems (stems) VALUES ('optimize')")


def _has_stem(connection: sa.Connection, word: str) -> sa.ColumnElement[bool]:
    if connection.dialect.name == "sqlite":
        return stems.c.words.match(f'"{word}"')
    return sa.column("stemmed").bool_op("@@")(sa.func.plainto_tsquery(sa.text("'english'"), word))
