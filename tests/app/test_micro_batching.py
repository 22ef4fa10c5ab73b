"""What one request of a shared pass may do to the others: nothing."""

import asyncio
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from pytest import approx

import dagfit
from app.models.loaded import Loaded
from app.queries.micro_batching import MicroBatcher
from app.queries.schemas import ClassifyQuestion
from engine.cost import Cost, afford, checkpoint
from engine.questions.rows import per_row
from tests.app.examples import STUDENT


def costly():
    afford(Cost(seconds=0.015), "")
    raise AssertionError("the others waited for it")


def planning():
    afford(Cost(seconds=1), "", reusable=True)
    raise AssertionError("the others waited for it")


def endless():
    while True:
        checkpoint()


def broken():
    raise ZeroDivisionError


@pytest.fixture(scope="module")
def version():
    model = dagfit.load(STUDENT)
    model.classify([{}], target="I")  # Its plan is made.
    own = model.engine_model
    loaded = Loaded(
        own.network,
        own.report,
        name="m",
        version=1,
        created_at=datetime.now(UTC),
        network_bytes=1,
        report_bytes=1,
    )
    vars(loaded)["planner"] = own.planner
    return loaded


def together(version, rows):
    async def ask():
        batcher = MicroBatcher(SimpleNamespace(get=lambda *_: version))
        questions = (ClassifyQuestion(rows=[row], target="I") for row in rows)
        answers = [batcher.answer("m", "1", question) for question in questions]
        return await asyncio.gather(*answers, return_exceptions=True)

    return asyncio.run(ask())


@pytest.mark.parametrize("trouble", [costly, planning, endless, broken])
def test_a_troubled_row_leaves_its_batch_and_fails_no_other(version, monkeypatch, trouble):
    def infer(network, planner, batch, *more, real=per_row.infer):
        if not batch.missing("L").all():
            trouble()
        return real(network, planner, batch, *more)

    monkeypatch.setattr(per_row, "infer", infer)
    *others, troubled, refused = together(
        version, [{"S": "high"}] * 3 + [{"L": "weak"}, {"G": "F"}]
    )
    assert troubled is None
    if trouble is endless:  # The batch's time is up, so whoever is left is asked alone too.
        assert refused is None
    else:
        assert (refused.code, refused.row) == ("unknown_state", 1)
    for answer in others:
        [result] = answer["results"]
        assert result["probabilities"]["high"] == approx(0.3 * 0.8 / (0.3 * 0.8 + 0.7 * 0.05))
