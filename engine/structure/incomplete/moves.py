"""The graphs one edge away, with the gains that the available cases promise for them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from engine.arrays import Flags, Floats
from engine.graph.pdag import Pair
from engine.graph.walks import reachable
from engine.structure.chow_liu import best_arborescence
from engine.structure.constraints import Constraints, ParentSets, toggled
from engine.structure.incomplete.available_cases import AvailableCases, Toggles

CLEAR_GAIN = 3.0
"""An estimate of so many nats is seldom wrong in its sign."""
_MOST_MOVES = 20_000
_HOPE = 0.3, 1.5
"""The gain on all observed cells may exceed an estimate by this share, and so many nats more."""
_DIGITS = 6
"""Gains are rounded, so that rounding does not choose between equivalent moves."""


class EstimatedMove(NamedTuple):
    """A change to a graph, with the gain that the available cases promise.

    toggles: the edges to add or remove; a reversal has two. gain: the estimate, in nats.
    """

    toggles: tuple[Pair, ...]
    gain: float
    hopeful: bool

    @property
    def children(self) -> set[int]:
        return {child for _, child in self.toggles}


def moves_from(graph: ParentSets, toggles: list[Toggles], every: bool) -> list[EstimatedMove]:
    """The most promising first, cycles aside. every: also those for which there is no hope."""
    gains, fits, doubts = (np.array(each) for each in zip(*toggles, strict=True))
    hopeful = _hopeful(gains, fits, doubts)
    singles = np.argwhere(np.isfinite(gains) if every else hopeful)
    singles = singles[np.argsort(-gains[*singles.T], kind="stable")[:_MOST_MOVES]]
    moves = [EstimatedMove(((p, c),), gains[c, p], hopeful[c, p]) for c, p in singles.tolist()]
    for c, p in ((child, parent) for child, its in enumerate(graph) for parent in its):
        gain, fit = gains[c, p] + gains[p, c], fits[c, p] + fits[p, c]
        # Turning an edge whose ends have the same other parents gives an equivalent graph.
        hope = toggled(graph[c], p) != graph[p] and _hopeful(
            gain, fit, doubts[[c, p], [p, c]].max()
        )
        if hope or (every and np.isfinite(gain)):
            moves.append(EstimatedMove(((p, c), (c, p)), gain, bool(hope)))
    return ranked(moves)


def pairs_from(graph: ParentSets, cases: AvailableCases, child: int) -> list[EstimatedMove]:
    """Two new parents at once, which may matter only together, as in an exclusive or."""
    moves = []
    for first in range(len(graph)):
        gains = cases.beside(child, graph[child], first)
        seconds = np.flatnonzero(gains > CLEAR_GAIN).tolist()
        moves += [EstimatedMove(((first, child), (b, child)), gains[b], True) for b in seconds]
    return moves


def _hopeful(gains: Floats, fits: Floats, doubts: Floats) -> Flags:
    return gains + doubts * (_HOPE[0] * np.abs(fits) + _HOPE[1]) > 0


def ranked(moves: list[EstimatedMove]) -> list[EstimatedMove]:
    return sorted(moves, key=lambda m: (not m.hopeful, -round(m.gain, _DIGITS), m.toggles))


def spanning_forest(toggles: list[Toggles]) -> list[EstimatedMove]:
    """The edges of Chow and Liu's forest over the estimates, the strongest first."""
    nodes = len(toggles)
    gains = np.round([t.gains for t in toggles], _DIGITS)
    # Adding an edge never loses likelihood, which tells it from taking one out.
    worthwhile = (gains > 0) & (np.array([t.fits for t in toggles]) > 0)
    weights = np.full((nodes + 1, nodes + 1), -np.inf)
    weights[:nodes] = np.column_stack([np.where(worthwhile, gains, -np.inf), np.zeros(nodes)])
    parents = best_arborescence(weights).tolist()
    moves = [
        EstimatedMove(((p, c),), gains[c, p], True) for c, p in enumerate(parents) if p < nodes
    ]
    return ranked(moves)


def after(graph: ParentSets, move: EstimatedMove, constraints: Constraints) -> ParentSets | None:
    """None if the move breaks a constraint or closes a cycle."""
    changed = list(graph)
    for parent, child in move.toggles:
        if not constraints.toggles(child, changed[child])[parent]:
            return None
        if parent not in changed[child] and child in reachable([parent], changed.__getitem__):
            return None
        changed[child] = toggled(changed[child], parent)
    return changed


def after_all(
    graph: ParentSets, moves: Iterable[EstimatedMove], constraints: Constraints
) -> ParentSets:
    """Each in turn that is legal, and whose estimate no earlier one has outdated."""
    changed: set[int] = set()
    for move in moves:
        if changed.isdisjoint(move.children) and (moved := after(graph, move, constraints)):
            graph = moved
            changed |= move.children
    return graph
