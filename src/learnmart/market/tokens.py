"""Who may do what on a server, and the log of what was done."""

import secrets
import time
from datetime import timedelta

import sqlalchemy as sa

from learnmart.errors import AuthenticationError, NotFoundError, UsageError
from learnmart.market.database import Database
from learnmart.market.records import AuditEntry, Reference, Role, Token
from learnmart.market.tables import audit, tokens
from learnmart.storage import digest

_PUBLIC = [column for column in tokens.columns if column.name != "secret_digest"]
_BY_SECRET = sa.select(*_PUBLIC).where(tokens.c.secret_digest == sa.bindparam("secret_digest"))


class Tokens:
    """A market's tokens. Only their digests are stored: 256 random bits need no slow hash."""

    def __init__(self, database: Database, actor: str) -> None:
        self._database = database
        self._actor = actor

    def create(
        self, role: Role, *, owner: str | None = None, lifetime: timedelta | None = None, note: str = ""
    ) -> tuple[Token, str]:
        """A new token and its secret, which cannot be shown again."""
        if (role == "owner") != (owner is not None):
            raise UsageError("An owner's token needs the owner's name, and no other token takes one.")
        now = time.time()
        row = {
            "id": secrets.token_hex(4),
            "role": role,
            "owner": None if owner is None else _owner(owner),
            "note": " ".join("".join(letter if letter.isprintable() else " " for letter in note).split()),
            "created": now,
            "expires": None if lifetime is None else now + lifetime.total_seconds(),
            "revoked": False,
        }
        token = Token.model_validate(row)
        secret = f"lm_{token.id}_{secrets.token_urlsafe(32)}"
        with self._database.writing() as change:
            change.connection.execute(tokens.insert(), {**row, "secret_digest": digest(secret.encode())})
            change.record(self._actor, "create-token", token.actor)
        return token, secret

    def all(self) -> list[Token]:
        with self._database.reading() as connection:
            rows = connection.execute(sa.select(*_PUBLIC).order_by(tokens.c.created)).mappings()
            return [Token.model_validate(dict(row)) for row in rows]

    def revoke(self, token_id: str) -> Token:
        token = next((token for token in self.all() if token.id == token_id), None)
        if token is None:
            raise NotFoundError("The market has no token with that id. `learnmart token list` shows the ids.")
        if not token.revoked:
            with self._database.writing() as change:
                change.connection.execute(tokens.update().where(tokens.c.id == token.id).values(revoked=True))
                change.record(self._actor, "revoke-token", token.actor)
        return token.model_copy(update={"revoked": True})

    def authenticate(self, secret: str) -> Token:
        """The token that `secret` belongs to, if it is still good."""
        with self._database.reading() as connection:
            hashed = {"secret_digest": digest(secret.encode(errors="replace"))}
            row = connection.execute(_BY_SECRET, hashed).mappings().first()
        token = None if row is None else Token.model_validate(dict(row))
        if token is None or token.state != "active":
            problem = f"is {token.state}" if token else "is not one of this market's"
            raise AuthenticationError(f"That token {problem}. Ask the market's operator for a new one.")
        return token

    def audit(self, *, before: int | None = None, limit: int = 100) -> list[AuditEntry]:
        """The market's writes, newest first."""
        query = sa.select(audit).order_by(audit.c.id.desc()).limit(limit)
        with self._database.reading() as connection:
            rows = connection.execute(query if before is None else query.where(audit.c.id < before))
            return [AuditEntry.model_validate(dict(row)) for row in rows.mappings()]


def _owner(name: str) -> str:
    try:
        return Reference.parse(f"{name}/any").owner
    except UsageError:
        raise UsageError(
            f"{name!r} is not an owner's name. Give the part before the slash, such as acme."
        ) from None
