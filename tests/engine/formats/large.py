"""Small files that stand for much, and ways to see what reading and writing them takes."""

import tracemalloc
from contextlib import contextmanager
from dataclasses import dataclass, field

from engine.cost import Cost, within
from engine.errors import TooLarge


def wide_bif(parents, name_length, state_length=1):
    """One `default` row stands for a row in each configuration of the binary parents."""
    names = [f"p{at}".ljust(name_length, "x") for at in range(parents)]
    states = ", ".join(letter * state_length for letter in "ab")
    lines = ["network wide {}", "variable c { type discrete [2] {no, yes}; }"]
    for name in names:
        lines.append(f"variable {name} {{ type discrete [2] {{{states}}}; }}")
        lines.append(f"probability ({name}) {{ table 0.5, 0.5; }}")
    row = "default 0.123456789012345, 0.876543210987655;"
    return "\n".join([*lines, f"probability (c | {', '.join(names)}) {{ {row} }}"])


@dataclass
class Watched:
    """stated: the most that was afforded. peak: the bytes that were really held."""

    most_memory: float
    stated: Cost = field(default_factory=Cost)
    peak: int = 0

    def afford(self, cost, advice, reusable):
        if cost.memory > self.most_memory:
            raise TooLarge("too_costly", advice)
        self.stated = Cost(*map(max, vars(self.stated).values(), vars(cost).values()))

    def checkpoint(self):
        pass


@contextmanager
def watched(most_memory=float("inf")):
    tracemalloc.start()
    try:
        with within(watch := Watched(most_memory)):
            yield watch
    finally:
        watch.peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
