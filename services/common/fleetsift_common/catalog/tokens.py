"""Credentials. Only their hashes are stored."""

import hashlib
import secrets
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from fleetsift_client.errors import FleetsiftError
from fleetsift_client.validation import check_text
from fleetsift_common.catalog.database import Database
from fleetsift_common.catalog.schema import tokens

LOCAL = "local"
"""The name of whoever calls without a credential, on loopback."""


@dataclass(frozen=True, slots=True)
class Token:
    sha256: str
    name: str
    admin: bool
    created_at: datetime
    expires_at: datetime | None = None
    revoked_at: datetime | None = None

    @property
    def id(self) -> str:
        return self.sha256[:12]

    def state(self) -> str:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= datetime.now(UTC) else "active"


def hash_token(secret: str) -> str:
    """A token is 256 random bits, so it needs no salt or slow hash."""
    return hashlib.sha256(secret.encode()).hexdigest()


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, name: str, admin: bool = False, expires_at: datetime | None = None) -> str:
        """Return the secret, which cannot be had again. A name may have several, so that one can replace another."""
        check_text("name", name)
        if name in ("", LOCAL):
            raise FleetsiftError(f"a credential needs a name, other than {LOCAL!r}")
        secret = f"fsk_{secrets.token_urlsafe(32)}"
        token = Token(hash_token(secret), name, admin, datetime.now(UTC), expires_at)
        with self._database.writing() as connection:
            connection.execute(tokens.insert().values(asdict(token)))
        return secret

    def all(self) -> list[Token]:
        with self._database.reading() as connection:
            rows = connection.execute(sa.select(tokens).order_by(tokens.c.name, tokens.c.created_at))
            return [Token(**row._mapping) for row in rows]

    def revoke(self, name_or_id: str) -> int:
        """Revoke one token by its id, or all of a name. Returns how many."""
        named = (tokens.c.name == name_or_id) | (sa.func.substr(tokens.c.sha256, 1, 12) == name_or_id)
        statement = sa.update(tokens).where(named, tokens.c.revoked_at.is_(None)).values(revoked_at=datetime.now(UTC))
        with self._database.writing() as connection:
            return connection.execute(statement).rowcount
