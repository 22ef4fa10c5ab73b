"""Classifiers whose class is a logistic or neural child of every column. The columns are roots.

A missing cell is summed out over its column's own distribution, in use and in training alike.
Training does so by Monte Carlo EM, over a few draws for each incomplete row.
"""

import numpy as np
from scipy.special import softmax

from engine.arrays import Floats
from engine.classifiers.recipe import Goal, Recipe
from engine.cpd.base import Node
from engine.cpd.options import NodeOptions, Prior
from engine.cpd.registry import default_family
from engine.data import Batch, concatenate
from engine.inference.sampling import weighted_completions
from engine.learn.task import Task, estimated, summarised
from engine.network import Network

ALGORITHMS = ("logistic", "neural")

_ROOT_PRIOR = Prior("uniform", 1.0)
_MOST_DRAWS = 4
_MOST_DRAWN_CELLS = 20_000_000
_EM_STEPS = 2
_DRAWS_TO_PREDICT = 32


def fit(batch: Batch, goal: Goal, recipe: Recipe) -> Network:
    """The class must be observed in every row."""
    options = NodeOptions(l2=recipe.smoothing)
    child = Node(goal.target, tuple(goal.features(batch.layout)), recipe.algorithm, None, options)
    nodes = [child if v == goal.target else Node(v, (), default_family(v)) for v in batch.variables]
    task = Task(nodes, goal.prior or _ROOT_PRIOR, goal.seed)
    roots = {name: family for name, family in task.families.items() if name != child.name}
    cpds = estimated(roots, summarised(roots, batch))

    whole = batch.observed(batch.incomplete)
    complete, incomplete = batch.take(whole), batch.take(~whole)
    draws = min(_MOST_DRAWS, _MOST_DRAWN_CELLS // (incomplete.rows * len(nodes) + 1) + 1)
    drawn = _completions(
        Network.unchecked(map(Node.of, cpds.values())), incomplete, draws, goal.seed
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


def _completions(network: Network, batch: Batch, draws: int, seed: int) -> Batch:
    roots = [name for name in batch.incomplete if not network.parents.get(name, ["none"])]
    filled, _ = weighted_completions(network, batch, draws, np.random.default_rng(seed), {*roots})
    return filled.take(slice(None))


def probabilities(network: Network, batch: Batch, goal: Goal) -> Floats:
    """(states, N): a quick estimate, for comparing recipes."""
    cpd = network.cpds[goal.target.name]
    whole, p = batch.observed(cpd.parent_names), np.empty((batch.rows, goal.target.size))
    p[whole] = np.exp(cpd.log_probabilities(batch.take(whole)))
    incomplete = np.flatnonzero(~whole)
    for rows in np.array_split(incomplete, len(incomplete) // 2048 + 1) if len(incomplete) else ():
        drawn = _completions(network, batch.take(rows), _DRAWS_TO_PREDICT, goal.seed)
        each = np.exp(cpd.log_probabilities(drawn)).reshape(len(rows), _DRAWS_TO_PREDICT, -1)
        p[rows] = each.mean(1)
    return p.T
