"""What a market is asked and what it answers, the same in process and over HTTP."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, NamedTuple, Protocol, Self

from pydantic import Field, field_validator, model_validator

from learnmart.data.schema import Kind, Label, Record, Schema, TaskName
from learnmart.encoders.base import Encoder
from learnmart.errors import DataError, PrivacyError, UsageError
from learnmart.mapping.proposal import Proposal
from learnmart.models.format.manifest import Manifest, Score, Source
from learnmart.specs.specification import Specification

Method = Literal["auto", "specnet", "summary", "rkme"]
Role = Literal["reader", "owner", "operator"]

MAX_HITS = 1_000
MAX_PAGE = 1_000

NAME_PATTERN = "[a-z0-9][a-z0-9._-]{0,63}"
VERSION_PATTERN = "[1-9][0-9]{0,8}"
_REFERENCE = re.compile(f"({NAME_PATTERN}/{NAME_PATTERN})(?:@({VERSION_PATTERN}))?")
_TOKEN = re.compile("(?:lm_)?([0-9a-f]{12})(?:_[0-9a-f]{64})?")


@dataclass(frozen=True)
class Reference:
    """`owner/name`, which means the newest version, or `owner/name@version`."""

    name: str
    version: int | None = None

    @classmethod
    def parse(cls, text: str) -> "Reference":
        match = _REFERENCE.fullmatch(text.lower())
        if match is None:
            raise UsageError(
                f"{text!r} is not a learnware's name. Write OWNER/NAME or OWNER/NAME@VERSION, such as "
                "acme/reviews@1, with letters, digits, dots, dashes and underscores."
            )
        return cls(match[1], int(match[2]) if match[2] else None)

    @property
    def owner(self) -> str:
        return self.name.partition("/")[0]

    def __str__(self) -> str:
        return self.name if self.version is None else f"{self.name}@{self.version}"


class Card(Record):
    """What an owner says about a learnware."""

    description: str = Field(default="", max_length=10_000)
    license: str | None = Field(default=None, max_length=200)
    tags: tuple[Annotated[str, Field(min_length=1, max_length=100)], ...] = Field(default=(), max_length=50)


@dataclass(frozen=True)
class Submission:
    """Everything that publishing hands to a market."""

    reference: Reference
    card: Card
    manifest: Manifest
    parts: Mapping[str, bytes]
    specification: Specification
    encoder: Encoder | None = None
    """That of the specification's first summary, for the market to hand out."""

    def check(self) -> None:
        """Refuse a specification that cannot go with this model, or that gives rows away."""
        check_specification(self.specification, self.manifest.inputs.kind)


def check_specification(specification: Specification, kind: Kind) -> None:
    if specification.kind != kind:
        raise DataError(
            f"The model takes {kind} data, but its specification describes "
            f"{specification.kind} data. Specify the data that it was trained on."
        )
    if specification.summary is None:
        raise UsageError("A learnware's specification needs a summary. Make it from the model's data.")
    if specification.shows_rows:
        raise PrivacyError("The specification rests on too few rows to hide them. Make it from more rows.")


class Listing(Card):
    """One published version. `manifest` and `specification` are the digests of their blobs.

    `space` is the one that it is compared in, and `encoder` that space's name. Release 0.1 recorded neither.
    An `inferred` one was published with no rows, so its specification is a guess from the model.
    """

    ref: str
    name: str
    version: int
    kind: Kind
    task: TaskName
    inputs: Schema
    classes: tuple[Label, ...]
    score: Score | None
    rows: int | None
    size: int
    sources: tuple[Source, ...]
    published: datetime
    yanked: bool
    manifest: str
    specification: str
    encoder: str | None = Field(default=None, exclude_if=lambda name: name is None)
    space: str | None = Field(default=None, exclude_if=lambda space: space is None)
    inferred: bool = Field(default=False, exclude_if=lambda inferred: not inferred)


class Filters(Record):
    """Conditions that a learnware must all meet. `keywords` look in names, descriptions, tags and classes."""

    keywords: str | None = None
    kind: Kind | None = None
    task: TaskName | None = None
    classes: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    license: str | None = None
    owner: str | None = None
    max_size: int | None = None


class SearchRequest(NamedTuple):
    """Asks for the `k` nearest learnwares that can run on the data behind `query`. A `mixture` takes longer.

    With `partial`, near matches are among them. With `varied`, each name and each model comes once.
    """

    query: Specification
    k: int
    method: Method
    filters: Filters
    mixture: bool = True
    partial: bool = False
    varied: bool = False


class Page(Record):
    """Some of a market's listings. Pass `next` as `after` for the rest."""

    listings: tuple[Listing, ...]
    next: str | None = None


class Hit(Listing):
    """A learnware that can run on the user's data, and how near it is.

    In a partial search, a table model may come with a `proposal` for mapping the user's columns to its own.
    It is `partial` if it cannot run without one. A varied search says which newer version a hit is
    `superseded_by`, and marks with `chance` a model that did no better than guessing on its owner's rows.

    The user's machine adds `meaning`, the share of the user's classes that the model has, and `agreement`,
    from -1 to 1, of its predictions with the user's labels.
    """

    distance: float
    fits: bool
    reason: str
    partial: bool = Field(default=False, exclude_if=lambda partial: not partial)
    proposal: Proposal | None = Field(default=None, exclude_if=lambda proposal: proposal is None)
    superseded_by: str | None = Field(default=None, exclude_if=lambda ref: ref is None)
    chance: bool = Field(default=False, exclude_if=lambda chance: not chance)
    meaning: float | None = Field(default=None, exclude_if=lambda meaning: meaning is None)
    agreement: float | None = Field(default=None, exclude_if=lambda agreement: agreement is None)

    @property
    def unjudged(self) -> bool:
        """Whether there was too little to go by: it may fit, although `fits` is false."""
        return self.inferred or self.reason.endswith("to tell whether it fits.")


class LeftOut(Record):
    """A close learnware that needs columns the user lacks."""

    ref: str
    missing_columns: tuple[str, ...]


class Member(Record):
    """One learnware of a mixture."""

    ref: str
    weight: float


class SearchResult(Record):
    """The answer to a search.

    `market_size` counts the searchable learnwares of every kind, and `changes` all writes to the market.
    """

    hits: tuple[Hit, ...]
    left_out: tuple[LeftOut, ...] = ()
    mixture: tuple[Member, ...] = ()
    market_size: int
    changes: int = 0


class Report(Record):
    """What `verify` found."""

    versions: int
    blobs: int
    problems: tuple[str, ...]
    orphans: int
    collected: int


class Resources(Record):
    """The digests of what a market's specifications are made with.

    `generators` are those in use, newest first: one for each encoder space and set of columns. `encoders`
    gives each one's name. `spaces` lists those that each kind's learnwares use, commonest first.
    """

    generators: tuple[str, ...]
    image_encoder: str | None
    encoders: dict[str, str] = Field(default={})
    spaces: dict[Kind, tuple[str, ...]] = Field(default={})


class TokenRequest(Record):
    """What a new token may do, and for how many seconds."""

    role: Role
    owner: str | None = None
    seconds: int | None = Field(default=None, ge=1, le=100 * 366 * 86400)
    note: str = Field(default="", max_length=200, pattern=r"^[^\x00-\x1f]*$")

    @field_validator("owner")
    @classmethod
    def _as_in_names(cls, owner: str | None) -> str | None:
        if owner is not None and not re.fullmatch(NAME_PATTERN, owner := owner.lower()):
            raise ValueError("write the part of a name before its slash, such as acme")
        return owner

    @model_validator(mode="after")
    def _owner_goes_with_role(self) -> Self:
        if (self.role == "owner") != (self.owner is not None):
            raise ValueError("an owner's token needs the owner's name, and no other token takes one")
        return self


def token_id_of(text: str) -> str:
    """The id in `text`, which is a token's id or the token itself."""
    match = _TOKEN.fullmatch(text.strip())
    if match is None:
        raise UsageError("That is neither a token nor a token's id. `learnmart token list` shows the ids.")
    return match[1]


class Token(Record):
    """What is known of a token apart from its secret."""

    id: str
    role: Role
    owner: str | None
    note: str
    created: datetime
    expires: datetime | None
    revoked: bool

    @property
    def state(self) -> Literal["active", "expired", "revoked"]:
        if self.revoked:
            return "revoked"
        return "expired" if self.expires and self.expires <= datetime.now(UTC) else "active"

    @property
    def actor(self) -> str:
        """How the audit log names it."""
        return f"{self.role} {self.owner} ({self.id})" if self.owner else f"{self.role} ({self.id})"

    def may_write(self, owner: str) -> bool:
        """Whether it may publish and yank under that owner's names."""
        return self.role == "operator" or self.owner == owner


class NewToken(Token):
    """A token at the one moment when its secret is known."""

    secret: str = Field(repr=False)


class AuditEntry(Record):
    """One write to a market."""

    id: int
    time: datetime
    actor: str
    action: str
    subject: str


class Backend(Protocol):
    """A market's storage and search, on this machine or behind a server."""

    def publish(self, submission: Submission) -> Listing:
        """Store a new version, or return the existing one that has the same content."""

    def add_specification(self, reference: Reference, specification: Specification) -> Listing:
        """Replace a version's inferred specification, or add the SpecNet vectors that a real one lacks."""

    def listing(self, reference: Reference) -> Listing:
        """That version, even if yanked; for a bare name, the newest one that is not."""

    def versions(self, name: str) -> list[Listing]:
        """Every version of a name, newest first."""

    def listings(self, filters: Filters, *, after: str | None = None, limit: int = 100) -> Page:
        """The newest version of each name that is not yanked: by name or, with keywords, best match first."""

    def search(self, query: Specification, k: int, **options: Any) -> SearchResult:
        """Answer the `SearchRequest` that has these fields."""

    def blob(self, digest: str) -> bytes:
        """The content of a blob, checked against its digest."""

    def yank(self, reference: Reference, *, undo: bool = False) -> Listing:
        """Take a version out of search, or put it back."""

    def purge(self, reference: Reference) -> None:
        """Remove a version for good, leaving its number taken."""

    def verify(self, *, collect: bool = False) -> Report:
        """Check every version against its blobs, and optionally delete the blobs that nothing uses."""

    def install_generator(self, content: bytes) -> None:
        """Put a generator in use."""

    def resources(self) -> Resources:
        """The market's generators and encoders, and the spaces that a query needs."""

    def install_encoder(self, name: str, content: bytes, parts: Mapping[str, bytes]) -> None:
        """Add an encoder to those that the market hands out. Adding it again does nothing."""

    def install_image_encoder(self, content: bytes, parts: Mapping[str, bytes]) -> None:
        """Set the image encoder. Installing the same one again does nothing."""

    def create_token(self, request: TokenRequest) -> NewToken:
        """Make a token for the market's servers."""

    def list_tokens(self) -> list[Token]:
        """Every token, oldest first."""

    def revoke_token(self, token_id: str) -> Token:
        """Make a token useless."""

    def audit(self, *, before: int | None = None, limit: int = 100) -> list[AuditEntry]:
        """The market's writes, newest first. Pass the last id as `before` for more."""

    def close(self) -> None:
        """Let go of connections."""


def every_listing(market: Backend, filters: Filters) -> Iterator[Listing]:
    """All that pass the filters, fetched a page at a time."""
    page = market.listings(filters, limit=MAX_PAGE)
    yield from page.listings
    while page.next is not None:
        page = market.listings(filters, after=page.next, limit=MAX_PAGE)
        yield from page.listings
