"""The factors that each row brings into an elimination: its terms, and its likelihood vectors."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.data import Batch
from engine.inference.exact.terms import Completions, Cpds, LinkedGaussians, Term
from engine.variables import Variable, configurations


class _Group(NamedTuple):
    """Terms that are multiplied into one factor, which lies at `cells`."""

    terms: Sequence[Term]
    cells: slice


class RowFactors:
    """Densities over one scope share a factor. soft: the variables with a likelihood vector.

    scopes: of every factor, in their order. cells: of them all.
    densities: the terms of numbers that are no linear Gaussians.
    """

    def __init__(self, terms: Sequence[Term], soft: Sequence[Variable]) -> None:
        by_scope = defaultdict(list)
        for term in terms:
            by_scope[term.scope if term.is_density else term].append(term)
        self.groups: list[_Group] = []
        self.scopes: list[Sequence[Variable]] = []
        end = 0
        for group in by_scope.values():
            self.scopes.append(scope := group[0].scope)
            self.groups.append(_Group(group, slice(end, end := end + configurations(scope))))
        self.scopes += ([variable] for variable in soft)
        self.terms, self._soft = terms, soft
        self.cells = sum(map(configurations, self.scopes))
        self.cells_of = {term: cells for group, cells in self.groups for term in group}
        self.linked = [term for term in terms if isinstance(term, LinkedGaussians)]
        self.densities = [t for t in terms if isinstance(t, Completions) and t.is_density]
        self.floats_per_row = 3 * self.cells + max((t.floats_per_row for t in terms), default=0)
        self.floats_per_draw = 2 * max((term.floats_per_row for term in self.linked), default=0)
        self.work = sum(term.work for term in terms)
        self.nbytes = sum(term.nbytes for term in terms)

    def add_logs(
        self, cpds: Cpds, batch: Batch, soft: Mapping[str, Floats], known: Floats, given: Floats
    ) -> None:
        """Into `given`, (cells, N). What scales a factor to a maximum of 1 goes into `known`."""
        at = 0
        for terms, cells in self.groups:
            for term in terms:
                term.add_logs(cpds, batch, given[cells])
            if terms[0].is_density:
                known += _take_out_largest(given[cells])
            at = cells.stop
        for variable in self._soft:
            logs, at = given[at : at + variable.size], at + variable.size
            with np.errstate(divide="ignore"):
                logs += np.log(soft[variable.name]).reshape(len(logs), -1)
            known += _take_out_largest(logs)


NO_ROW_FACTORS = RowFactors((), ())


def _take_out_largest(logs: Floats) -> Floats:
    """Scale each row's factor to a maximum of 1, as the elimination requires."""
    largest = logs.max(0)
    largest[largest == -np.inf] = 0
    logs -= largest
    return largest
