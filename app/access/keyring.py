"""What the database last said about keys and sessions, so that few requests have to ask it."""

import asyncio
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from cachetools import LRUCache
from sqlalchemy.exc import DBAPIError

from app.access import keys
from app.access.keys import REMEMBERED_SECONDS, Caller, digest_of
from app.db.database import Database

_MOST_REMEMBERED = 10_000

Answer = TypeVar("Answer")


class _Recent(Generic[Answer]):
    """Answers that are at most `REMEMBERED_SECONDS` old. Requests share one look-up.

    While the database cannot be reached the last answer stands, so that /metrics still answers.
    """

    def __init__(self, look_up: Callable[[str], Answer]) -> None:
        self._look_up = look_up
        self._asked: LRUCache[str, tuple[float, asyncio.Task[Answer]]] = LRUCache(_MOST_REMEMBERED)

    async def get(self, name: str) -> Answer:
        at, answer = self._asked.get(name) or (0.0, None)
        if answer is None or (answer.done() and time.monotonic() - at > REMEMBERED_SECONDS):
            answer = asyncio.create_task(self._asked_again(name, answer))
            self._asked[name] = time.monotonic(), answer
        return answer.result() if answer.done() else await asyncio.shield(answer)

    async def _asked_again(self, name: str, last: asyncio.Task[Answer] | None) -> Answer:
        try:
            # Not in the routes' threads, which heavy requests may all have taken.
            return await asyncio.to_thread(self._look_up, name)
        except DBAPIError:
            if last is None or last.cancelled() or last.exception():
                raise
            return last.result()

    def forget(self, name: str) -> None:
        self._asked.pop(name, None)


class Keyring:
    def __init__(self, database: Database) -> None:
        self._database, self._closed = database, False
        self._required = _Recent(lambda _: keys.required(database))
        self._keys = _Recent(lambda digest: keys.holder_of_key(database, digest))
        self._sessions = _Recent(lambda digest: keys.holder_of_session(database, digest))

    async def required(self) -> bool:
        self._closed = self._closed or await self._required.get("")
        return self._closed

    async def holder_of_key(self, key: str) -> Caller | None:
        return await self._keys.get(digest_of(key))

    async def holder_of_session(self, token: str) -> Caller | None:
        return await self._sessions.get(digest_of(token))

    async def end_session(self, token: str) -> None:
        await asyncio.to_thread(keys.end_session, self._database, digest_of(token))
        self._sessions.forget(digest_of(token))
