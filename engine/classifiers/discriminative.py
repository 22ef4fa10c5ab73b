"""Classifiers whose class is a child of every column.

The columns have a joint model, or are independent roots. A missing cell is summed out over that
model in use. In training it is drawn a few times, given the row's class.
"""

import numpy as np
from scipy.special import softmax

from engine.arrays import Floats
from engine.classifiers.recipe import Algorithm, Goal, Recipe
from engine.cpd.base import CPD, Node
from engine.cpd.options import NodeOptions, Prior
from engine.cpd.registry import default_family, family_of
from engine.data import Batch, concatenate
from engine.inference.sampling import weighted_completions
from engine.joint.columns import ColumnModel
from engine.learn.task import Task, estimated, summarised
from engine.network import Network

ALGORITHMS: tuple[Algorithm, ...] = ("additive", "logistic", "neural")

_ROOT_PRIOR = Prior("uniform", 1.0)
_MOST_DRAWS = 4
_MOST_DRAWN_CELLS = 20_000_000
_EM_STEPS = 2
_DRAWS_TO_PREDICT = 16


def class_node(batch: Batch, goal: Goal, recipe: Recipe) -> Node:
    options = NodeOptions() if recipe.algorithm == "additive" else NodeOptions(l2=recipe.smoothing)
    return Node(goal.target, tuple(goal.features(batch.layout)), recipe.algorithm, None, options)


def draws_for(batch: Batch) -> int:
    """Of each incomplete row."""
    rows = int((~batch.observed(batch.incomplete)).sum())
    return min(_MOST_DRAWS, _MOST_DRAWN_CELLS // (rows * len(batch.variables) + 1) + 1)


def fit_class(completed: Batch, goal: Goal, recipe: Recipe) -> Node:
    node = class_node(completed, goal, recipe)
    family = family_of(node)(node, seed=goal.seed)
    return node.with_cpd(family.estimate(family.summarise(completed)))


def fit_over_roots(batch: Batch, goal: Goal, recipe: Recipe) -> Network:
    """By Monte Carlo EM. The class must be observed in every row."""
    child = class_node(batch, goal, recipe)
    nodes = [child if v == goal.target else Node(v, (), default_family(v)) for v in batch.variables]
    task = Task(nodes, goal.prior or _ROOT_PRIOR, goal.seed)
    roots = {name: family for name, family in task.families.items() if name != child.name}
    cpds = estimated(roots, summarised(roots, batch))

    whole, draws = batch.observed(batch.incomplete), draws_for(batch)
    complete, incomplete = batch.take(whole), batch.take(~whole)
    network, rng = Network.unchecked(map(Node.of, cpds.values())), np.random.default_rng(goal.seed)
    drawn = weighted_completions(network, incomplete, draws, rng, batch.incomplete)[0].take(
        slice(None)
    )
    shares = np.full((incomplete.rows, draws), 1 / draws)
    family, cpd = task.families[child.name], None
    for _ in range(1 + _EM_STEPS * bool(incomplete.rows and draws > 1)):
        if cpd is not None:
            shares = softmax(cpd.log_density(drawn).reshape(shares.shape), 1)
        weights = (shares * incomplete.row_weights[:, None]).ravel()
        examples = family.summarise(concatenate([complete, drawn.weighted(weights)]))
        family = family.for_iteration(examples)
        cpd = family.estimate(examples, cpd)
    assert cpd is not None
    return task.network(cpds | {child.name: cpd})


class HeldOut:
    """Rows whose gaps are drawn once, without their class, to compare class nodes on."""

    def __init__(self, batch: Batch, columns: ColumnModel, seed: int) -> None:
        self._whole = batch.observed(batch.incomplete)
        self._complete, incomplete = batch.take(self._whole), batch.take(~self._whole)
        self._drawn = (
            columns.drawn(incomplete, _DRAWS_TO_PREDICT, seed, False) if incomplete.rows else None
        )

    def probabilities(self, cpd: CPD) -> Floats:
        """(states, N)."""
        p = np.empty((len(self._whole), cpd.variable.size))
        p[self._whole] = np.exp(cpd.log_probabilities(self._complete))
        if self._drawn is not None:
            each = np.exp(cpd.log_probabilities(self._drawn))
            p[~self._whole] = each.reshape(-1, _DRAWS_TO_PREDICT, p.shape[1]).mean(1)
        return p.T
