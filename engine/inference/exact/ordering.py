"""The order in which to sum out variables, chosen greedily on the graph of shared factors."""

import heapq
import itertools
import math
from collections.abc import Callable, Iterable, Sequence

from engine.cost import checkpoint
from engine.errors import InvalidInput, listing

_WORTH_ANOTHER_TRY = 50_000
_FEW_NEIGHBOURS, _MOST_NEIGHBOURS = 10, 40

Neighbours = list[set[int]]
Heuristic = Callable[[int, Neighbours, Sequence[int]], float]


class NotExact(InvalidInput):
    """No exact plan exists, or none within the memory limit."""

    def anew(self) -> "NotExact":
        """A copy to raise: this one is cached, and would gather tracebacks."""
        return NotExact(self.code, self.message, **self.subject)


def too_wide(names: Sequence[str], cells: int, most_cells: int) -> NotExact:
    size = f"{cells:,}" if cells < 10**18 else f"over 2^{cells.bit_length() - 1}"
    return NotExact(
        "network_too_wide",
        f"Exact inference needs {size} cells at once around {listing(names, 6)}; the memory limit "
        f"(max_inference_bytes) allows {most_cells:,}. Observe more variables or remove edges.",
        option="max_inference_bytes",
    )


def _absent_edges(variable: int, neighbours: Neighbours) -> Iterable[tuple[int, int]]:
    pairs = itertools.combinations(neighbours[variable], 2)
    return ((a, b) for a, b in pairs if b not in neighbours[a])


def _fill(variable: int, neighbours: Neighbours, sizes: Sequence[int]) -> float:
    return sum(1 for _ in _absent_edges(variable, neighbours))


def _weighted_fill(variable: int, neighbours: Neighbours, sizes: Sequence[int]) -> float:
    return sum(sizes[a] * sizes[b] for a, b in _absent_edges(variable, neighbours))


def _size_alone(variable: int, neighbours: Neighbours, sizes: Sequence[int]) -> float:
    return 0


def elimination_order(
    names: Sequence[str], sizes: Sequence[int], scopes: Sequence[Sequence[int]], most_cells: int
) -> list[int]:
    """The cheapest order found. Refuses as soon as every heuristic passes `most_cells`."""
    best: tuple[int, list[int]] | None = None
    refusal = None
    for heuristic in (_weighted_fill, _fill, _size_alone):
        try:
            found = _greedy(heuristic, names, sizes, scopes, most_cells)
        except NotExact as error:
            refusal = refusal or error
            continue
        best = found if best is None else min(best, found)
        if best[0] < _WORTH_ANOTHER_TRY:
            break
    if best is None:
        assert refusal is not None
        raise refusal
    return best[1]


def _greedy(
    heuristic: Heuristic,
    names: Sequence[str],
    sizes: Sequence[int],
    scopes: Sequence[Sequence[int]],
    most_cells: int,
) -> tuple[int, list[int]]:
    neighbours: Neighbours = [set() for _ in sizes]
    for scope in scopes:
        checkpoint()
        for variable in scope:
            neighbours[variable].update(other for other in scope if other != variable)

    def message_size(variable: int) -> int:
        return math.prod(sizes[other] for other in neighbours[variable])

    def rank(variable: int) -> tuple[float, float, int]:
        # A hub is not scored until it has shrunk: that would take the square of its degree.
        crowded = len(neighbours[variable]) > _MOST_NEIGHBOURS
        if crowded or (size := message_size(variable)) > most_cells:
            return math.inf, len(neighbours[variable]), variable
        if len(neighbours[variable]) > _FEW_NEIGHBOURS:
            checkpoint()
        return heuristic(variable, neighbours, sizes), size * sizes[variable], variable

    ranks = {variable: rank(variable) for variable in range(len(sizes))}
    heap = sorted(ranks.values())
    order, cost = [], 0
    while ranks:
        entry = heapq.heappop(heap)
        variable = entry[2]
        if ranks.get(variable) != entry:
            continue
        checkpoint()
        around = neighbours[variable]
        if entry[0] == math.inf:
            clique = [names[each] for each in (variable, *sorted(around))]
            raise too_wide(clique, message_size(variable), most_cells)
        order.append(variable)
        cost += int(entry[1])
        changed = set(around)
        for a, b in list(_absent_edges(variable, neighbours)):
            changed |= neighbours[a] & neighbours[b]
            neighbours[a].add(b)
            neighbours[b].add(a)
        for other in around:
            neighbours[other].remove(variable)
        del ranks[variable]
        for other in changed - {variable}:
            if (fresh := rank(other)) != ranks[other]:
                ranks[other] = fresh
                heapq.heappush(heap, fresh)
    return cost, order
