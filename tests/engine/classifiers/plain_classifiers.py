"""Labelled rows whose columns depend on each other, and a short way to train on them."""

import numpy as np

from engine.classifiers.learner import ClassifierLearner
from engine.cpd.base import Node
from engine.inference.sampling import sample
from engine.learn.task import Task
from engine.network import Network
from engine.steps import finish
from tests.engine.networks import discrete, random_cpd, with_gaps

LABEL = discrete("label", 3)


def labelled_rows(rows=200, gaps=0.0, seed=0):
    rng, cpds = np.random.default_rng(seed), []
    for name, size in zip("abcde", (2, 3, 2, 4, 3), strict=True):
        parents = [LABEL, *(cpd.variable for cpd in cpds[-2:])]
        cpds.append(random_cpd("table", discrete(name, size), parents, rng))
    whole = sample(Network.of([*cpds, random_cpd("table", LABEL, (), rng)]), rows, rng)
    batch = with_gaps(whole, gaps, rng)
    batch.column("label")[:] = whole.column("label")
    return batch.weighted(rng.choice([0.5, 1.0, 2.5], rows))


def training(batch, algorithm="auto", prior=None, **more):
    nodes = [Node(v, (), "table" if v.discrete else "gaussian") for v in batch.variables]
    return ClassifierLearner("label", algorithm, **more)(Task(nodes, prior), [batch])


def trained(batch, algorithm="auto", prior=None, **more):
    return finish(training(batch, algorithm, prior, **more))
