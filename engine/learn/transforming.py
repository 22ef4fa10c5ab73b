"""A fit whose numbers are transformed first, each point mass getting a companion node."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.cpd.base import Node
from engine.cpd.options import NodeOptions
from engine.cpd.registry import default_family, family_of
from engine.cpd.regression.moments import Moments
from engine.cpd.regression.scores import gate_of, scores_of
from engine.data import Batch, Layout, Source
from engine.errors import InvalidInput, Notice, counted, listing, quoted
from engine.graph.dag import topological_order
from engine.learn.bins import in_layout
from engine.learn.task import Fitted, Learner, Task
from engine.learn.validation.folds import sample_rows
from engine.steps import Steps
from engine.transforms.fitting import Column, Kind
from engine.transforms.transform import Transform
from engine.variables import Variable, configurations

_MOST_ROWS, _MOST_CELLS = 200_000, 20_000_000
_MOST_COMPANION_CELLS = 4096
_FAR_SCORE = 6.0
_CLEAR_DEPENDENCE = 25.0
"""A χ² of one degree of freedom."""


def rows_for_transforms(source: Source, seed: int) -> Batch:
    return sample_rows(source, seed, min(_MOST_ROWS, _MOST_CELLS // len(source[0].variables)))


def column_of(rows: Batch, name: str, kind: Kind) -> Column:
    rows = rows.informing(name)
    return Column.of(rows.column(name), rows.row_weights, "zero" if kind == "log" else "any")


def learned(column: Column, kind: Kind) -> Transform | None:
    """From the column alone. None if `auto` finds nothing to do."""
    if kind == "auto":
        return _unless_idle(column.best())
    return column.logarithm() if kind == "log" else column.quantile()


def _unless_idle(transform: Transform) -> Transform | None:
    whole = (transform.step or 0.0) >= 1
    scores = np.array(transform.scores[1:-1])
    bends = (np.abs(scores) < _FAR_SCORE).any()
    return transform if bends or transform.masses or whole else None


def require_positive(source: Source, names: Collection[str]) -> None:
    for batch in source:
        for name in names:
            stated = batch.layout.by_name[name].transform
            wrong = (
                batch.column(name) <= 0 if stated and not stated.masses else batch.column(name) < 0
            )
            if (wrong := wrong & (batch.row_weights > 0)).any():
                raise InvalidInput(
                    "out_of_range",
                    f"{quoted(name)} holds {batch.column(name)[wrong][0]:g}, which has no "
                    "logarithm. Its `transform` can be `quantile` or `auto`.",
                    node=name,
                    column=name,
                    option="transform",
                )


def has_zeros(source: Source, name: str) -> bool:
    return any(((batch.column(name) == 0) & (batch.row_weights > 0)).any() for batch in source)


def unused_name(wanted: str, taken: Collection[str]) -> str:
    folded = {name.casefold() for name in taken}
    while wanted.casefold() in folded:
        wanted += "_"
    return wanted


def companion_of(number: Variable, taken: Collection[str]) -> Variable:
    return Variable.companion_of(number, unused_name(f"{number.name} (mass)", taken))


def with_transforms(nodes: Sequence[Node], transforms: Mapping[str, Transform]) -> list[Node]:
    """The graph with those transforms, and a companion before each number that needs one.

    A companion is a table over its number's labels and its parents' companions, which keeps
    inference exact, unless that number's own family can draw curves for it too. It shifts the
    mean of its number's Gaussian children.
    """
    variables = {
        node.name: replace(
            node.variable, transform=transforms.get(node.name, node.variable.transform)
        )
        for node in nodes
    }
    companions = {v.mass_of: v for v in variables.values() if v.mass_of}
    new = [n.name for n in nodes if variables[n.name].masses and n.name not in companions]
    companions |= {name: companion_of(variables[name], variables) for name in new}
    found = []
    for node in nodes:
        variable, parents = variables[node.name], [variables[name] for name in node.parent_names]
        above = [companions[name] for name in node.parent_names if name in companions]
        above = [companion for companion in above if companion not in parents]
        gaussian = node.family == default_family(Variable(node.name))
        if node.name in new:
            found.append(_companion(node, companions[node.name], parents, above, gaussian))
        if gaussian and node.cpd is None:
            parents += above
        if variable.masses and not gate_of(node):
            parents.append(companions[node.name])
        cpd = node.cpd
        if cpd is not None and (*parents, variable) != node.members:
            cpd = replace(cpd, variable=variable, parents=tuple(parents))
        found.append(replace(node, variable=variable, parents=tuple(parents), cpd=cpd))
    return found


def _companion(
    node: Node, companion: Variable, parents: list[Variable], above: list[Variable], gaussian: bool
) -> Node:
    options = NodeOptions(auxiliary=True)
    if not gaussian and parents:
        return Node(companion, tuple(parents), node.family, None, options)
    kept: list[Variable] = []
    for label in (parent for parent in (*parents, *above) if parent.discrete):
        if configurations([*kept, label, companion]) <= _MOST_COMPANION_CELLS:
            kept.append(label)
    return Node(companion, tuple(kept), default_family(companion), None, options)


@dataclass(frozen=True)
class TransformingLearner:
    """`learner`, with transforms from the rows that it is given. kinds: by node."""

    learner: Learner
    kinds: Mapping[str, Kind]

    def __call__(self, task: Task, source: Source) -> Steps[Fitted]:
        rows = rows_for_transforms(source, task.seed)
        task = replace(task, nodes=with_transforms(task.nodes, self._learned(task, source, rows)))
        fitted = yield from self.learner(task, in_layout(source, task.layout))
        doubts = ignored_parents(task.nodes, rows.select(task.layout).with_companions())
        return replace(fitted, notices=[*fitted.notices, *doubts])

    def _learned(self, task: Task, source: Source, rows: Batch) -> dict[str, Transform]:
        nodes, found = {node.name: node for node in task.nodes}, dict[str, Transform]()
        for name in topological_order({name: node.parent_names for name, node in nodes.items()}):
            if (kind := self.kinds.get(name)) is None:
                continue
            column = column_of(rows, name, kind)
            if kind == "auto" and nodes[name].parents:
                own = _unless_idle(_best_given_parents(nodes[name], column, found, rows))
            else:
                own = learned(column, kind)
            if own is not None:
                found[name] = with_rare_zeros(own, source, name)
        return found


def with_rare_zeros(transform: Transform, source: Source, name: str) -> Transform:
    """A sample of the rows may have missed them."""
    if transform.logarithmic and not transform.masses and has_zeros(source, name):
        return replace(transform, masses=(0.0,))
    return transform


def _best_given_parents(
    node: Node, column: Column, earlier: Mapping[str, Transform], rows: Batch
) -> Transform:
    """By the BIC of a regression on the parents that the rows show, labels acting additively.

    A column that has two peaks because a label shifts it is then left as it is.
    """
    parents = [p for p in node.parents if p.name not in rows.absent and p.size <= 100]
    rows = rows.informing(node.name)
    shown = rows.observed([node.name, *(parent.name for parent in parents)])
    rows = rows.take(shown & ~np.isin(rows.column(node.name), column.support.masses))
    if rows.rows <= 2 * sum(parent.size or 1 for parent in parents) + 10:
        return column.best()
    numbers = [replace(p, transform=earlier.get(p.name)) for p in parents if not p.discrete]
    inputs = [*scores_of(rows, numbers)]
    inputs += [rows.column(v.name) == m for v in numbers for m in v.masses]
    inputs += [rows.column(p.name) == state for p in parents for state in range(1, p.size)]
    weight, weights = rows.total_weight, rows.row_weights

    def bic(candidate: tuple[Transform, float]) -> float:
        z, logs = candidate[0].continuous_score(rows.column(node.name))
        table = np.array([*inputs, z])
        mean = table @ weights / weight
        gaps = table - mean[:, None]
        moments = Moments(np.array([weight]), mean[None], ((gaps * weights) @ gaps.T)[None])
        fit = weights @ logs - weight / 2 * np.log(moments.variance[0])
        return float(fit - candidate[1] * np.log(weight + 1) / 2)

    return max(column.candidates(), key=bic)[0]


def ignored_parents(nodes: Sequence[Node], rows: Batch) -> Iterator[Notice]:
    """Where a point mass clearly depends on a number that its companion's table cannot take."""
    companions = {node.name: node for node in nodes if node.variable.mass_of}
    for node in nodes:
        if (gate := gate_of(node)) is None or companions[gate.name].continuous_parents:
            continue
        names = [p.name for p in node.continuous_parents if not p.masses]
        if names := [name for name in names if _depends(rows, gate, name)]:
            yield Notice(
                "mass_ignores_parent",
                f"How often {quoted(node.name)} is {listing(node.variable.masses)} varies with "
                f"{counted(len(names), 'parent')}, {listing(names)}, but a gaussian node's point "
                "masses depend on labels alone. The family `additive` models that.",
                node=node.name,
                option="family",
            )


def _depends(rows: Batch, gate: Variable, name: str) -> bool:
    rows = rows.take(rows.observed([gate.name, name]))
    ranks = np.unique(rows.column(name), return_inverse=True)[1]
    at_a_mass = rows.column(gate.name) > 0
    if rows.rows < 2 or not np.ptp(ranks) or not np.ptp(at_a_mass * 1):
        return False
    covariance = np.cov(ranks, at_a_mass, aweights=rows.row_weights, bias=True)
    squared = covariance[0, 1] ** 2 / covariance[0, 0] / covariance[1, 1]
    return bool(rows.total_weight * squared > _CLEAR_DEPENDENCE and squared > 0.01)


def require_transformable(nodes: Sequence[Node], kinds: Mapping[str, Kind]) -> None:
    """Refuse a request for a transform that a node's family, or a given CPD, cannot follow."""
    for node in nodes:
        name = quoted(node.name)
        if node.name in kinds and (node.variable.discrete or node.options.latent):
            message = f"{name} has a `transform`, so it must be a column of numbers."
        elif node.name in kinds and not family_of(node).takes_transform:
            message = f"{name} is a {node.family} node, which takes no `transform`."
        elif (
            node.cpd
            and node.cpd.has_normal_scores
            and not kinds.keys().isdisjoint(member.node for member in node.members)
        ):
            message = (
                f"The `cpd` of {name} is on the scale of a `transform` that is yet to be learned. "
                "Leave the `cpd` out, or give the fitted transform."
            )
        else:
            continue
        raise InvalidInput("invalid_node", message, node=node.name, option="transform")


def raw_layout(layout: Layout) -> Layout:
    """The table's own columns, as they were before any transform."""
    own = (variable for variable in layout.variables if not variable.mass_of)
    return Layout(replace(variable, transform=None) for variable in own)
