"""Equivalence classes: the graphs that no amount of data can tell apart.

Two graphs are equivalent if they have the same pairs joined and the same colliders a → c ← b
with a and b not joined. Constraints and experiments narrow a class further.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from engine.graph.dag import Parents, edges
from engine.graph.pdag import Pdag
from engine.structure.constraints import Constraints
from engine.structure.options import Edge


@dataclass(frozen=True)
class EquivalenceClass:
    """A graph's edges, sorted, each the way round that the graph has it."""

    oriented: tuple[Edge, ...]
    """Those that point the same way in every graph of the class."""
    unoriented: tuple[Edge, ...]


def equivalence_class(
    parents: Parents,
    constraints: Constraints | None = None,
    experiments: Iterable[Collection[str]] = (),
) -> EquivalenceClass:
    """The class of an acyclic graph, among the graphs that obey `constraints`.

    Each of `experiments` holds the variables that were set together in some rows. It orients
    the edges with exactly one end among them.
    """
    named = sorted(set(edges(parents)))
    names = constraints.names if constraints else sorted({name for edge in named for name in edge})
    number = {name: at for at, name in enumerate(names)}
    numbered = [(number[parent], number[child]) for parent, child in named]
    set_in = _experiments_of_each(names, experiments)

    pattern = Pdag(len(names), numbered)
    families = {number[c]: {number[p] for p in its} for c, its in parents.items() if its}
    for parent, child in numbered:
        collides = len(families[child] - pattern.adjacent[parent]) > 1
        known = constraints and (
            parent in constraints.required[child] or not constraints.allowed[parent, child]
        )
        if collides or known or set_in[parent] != set_in[child]:
            pattern.orient(parent, child)
    pattern.propagate()

    loose = {(names[a], names[b]) for a, b in numbered if b in pattern.loose[a]}
    return EquivalenceClass(
        tuple(edge for edge in named if edge not in loose), tuple(sorted(loose))
    )


def hamming_distance(parents_a: Parents, parents_b: Parents) -> int:
    """The number of pairs of nodes that the two graphs' equivalence classes join differently.

    A pair is apart, joined without a direction, or joined one way or the other. A node that one
    graph lacks has no edges there.
    """
    a, b = _marks(parents_a), _marks(parents_b)
    return sum(a.get(pair) != b.get(pair) for pair in a.keys() | b.keys())


def _marks(parents: Parents) -> dict[frozenset[str], tuple[str, ...]]:
    found = equivalence_class(parents)
    marks: dict[frozenset[str], tuple[str, ...]] = {frozenset(e): e for e in found.oriented}
    return marks | {frozenset(edge): () for edge in found.unoriented}


def _experiments_of_each(
    names: Sequence[str], experiments: Iterable[Collection[str]]
) -> list[list[int]]:
    set_in: dict[str, list[int]] = {name: [] for name in names}
    for at, targets in enumerate(experiments):
        for name in set_in.keys() & targets:
            set_in[name].append(at)
    return list(set_in.values())
