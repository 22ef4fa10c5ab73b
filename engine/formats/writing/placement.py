"""Where a writer puts nodes: in the file, and on an editor's canvas."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from graphlib import TopologicalSorter

from engine.cpd.base import CPD


def parents_first(cpds: Sequence[CPD]) -> Iterator[CPD]:
    """An order that already has parents first is kept."""
    places = {cpd.name: place for place, cpd in enumerate(cpds)}
    sorter = TopologicalSorter({places[c.name]: [places[p] for p in c.parent_names] for c in cpds})
    sorter.prepare()
    ready: list[int] = []
    while sorter.is_active():
        for place in sorter.get_ready():
            heapq.heappush(ready, place)
        yield cpds[place := heapq.heappop(ready)]
        sorter.done(place)


def positions(cpds: Sequence[CPD]) -> dict[str, tuple[int, int]]:
    """(x, y) in pixels, each node a row below its lowest parent, so that none overlap."""
    depths: dict[str, int] = {}
    filled: Counter[int] = Counter()
    found = {}
    for cpd in parents_first(cpds):
        depth = depths[cpd.name] = max((depths[p] + 1 for p in cpd.parent_names), default=0)
        found[cpd.name] = 40 + 140 * filled[depth], 40 + 100 * depth
        filled[depth] += 1
    return found
