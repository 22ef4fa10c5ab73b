"""Which costly requests run, which wait, and which give their memory back."""

import asyncio
import random
from functools import wraps

import pytest

from app.budgets.admission import BRIEF, PROCESS_BYTES, Admission, Ticket
from engine.limits import MIB

MEMORY = 800 * MIB


def on_a_loop(test):
    @wraps(test)
    def run(**arguments):
        async def main():
            test(**arguments)

        asyncio.run(main())

    return run


def entered(admission, lane="asking", mebibytes=0, caller=None):
    admission.enter(ticket := Ticket(lane, caller, mebibytes * MIB))
    return ticket


@on_a_loop
def test_questions_leave_a_slot_to_uploads_and_both_leave_one_to_brief_requests():
    admission = Admission(3, MEMORY)
    questions = [entered(admission) for _ in range(5)]
    uploads = [entered(admission, "storing") for _ in range(2)]
    brief = [entered(admission, BRIEF) for _ in range(2)]
    assert admission.running == {*questions[:2], uploads[0], brief[0]}


@on_a_loop
def test_a_request_that_waits_for_memory_is_not_overtaken_for_ever():
    admission = Admission(4, MEMORY)
    first, large, small = (entered(admission, mebibytes=size) for size in (100, 700, 10))
    brief = entered(admission, BRIEF)
    assert admission.running == {first, brief}
    admission.leave(first)
    later = entered(admission, BRIEF, 200)
    admission.leave(brief)
    assert admission.running == {large}
    admission.leave(large)
    assert admission.running == {small, later}


@on_a_loop
def test_long_requests_together_leave_memory_for_a_brief_one():
    admission = Admission(4, MEMORY)
    long_ones = [entered(admission, mebibytes=350) for _ in range(2)]
    assert admission.running == {long_ones[0]}
    assert entered(admission, BRIEF, 50) in admission.running


@on_a_loop
def test_one_callers_many_requests_do_not_hold_up_anothers():
    admission = Admission(3, MEMORY)
    many = [entered(admission, caller="eager") for _ in range(40)]
    other = entered(admission, caller="modest")
    admission.leave(many[0])
    assert admission.running == {many[1], other}


@on_a_loop
def test_the_youngest_that_can_run_again_gives_its_memory_back():
    admission = Admission(4, MEMORY)
    tickets = [entered(admission) for _ in range(3)]
    tickets[2].repeatable = False
    for ticket in tickets:
        admission.measure(ticket, 250 * MIB)
    assert [ticket.evicted for ticket in tickets] == [False, True, False]


@on_a_loop
def test_one_that_is_too_large_alone_takes_no_other_with_it():
    admission = Admission(4, MEMORY)
    glutton, modest = entered(admission), entered(admission)
    admission.measure(glutton, MEMORY)
    assert (glutton.evicted, modest.evicted) == (True, False)


@pytest.mark.parametrize("seed", range(20))
@on_a_loop
def test_in_any_order_of_events_the_budget_holds_and_all_get_their_turn(seed):
    draw, slots = random.Random(seed), seed % 4 + 1
    admission, unfinished = Admission(slots, MEMORY), set()
    for step in range(400):
        running = sorted(admission.running, key=lambda ticket: ticket.number)
        if not running or draw.random() < 0.3:
            lane, size = draw.choice([BRIEF, "asking", "storing"]), draw.choice([0, 0, 200, 900])
            unfinished.add(entered(admission, lane, size, draw.choice("abc")))
            continue
        ticket, size = draw.choice(running), draw.randrange(500 * MIB)
        if step % 3 == 0:
            admission.leave(ticket)
            unfinished.remove(ticket)
        elif step % 3 == 1:
            ticket.evicted = not admission.claim(ticket, "asking", size)
        else:
            admission.measure(ticket, size)
        for evicted in [ticket for ticket in running if ticket.evicted]:
            admission.leave(evicted)
            admission.enter(evicted)
        assert sum(PROCESS_BYTES + ticket.measured for ticket in admission.running) <= MEMORY
        assert len(admission.running) <= slots + 1
    while admission.running:
        admission.leave(ticket := min(admission.running, key=lambda ticket: ticket.number))
        unfinished.remove(ticket)
    assert not unfinished
