"""The sets of nodes that d-separate two others."""

from collections import deque
from collections.abc import Collection, Iterator

from engine.causal.identification.diagram import Diagram, Nodes, reached
from engine.cost import checkpoint


class Separators:
    """The d-separators of `a` and `b` beside `given`, among measured ancestors not `barred`.

    Among ancestors, d-separation is plain separation in the moral graph. That graph's cliques are
    kept as stars, each around a point of its own.
    """

    def __init__(
        self, diagram: Diagram, a: str, b: str, given: Collection[str], barred: Collection[str] = ()
    ) -> None:
        self._a, self._b, own = a, b, diagram.above([a, b, *given])
        self._links: dict[str, list[str]] = {name: [] for name in own.parents}
        for child, parents in own.parents.items():
            self._links[family := f"{child}\0family"] = [child, *parents]
            for member in (child, *parents):
                self._links[member].append(family)
        self._open = self._links.keys() - {*given}
        self._usable = own.parents.keys() - own.hidden - {a, b, *given, *barred}

    def _border(self, inside: Collection[str]) -> Nodes:
        return frozenset(n for own in inside for n in self._links[own] if n in self._usable) - {
            *inside
        }

    def _around(self, starts: Collection[str]) -> Nodes:
        return reached(self._links, starts, self._open - self._usable)

    @property
    def exist(self) -> bool:
        return self._b not in self._around([self._a])

    @property
    def nearest_to_b(self) -> Nodes:
        """All that border on `b`, whether or not they are needed."""
        return self._border(self._around([self._b]))

    def _minimal_within(self, wall: Nodes) -> Nodes:
        checkpoint()
        return self._border(reached(self._links, [self._b], self._open - wall))

    def minimal(self) -> Iterator[Nodes]:
        """Every set from which no node can be spared, from `a` toward `b` (Kloks and Kratsch)."""
        if not self.exist:
            return
        waiting = deque(seen := {self._minimal_within(self._border(self._around([self._a])))})
        while waiting:
            yield (wall := waiting.popleft())
            for name in sorted(wall):
                if self._b not in (passed := self._around([name])):
                    moved = self._minimal_within(wall | self._border(passed))
                    waiting += {moved} - seen
                    seen.add(moved)
