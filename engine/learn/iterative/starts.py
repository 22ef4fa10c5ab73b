"""Where an iterative fit begins: an estimate from a sample with its missing cells guessed.

A missing cell gets a value drawn from its column. A latent node gets the k-means clusters of
the columns below it: random labels would average out to a symmetric start that EM cannot leave.
"""

import warnings
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from engine.arrays import CodedColumn, Floats
from engine.cpd.base import CPD, Node
from engine.cpd.options import Prior
from engine.data import Batch, Source, concatenate
from engine.data.cases import as_cases
from engine.errors import InvalidInput
from engine.inference.exact.planning import Statistics
from engine.learn.task import Task, estimated, summarised
from engine.network import Network
from engine.variables import Variable

_SAMPLE_ROWS = 5000
_SAMPLE_PARTS = 8
_MOST_FEATURES, _MOST_CLUSTERED = 500, 20_000
_RANDOM_SHARE = 0.3
SMOOTHING = Prior("uniform", 1.0)


def sample_of(source: Source, seed: int) -> Batch:
    """Some thousands of rows with weight, from all over `source`. Their mean weight is 1."""
    rng, source = np.random.default_rng(seed), as_cases(source)
    parts = rng.permutation(len(source))
    taken: list[Batch] = []
    for part in parts:
        batch = source[part]
        rows = np.flatnonzero(batch.row_weights > 0)
        if len(rows) > (share := _SAMPLE_ROWS // min(len(source), _SAMPLE_PARTS)):
            rows = np.sort(rng.choice(rows, share, replace=False))
        taken += [batch.take(rows)] if len(rows) else []
        if len(taken) == _SAMPLE_PARTS:
            break
    if not taken:
        raise InvalidInput("no_usable_rows", "No row has a weight above zero.", option="weights")
    found = concatenate(taken)
    return found.weighted(found.row_weights / found.row_weights.mean())


def start(task: Task, sample: Batch, run: int) -> tuple[Network, Statistics]:
    """The start of one run, and the statistics of the guessed rows.

    Run 0 keeps the CPDs that the graph has. Every other table is free of zeros.
    """
    rng = np.random.default_rng([task.seed, run])
    filled = _filled(task, sample, rng, varied=run > 0)
    smoothed = replace(task, prior=SMOOTHING, earlier={}, seed=task.seed + run).families
    statistics = summarised(smoothed, filled)
    guessed = {name: f for name, f in smoothed.items() if run or f.node.cpd is None}
    cpds = estimated(guessed, statistics)
    latent = set(task.latent)
    for name, cpd in cpds.items():
        # Clusters make tables nearly certain, and EM leaves such corners slowly.
        if not latent.isdisjoint(cpd.parent_names) or (run and not latent):
            cpds[name] = shaken(cpd, rng)
    return task.network(cpds), statistics


def guessed_rows(task: Task, sample: Batch) -> Batch:
    return _filled(task, sample, np.random.default_rng(task.seed), varied=False)


def shaken(cpd: CPD, rng: np.random.Generator, share: float = _RANDOM_SHARE) -> CPD:
    if cpd.table is None:
        return cpd
    noise = rng.dirichlet(np.ones(cpd.variable.size), len(cpd.table.p))
    return cpd.with_table((1 - share) * cpd.table.p + share * noise)


def _filled(task: Task, sample: Batch, rng: np.random.Generator, varied: bool) -> Batch:
    filled = sample.take(slice(None))
    for name in sorted(sample.incomplete - sample.absent):
        column, missing = filled.column(name), sample.missing(name)
        column[missing] = rng.choice(column[~missing], missing.sum())
    children = children_in(task.nodes)
    for name in sorted(sample.absent):
        below = observed_below(name, children, sample.absent)
        features = standardised(filled, below, rng, varied or len(sample.absent) > 1)
        filled.column(name)[:] = guess(task.layout.by_name[name], features, rng)
    return filled


def children_in(nodes: Iterable[Node]) -> dict[str, list[str]]:
    """At any lag."""
    children = defaultdict(list)
    for node in nodes:
        for parent in node.parents:
            children[parent.node].append(node.name)
    return children


def observed_below(name: str, children: dict[str, list[str]], absent: frozenset[str]) -> list[str]:
    reached, waiting = {name}, [name]
    while waiting:
        fresh = set(children[waiting.pop()]) - reached
        reached |= fresh
        waiting += fresh & absent
    return sorted(reached - absent)


def standardised(batch: Batch, names: list[str], rng: np.random.Generator, varied: bool) -> Floats:
    """(N, F): standardised numbers, and indicators of each column's commonest states."""
    columns = [np.zeros((batch.rows, 1))]
    for at in rng.permutation(len(names))[:_MOST_FEATURES]:
        column: CodedColumn = batch.column(names[at])[:, None]
        if batch.layout.by_name[names[at]].discrete:
            column = column == np.argsort(-np.bincount(column[:, 0]), kind="stable")[:20]
        else:
            column = (column - column.mean()) / (column.std() or 1.0)
        columns.append(column * (rng.uniform(0.2, 1.0) if varied else 1.0))
    features = np.hstack(columns)
    # The noise splits equal rows, of which there may be fewer kinds than clusters.
    return features + rng.normal(0, 0.01, features.shape)


def guess(variable: Variable, features: Floats, rng: np.random.Generator) -> CodedColumn:
    if not variable.discrete:
        along = (features - features.mean(0)) @ rng.normal(size=features.shape[1])
        return 0.8 * along / (along.std() or 1.0) + rng.normal(0, 0.6, len(along))
    if variable.size > min(len(features), 100):
        return rng.integers(variable.size, size=len(features))
    from scipy.cluster.vq import kmeans2, vq

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of an empty cluster
        if len(features) <= _MOST_CLUSTERED:
            return kmeans2(features, variable.size, minit="++", seed=rng)[1]
        some = features[rng.choice(len(features), _MOST_CLUSTERED, replace=False)]
        return vq(features, kmeans2(some, variable.size, minit="++", seed=rng)[0])[0]
