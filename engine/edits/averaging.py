"""A node's CPD once it no longer sees some parents, or no longer tells some states apart."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import softmax

from engine.arrays import Floats, Ints
from engine.cost import Cost, afford
from engine.cpd.base import CPD, Node
from engine.cpd.noisy_or import NoisyOr
from engine.cpd.regression.moments import Moments
from engine.cpd.reshaping import Sources, source_rows
from engine.cpd.score_gaussian import Regressors, regression_of, with_regression
from engine.data import Layout
from engine.edits.editing import Editing
from engine.edits.nodes import cannot_edit, cpd_of, moved, probabilities, with_probabilities
from engine.errors import quoted
from engine.graph.dag import open_path, with_ancestors
from engine.graph.walks import reachable
from engine.inference.answers import infer, inference_cost
from engine.inference.exact.planning import Planner
from engine.variables import Variable, configurations

Merges = Mapping[str, Sequence[int]]
"""For a parent whose states are merged: the new state of each old one."""

_CELLS_AT_ONCE = 2**22
_NEVER = 1e-100
"""The weight of an impossible configuration. It counts only where all of a row's are."""


def marginalised(editing: Editing, node: Node, shaped: Node, merges: Merges, advice: str) -> Node:
    """P(X | new parents) = Σ P(X | old parents) P(old parents | new ones).

    shaped: the node with its new parents. advice: for a refusal.
    """
    firsts = {n: [list(own).index(at) for at in range(max(own) + 1)] for n, own in merges.items()}
    held = moved(editing, node, shaped, firsts)
    # Where what is lost had no effect, every family stays as it is.
    back = held and cpd_of(held).with_parents(node, merges)
    if held and back and back.largest_difference(cpd_of(node)) == 0:
        return held
    require_static(editing, node, advice)
    if held and regression_of(cpd_of(node)):
        return _regressed(editing, node, held, merges, advice)
    if held and not merges and (leaky := _with_more_leak(editing, node, held, advice)):
        return leaky
    p = probabilities(editing, node, advice)
    rows = source_rows(shaped.parents, node.parents, merges)
    shares = shares_within(joint_of(editing, node, node.parents, advice), rows)
    mixed = np.zeros((configurations(shaped.parents), node.variable.size))
    np.add.at(mixed, rows, shares[:, None] * p)
    return with_probabilities(editing, shaped, mixed)


def require_static(editing: Editing, node: Node, advice: str) -> None:
    if editing.network.timing is not None:
        why = "is in a dynamic network, where no one distribution of a parent holds at every step"
        raise cannot_edit(node, why, advice)


def joint_of(editing: Editing, node: Node, labels: Sequence[Variable], advice: str) -> Floats:
    """The probability of each joint state of `labels`, for the sake of `node`."""
    network, states, logs, exact = editing.network, configurations(labels), [], True
    if not labels:
        return np.ones(1)
    if states > editing.limits.max_table_cells:
        raise cannot_edit(node, "depends on too many joint states to average over", advice)
    planner = Planner(network, editing.limits.max_inference_bytes)
    for own in Layout(labels).every_row().chunks(_CELLS_AT_ONCE // len(network.nodes) + 1):
        rows = own.select(network.layout)
        afford(inference_cost(network, planner, rows).repeated(states / rows.rows), advice)
        found = infer(network, planner, rows)
        logs.append(found.log_evidence)
        exact &= not found.sampled
    if not exact:
        message = f"The parents of {quoted(node.name)} have no exact distribution, so its new CPD "
        editing.warn("average_approximate", message + "rests on an estimate.", node.name)
    return softmax(np.concatenate(logs))


def shares_within(weights: Floats, groups: Ints) -> Floats:
    weights = weights + _NEVER
    return weights / np.bincount(groups, weights)[groups]


def _with_more_leak(editing: Editing, node: Node, held: Node, advice: str) -> Node | None:
    """A noisy-OR's cause that is independent of the others becomes a part of its leak."""
    old, new = cpd_of(node).noisy_or, cpd_of(held).noisy_or
    gone = [parent for parent in node.parents if parent not in held.parents]
    if not (old and new) or len(gone) != 1:
        return None
    if open_path(editing.network.parents, [gone[0].name], set(held.parent_names), ()):
        return None
    start = 1 + sum(parent.size for parent in node.parents[: node.parents.index(gone[0])])
    chance = joint_of(editing, node, gone, advice) @ old.p[start : start + gone[0].size]
    p = np.r_[min(new.p[0] + (1 - new.p[0]) * chance, 1.0), new.p[1:]]
    return held.with_cpd(NoisyOr(held.variable, held.parents, p, new.off))


def _regressed(editing: Editing, node: Node, held: Node, merges: Merges, advice: str) -> Node:
    """The regression on the new parents that has the network's own means and covariances.

    Given the labels above them, the scores are jointly normal. What `held` misses of the old mean
    is regressed on the new parents, and its residual is added to the variance.
    """
    network, new = editing.network, Regressors.of(held)
    above = reachable([node.name], lambda n: [p.name for p in network.nodes[n].continuous_parents])
    cpds = [network.cpds[name] for name in network.order if name in above]
    labels = list(dict.fromkeys(label for cpd in cpds for label in cpd.discrete_parents))
    causes = with_ancestors(network.parents, (label.name for label in labels))
    if not all(cpd.linear_in_scores for cpd in cpds) or not causes.isdisjoint(above):
        raise cannot_edit(node, "has parents that are not normal given the labels", advice)
    weights = joint_of(editing, node, labels, advice) + _NEVER
    cells = len(weights) * (len(cpds) + len(new.plain.members)) ** 2
    afford(Cost(2e-8 * cells * len(node.members), 32 * cells), advice)

    def rows_of(cpd: CPD, sources: Sources) -> Floats:
        return cpd.score_form.parameters[source_rows(cpd.discrete_parents, labels, sources)]

    # Each score is its mean, in column 0, plus multiples of independent standard normals.
    scores: dict[str, Floats] = {}

    def mean_of(cpd: CPD, rows: Floats) -> Floats:
        total = np.zeros((len(weights), len(cpds)))
        total[:, 0] = rows[:, 0]
        for at, parent in enumerate(cpd.continuous_parents, 1):
            total += rows[:, at, None] * scores[parent.name]
        return total

    for at, cpd in enumerate(cpds[:-1], 1):
        scores[cpd.name] = mean_of(cpd, rows := rows_of(cpd, {}))
        scores[cpd.name][:, at] = rows[:, -1]
    before = rows_of(cpds[-1], {})
    missed = mean_of(cpds[-1], before) - mean_of(cpd_of(held), rows_of(cpd_of(held), merges))
    crossed, flags, gate = new.by_configuration
    places = source_rows(held.discrete_parents, labels, merges)
    crossed, flags, gate = crossed[places], flags[places], gate[places]
    shares = shares_within(np.where(gate == 0, weights, 0.0) / _NEVER, crossed)
    constants = flags.T[:, :, None] * np.eye(len(cpds))[0]
    terms = np.stack([*(scores[p.name] for p in held.continuous_parents), *constants, missed], 1)
    fit = _pooled(terms, shares, crossed).regression
    regression = regression_of(cpd_of(held))
    assert regression is not None
    variance = np.bincount(crossed, shares * before[:, -1] ** 2) + np.maximum(fit.residual, 0)
    means = regression.parameters[:, :-1] + np.column_stack([fit.intercept, fit.coefficients])
    if merges or {*labels} - {*new.crossed, new.gate}:
        message = (
            f"{quoted(node.name)} would be a mixture of normals. It is now the regression with "
            "that mixture's means and covariances."
        )
        editing.warn("moments_matched", message, node.name)
    return held.with_cpd(with_regression(held, np.column_stack([means, np.sqrt(variance)])))


def _pooled(terms: Floats, shares: Floats, groups: Ints) -> Moments:
    """terms: (normals, variables, 1 + noises). shares: of each normal in its group."""
    found = Moments.none(int(groups.max()) + 1, terms.shape[1])
    found.n[:] = 1
    np.add.at(found.mean, groups, shares[:, None] * terms[:, :, 0])
    centred = terms.copy()
    centred[:, :, 0] -= found.mean[groups]
    np.add.at(found.scatter, groups, shares[:, None, None] * (centred @ centred.swapaxes(1, 2)))
    return found
