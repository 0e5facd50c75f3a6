"""A market's tokens. Only their digests are stored: 256 random bits need no slow hash."""

import secrets
import time

import sqlalchemy as sa

from learnmart.errors import AuthenticationError, NotFoundError
from learnmart.market.protocol import NewToken, Token, TokenRequest, token_id_of
from learnmart.market.store.database import Database
from learnmart.market.store.tables import tokens
from learnmart.storage import digest

_PUBLIC = [column for column in tokens.columns if column.name != "secret_digest"]
_BY_SECRET = sa.select(*_PUBLIC).where(tokens.c.secret_digest == sa.bindparam("secret_digest"))


class Tokens:
    """The part of `StoredMarket` that keeps tokens."""

    database: Database
    actor: str

    def create_token(self, request: TokenRequest) -> NewToken:
        now, token_id = time.time(), secrets.token_hex(6)
        secret = f"lm_{token_id}_{secrets.token_hex(32)}"
        row = {
            "id": token_id,
            "role": request.role,
            "owner": request.owner,
            "note": request.note,
            "created": now,
            "expires": None if request.seconds is None else now + request.seconds,
            "revoked": False,
        }
        token = NewToken.model_validate({**row, "secret": secret})
        with self.database.writing() as change:
            change.connection.execute(tokens.insert(), {**row, "secret_digest": digest(secret.encode())})
            change.record(self.actor, "create-token", token.actor)
        return token

    def list_tokens(self) -> list[Token]:
        with self.database.reading() as connection:
            rows = connection.execute(sa.select(*_PUBLIC).order_by(tokens.c.created)).mappings()
            return [Token.model_validate(dict(row)) for row in rows]

    def revoke_token(self, token_id: str) -> Token:
        token_id = token_id_of(token_id)
        token = next((token for token in self.list_tokens() if token.id == token_id), None)
        if token is None:
            raise NotFoundError(f"The market has no token {token_id}. `learnmart token list` shows the ids.")
        if not token.revoked:
            with self.database.writing() as change:
                change.connection.execute(tokens.update().where(tokens.c.id == token.id).values(revoked=True))
                change.record(self.actor, "revoke-token", token.actor)
        return token.model_copy(update={"revoked": True})

    def authenticate(self, secret: str) -> Token:
        """The token that `secret` belongs to, if it is still good."""
        with self.database.reading() as connection:
            hashed = {"secret_digest": digest(secret.encode(errors="replace"))}
            row = connection.execute(_BY_SECRET, hashed).mappings().first()
        token = None if row is None else Token.model_validate(dict(row))
        if token is None or token.state != "active":
            problem = f"is {token.state}" if token else "is not one of this market's"
            raise AuthenticationError(f"That token {problem}. Ask the market's operator for a new one.")
        return token
