"""Where a writer puts nodes: in the file, and on an editor's canvas."""

import heapq
from collections import Counter
from collections.abc import Iterator, Mapping
from graphlib import TopologicalSorter

from engine.annotations import Point
from engine.graph.dag import Parents

USUAL_BOX_SIZE = (100, 50)

_FIRST_CENTRE, _COLUMN, _ROW = (90, 65), 140, 100


def parents_first(parents: Parents) -> Iterator[str]:
    """A topological order, which keeps the given order if that is already one."""
    names = list(parents)
    places = {name: place for place, name in enumerate(names)}
    sorter = TopologicalSorter({places[n]: [places[p] for p in parents[n]] for n in names})
    sorter.prepare()
    ready: list[int] = []
    while sorter.is_active():
        for place in sorter.get_ready():
            heapq.heappush(ready, place)
        yield names[place := heapq.heappop(ready)]
        sorter.done(place)


def positions(parents: Parents, given: Mapping[str, Point]) -> dict[str, Point]:
    """Every node's centre. Those not `given` go below the others, in rows by their depth."""
    left, top = _FIRST_CENTRE
    top = max((y + _ROW for _, y in given.values()), default=top)
    depths: dict[str, int] = {}
    filled: Counter[int] = Counter()
    found = dict(given)
    for name in (name for name in parents_first(parents) if name not in given):
        depth = depths[name] = max((depths.get(p, -1) + 1 for p in parents[name]), default=0)
        found[name] = left + _COLUMN * filled[depth], top + _ROW * depth
        filled[depth] += 1
    return found


def y_mirrored(points: Mapping[str, Point]) -> dict[str, Point]:
    """The points, mirrored vertically within their bounds, to or from a y axis that points up."""
    heights = [y for _, y in points.values()]
    mirror = min(heights, default=0) + max(heights, default=0)
    return {name: (x, mirror - y) for name, (x, y) in points.items()}


def moved_onto_canvas(points: Mapping[str, Point]) -> dict[str, Point]:
    """The points, moved down if all lie above the canvas, as they do in SamIam's files."""
    heights = [y for _, y in points.values()]
    shift = _FIRST_CENTRE[1] - min(heights) if heights and max(heights) < 0 else 0
    return {name: (x, y + shift) for name, (x, y) in points.items()}
