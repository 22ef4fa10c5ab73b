"""The graph that all the classes of a joint model share.

Labels form a sparse graph. A few of them, the links, shift every number. The core numbers form a
complete graph, and each other number depends on the core alone.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from engine.arrays import Floats, Ints
from engine.cpd.score_gaussian import Regressors
from engine.data import Batch, Layout
from engine.graph.dag import Parents
from engine.inference.listing import completion_counts
from engine.learn.transforming import companion_of
from engine.steps import finish
from engine.structure.search import SearchOptions, search
from engine.transforms.transform import Transform
from engine.variables import Variable, configurations

LabelGraph = Literal["tree", "searched"]

MOST_CORE = 24
_MOST_COPIES = 4.0
"""Of a training row, on average, once the links that it lacks are listed."""
_MOST_SCORED_NUMBERS, _MOST_SCORED_LABELS = 48, 64
_MOST_LINKED_LABELS, _MOST_SEARCHED_LABELS = 1000, 100
_MOST_CELLS_IN_A_CLASS = 700


class RowsAsScores(NamedTuple):
    """Rows as a fit reads them. scores: (N, numbers). logs: (N,), what the numbers' units add.

    blurs: like `scores`, the variance of the scores that would be rounded to the same value. It
        counts in a number's own residual, or a class could shrink onto one heaped value.
    """

    labels: Batch
    scores: Floats
    blurs: Floats
    logs: Floats

    def take(self, rows: Ints | slice) -> "RowsAsScores":
        return RowsAsScores(self.labels.take(rows), *(own[rows] for own in self[1:]))


@dataclass(frozen=True, eq=False)
class Blueprint:
    """The graph and the transforms that every mixture of an ensemble has.

    labels: with the companions. numbers: the core first, and in it those with point masses.

    guide: a column that only steers the classes. Nothing depends on it, so it can be left out.
    """

    labels: Layout
    numbers: tuple[Variable, ...]
    core: int = 0
    links: tuple[Variable, ...] = ()
    label_parents: Parents = field(default_factory=dict)
    guide: str | None = None

    @classmethod
    def of(
        cls, rows: Batch, transforms: Mapping[str, Transform], link_states: int, guide: str | None
    ) -> Self:
        """Without edges among the labels. link_states: the most joint states of the links."""
        columns = sorted(rows.variables, key=lambda variable: variable.name)
        numbers = [replace(v, transform=transforms[v.name]) for v in columns if not v.discrete]
        companions = [companion_of(v, rows.layout.by_name) for v in numbers if v.masses]
        labels = Layout([*(v for v in columns if v.discrete), *companions])
        draft = cls(labels, tuple(numbers), guide=guide)
        scored = draft.scored(rows)
        free = [at for at, number in enumerate(numbers) if number.name != guide]
        scores = draft.filled_scores(scored)[:, free]
        ranked = [numbers[free[at]] for at in _by_reach(scores, rows.row_weights)]
        links = draft._links(scored, [numbers.index(v) for v in ranked], link_states)
        linked = {link.mass_of for link in links}
        core = [v for v in ranked if not v.masses or v.name in linked][:MOST_CORE]
        # A coarse number comes early, where its rounding is small beside what is left to explain.
        blurs = dict(zip(numbers, (rows.row_weights @ scored.blurs).round(9), strict=True))
        core.sort(key=lambda number: (not number.masses, -blurs[number], number.name))
        others = (number for number in numbers if number not in core)
        return cls(labels, (*core, *others), len(core), links, {}, guide)

    @cached_property
    def gates(self) -> dict[str, Variable]:
        return {label.mass_of: label for label in self.labels.variables if label.mass_of}

    @cached_property
    def regressors(self) -> list[Regressors]:
        """Of each number, less the hidden class."""
        found = []
        for at, number in enumerate(self.numbers):
            gate = self.gates.get(number.name)
            additive = tuple(link for link in self.links if link != gate)
            parents = (*additive, *self.numbers[: min(at, self.core)], *([gate] if gate else []))
            found.append(Regressors(number, parents, additive))
        return found

    @property
    def parameters_in_a_class(self) -> int:
        families = ([*self.parents_of(label), label] for label in self.labels.variables)
        regressions = sum(len(own.plain.members) + 1 for own in self.regressors)
        return sum(map(configurations, families)) + regressions

    def parents_of(self, label: Variable) -> tuple[Variable, ...]:
        return tuple(self.labels.by_name[name] for name in self.label_parents.get(label.name, ()))

    def scored(self, rows: Batch) -> RowsAsScores:
        labels, logs = rows.select(self.labels), np.zeros(rows.rows)
        scores, blurs = np.zeros((2, rows.rows, len(self.numbers)))
        for at, number in enumerate(self.numbers):
            assert number.transform is not None
            z, own = number.transform.continuous_score(values := rows.column(number.name))
            states = number.transform.mass_of(values)
            scores[:, at] = np.where(states > 0, states - 1, z)
            blurs[states == 0, at] = number.transform.blur(values[states == 0])
            logs += np.where(states == 0, own, 0.0)
            if gate := self.gates.get(number.name):
                labels.column(gate.name)[:] = states
        return RowsAsScores(labels, scores, blurs, logs)

    def filled_scores(self, scored: RowsAsScores) -> Floats:
        """With zero, which is about their mean, for missing cells and point masses."""
        scores = np.nan_to_num(scored.scores)
        for at, number in enumerate(self.numbers):
            if gate := self.gates.get(number.name):
                scores[scored.labels.column(gate.name) > 0, at] = 0.0
        return scores

    def _free_labels(self) -> list[Variable]:
        labels = self.labels.variables
        return [v for v in labels if v.size > 1 and (v.mass_of or v.name) != self.guide]

    def _links(
        self, scored: RowsAsScores, ranked: Sequence[int], most: int
    ) -> tuple[Variable, ...]:
        """Greedily, by the likelihood that each adds for the states that it multiplies."""
        labels, roots = scored.labels, np.sqrt(scored.labels.row_weights)[:, None]
        scores = self.filled_scores(scored)[:, ranked[:_MOST_SCORED_NUMBERS]] * roots
        if not scores.size:
            return ()
        weight, chosen = labels.total_weight, list[Variable]()
        basis = roots / math.sqrt(weight)
        scores -= basis @ (basis.T @ scores)
        waiting = [label for label in self._free_labels() if label.size <= most]
        while waiting:
            scatter = scores.T @ scores + 1e-4 * weight * np.eye(scores.shape[1])
            whitened, gains = scores @ np.linalg.inv(np.linalg.cholesky(scatter)).T, {}
            for label in waiting:
                explained = _directions(labels, label, roots, basis).T @ whitened
                kept = np.linalg.slogdet(np.eye(len(explained)) - explained @ explained.T)[1]
                gain = -weight / 2 * kept - (label.size - 1) * scores.shape[1]
                gains[label] = round(gain / math.log(label.size), 6)
            waiting = [label for label in waiting if gains[label] > 0]
            waiting = sorted(waiting, key=lambda label: -gains[label])[:_MOST_SCORED_LABELS]
            if not waiting:
                break
            wider = [*chosen, best := waiting.pop(0)]
            if (
                np.average(completion_counts(labels, wider), weights=roots[:, 0] ** 2)
                <= _MOST_COPIES
            ):
                directions = _directions(labels, best, roots, basis)
                chosen, basis = wider, np.hstack([basis, directions])
                scores -= directions @ (directions.T @ scores)
                waiting = [
                    label for label in waiting if configurations(chosen) * label.size <= most
                ]
        return tuple(chosen)

    def with_label_graph(self, rows: Batch, kind: LabelGraph, seed: int) -> Self:
        """Missing cells are drawn from their column, so that all scores are of the same rows."""
        free = self._free_labels()
        if not 1 < len(free) <= (_MOST_LINKED_LABELS if kind == "tree" else _MOST_SEARCHED_LABELS):
            return self
        filled = self.scored(rows).labels.select(Layout(free))
        rng = np.random.default_rng(seed)
        for name in sorted(filled.incomplete):
            column, missing = filled.column(name), filled.missing(name)
            column[missing] = 0 if missing.all() else rng.choice(column[~missing], missing.sum())
        options = SearchOptions(
            algorithm="chow_liu" if kind == "tree" else "tabu",
            seed=seed,
            max_parents=1 if kind == "tree" else 4,
            max_table_cells=max(_MOST_CELLS_IN_A_CLASS, *(label.size for label in free)),
        )
        found = finish(search(filled.take(slice(None)), options)).parents
        return replace(self, label_parents={name: tuple(own) for name, own in found.items()})


def _directions(labels: Batch, label: Variable, roots: Floats, basis: Floats) -> Floats:
    """(N, R), orthonormal: what a label's indicators add to `basis`. A gap has the mean's."""
    codes = labels.column(label.name)
    flags = (codes[:, None] == np.arange(label.size)) * 1.0
    shown = roots[:, 0] ** 2 * (codes >= 0)
    flags[codes < 0] = shown @ flags / (shown.sum() or 1.0)
    flags *= roots
    flags -= basis @ (basis.T @ flags)
    sizes, vectors = np.linalg.eigh(flags.T @ flags)
    kept = sizes > 1e-9 * labels.total_weight
    return flags @ (vectors[:, kept] / np.sqrt(sizes[kept]))


def _by_reach(scores: Floats, weights: Floats) -> list[int]:
    """The columns, first those that explain most of what the earlier ones leave of the others."""
    if scores.shape[1] <= MOST_CORE:
        return list(range(scores.shape[1]))
    left = (scores - weights @ scores / weights.sum()) * np.sqrt(weights)[:, None]
    left = left.T @ left
    order: list[int] = []
    for _ in range(min(_MOST_SCORED_NUMBERS, len(left))):
        reach = ((left**2).sum(0) / (left.diagonal() + 1e-3 * weights.sum())).round(6)
        reach[order] = -1
        order.append(best := int(reach.argmax()))
        left -= np.outer(left[best], left[best]) / (left[best, best] + 1e-9)
    return order + [at for at in range(len(left)) if at not in order]
