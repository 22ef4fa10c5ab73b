"""API keys and sessions in the database, which holds only their SHA-256.

Each has 256 random bits, so a slow hash would add nothing. A revoked key keeps its row, because
authentication is required as soon as any key has ever been created.
"""

import hashlib
import secrets
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import delete, or_, select

from app.access.scopes import Scope
from app.db.database import Database
from app.db.tables import KeyRow, SessionRow, now

KEY_CACHE_SECONDS = 0.5
"""How long a process caches a key, and so how long a revocation takes to apply."""
MOST_SESSIONS = 1000
"""Of one key. A further sign-in ends the oldest."""

_LIVE = select(KeyRow.id, KeyRow.scope).where(KeyRow.revoked_at.is_(None))


class Caller(NamedTuple):
    """Who sent a request. key: the API key's id, or empty on a service without keys."""

    key: str
    scope: Scope


ANYONE = Caller("", Scope.ADMIN)


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="backslashreplace")).hexdigest()


def create(
    database: Database, scope: Scope, name: str | None = None, if_none: bool = False
) -> str | None:
    """Create a key and return its secret. if_none: return None if any key was ever created."""
    id = secrets.token_hex(6)
    key = f"dagfit_{id}_{secrets.token_hex(32)}"
    with database.writing() as session:
        database.take_turns(session, "keys")
        if if_none and session.scalar(select(KeyRow.id).limit(1)):
            return None
        session.add(KeyRow(id=id, digest=digest_of(key), scope=scope.value, name=name))
    return key


def list_all(database: Database) -> list[KeyRow]:
    with database.reading() as session:
        return list(session.scalars(select(KeyRow).order_by(KeyRow.created_at)))


def revoke(database: Database, id_or_key: str) -> KeyRow | None:
    named = or_(KeyRow.id == id_or_key, KeyRow.digest == digest_of(id_or_key))
    with database.writing() as session:
        if row := session.scalar(select(KeyRow).where(named)):
            row.revoked_at = row.revoked_at or now()
            session.execute(delete(SessionRow).where(SessionRow.key == row.id))
        return row


def required(database: Database) -> bool:
    """Whether requests need authentication: a key has been created, even if since revoked."""
    with database.reading() as session:
        return session.scalar(select(KeyRow.id).limit(1)) is not None


def holder_of_key(database: Database, digest: str) -> Caller | None:
    with database.reading() as session:
        row = session.execute(_LIVE.where(KeyRow.digest == digest)).first()
    return None if row is None else Caller(row.id, Scope(row.scope))


def holder_of_session(database: Database, digest: str) -> Caller | None:
    query = _LIVE.join(SessionRow).where(SessionRow.digest == digest, SessionRow.ends_at > now())
    with database.reading() as session:
        row = session.execute(query).first()
    return None if row is None else Caller(row.id, Scope(row.scope))


def begin_session(database: Database, caller: Caller, seconds: int) -> str:
    token, ends_at = secrets.token_urlsafe(32), now() + timedelta(seconds=seconds)
    own = select(SessionRow.digest).where(SessionRow.key == caller.key)
    oldest = own.order_by(SessionRow.created_at.desc()).offset(MOST_SESSIONS - 1)
    over = or_(SessionRow.ends_at < now(), SessionRow.digest.in_(oldest))
    with database.writing() as session:
        session.execute(delete(SessionRow).where(over))
        session.add(SessionRow(digest=digest_of(token), key=caller.key, ends_at=ends_at))
    return token


def end_session(database: Database, digest: str) -> None:
    with database.writing() as session:
        session.execute(delete(SessionRow).where(SessionRow.digest == digest))
