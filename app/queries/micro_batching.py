"""One-row classifications that wait for a version at the same moment share a look-up and a pass.

Nothing is held back to fill a batch: it is whatever arrived while the last one ran. Its version
is looked up after all of it has arrived, so each request sees every earlier write.
"""

import asyncio
from collections import defaultdict
from collections.abc import Hashable

from fastapi.concurrency import run_in_threadpool

from app.budgets.quick import NotQuick, QuickAllowance
from app.models.loaded import Loaded, Versions
from app.queries.schemas import ClassifyQuestion, Row
from engine.datasets.records import Records
from engine.errors import Refusal
from engine.json_text import Json
from engine.questions.rows.classify import Classification

_CHEAP_FIELDS = {"rows", "target", "on_unknown"}

_Outcome = Json | Exception | NotQuick


def can_be_batched(question: ClassifyQuestion) -> bool:
    """One row, and no option that could make it slow."""
    rows = question.rows or ()
    return len(rows) == 1 and type(rows[0]) is dict and question.model_fields_set <= _CHEAP_FIELDS


class MicroBatcher:
    def __init__(self, versions: Versions) -> None:
        self._versions = versions
        self._waiting: dict[tuple[str, str], dict[asyncio.Future[Json], ClassifyQuestion]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def answer(self, name: str, ref: str, question: ClassifyQuestion) -> asyncio.Future[Json]:
        """The answer, or the exception, that the question would get alone."""
        if (name, ref) not in self._waiting:
            self._waiting[name, ref] = {}
            self._tasks.add(task := asyncio.create_task(self._serve(name, ref)))
            task.add_done_callback(self._tasks.discard)
        answer = asyncio.get_running_loop().create_future()
        self._waiting[name, ref][answer] = question
        return answer

    async def _serve(self, name: str, ref: str) -> None:
        while batch := self._waiting[name, ref]:
            self._waiting[name, ref] = {}
            outcomes: list[_Outcome]
            try:
                with QuickAllowance().in_force():
                    outcomes = await run_in_threadpool(self._outcomes, name, ref, [*batch.values()])
            except (Exception, NotQuick) as error:
                outcomes = [error] * len(batch)
            for answer, outcome in zip(batch, outcomes, strict=True):
                if answer.cancelled():
                    continue
                if isinstance(outcome, BaseException):
                    answer.set_exception(outcome)
                else:
                    answer.set_result(outcome)
        del self._waiting[name, ref]

    def _outcomes(self, name: str, ref: str, questions: list[ClassifyQuestion]) -> list[_Outcome]:
        version = self._versions.get(name, ref)
        alike: dict[Hashable, dict[int, Row]] = defaultdict(dict)
        for at, question in enumerate(questions):
            [row] = question.rows or []
            alike[question.target, question.on_unknown, _other_keys(version, row)][at] = row
        found: dict[int, _Outcome] = {}
        for rows in alike.values():
            found |= _classified(version, questions[next(iter(rows))], rows)
        return [found[at] for at in range(len(questions))]


def _classified(
    version: Loaded, question: ClassifyQuestion, rows: dict[int, Row]
) -> dict[int, _Outcome]:
    """A row that is refused, warned of, sampled or costly is asked alone, so that it is row 1."""
    found: dict[int, _Outcome] = {}
    try:
        answer = Classification(version, Records([*rows.values()]), question).as_json()
    except Refusal as refusal:
        if len(rows) == 1:
            return dict.fromkeys(rows, refusal)
    except NotQuick as interrupted:
        if len(rows) == 1:
            return dict.fromkeys(rows, interrupted)
    else:
        for at, result in zip(rows, answer["results"], strict=True):
            if len(rows) == 1 or (answer["method"] == "exact" and "warnings" not in result):
                found[at] = version.served | answer | {"results": [result]}
    for at in rows.keys() - found.keys():
        found |= _classified(version, question, {at: rows[at]})
    return found


def _other_keys(version: Loaded, row: Row) -> tuple[str, ...]:
    """Rows that agree on these get the same warning about unused columns."""
    nodes = version.network.nodes
    if row.keys() <= nodes.keys():
        return ()
    others = tuple(key for key in row if key not in nodes)
    return tuple(row) if any(map(version.find, others)) else others
