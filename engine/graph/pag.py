"""A partial ancestral graph: what all the causal graphs with the same independences share.

An arrowhead at b says that b is no ancestor of a, a tail that it is, and a circle that it may be.
No row is taken to have been selected by its values, so no edge has two tails.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import combinations
from typing import Literal

from engine.graph.pdag import Pair, Pdag
from engine.graph.walks import reachable

Mark = Literal["circle", "arrow", "tail"]
CIRCLE: Mark = "circle"
ARROW: Mark = "arrow"
TAIL: Mark = "tail"

SeparatorOf = Callable[[int, int], Collection[int] | None]


class Pag:
    """A partial ancestral graph over nodes 0 to n − 1, with the rules that orient it.

    `at[a, b]` is the mark at b of its edge with a.
    """

    def __init__(self, nodes: int, pairs: Iterable[Pair]) -> None:
        self.adjacent = Pdag(nodes, pairs).adjacent
        self.at = {(a, b): CIRCLE for a, own in enumerate(self.adjacent) for b in sorted(own)}

    def pairs(self) -> list[Pair]:
        return [(a, b) for a, b in self.at if a < b]

    def ends(self, a: int, b: int) -> tuple[Mark, Mark]:
        return self.at[b, a], self.at[a, b]

    def mark(self, a: int, b: int, mark: Mark) -> None:
        """At b. Where tests contradict each other, the first mark stays."""
        if self.at[a, b] == CIRCLE:
            self.at[a, b] = mark

    def is_parent(self, a: int, b: int) -> bool:
        return b in self.adjacent[a] and self.ends(a, b) == (TAIL, ARROW)

    def may_lead(self, a: int, b: int) -> bool:
        return self.at[b, a] != ARROW and self.at[a, b] != TAIL

    def propagate(self, separator: SeparatorOf) -> None:
        """Zhang's rules 1 to 4 and 8 to 10 (2008), which are complete."""
        changed = True
        while changed:
            changed = False
            for a, b in self.at:
                if self.at[a, b] == CIRCLE and (mark := self._forced(a, b, separator)):
                    self.at[a, b], changed = mark, True
                    if mark == TAIL:
                        self.mark(b, a, ARROW)

    def _forced(self, a: int, b: int, separator: SeparatorOf) -> Mark | None:
        at, adjacent = self.at, self.adjacent
        if any(at[c, b] == ARROW for c in adjacent[b] - adjacent[a] - {a}) and at[b, a] != TAIL:
            return TAIL
        shared = sorted(adjacent[a] & adjacent[b])
        if any(at[a, c] == at[c, b] == ARROW and TAIL in (at[c, a], at[b, c]) for c in shared):
            return ARROW
        beside = [c for c in shared if at[c, b] == ARROW and at[c, a] == CIRCLE]
        if any(d not in adjacent[c] for c, d in combinations(beside, 2)):
            return ARROW
        if (start := self._discriminating(b, a)) is not None:
            if b in (separator(start[0], a) or ()):
                return TAIL
            self.mark(start[1], b, ARROW)
            self.mark(b, a, ARROW)
            return ARROW
        return TAIL if at[b, a] == ARROW and self._must_cause(b, a) else None

    def _discriminating(self, b: int, c: int) -> Pair | None:
        """s and a, of a path s … a b c whose inner nodes are colliders and parents of c."""
        firsts = (
            a for a in sorted(self.adjacent[b]) if self.at[b, a] == ARROW and self.is_parent(a, c)
        )
        waiting = deque((a, a) for a in firsts)
        seen = {b, c, *(a for a, _ in waiting)}
        while waiting:
            node, first = waiting.popleft()
            for other in (
                o for o in sorted(self.adjacent[node] - seen) if self.at[o, node] == ARROW
            ):
                if other not in self.adjacent[c]:
                    return other, first
                if self.is_parent(other, c) and self.at[node, other] == ARROW:
                    seen.add(other)
                    waiting.append((other, first))
        return None

    def _must_cause(self, a: int, c: int) -> bool:
        """For a o→ c."""
        parents = {b for b in self.adjacent[c] if self.is_parent(b, c)}
        if any(self.is_parent(a, b) for b in parents):
            return True
        firsts = [b for b in sorted(self.adjacent[a] - {c}) if self.may_lead(a, b)]
        ends = {b: self._uncovered(a, b, c) for b in firsts}
        if any(c in own and b not in self.adjacent[c] for b, own in ends.items()):
            return True
        return any(
            d not in self.adjacent[b] and ends[b] & parents and ends[d] & parents
            and len((ends[b] | ends[d]) & parents) > 1
            for b, d in combinations(firsts, 2)
        )  # fmt: skip

    def _uncovered(self, a: int, b: int, stop: int) -> set[int]:
        """The ends of the possibly directed paths from a by b in which no triple is a triangle."""
        waiting = list(seen := {(a, b)})
        while waiting:
            before, node = waiting.pop()
            for other in self.adjacent[node] - self.adjacent[before] - {before, a}:
                if node != stop and self.may_lead(node, other) and (node, other) not in seen:
                    seen.add((node, other))
                    waiting.append((node, other))
        return {node for _, node in seen}

    def possible_descendants(self, starts: Iterable[int], barred: Collection[int] = ()) -> set[int]:
        return self._along(starts, barred, self.may_lead)

    def possible_ancestors(self, starts: Iterable[int], barred: Collection[int] = ()) -> set[int]:
        return self._along(starts, barred, lambda a, b: self.may_lead(b, a))

    def _along(
        self, starts: Iterable[int], barred: Collection[int], leads: Callable[[int, int], bool]
    ) -> set[int]:
        return reachable(
            starts, lambda at: (o for o in self.adjacent[at] if o not in barred and leads(at, o))
        )

    def is_visible(self, a: int, b: int) -> bool:
        """Whether a → b, and no hidden cause can be behind both."""
        if not self.is_parent(a, b):
            return False
        chain = self._along(
            [a], (), lambda v, w: self.ends(v, w) == (ARROW, ARROW) and self.is_parent(w, b)
        )
        return any(
            self.at[c, v] == ARROW for v in chain for c in self.adjacent[v] - self.adjacent[b] - {b}
        )

    def as_dag(self) -> Iterator[Pair]:
        """Each edge with a direction: its own, or else one that makes no collider."""
        circles = Pdag(
            len(self.adjacent), (e for e in self.pairs() if self.ends(*e) == (CIRCLE, CIRCLE))
        )
        places = circles.ordering()
        for a, b in self.pairs():
            if (ends := self.ends(a, b))[0] != ends[1]:
                yield (a, b) if ends[1] == ARROW or ends[0] == TAIL else (b, a)
            elif ends[0] == CIRCLE:
                yield (a, b) if places[a] < places[b] else (b, a)
            else:
                yield (b, a) if a in self.possible_descendants([b]) else (a, b)
