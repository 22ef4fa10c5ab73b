"""What a table's derived and nearly constant columns mean for a search, as constraints.

A copy or a sum hangs from its sources and is no parent, so it cannot take another column's edges.
Any other function may be the simpler parent, so it is searched freely and linked if need be.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from engine.data import Batch
from engine.errors import InvalidInput, Notice, abridged, quoted
from engine.graph.dag import Parents, edges
from engine.structure.constraints import Constraints
from engine.structure.edge_assembly import acyclic_graph
from engine.structure.options import Edge, SearchOptions
from engine.structure.scores.sample import Intervened
from engine.structure.screening.along_edges import relations_along
from engine.structure.screening.linear import linear_relations
from engine.structure.screening.lookups import is_lookup, lookups
from engine.structure.screening.relation import Relation
from engine.structure.screening.spikes import Spike
from engine.structure.search import check

_FEW_ROWS = 10


class Screen:
    """Finds derived and nearly constant columns, and adds the constraints that they call for.

    batch: in search order, with positive weights. options: those to search with.
    """

    def __init__(self, batch: Batch, options: SearchOptions, intervened: Intervened) -> None:
        self._batch, self.options = batch, options
        spikes = [s for v in batch.layout.continuous if (s := Spike.of(batch, v.name))]
        self._flat = _flat_columns(batch, spikes)

        ranks = _ranks(Constraints(batch.variables, options), intervened)
        ranks = {name: rank for name, rank in ranks.items() if name not in self._flat}
        self._relations = linear_relations(batch, ranks)
        for relation in self._relations:
            del ranks[relation.column]
        self._relations += lookups(batch, ranks)

        derived = {relation.column for relation in self._relations}
        self._spikes = [s for s in spikes if s.column in ranks and s.column not in derived]
        required = {(parent, child) for parent, child in options.required}
        barred = [e for e in _chance_edges(batch, self._spikes, intervened) if e not in required]
        if self._flat or barred:
            flat = dict.fromkeys(self._flat, ())
            self._try(replace(options, derived=flat, forbidden=[*options.forbidden, *barred]))
        self._link([r for r in self._relations if r.redundant and r.column not in intervened])

    def link_what_is_missing(self, graph: Parents) -> bool:
        """Require the edges of functions that `graph` does not show, and say if there were any.

        A score passes over a function whose table is large, and a greedy search or a test of pairs
        over one whose sources matter only together.
        """
        before = self.options
        self._link([r for r in self._relations if not r.redundant and not self._shown(r, graph)])
        return self.options is not before

    def notices(self, graph: Parents) -> list[Notice]:
        known = {relation.column for relation in self._relations}
        members = [{relation.column, *relation.sources} for relation in self._relations]
        more = relations_along(self._batch, graph, known | set(self._flat))
        new = [r for r in more if not any(own <= {r.column, *r.sources} for own in members)]
        notices = [relation.notice() for relation in (*self._relations, *new)]
        notices += [_spike_notice(spike) for spike in self._spikes]
        notices += [_flat_notice(name) for name in self._flat]
        return abridged(notices, "column")

    def _shown(self, relation: Relation, graph: Parents) -> bool:
        column, members = relation.column, {relation.column, *relation.sources}
        if any(members <= {name, *graph[name]} for name in members):
            return True
        if all(column in graph[source] for source in relation.sources):
            return True
        by_name = self._batch.layout.by_name
        labels = [parent for parent in graph[column] if by_name[parent].discrete]
        return bool(labels) and is_lookup(self._batch, column, labels)

    def _link(self, relations: Sequence[Relation]) -> None:
        """As many of them as the user's constraints and the algorithm allow."""
        if not relations or self._try(_with(self.options, relations)):
            return
        if (half := len(relations) // 2) > 0:
            self._link(relations[:half])
            self._link(relations[half:])
        elif relations[0].redundant and self._may_link(relations[0]):
            # It has too many sources for one family, so the search picks among them.
            self._try(replace(_with(self.options, relations), required=self.options.required))

    def _may_link(self, relation: Relation) -> bool:
        constraints = Constraints(self._batch.variables, self.options)
        column, *sources = map(constraints.names.index, (relation.column, *relation.sources))
        return len(sources) > 1 and bool(constraints.allowed[column, sources].all())

    def _try(self, options: SearchOptions) -> bool:
        """Adopt `options` if some graph meets them. The starting graph gives way."""
        variables = self._batch.variables
        try:
            check(variables, replace(options, start=None))
        except InvalidInput:
            return False
        if options.start is not None:
            options = replace(options, start=_fitted_start(self._batch, options))
        self.options = options
        return True


def _with(options: SearchOptions, relations: Iterable[Relation]) -> SearchOptions:
    required, derived = list(options.required), dict(options.derived)
    for relation in relations:
        required += [(source, relation.column) for source in relation.sources]
        if relation.redundant:
            derived[relation.column] = relation.sources
    return replace(options, required=required, derived=derived)


def _fitted_start(batch: Batch, options: SearchOptions) -> Parents:
    """The edges of the starting graph that the constraints leave room for."""
    constraints = Constraints(batch.variables, replace(options, start=None))
    names = constraints.names
    number = {name: at for at, name in enumerate(names)}
    given = [(number[parent], number[child]) for parent, child in edges(options.start or {})]
    graph, _ = acyclic_graph(constraints, given)
    return {names[child]: tuple(names[p] for p in its) for child, its in enumerate(graph)}


def _flat_columns(batch: Batch, spikes: Iterable[Spike]) -> list[str]:
    """Those with one value; and numbers with a single stray one, which any line fits exactly."""
    # Read as unsigned, a missing cell's code is above every state's.
    least = batch.codes.view(np.uint16).min(1).astype(np.int64)
    same = np.flatnonzero(least >= batch.codes.max(1))
    stray = 1.0 if batch.total_weight >= _FEW_ROWS else 0.0
    numbers = [spike.column for spike in spikes if spike.rest <= stray]
    return [*(batch.layout.discrete[at].name for at in same), *numbers]


def _chance_edges(batch: Batch, spikes: Iterable[Spike], intervened: Intervened) -> Iterator[Edge]:
    for spike in spikes:
        rows = batch.take(~intervened[spike.column]) if spike.column in intervened else batch
        for parent in batch.layout.discrete:
            if not spike.depends_on(rows, parent.name):
                yield parent.name, spike.column


def _ranks(constraints: Constraints, intervened: Intervened) -> dict[str, int]:
    """Lower for a column that experiments or constraints make the likelier source."""
    required = {parent for parents in constraints.required for parent in parents}
    children = constraints.allowed.sum(0).tolist()
    keys = {
        name: (at not in required, -children[at], name not in intervened)
        for at, name in enumerate(constraints.names)
    }
    places = {key: place for place, key in enumerate(sorted(set(keys.values())))}
    return {name: places[key] for name, key in keys.items()}


def _spike_notice(spike: Spike) -> Notice:
    message = (
        f"{quoted(spike.column)} is {spike.value:g} in most rows, which no Gaussian describes "
        "well. It got a discrete parent only where a test that allows for this agrees. "
        "`discretize` may suit it better."
    )
    return Notice("mostly_one_value", message, column=spike.column, option="discretize")


def _flat_notice(name: str) -> Notice:
    message = (
        f"{quoted(name)} has the same value in all its rows, or all but one, so the search gave "
        "it no edges."
    )
    return Notice("constant_column", message, column=name, option="exclude")
