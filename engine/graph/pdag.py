"""A graph in which some edges have a direction and the others have none yet."""

import heapq
from collections.abc import Iterable, Iterator

Pair = tuple[int, int]


class Pdag:
    """A partially directed acyclic graph over nodes 0 to n − 1, with Meek's rules.

    `loose[v]` are the nodes joined to v by an undirected edge.
    """

    def __init__(self, nodes: int, pairs: Iterable[Pair]) -> None:
        self.adjacent: list[set[int]] = [set() for _ in range(nodes)]
        for one, other in pairs:
            self.adjacent[one].add(other)
            self.adjacent[other].add(one)
        self.loose = [set(its) for its in self.adjacent]
        self.parents: list[set[int]] = [set() for _ in range(nodes)]
        self.children: list[set[int]] = [set() for _ in range(nodes)]

    def orient(self, parent: int, child: int) -> None:
        """Direct an undirected edge. One that has a direction keeps it."""
        if child in self.loose[parent]:
            self.loose[parent].remove(child)
            self.loose[child].remove(parent)
            self.parents[child].add(parent)
            self.children[parent].add(child)

    def undirected(self) -> Iterator[Pair]:
        return ((a, b) for a, its in enumerate(self.loose) for b in sorted(its) if a < b)

    def leads_to(self, source: int, target: int) -> bool:
        """Whether a directed path runs from `source` to `target`."""
        seen, waiting = {source}, [source]
        while waiting and target not in seen:
            fresh = self.children[waiting.pop()] - seen
            seen |= fresh
            waiting += fresh
        return target in seen

    def propagate(self) -> None:
        """Direct every edge whose other direction would make a cycle or a new collider."""
        waiting = dict.fromkeys(range(len(self.loose)))
        while waiting:
            current, waiting = waiting, {}
            for node in current:
                for other in sorted(self.loose[node]):
                    for parent, child in ((node, other), (other, node)):
                        if self._is_forced(parent, child):
                            self.orient(parent, child)
                            waiting |= dict.fromkeys([parent, child, *sorted(self.children[child])])
                            break

    def _is_forced(self, a: int, b: int) -> bool:
        """Meek's four rules for a → b, which are complete under background knowledge too."""
        if not self.parents[a] <= self.adjacent[b] or self.children[a] & self.parents[b]:
            return True
        beside = self.loose[a] & self.parents[b]
        return any(
            len(beside - self.adjacent[c]) > 1
            or self.parents[c] & self.adjacent[a] - self.adjacent[b] - {b}
            for c in beside
        )

    def ordering(self) -> list[int]:
        """Each node's place in an order that keeps the directions and makes no new collider.

        Dor and Tarsi's method: take a sink whose undirected neighbours are adjacent to all its
        other neighbours, and repeat. Where there is none, take the node that is nearest to it.
        """
        left = set(range(len(self.loose)))

        def faults(node: int) -> tuple[int, int, int]:
            if below := len(self.children[node] & left):
                return below, 0, -node
            around = self.adjacent[node] & left
            apart = (
                len(around) - len(around & self.adjacent[n]) > 1 for n in self.loose[node] & left
            )
            return 0, any(apart), -node

        places = [0] * len(left)
        current = [faults(node) for node in range(len(left))]
        queue = sorted(current)
        while left:
            entry = heapq.heappop(queue)
            if (node := -entry[-1]) in left and entry == current[node]:
                left.remove(node)
                places[node] = len(left)
                for neighbour in self.adjacent[node] & left:
                    current[neighbour] = faults(neighbour)
                    heapq.heappush(queue, current[neighbour])
        return places
