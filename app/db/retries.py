"""Idempotency keys: a retried request returns the resource that the first one created."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Self, TypeVar

import orjson
from sqlalchemy import delete
from sqlalchemy.orm import Session

from app.db.database import Database, insert_for
from app.db.tables import IdempotencyRow, now
from app.errors import Conflict, NotFound
from engine.errors import InvalidInput, quoted

REMEMBERED = timedelta(days=7)

T = TypeVar("T")


class _Repeated(Exception):
    """The key was used before. Raising this rolls back the later of two concurrent requests."""

    def __init__(self, resource: str) -> None:
        self.resource = resource


@dataclass(frozen=True)
class Retry:
    """A request's idempotency key. Without a key, nothing is looked up or stored.

    scope: the caller and the route. digest: the hash of the request's content.
    """

    scope: str = ""
    key: str | None = None
    digest: str = ""

    def once(
        self,
        database: Database,
        content: Callable[[], Any],
        make: Callable[[Self], T],
        find: Callable[[str], T],
    ) -> T:
        """Call `make` on a key's first use, and `find` with the resource's id on later uses.

        content: gives the request as JSON values. make: must call `record` for what it stores.
        """
        if self.key is None:
            return make(self)
        sent = orjson.dumps(content(), option=orjson.OPT_SORT_KEYS)
        retry = replace(self, digest=hashlib.sha256(sent).hexdigest())
        try:
            with database.reading() as session:
                retry._check(session)
            return make(retry)
        except _Repeated as repeated:
            try:
                return find(repeated.resource)
            except NotFound:
                message = f"What the Idempotency-Key {quoted(self.key)} made has been deleted."
                raise Conflict("idempotency_key_spent", f"{message} Use a new key.") from None

    def record(self, session: Session, resource: str) -> None:
        """Save the key in the resource's own transaction, after any other that has that key."""
        if self.key is not None:
            new = insert_for(session, IdempotencyRow).values(**vars(self), resource=resource)
            if session.scalar(new.on_conflict_do_nothing().returning(IdempotencyRow.key)) is None:
                self._check(session)

    def _check(self, session: Session) -> None:
        if (row := session.get(IdempotencyRow, (self.scope, self.key))) is None:
            return
        if row.digest != self.digest:
            raise InvalidInput(
                "idempotency_key_reused",
                f"The Idempotency-Key {quoted(self.key)} came with another body or other options "
                "before. Use a new key.",
            )
        raise _Repeated(row.resource)


NO_RETRY = Retry()


def forget_old_keys(database: Database) -> None:
    with database.writing() as session:
        session.execute(
            delete(IdempotencyRow).where(IdempotencyRow.created_at < now() - REMEMBERED)
        )
