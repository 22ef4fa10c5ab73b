"""The causes that a treatment may have, in the graphs that the data cannot tell from this one."""

import copy
from collections.abc import Collection, Iterator
from itertools import islice

from engine.causal.identification.diagram import Diagram
from engine.cost import checkpoint
from engine.errors import InvalidInput, quoted
from engine.graph.dag import edges
from engine.graph.pdag import Pdag
from engine.graph.walks import reachable

_MOST_CHOICES = 256


def possible_causes(
    diagram: Diagram, unoriented: Collection[tuple[str, str]], x: str, y: str
) -> list[list[str] | None]:
    """Each set of parents that `x` can have, and None for those under which `y` is no effect of it.

    Adjusting for one gives the effect in the graphs that have it (Maathuis and others, 2009).
    """
    names = sorted(diagram.parents)
    number, loose = {name: at for at, name in enumerate(names)}, {*unoriented}
    pattern = Pdag(len(names), ((number[a], number[b]) for a, b in edges(diagram.parents)))
    for a, b in (edge for edge in edges(diagram.parents) if edge not in loose):
        pattern.orient(number[a], number[b])

    choices = list(islice(_settled(pattern, number[x]), _MOST_CHOICES + 1))
    if len(choices) > _MOST_CHOICES:
        message = (
            f"The edges of {quoted(x)} can point in over {_MOST_CHOICES} ways. Settle some in a "
            "search with `required` or `tiers`, or state the graph."
        )
        raise InvalidInput("direction_not_identified", message, node=x, option="treatment")
    found = {
        (*sorted(names[at] for at in own.parents[number[x]]),)
        if _may_lead(own, number[x], number[y])
        else None
        for own in choices
    }
    return [*map(list, sorted(own for own in found if own is not None)), *[None] * (None in found)]


def _settled(pattern: Pdag, x: int) -> Iterator[Pdag]:
    """Meek's rules are complete, so an edge that they leave can point either way."""
    if not pattern.loose[x]:
        yield pattern
        return
    other = min(pattern.loose[x])
    for edge in (other, x), (x, other):
        checkpoint()
        (own := copy.deepcopy(pattern)).orient(*edge)
        own.propagate()
        yield from _settled(own, x)


def _may_lead(pattern: Pdag, x: int, y: int) -> bool:
    barred = pattern.parents[x]
    return y in reachable([x], lambda at: (pattern.children[at] | pattern.loose[at]) - barred)
