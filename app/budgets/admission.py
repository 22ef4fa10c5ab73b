"""Which costly requests run now: they share slots and one budget of memory. The others wait.

It starts and ends no process, and only the event loop calls it.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count

from engine.limits import MIB

PROCESS_BYTES = 40 * MIB
"""What a fork takes by using the pages that it shares, which its own size does not show."""

BRIEF = "brief"
"""The lane of requests that take a second or two. It has a slot of its own."""

_SHARE_FOR_BRIEF = 1 / 8
"""Of the memory. Long requests leave it free, unless one of them alone needs it."""

_numbers = count()


@dataclass(eq=False)
class Ticket:
    """A request's claim. It keeps its place in the order, however often it is put back.

    caller: its key's id, if it has one.
    reserved: the bytes that it said it would need. measured: those that its process has taken.
    repeatable: it has neither stored nor sent anything.
    evicted: it is to end, and give its memory back.
    """

    lane: str
    caller: str | None = None
    reserved: int = 0
    measured: int = 0
    repeatable: bool = True
    evicted: bool = False
    number: int = field(default_factory=_numbers.__next__)

    @property
    def charge(self) -> int:
        return PROCESS_BYTES + max(self.reserved, self.measured)


class Admission:
    def __init__(self, slots: int, memory: int) -> None:
        self._slots, self.memory = slots, memory
        self.running: set[Ticket] = set()
        self._waiting: dict[str, dict[Ticket, asyncio.Future[None]]] = defaultdict(dict)

    @property
    def waiting(self) -> int:
        return sum(map(len, self._waiting.values()))

    def waiting_in(self, lane: str) -> int:
        return len(self._waiting[lane])

    @property
    def free_bytes(self) -> int:
        return self.memory - sum(ticket.charge for ticket in self.running)

    @property
    def most_for_one(self) -> int:
        return self.memory - PROCESS_BYTES

    def enter(self, ticket: Ticket) -> asyncio.Future[None]:
        """Done when it may run. `leave` must follow, even if it never does."""
        ticket.reserved = min(ticket.reserved, self.most_for_one)
        ticket.measured, ticket.evicted = 0, False
        admitted = asyncio.get_running_loop().create_future()
        self._waiting[ticket.lane][ticket] = admitted
        self._admit()
        return admitted

    def leave(self, ticket: Ticket) -> None:
        self.running.discard(ticket)
        self._waiting[ticket.lane].pop(ticket, None)
        self._admit()

    def claim(self, ticket: Ticket, lane: str, memory: int) -> bool:
        """A running request has found what it needs. If false, it is to leave and wait for that."""
        ticket.lane, ticket.reserved = lane, max(ticket.reserved, memory)
        if ticket.repeatable and not self._fits(ticket):
            return False
        self._admit()
        return True

    def measure(self, ticket: Ticket, memory: int) -> None:
        """Evicts until what is really taken fits: the youngest that can run again, if any can."""
        ticket.measured = memory
        staying = {own for own in self.running if not own.evicted}
        while sum(PROCESS_BYTES + own.measured for own in staying) > self.memory:
            if too_large := [own for own in staying if own.measured > self.most_for_one]:
                victim = too_large[0]
            elif repeatable := [own for own in staying if own.repeatable]:
                victim = max(repeatable, key=lambda own: own.number)
            else:
                victim = max(staying, key=lambda own: own.measured - own.reserved)
            victim.evicted = True
            staying.remove(victim)

    def _admit(self) -> None:
        """One that lacks memory holds up those behind it, or it might never run."""
        while True:
            place = self._order()
            firsts = [min(lane, key=place) for lane in self._waiting.values() if lane]
            held_up = False
            for ticket in sorted(firsts, key=place):
                # A brief one still passes while a long one is in the way in any case.
                if held_up and (ticket.lane != BRIEF or not self._long_ones(ticket)):
                    continue
                if self._fits(ticket):
                    self.running.add(ticket)
                    self._waiting[ticket.lane].pop(ticket).set_result(None)
                    break
                held_up = held_up or self._has_slot(ticket)
            else:
                return

    def _order(self) -> Callable[[Ticket], tuple[int, int]]:
        """The callers with the fewest running come first, and then the oldest requests."""
        running = Counter(ticket.caller for ticket in self.running)
        return lambda ticket: (running[ticket.caller], ticket.number)

    def _fits(self, ticket: Ticket) -> bool:
        others = self.running - {ticket}
        if ticket.lane != BRIEF and self._long_ones(ticket):
            long_ones = sum(own.charge for own in others if own.lane != BRIEF) + ticket.charge
            if long_ones > (1 - _SHARE_FOR_BRIEF) * self.memory:
                return False
        taken = sum(own.charge for own in others)
        return self._has_slot(ticket) and (not taken or taken + ticket.charge <= self.memory)

    def _has_slot(self, ticket: Ticket) -> bool:
        if len(self.running - {ticket}) > self._slots:
            return False
        if ticket.lane == BRIEF:
            return True
        long_ones = self._long_ones(ticket)
        return long_ones.total() < self._slots and long_ones[ticket.lane] < max(self._slots - 1, 1)

    def _long_ones(self, but: Ticket) -> Counter[str]:
        return Counter(own.lane for own in self.running if own is not but and own.lane != BRIEF)
