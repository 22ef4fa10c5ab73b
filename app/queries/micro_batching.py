"""One-row classifications that wait for a version at the same moment share a look-up and a pass.

Nothing is held back to fill a batch: it is whatever arrived while the last one ran. Its version
is looked up after all of it has arrived, so each request sees every earlier write.

A batch does only what is cheap for all of it. A question that needs more, be it a plan that is not
made yet, or that fails, leaves the batch and is asked alone, within its own budget.
"""

import asyncio
import threading
import time
from collections import defaultdict
from collections.abc import Hashable

from fastapi.concurrency import run_in_threadpool

from app.budgets.quick import QUICK, NotQuick, QuickAllowance, exceeds
from app.models.loaded import Loaded, Versions
from app.queries.schemas import ClassifyQuestion, Row
from engine.cost import Cost, Interrupted, within
from engine.datasets.records import Records
from engine.errors import Refusal
from engine.json_text import Json
from engine.questions.rows.classify import Classification

_CHEAP_FIELDS = {"rows", "target", "on_unknown"}

_SECONDS_FOR_A_ROW = 0.002
_SECONDS_FOR_A_BATCH = 0.05

_Answer = asyncio.Future[Json | None]
_Outcome = Json | Exception | NotQuick | None


def can_be_batched(question: ClassifyQuestion) -> bool:
    """One row, and no option that could make it slow."""
    rows = question.rows or ()
    return len(rows) == 1 and type(rows[0]) is dict and question.model_fields_set <= _CHEAP_FIELDS


class MicroBatcher:
    def __init__(self, versions: Versions) -> None:
        self._versions = versions
        self._waiting: dict[tuple[str, str], dict[_Answer, ClassifyQuestion]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def answer(self, name: str, ref: str, question: ClassifyQuestion) -> _Answer:
        """The answer or the refusal that the question would get alone, or None: ask it alone."""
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
        batch = _Batch(self._versions.get(name, ref))  # Every one of them needs the version.
        with within(batch):
            found = batch.outcomes(questions)
        return [found.get(at) for at in range(len(questions))]


class _Batch:
    """It is its own allowance. Its time is that of its thread, whatever else the machine does."""

    def __init__(self, version: Loaded) -> None:
        self._version, self._seconds = version, 0.0
        self._thread, self._end = threading.get_ident(), time.thread_time() + _SECONDS_FOR_A_BATCH
        self._earliest_end = time.monotonic() + _SECONDS_FOR_A_BATCH

    @property
    def _out_of_time(self) -> bool:
        if time.monotonic() < self._earliest_end:  # This clock is read many times faster.
            return False
        return threading.get_ident() == self._thread and time.thread_time() > self._end

    def afford(self, cost: Cost, advice: str, reusable: bool) -> None:
        if exceeds(cost, QUICK) or cost.seconds > self._seconds:
            raise Interrupted

    def checkpoint(self) -> None:
        if self._out_of_time:
            raise Interrupted

    def outcomes(self, questions: list[ClassifyQuestion]) -> dict[int, _Outcome]:
        alike: dict[Hashable, dict[int, Row]] = defaultdict(dict)
        for at, question in enumerate(questions):
            if self._out_of_time:
                break
            [row] = question.rows or []
            alike[question.target, question.on_unknown, _other_keys(self._version, row)][at] = row
        found: dict[int, _Outcome] = {}
        for rows in sorted(alike.values(), key=len, reverse=True):
            found |= self._classified(questions[next(iter(rows))], rows)
        return found

    def _classified(self, question: ClassifyQuestion, rows: dict[int, Row]) -> dict[int, _Outcome]:
        """A row that is refused, warned of or sampled is tried by itself, so that it is row 1."""
        if self._out_of_time:
            return {}
        found: dict[int, _Outcome] = {}
        self._seconds = _SECONDS_FOR_A_ROW * len(rows)
        try:
            answer = Classification(self._version, Records([*rows.values()]), question).as_json()
        except (Exception, Interrupted) as error:
            if len(rows) == 1:
                return dict.fromkeys(rows, error if isinstance(error, Refusal) else None)
        else:
            for at, result in zip(rows, answer["results"], strict=True):
                if len(rows) == 1 or (answer["method"] == "exact" and "warnings" not in result):
                    found[at] = self._version.served | answer | {"results": [result]}
        for at in sorted(rows.keys() - found.keys()):
            found |= self._classified(question, {at: rows[at]})
        return found


def _other_keys(version: Loaded, row: Row) -> tuple[str, ...]:
    """Rows that agree on these get the same warning about unused columns."""
    nodes = version.network.nodes
    if row.keys() <= nodes.keys():
        return ()
    others = tuple(key for key in row if key not in nodes)
    return tuple(row) if any(map(version.find, others)) else others
