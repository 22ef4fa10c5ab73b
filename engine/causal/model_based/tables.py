"""An estimand's value on a network of labels, by variable elimination."""

import math
from collections.abc import Collection, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.causal.contrast import Contrast
from engine.causal.identification.diagram import Diagram
from engine.causal.identification.estimand import Estimand, Observed
from engine.cost import checkpoint
from engine.data import Layout
from engine.network import Network

_MOST_CELLS, _MOST_AXES = 2**20, 30


class TooWide(Exception):
    """Some table on the way would be too large."""


class NamedTable(NamedTuple):
    """A factor of variable elimination, with an axis for each of `names`."""

    names: tuple[str, ...]
    values: Floats

    def at(self, name: str, state: int) -> "NamedTable":
        if name not in self.names:
            return self
        others = tuple(own for own in self.names if own != name)
        return NamedTable(others, np.asarray(self.values.take(state, self.names.index(name))))


def _times(a: NamedTable, b: NamedTable) -> NamedTable:
    sizes = dict(zip(a.names + b.names, a.values.shape + b.values.shape, strict=True))
    if math.prod(sizes.values()) > _MOST_CELLS or len(sizes) > _MOST_AXES:
        raise TooWide
    axis = {name: at for at, name in enumerate(sizes)}
    of_a, of_b = ([axis[name] for name in own.names] for own in (a, b))
    operands: list[Any] = [a.values, of_a, b.values, of_b, [*axis.values()]]
    return NamedTable((*sizes,), np.einsum(*operands))


def summed_out(factors: Sequence[NamedTable], names: Collection[str]) -> list[NamedTable]:
    """Each time the variable that makes the fewest axes."""
    factors, left = list(factors), {n for own in factors for n in own.names if n in names}
    while left:
        checkpoint()
        around: dict[str, set[str]] = {name: set() for name in left}
        for own in factors:
            for name in left.intersection(own.names):
                around[name].update(own.names)
        left.remove(name := min(left, key=lambda own: (len(around[own]), own)))
        whole = reduce(_times, (own for own in factors if name in own.names))
        total = whole.values.sum(whole.names.index(name))
        factors = [own for own in factors if name not in own.names]
        factors.append(NamedTable(tuple(own for own in whole.names if own != name), total))
    return factors


class Tables:
    """Evaluates estimands on a discrete network.

    diagram: the part of the causal one that bears on the contrast, all of it labels.

    network: has the distribution of its measured nodes.
    """

    def __init__(self, network: Network, diagram: Diagram) -> None:
        self._network, self._diagram = network, diagram
        self._known: dict[object, list[NamedTable]] = {}

    def _cpd(self, name: str) -> NamedTable:
        cpd = self._network.cpds[name]
        if math.prod(shape := [own.size for own in cpd.members]) > _MOST_CELLS:
            raise TooWide
        if cpd.table:
            return NamedTable(cpd.member_names, cpd.table.p.reshape(shape))
        logs = cpd.log_density(Layout(cpd.members).every_row())
        return NamedTable(cpd.member_names, np.exp(logs).reshape(shape))

    def marginal(self, names: Collection[str]) -> NamedTable:
        above = Diagram(self._network.parents).ancestors(names)
        factors = [self._cpd(name) for name in sorted(above)]
        return reduce(_times, summed_out(factors, above - {*names}), NamedTable((), np.ones(())))

    def _conditional(self, name: str, given: Sequence[str]) -> NamedTable:
        if {*self._network.parents[name]} == {*given}:
            return self._cpd(name)
        joint = self.marginal([name, *given])
        totals = joint.values.sum(axis := joint.names.index(name), keepdims=True)
        even = np.full(joint.values.shape, 1 / joint.values.shape[axis])
        return NamedTable(joint.names, np.divide(joint.values, totals, out=even, where=totals > 0))

    def _of(self, term: Estimand | Observed) -> list[NamedTable]:
        if term not in self._known and isinstance(term, Observed):
            self._known[term] = [self._conditional(term.name, term.given)]
        elif term not in self._known and isinstance(term, Estimand):
            factors = [own for factor in term.factors for own in self._of(factor)]
            for divisor in (own for each in term.divisors for own in self._of(each)):
                values = divisor.values
                inverse = np.divide(1, values, out=np.zeros(values.shape), where=values > 0)
                factors.append(NamedTable(divisor.names, inverse))
            self._known[term] = summed_out(factors, term.summed)
        return self._known[term]

    def means(self, contrast: Contrast, term: Estimand) -> Floats:
        """term: the estimand of the outcome and the subgroup's nodes."""
        factors, x = self._of(term), contrast.treatment.name
        # An estimand may have variables that it does not depend on, but for chance in the data.
        asked = {x, contrast.outcome.name, *contrast.given}
        free = self.marginal({name for own in factors for name in own.names} - asked)
        worlds = ([own.at(x, int(value)) for own in (*factors, free)] for value in contrast.values)
        return np.array([_mean(own, contrast) for own in worlds])

    def means_on_treated(self, contrast: Contrast) -> Floats:
        """The treatment's district sees the value that was taken, and the rest the set one."""
        x, diagram = contrast.treatment.name, self._diagram
        district, taken, found = diagram.district(x), int(contrast.values[1]), []
        factors = {name: self._conditional(name, its) for name, its in diagram.pillows.items()}
        for value in map(int, contrast.values):
            world = [own.at(x, taken if n in district else value) for n, own in factors.items()]
            found.append(_mean(world, contrast))
        return np.array(found)


def _mean(factors: list[NamedTable], contrast: Contrast) -> float:
    """NaN if the subgroup is impossible."""
    factors = factors + [NamedTable((name,), own) for name, own in contrast.allowed.items()]
    others = {name for own in factors for name in own.names} - {contrast.outcome.name}
    p = reduce(_times, summed_out(factors, others)).values
    assert contrast.scores is not None
    return float(p @ contrast.scores / p.sum()) if p.sum() > 0 else math.nan
