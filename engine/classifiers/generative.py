"""Classifiers that model the columns given the class: naive Bayes, TAN, kdb, a searched graph."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from engine.classifiers import dependence
from engine.classifiers.available_cases import revised_on_available_cases
from engine.classifiers.recipe import Algorithm, Goal, Recipe
from engine.cpd.base import Node
from engine.cpd.options import Prior
from engine.cpd.registry import default_family
from engine.cpd.table import Table, TableFamily
from engine.data import Batch
from engine.graph.dag import Parents
from engine.learn.task import Task
from engine.steps import finish
from engine.structure.incomplete.unobserved_pairs import kept_apart, never_together, pairs_of
from engine.structure.options import Edge
from engine.structure.screening.spikes import Spike
from engine.structure.search import SearchOptions, search
from engine.variables import Variable, configurations

_BACK_OFF_PRIOR = Prior("graph", 1.0)
_MOST_SEARCHED_PARENTS = 4
_FEW_STRAYS = 0.1


class Graphs:
    """The tasks that fit each recipe, with graphs that are found on `batch` once."""

    def __init__(self, batch: Batch, goal: Goal) -> None:
        self._batch, self._goal = batch, goal
        self._found: dict[Algorithm, list[Node]] = {}

    def task(self, recipe: Recipe) -> Task:
        if recipe.algorithm not in self._found:
            self._found[recipe.algorithm] = self._nodes(recipe.algorithm)
        nodes, prior = self._found[recipe.algorithm], self._goal.prior
        if prior is None and recipe.algorithm == "naive_bayes":
            prior = Prior("uniform", recipe.smoothing)
        elif prior is None:
            nodes, prior = list(map(self._backed_off, nodes)), Prior("graph", recipe.smoothing)
        return Task(nodes, prior, self._goal.seed)

    def _nodes(self, algorithm: Algorithm) -> list[Node]:
        variables, target = self._batch.variables, self._goal.target
        if algorithm == "search":
            parents = self._searched()
        else:
            extra: dependence.Extra = {}
            if algorithm == "tan" and self.linked:
                extra = dependence.tree(self.linked, self._information, self._goal)
            elif algorithm == "kdb" and self.linked:
                extra = dependence.k_dependence(
                    self._batch, self.linked, self._information, self._goal
                )
            children = (v for v in variables if v != target and v.name not in self.unlinked)
            parents = {v.name: (target, *extra.get(v.name, ())) for v in children}
        return [Node(v, parents.get(v.name, ()), default_family(v)) for v in variables]

    @cached_property
    def linked(self) -> list[Variable]:
        return dependence.linkable(self._batch, self._goal)

    @cached_property
    def spikes(self) -> list[Spike]:
        batch = self._batch
        return [spike for v in batch.layout.continuous if (spike := Spike.of(batch, v.name))]

    @cached_property
    def unlinked(self) -> set[str]:
        """Numbers with a few stray values, which fall to the classes as chance might have it.

        Each class would get a variance many times another's, and that would outvote real evidence.
        """
        batch, target = self._batch, self._goal.target.name
        return {
            spike.column
            for spike in self.spikes
            if spike.rest < _FEW_STRAYS * batch.row_weights[~batch.missing(spike.column)].sum()
            and not spike.depends_on(batch, target)
        }

    @cached_property
    def apart(self) -> list[Edge]:
        """The pairs of columns that are never observed together."""
        names = sorted(self._batch.layout.by_name)
        return pairs_of(never_together(self._batch, names), names)

    @cached_property
    def _information(self) -> np.ndarray:
        return dependence.conditional_information(self._batch, self.linked, self._goal.target.name)

    def _searched(self) -> dependence.Extra:
        """Missing cells are drawn from their column, so that all scores are of the same rows."""
        filled, rng = self._batch.take(slice(None)), np.random.default_rng(self._goal.seed)
        for name in sorted(self._batch.incomplete):
            column, missing = filled.column(name), self._batch.missing(name)
            column[missing] = 0 if missing.all() else rng.choice(column[~missing], missing.sum())
        options = SearchOptions(
            algorithm="tabu",
            score="aic",
            seed=self._goal.seed,
            max_parents=_MOST_SEARCHED_PARENTS,
            max_table_cells=self._goal.max_table_cells,
        )
        by_name = filled.layout.by_name
        found: Parents = finish(search(filled, kept_apart(options, self.apart))).parents
        if self._batch.incomplete:
            found = revised_on_available_cases(
                self._batch, found, _MOST_SEARCHED_PARENTS, self._goal.max_table_cells
            )
        return {name: tuple(by_name[p] for p in own) for name, own in found.items()}

    def _backed_off(self, node: Node) -> Node:
        """With P(column | class), or P(column), as the prior mean of each row of its table.

        A row with few examples then stays near naive Bayes, and not near uniform.
        """
        target = self._goal.target
        kept = (target,) if target in node.parents else ()
        if not node.variable.discrete or node.parents == kept:
            return node
        family = TableFamily(Node(node.variable, kept), _BACK_OFF_PRIOR)
        p = family.estimate(family.summarise(self._batch)).p
        rows = np.arange(configurations(node.parents))
        step = configurations(node.parents[node.parents.index(target) + 1 :]) if kept else 1
        return replace(node, cpd=Table(node.variable, node.parents, p[rows // step % len(p)]))
