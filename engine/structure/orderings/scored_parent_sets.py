"""The families whose scores a search over orderings has learned so far."""

from typing import NamedTuple

import numpy as np

from engine.arrays import Flags, Floats, Ints
from engine.kernels.search.orders import Indices, Menu
from engine.structure.constraints import NumberedFamily, ParentSet, toggled

_BEST_ADDITIONS = 24
"""Of the larger families that a sweep scores, the pool keeps this many of the best."""
_FITTING_ADDITIONS = 16
"""And this many of the best that fit the ordering, since the best overall often do not."""
_BUFFERED_SCORES = 2**18


class _Entries(NamedTuple):
    children: Indices
    parents: Indices
    scores: Floats
    swept: Flags


class ScoredParentSets:
    """Each swept family, its subsets of one parent fewer, and the additions that improve on it.

    places: (n,), the ordering that the search is at.
    hopeless: a parent that loses this much gets no second look.
    """

    def __init__(self, places: Ints, tolerance: float, hopeless: float) -> None:
        self.places = places
        self._nodes = nodes = len(places)
        self._tolerance = tolerance
        self._hopeless = hopeless
        # A family is known by the sum of its members' random keys.
        self._keys = np.random.default_rng(0).integers(2**63, size=(2, nodes + 1))
        self._keys[:, nodes] = 0
        self._buffer: list[tuple[int, ParentSet, Floats]] = []
        self._parts: list[_Entries] = []
        self._second_looks: dict[NumberedFamily, list[int]] = {}

    def __len__(self) -> int:
        return sum(len(part.scores) for part in self._parts)

    def has_swept(self, family: NumberedFamily) -> bool:
        return family in self._second_looks

    def learn(self, child: int, parents: ParentSet, sweep: Floats) -> None:
        self._buffer.append((child, parents, sweep))
        if len(self._buffer) * self._nodes >= _BUFFERED_SCORES:
            self._flush()

    def second_looks(self, child: int, parents: ParentSet, most: int) -> list[ParentSet]:
        """The family with one more parent, for the next few most promising ones not yet given.

        They may score worse. Sweeping them finds the parents that only matter together.
        """
        waiting = self._second_looks.get((child, parents), [])
        return [toggled(parents, waiting.pop()) for _ in range(min(most, len(waiting)))]

    def keep(self, kept: Flags) -> None:
        """Forget all but the `kept` families of the last menu."""
        ((children, parents, scores, swept),) = self._parts
        dropped = swept & ~kept
        for child, row in zip(children[dropped], parents[dropped], strict=True):
            del self._second_looks[int(child), family_in(row, self._nodes)]
        self._parts = [_Entries(children[kept], parents[kept], scores[kept], swept[kept])]

    def menu(self) -> tuple[Menu, Flags]:
        """The families as the kernels read them, and which of them have been swept."""
        self._flush()
        self._parts = [self._merged()]
        children, parents, scores, swept = self._parts[0]
        uses, column = np.nonzero(parents < self._nodes)
        used = parents[uses, column].astype(np.int16)
        by_parent = used.argsort(kind="stable")
        uses, used = uses[by_parent], used[by_parent]
        changes = (used[1:] != used[:-1]) | (children[uses[1:]] != children[uses[:-1]])
        ends = np.append(np.flatnonzero(changes) + 1, len(uses))
        next_child = ends.repeat(np.diff(ends, prepend=0))
        every = np.arange(self._nodes + 1)
        menu = Menu(
            children.searchsorted(every), children, scores, parents,
            used.searchsorted(every), uses.astype(np.uint32), next_child.astype(np.uint32),
        )  # fmt: skip
        return menu, swept

    def _flush(self) -> None:
        if not self._buffer:
            return
        nodes, buffer, self._buffer = self._nodes, self._buffer, []
        width = 2 + max(len(parents) for _, parents, _ in buffer)
        children = np.array([child for child, _, _ in buffer], np.uint32)
        bases = np.array([(*its, *[nodes] * (width - len(its))) for _, its, _ in buffer], np.uint32)
        scores = np.array([sweep for _, _, sweep in buffer])
        each = np.arange(len(buffer))[:, None]

        inside = np.zeros((len(buffer), nodes + 1), np.bool_)
        inside[each, bases] = inside[each, children[:, None]] = True
        inside = inside[:, :nodes]
        gains = np.where(inside, -np.inf, scores - scores[each, children[:, None]])
        fitting_gains = np.where(self.places < self.places[children, None], gains, -np.inf)
        fitting = _largest(fitting_gains, _FITTING_ADDITIONS)
        kept = np.zeros_like(inside)
        kept[each, _largest(gains, _BEST_ADDITIONS)] = kept[each, fitting] = True
        kept = kept & (gains > self._tolerance) | inside & (scores > -np.inf)

        legal = (fitting_gains[each, fitting] > -self._hopeless).sum(1).tolist()
        for (child, its, _), ranked, count in zip(buffer, fitting.tolist(), legal, strict=True):
            self._second_looks.setdefault((child, its), ranked[:count][::-1])

        source, other = np.nonzero(kept)
        parents = bases[source]
        parents[parents == other[:, None]] = nodes
        parents[:, -1] = np.where(inside[source, other], nodes, other)
        parents.sort(axis=1)
        swept = other == children[source]
        self._parts.append(_Entries(children[source], parents, scores[source, other], swept))

    def _merged(self) -> _Entries:
        """The parts as one, each family once, by child and then from the best score down."""
        width = max(part.parents.shape[1] for part in self._parts)
        parents = np.full((len(self), width), self._nodes, np.uint32)
        at = 0
        for part in self._parts:
            parents[at : at + len(part.scores), : part.parents.shape[1]] = part.parents
            at += len(part.scores)
        children = np.concatenate([part.children for part in self._parts])
        scores = np.concatenate([part.scores for part in self._parts])
        swept = np.concatenate([part.swept for part in self._parts])

        keys = self._keys[0, children]
        for column in parents.T:
            keys += self._keys[1, column]
        _, first, family_of = np.unique(keys, return_index=True, return_inverse=True)
        swept[first[family_of[swept]]] = True
        # Rounded, so that the last digits do not rank families that tie: the smaller wins.
        sizes = (parents[first] < self._nodes).sum(1)
        rounded = np.round(scores[first] / self._tolerance)
        kept = first[np.lexsort((sizes, -rounded, children[first].astype(np.int16)))]
        parents = parents[kept, : sizes.max() + 1]
        return _Entries(children[kept], parents, scores[kept], swept[kept])


def family_in(row: Indices, nodes: int) -> ParentSet:
    """The parents in a row of a menu."""
    parents = row.tolist()
    return tuple(parents[: parents.index(nodes)])


def _largest(table: Floats, most: int) -> Ints:
    """For each row, the columns of its largest entries, descending, the first of ties first."""
    if table.shape[1] > 4 * most:
        # Flatten the rest, which makes the sort quick. `argpartition` would be quicker still,
        # but which of several equal entries it keeps depends on the processor.
        least = np.partition(table, -most, axis=1)[:, [-most]]
        table = np.where(table >= least, table, -np.inf)
    return np.argsort(-table, axis=1, kind="stable")[:, :most]
