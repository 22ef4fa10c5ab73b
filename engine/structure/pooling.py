"""Which Gaussian nodes of a graph that was searched for get the `pooled` prior.

A search keeps the regressions that fit best, and so those whose thin configurations fit well by
luck. Fitted apart, they give a new row almost no chance.
"""

from collections.abc import Iterator
from dataclasses import replace

from engine.cpd.base import Node
from engine.cpd.gaussian import GaussianFamily
from engine.cpd.regression.moments import Moments
from engine.data import Batch, Layout, concatenate
from engine.data.cases import count_cases
from engine.errors import Notice, quoted
from engine.learn.task import Task
from engine.learn.validation.folds import Split
from engine.structure.screening.spikes import Spike

_ROWS_PER_COEFFICIENT = 3
_MOST_LOST = 1.5
"""In nats a row. If pooling costs the rows more than this, the configurations do differ."""
_FOLDS = 5
_LEAST_GAINED = 1.0


def pooled_nodes(task: Task, batch: Batch, filled: Batch) -> dict[str, Node]:
    """The nodes that need the `pooled` prior, each with it.

    filled: `batch` with any missing cells drawn. A fit without a prior pools none.
    """
    return {node.name: node for node in _pooled(task, batch, filled)} if task.prior else {}


def pooling_notice(name: str) -> Notice:
    message = (
        f"Some of the regressions of {quoted(name)} rest on few telling rows, so their slopes "
        "and sd were drawn toward those of the others, by the prior `pooled`."
    )
    return Notice("pooled_regression", message, node=name, option="prior")


def _pooled(task: Task, batch: Batch, filled: Batch) -> Iterator[Node]:
    for node in task.nodes:
        if node.variable.discrete or not node.discrete_parents or node.options.prior is not None:
            continue
        weak = GaussianFamily(node, task.prior)
        if not _thin(weak.summarise(batch.informing(node.name))) and not Spike.of(batch, node.name):
            continue
        changed = replace(node, options=node.options.model_copy(update={"prior": "pooled"}))
        families, moments = (weak, GaussianFamily(changed, task.prior)), weak.summarise(filled)
        own, pooled = (each.log_likelihood(each.estimate(moments), moments) for each in families)
        cheap = not moments.regression.exact.all() and own - pooled <= _MOST_LOST * moments.n.sum()
        if cheap or _held_out_gain(*families, filled, task.seed) > _LEAST_GAINED:
            yield changed


def _held_out_gain(weak: GaussianFamily, pooled: GaussianFamily, batch: Batch, seed: int) -> float:
    """Of pooling. Rows that repeat a few points fit a line exactly, which misses the next point."""
    if not weak.node.continuous_parents or count_cases([batch], _FOLDS) < _FOLDS:
        return 0.0
    gain, rows = 0.0, batch.select(Layout([*weak.node.parents, weak.node.variable]))
    for training, held_out in Split(_FOLDS).of([rows], seed):
        seen, unseen = (weak.summarise(concatenate(side)) for side in (training, held_out))
        gain += pooled.log_likelihood(pooled.estimate(seen), unseen)
        gain -= weak.log_likelihood(weak.estimate(seen), unseen)
    return gain


def _thin(moments: Moments) -> bool:
    coefficients, rows = moments.mean.shape[1], moments.n
    return coefficients > 1 and bool((rows[rows > 0] < _ROWS_PER_COEFFICIENT * coefficients).any())
