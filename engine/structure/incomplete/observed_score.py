"""The score of a graph on the observed cells alone.

A family without gaps has its usual local score. The others are tied together by the columns with
gaps that they share, and each such component is fitted by EM on its own. It scores

    ln p(its observed cells | θ) − Σ its families' penalties.

A score without a price for each parameter has as its penalty what it takes off the
log-likelihood of the expected statistics, which is Cheeseman and Stutz's approximation.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from engine.arrays import Flags
from engine.cpd.base import CPD, Node
from engine.cpd.gaussian import GaussianFamily
from engine.cpd.registry import default_family
from engine.cpd.regression.exact_fits import FLOOR
from engine.data import Batch
from engine.inference.exact.plan import Plan
from engine.learn.iterative.expectation import Expectation
from engine.learn.likelihood import weighted_sum
from engine.learn.task import Task
from engine.network import Network
from engine.steps import Progress, Steps
from engine.structure.constraints import NumberedFamily, ParentSet, ParentSets
from engine.structure.incomplete.accelerated_em import CpdsByNode, Iterate, cycles
from engine.structure.incomplete.estimators import ColumnScale, Estimator, estimator_for
from engine.structure.incomplete.rows import Filled, IncompleteRows
from engine.structure.options import SearchOptions
from engine.structure.scores import SCORES, score_graph
from engine.structure.scores.penalised import PenalisedLikelihood
from engine.structure.scores.sample import ScoredRows

Component = tuple[NumberedFamily, ...]

_TOLERANCE = 2e-3, 2e-6
"""A fit ends when a cycle gains less than so many nats, and so many more for each distinct row."""
_CYCLES = 8, 100
_WORK_OF_A_FIT = 3e5
"""Between the least and the most cycles, a fit ends when it has done this much."""
_CYCLES_TO_COME = 10
"""A fit is given up if this many cycles like its last would leave it a nat short."""
_GUESSED_ROWS = 1.0
"""A start has this weight of guessed rows for each parameter, beside those that show its family."""
_PLANNING_WORK = 400.0
_WORK_OF_A_FAMILY = 10.0
_UNSEEN_COLLIDER = 0.1
"""In nats. It breaks ties against giving a node two parents that never occur together."""


@dataclass(frozen=True)
class ObservedFit:
    """A graph with its observed-data score.

    merit: the score less what breaks ties. cpds: those of the families with gaps.

    They are None if the graph was not fitted, and its score is a lower bound.
    slack: what more cycles of EM might yet add. step_work: of one step in its largest component.
    """

    graph: ParentSets
    score: float
    merit: float
    cpds: CpdsByNode | None
    slack: float = 0.0
    step_work: float = 0.0


class _Part(NamedTuple):
    """A component's share of a fit. If it was given up, `score` is the most that it could reach."""

    score: float
    cpds: CpdsByNode
    slack: float
    step_work: float
    given_up: bool = False


class ObservedScore:
    """Scores graphs by EM, and keeps each component's fit for the graphs that share it.

    work: what all fits have cost so far, in rough microseconds, counted and never timed.
    """

    def __init__(
        self, rows: IncompleteRows, guessed: Filled, apart: Flags, options: SearchOptions
    ) -> None:
        self._rows, self._guessed, self._apart, self._options = rows, guessed, apart, options
        sample = ScoredRows(guessed.table, guessed.intervened)
        self._local = SCORES[options.score](sample, options.ess, options.penalty)
        self.nat = self._local.nat
        self.gappy = np.array([name in rows.table.incomplete for name in rows.names])
        self.scales = {v.name: _scale(rows, v.name) for v in rows.table.layout.continuous}
        self._tolerance = _TOLERANCE[0] + _TOLERANCE[1] * rows.table.rows
        self._parts: dict[Component, _Part] = {}
        self._root = lru_cache(None)(self._as_root)
        self.work = 0.0

    def fit(self, graph: ParentSets, near: ObservedFit | None = None) -> Steps[ObservedFit]:
        """The families that `near` shares start from its CPDs. Refuses a graph that is too wide."""
        fit = yield from self.fit_above(graph, near, -math.inf)
        assert fit is not None
        return fit

    def fit_above(
        self, graph: ParentSets, near: ObservedFit | None, merit: float
    ) -> Steps[ObservedFit | None]:
        """None unless the graph's merit is above `merit`, which is often clear early."""
        self.work += _WORK_OF_A_FAMILY * len(graph)
        whole = [family for family in enumerate(graph) if not self._gaps_of(family)]
        score = math.fsum(self._local(*family) for family in whole)
        unseen = sum(self._apart[a, b] for its in graph for a, b in combinations(its, 2))
        handicap = _UNSEEN_COLLIDER * self.nat * int(unseen)
        cpds: dict[str, CPD] = {}
        slack = step_work = 0.0
        components = sorted(self._components(graph), key=self._is_new)
        for component in components:
            needed = merit + handicap - score if component is components[-1] else -math.inf
            part = self._parts.get(component)
            if part is None or (part.given_up and part.score > needed):
                part = self._parts[component] = yield from self._fitted(component, near, needed)
            if part.score <= needed:
                return None
            score, slack = score + part.score, slack + part.slack
            cpds, step_work = cpds | dict(part.cpds), max(step_work, part.step_work)
        return ObservedFit(list(graph), score, score - handicap, cpds, slack, step_work)

    def network(self, fit: ObservedFit) -> Network:
        """To draw the gaps from. A family without any has no say in that, and stands as a root."""
        return Network.unchecked(
            Node.of((fit.cpds or {}).get(name) or self._root(node)[0])
            for node, name in enumerate(self._rows.names)
        )

    def _is_new(self, component: Component) -> bool:
        return component not in self._parts or self._parts[component].given_up

    def _gaps_of(self, family: NumberedFamily) -> list[int]:
        return [member for member in (family[0], *family[1]) if self.gappy[member]]

    def _components(self, graph: ParentSets) -> Iterator[Component]:
        tied = DisjointSet(child for child, its in enumerate(graph) if self._gaps_of((child, its)))
        for child in list(tied):
            for member in self._gaps_of((child, graph[child])):
                tied.merge(child, member)
        for members in tied.subsets():
            yield tuple((child, graph[child]) for child in sorted(members))

    def _estimator(self, child: int, parents: ParentSet) -> Estimator:
        variable, table = self._rows.variables[child], self._rows.table
        own = tuple(self._rows.variables[parent] for parent in parents)
        node = Node(variable, own, default_family(variable))
        return estimator_for(node, table.informing(variable.name), self.scales)

    def _start(self, estimator: Estimator) -> CPD:
        name, guessed = estimator.node.name, self._guessed.table
        share = min(_GUESSED_ROWS * estimator.size / guessed.total_weight, 1.0)
        shown = estimator.family.summarise(self._rows.table.informing(name))
        return estimator.start(shown + estimator.family.summarise(guessed) * share)

    def _as_root(self, node: int) -> tuple[CPD, float]:
        """A complete column as a component's given parent, and its own log-likelihood there."""
        cpd = self._start(self._estimator(node, ()))
        rows = self._rows.table.informing(cpd.name)
        return cpd, weighted_sum(cpd.log_density(rows), rows.row_weights)

    def _fitted(
        self, component: Component, near: ObservedFit | None, needed: float
    ) -> Steps[_Part]:
        names = self._rows.names
        estimators = {names[child]: self._estimator(child, its) for child, its in component}
        earlier = (near and near.cpds) or {}
        kept = {names[c] for c, its in component if near and near.graph[c] == its} & earlier.keys()
        start = {
            name: own.start(earlier[name].statistics) if name in kept else self._start(own)
            for name, own in estimators.items()
        }
        expect, step_work = self._expectation(component, estimators, start)
        began, last, number = self.work, math.inf, 0
        climbing = cycles(expect, estimators, start)
        while True:
            point, gain, held_back = next(climbing)
            if (yield Progress(number)):
                return _Part(self._score(component, estimators, point), point.cpds, 0.0, step_work)
            if gain is None:
                continue
            number += 1
            collapsed = [own.hold_collapsed(point.cpds[n]) for n, own in estimators.items()]
            if any(collapsed):
                start = {n: own.maximise(point.statistics[n]) for n, own in estimators.items()}
                climbing, last = cycles(expect, estimators, start), math.inf
                continue
            settled = gain < self._tolerance and (not held_back or last < self._tolerance)
            tired = number >= _CYCLES[self.work - began < _WORK_OF_A_FIT]
            if settled or tired:
                score = self._score(component, estimators, point)
                return _Part(score, point.cpds, max(gain, 0.0) * self.nat, step_work)
            if needed > -math.inf and gain < last < math.inf and not held_back:
                ahead = (1 + _CYCLES_TO_COME * gain) * self.nat
                if (most := self._score(component, estimators, point) + ahead) <= needed:
                    return _Part(most, {}, 0.0, step_work, given_up=True)
            last = gain

    def _expectation(
        self, component: Component, estimators: dict[str, Estimator], start: CpdsByNode
    ) -> tuple[Callable[[CpdsByNode], Iterate], float]:
        """The E-step, and the work that it takes."""
        given = {parent for _, its in component for parent in its} - {c for c, _ in component}
        roots = [self._root(node) for node in sorted(given)]
        nodes = [Node.of(cpd) for cpd, _ in roots] + [own.node for own in estimators.values()]
        task = Task(nodes, most_bytes=self._options.max_plan_bytes)
        table = self._rows.table.select(task.layout)
        self.work += _PLANNING_WORK * len(nodes) + table.rows * len(nodes) / 100
        expectation = Expectation(task, [table], task.network(start))
        families = {name: own.family for name, own in estimators.items()}
        step_work = _step_work(table, expectation.plans)

        def expect(cpds: CpdsByNode) -> Iterate:
            self.work += step_work
            log_likelihood, statistics = expectation(task.network(cpds), families)
            return Iterate(cpds, log_likelihood - sum(own for _, own in roots), statistics)

        return expect, step_work

    def _score(
        self, component: Component, estimators: dict[str, Estimator], point: Iterate
    ) -> float:
        total = point.log_likelihood * self.nat
        for (child, _), (name, own) in zip(component, estimators.items(), strict=True):
            total -= self._penalty(child, own, point.cpds[name], point.statistics[name])
        return total

    def _penalty(self, child: int, estimator: Estimator, cpd: CPD, statistics: Any) -> float:
        weight, everything = self._local.sample.totals[child], self._local.sample.batch.total_weight
        if isinstance(self._local, PenalisedLikelihood):
            price = self._local.penalty * self._local.price(everything)
            return price * cpd.parameter_count * self.nat
        rows = estimator.as_rows(statistics)
        if not weight or not rows.total_weight:
            return 0.0
        # A plan may leave out the rows that lack a leaf, and the score is that of all of them.
        factor, family = weight / rows.total_weight, estimator.family
        rows, parents = rows.weighted(rows.row_weights * factor), {cpd.name: cpd.parent_names}
        scored = score_graph(rows, parents, self._options.score, self._options.ess)
        fit = family.log_likelihood(estimator.maximise(statistics), statistics) * factor
        return fit * self.nat - scored.nodes[cpd.name]


def _scale(rows: IncompleteRows, name: str) -> ColumnScale:
    variable = rows.table.layout.by_name[name]
    seen = GaussianFamily(Node(variable, (), "gaussian")).summarise(rows.table)
    variance = seen.typical_variance
    return ColumnScale(float(seen.mean[0, 0]), math.sqrt(variance), math.sqrt(FLOOR * variance))


def _step_work(table: Batch, plans: list[tuple[int, Plan]]) -> float:
    """A share for each node in Python, and for each row one for its plan and its linked numbers."""
    numbers = len(table.values)
    each_plan, each_row = 30 * len(table.codes) + 150 * numbers, 0.02 * numbers**2
    return 100 + sum(each_plan + rows * (plan.cost / 500 + each_row) for rows, plan in plans)
