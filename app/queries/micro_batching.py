"""One-row classifications that wait for a version at the same moment share a look-up and a pass.

Nothing is held back to fill a batch: it is whatever arrived while the last one ran. Its version
is looked up after all of it has arrived, so each request sees every earlier write.
"""

import asyncio
from collections import defaultdict
from contextlib import suppress
from typing import Any

from fastapi.concurrency import run_in_threadpool

from app.db.tables import Json
from app.models.loaded import Loaded, Versions
from app.queries.classify import Classification
from app.queries.schemas import ClassifyQuestion
from engine.errors import InvalidInput

_OPTIONS = {"target", "on_unknown"}

_Waiting = list[tuple[Json, asyncio.Future[Json | None]]]


def can_share(body: Any) -> bool:
    """One row, and no option that could make it slow."""
    return (
        type(body) is dict
        and type(rows := body.get("rows")) is list
        and len(rows) == 1
        and type(rows[0]) is dict
        and all(key == "rows" or (key in _OPTIONS and type(body[key]) is str) for key in body)
    )


class Together:
    def __init__(self, versions: Versions) -> None:
        self._versions = versions
        self._waiting: dict[tuple[str, str], _Waiting] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def answer(self, name: str, ref: str, body: Json) -> asyncio.Future[Json | None]:
        """None if it has to be asked alone, where its error or warning gets its own row number."""
        if (name, ref) not in self._waiting:
            self._waiting[name, ref] = []
            self._tasks.add(task := asyncio.create_task(self._serve(name, ref)))
            task.add_done_callback(self._tasks.discard)
        answer = asyncio.get_running_loop().create_future()
        self._waiting[name, ref].append((body, answer))
        return answer

    async def _serve(self, name: str, ref: str) -> None:
        while batch := self._waiting[name, ref]:
            self._waiting[name, ref] = []
            found: dict[int, Json] = {}
            # Whatever went wrong does so again for each request alone, and is reported there.
            with suppress(Exception):
                found = await run_in_threadpool(self._answers, name, ref, [b for b, _ in batch])
            for at, (_, answer) in enumerate(batch):
                if not answer.cancelled():
                    answer.set_result(found.get(at))
        del self._waiting[name, ref]

    def _answers(self, name: str, ref: str, bodies: list[Json]) -> dict[int, Json]:
        version = self._versions.get(name, ref)
        alike: dict[Any, dict[int, Json]] = defaultdict(dict)
        for at, body in enumerate(bodies):
            [row] = body["rows"]
            alike[*map(body.get, _OPTIONS), _other_keys(version, row)][at] = row
        found = {}
        for rows in alike.values():
            question = ClassifyQuestion(**bodies[next(iter(rows))] | {"rows": [*rows.values()]})
            with suppress(InvalidInput):
                answer = Classification(self._versions.store, version, question).as_json()
                for at, result in zip(rows, answer["results"], strict=True):
                    if len(rows) == 1 or (answer["method"] == "exact" and "warnings" not in result):
                        found[at] = answer | {"results": [result]}
        return found


def _other_keys(version: Loaded, row: Json) -> tuple[str, ...]:
    """Rows that agree on these get the same warning about unused columns."""
    nodes = version.network.nodes
    if row.keys() <= nodes.keys():
        return ()
    others = tuple(key for key in row if key not in nodes)
    return tuple(row) if any(map(version.find, others)) else others
