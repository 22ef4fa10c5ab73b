"""A short-lived cache of API keys and sessions, which spares most requests a database query."""

import asyncio
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from cachetools import LRUCache
from sqlalchemy.exc import DBAPIError

from app.access import keys
from app.access.keys import KEY_CACHE_SECONDS, Caller, digest_of
from app.db.database import Database

_MOST_CACHED = 10_000

Answer = TypeVar("Answer")


class _LookupCache(Generic[Answer]):
    """Caches a look-up for `KEY_CACHE_SECONDS`. Concurrent requests share one query.

    During a database outage the last result stays valid, so that /metrics still works.
    """

    def __init__(self, look_up: Callable[[str], Answer]) -> None:
        self._look_up = look_up
        self._lookups: LRUCache[str, tuple[float, asyncio.Task[Answer]]] = LRUCache(_MOST_CACHED)

    async def get(self, name: str) -> Answer:
        at, answer = self._lookups.get(name) or (0.0, None)
        if answer is None or (answer.done() and time.monotonic() - at > KEY_CACHE_SECONDS):
            answer = asyncio.create_task(self._refreshed(name, answer))
            self._lookups[name] = time.monotonic(), answer
        return answer.result() if answer.done() else await asyncio.shield(answer)

    async def _refreshed(self, name: str, last: asyncio.Task[Answer] | None) -> Answer:
        try:
            # Not in the routes' threads, which heavy requests may all have taken.
            return await asyncio.to_thread(self._look_up, name)
        except DBAPIError:
            if last is None or last.cancelled() or last.exception():
                raise
            return last.result()

    def forget(self, name: str) -> None:
        self._lookups.pop(name, None)


class Keyring:
    """Finds the caller behind an API key or a session token."""

    def __init__(self, database: Database) -> None:
        self._database, self._has_keys = database, False
        self._required = _LookupCache(lambda _: keys.required(database))
        self._keys = _LookupCache(lambda digest: keys.holder_of_key(database, digest))
        self._sessions = _LookupCache(lambda digest: keys.holder_of_session(database, digest))

    async def required(self) -> bool:
        self._has_keys = self._has_keys or await self._required.get("")
        return self._has_keys

    async def holder_of_key(self, key: str) -> Caller | None:
        return await self._keys.get(digest_of(key))

    async def holder_of_session(self, token: str) -> Caller | None:
        return await self._sessions.get(digest_of(token))

    async def end_session(self, token: str) -> None:
        await asyncio.to_thread(keys.end_session, self._database, digest_of(token))
        self._sessions.forget(digest_of(token))
