"""Which families a search may use."""

import math
from collections.abc import Iterable, Sequence
from typing import Unpack

import numpy as np

from engine.arrays import Flags, Floats
from engine.errors import InvalidInput, Subject, counted, quoted, suggestion
from engine.graph.dag import edges, topological_order
from engine.structure.options import Edge, SearchOptions
from engine.structure.subsets import products
from engine.variables import Variable

ParentSet = tuple[int, ...]
"""One node's parents, as ascending positions among the variables."""
ParentSets = list[ParentSet]
NumberedFamily = tuple[int, ParentSet]
"""A child and its parents."""

_MOST_CELLS = 2**28
"""Whatever the options say, a table's counts must fit in memory."""


class Constraints:
    """The options' constraints over numbered variables. Refuses those that no graph can meet.

    allowed: (n, n), whether [child, parent] may be an edge.
    stated: the same by the options alone, which let a number cause a label.
    aside: (n,), the derived nodes that can be no parent.
    required: each node's required parents. start: the first graph, which holds them.
    """

    def __init__(self, variables: Sequence[Variable], options: SearchOptions) -> None:
        self.names = [variable.name for variable in variables]
        self._positions = {name: at for at, name in enumerate(self.names)}
        self.discrete = np.array([variable.discrete for variable in variables])
        self.sizes = np.array([max(variable.size, 1) for variable in variables])
        self.max_parents = len(variables) if options.max_parents is None else options.max_parents
        self.max_cells = min(options.max_table_cells, _MOST_CELLS)
        self._forbidden = set(self._numbered(options.forbidden, "A forbidden edge", "forbidden"))
        self._tiers = self._tier_of_each(options.tiers)

        self.allowed = ~(self._tiers[None, :] > self._tiers[:, None])
        np.fill_diagonal(self.allowed, False)
        self._roots = {self._positions[name] for name in options.roots}
        self.allowed[list(self._roots)] = False
        for parent, child in self._forbidden:
            self.allowed[child, parent] = False
        self.stated = self.allowed.copy()
        self.allowed &= self.discrete[None, :] | ~self.discrete[:, None]

        required = self._numbered(options.required, "A required edge", "required")
        self.required = self._graph_of(required, "the required edges", "required")
        self.aside = np.zeros(len(variables), np.bool_)
        for name, sources in options.derived.items():
            self._set_aside(self._positions[name], [self._positions[s] for s in sources], required)
        self.start = self.required
        if options.start is not None:
            for name in options.start:
                self._position(name, "The starting graph", "graph")
            given = self._numbered(edges(options.start), "The starting graph", "graph")
            described = "the starting graph" + (" and the required edges" if required else "")
            self.start = self._graph_of(required + given, described, "graph")

    def cells(self, child: int, parents: ParentSet) -> int:
        """A table's cells, or for a Gaussian node the parameters of all its regressions."""
        configurations = math.prod(int(self.sizes[parent]) for parent in parents)
        if self.discrete[child]:
            return configurations * int(self.sizes[child])
        return configurations * (2 + sum(not self.discrete[parent] for parent in parents))

    def subsets(self, child: int) -> Flags:
        """(2ⁿ⁻¹,): the permitted parent sets, with bit i for the i-th node other than `child`."""
        others = np.delete(np.arange(len(self.names)), child)
        sets = np.arange(1 << len(others))
        required, barred, continuous = (
            int((1 << np.flatnonzero(flags[others])).sum())
            for flags in (
                np.isin(np.arange(len(self.names)), self.required[child]),
                ~self.allowed[child],
                ~self.discrete,
            )
        )
        width = (
            self.sizes[child] if self.discrete[child] else 2 + np.bitwise_count(sets & continuous)
        )
        return (
            (sets & (required | barred) == required)
            & (np.bitwise_count(sets) <= min(self.max_parents, len(others)))
            & ((products(self.sizes[others]) * width <= self.max_cells) | (sets == 0))
        )

    def toggles(self, child: int, parents: ParentSet) -> Flags:
        """(n,): the variables that may join a permitted family, or leave it. Cycles aside."""
        if len(parents) >= self.max_parents:
            legal = np.zeros(len(self.names), np.bool_)
        else:
            cells = self.cells(child, parents)
            legal = self.allowed[child] & (self.sizes <= self.max_cells // cells)
            if not self.discrete[child]:
                configurations = math.prod(int(self.sizes[parent]) for parent in parents)
                legal &= self.discrete | (cells + configurations <= self.max_cells)
        for parent in parents:
            legal[parent] = parent not in self.required[child]
        return legal

    def _set_aside(self, node: int, sources: list[int], required: list[tuple[int, int]]) -> None:
        """It takes only its sources as parents, and stands in for them only where they may not."""
        parents = np.zeros(len(self.names), np.bool_)
        children = self.allowed[:, sources].sum(1) < len(sources)
        children[self.aside] = False
        children[sources] = False
        parents[[*sources, *self.required[node]]] = True
        children[[child for parent, child in required if parent == node]] = True
        self.allowed[node] &= parents
        self.allowed[:, node] &= children
        self.aside[node] = not self.allowed[:, node].any()

    def _position(self, name: str, where: str, option: str) -> int:
        if name not in self._positions:
            raise InvalidInput(
                "unknown_node",
                f"{where} names {quoted(name)}, which is not one of the search's variables. "
                + suggestion(name, self.names),
                node=name,
                option=option,
            )
        return self._positions[name]

    def _numbered(self, named: Iterable[Edge], where: str, option: str) -> list[tuple[int, int]]:
        return [
            (self._position(a, where, option), self._position(b, where, option)) for a, b in named
        ]

    def _tier_of_each(self, tiers: Sequence[Sequence[str]]) -> Floats:
        """NaN for a variable in no tier, which is then neither earlier nor later than any."""
        tier_of = np.full(len(self.names), np.nan)
        for tier, names in enumerate(tiers, 1):
            for name in names:
                at = self._position(name, f"Tier {tier}", "tiers")
                if tier_of[at] < tier:
                    raise _conflict(
                        f"{quoted(name)} is in both tier {tier_of[at]:.0f} and tier {tier}. "
                        "Keep it in one.",
                        node=name,
                        option="tiers",
                    )
                tier_of[at] = tier
        return tier_of

    def _graph_of(self, numbered: list[tuple[int, int]], described: str, option: str) -> ParentSets:
        families: list[set[int]] = [set() for _ in self.names]
        for parent, child in numbered:
            if not self.allowed[child, parent]:
                raise _conflict(
                    f"The edge {quoted(self.names[parent])} → {quoted(self.names[child])} is in "
                    f"{described}, but {self._objection(parent, child)}.",
                    node=self.names[child],
                    option=option,
                )
            families[child].add(parent)
        graph = [tuple(sorted(family)) for family in families]
        for child, parents in enumerate(graph):
            if parents:
                self._check_size(child, parents, described)
        named = {self.names[c]: [self.names[p] for p in its] for c, its in enumerate(graph)}
        topological_order(named, described)
        return graph

    def _objection(self, parent: int, child: int) -> str:
        if parent == child:
            return "a node cannot be its own parent. Remove that edge"
        if (parent, child) in self._forbidden:
            return "it is also forbidden. Remove it from one of the two"
        if child in self._roots:
            return "the past and the calendar take no parents. Remove that edge"
        if self._tiers[parent] > self._tiers[child]:
            return (
                f"it runs from tier {self._tiers[parent]:.0f} back to tier "
                f"{self._tiers[child]:.0f}. Remove the edge or change the tiers"
            )
        return (
            "a search gives a discrete node no continuous parent. Reverse the edge, or "
            f"discretize {quoted(self.names[parent])}"
        )

    def _check_size(self, child: int, parents: ParentSet, described: str) -> None:
        has = f"{quoted(self.names[child])} has {counted(len(parents), 'parent')} in {described}"
        if len(parents) > self.max_parents:
            raise _conflict(
                f"{has}, but max_parents is {self.max_parents}. Raise it or remove an edge.",
                node=self.names[child],
                option="max_parents",
            )
        if (cells := self.cells(child, parents)) > self.max_cells:
            size = f"{cells:,}" if cells < 10**18 else "over 10^18"
            raise InvalidInput(
                "table_too_large",
                f"{has}, which make a table of {size} cells; the limit is {self.max_cells:,}. "
                "Remove some of those edges.",
                node=self.names[child],
                option="max_table_cells",
            )


def toggled(parents: ParentSet, other: int) -> ParentSet:
    """`parents` without `other` if it is one of them, else with it."""
    if other in parents:
        return tuple(parent for parent in parents if parent != other)
    return tuple(sorted((*parents, other)))


def _conflict(message: str, **subject: Unpack[Subject]) -> InvalidInput:
    return InvalidInput("conflicting_constraints", message, **subject)
