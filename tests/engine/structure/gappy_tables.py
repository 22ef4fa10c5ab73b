"""Tables with missing cells."""

import numpy as np

from engine.cpd.base import Node
from engine.cpd.registry import default_family
from engine.data import MISSING, Batch
from engine.learn.task import Task
from engine.variables import Variable
from tests.engine.structure.small_tables import labelled


def with_gaps(batch, share, seed=0):
    batch, rng = batch.take(slice(None)), np.random.default_rng(seed)
    batch.codes[rng.random(batch.codes.shape) < share] = MISSING
    batch.values[rng.random(batch.values.shape) < share] = np.nan
    return batch


def task_of(batch, parents, prior=None):
    by_name = batch.layout.by_name
    nodes = [
        Node(v, tuple(by_name[p] for p in parents.get(v.name, ())), default_family(v))
        for v in batch.variables
    ]
    return Task(nodes, prior)


def binary(**columns):
    return Batch.of([Variable(name, ("n", "y")) for name in columns], columns)


def seldom_together():
    """A equals B in the 40 rows that show both. 300 more show only A, and 300 only B."""
    both, alone, none = np.repeat([0, 1], 20), np.tile([0, 1], 150), np.full(300, MISSING)
    return {"A": np.concatenate([both, alone, none]), "B": np.concatenate([both, none, alone])}


def never_together(seed=0):
    """A and B are each Z plus noise, all of unit variance. Half the rows lack A, the others B."""
    z, a, b = np.random.default_rng(seed).normal(size=(3, 600))
    a[:300] = b[300:] = np.nan
    return labelled({"A": z + a, "B": z + b, "Z": z}, "ABZ")


def pairs_of(parents):
    return {"".join(sorted(child + parent)) for child, its in parents.items() for parent in its}
