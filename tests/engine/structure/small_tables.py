"""Tables for the tests of scores and searches."""

import csv
import gzip

import numpy as np

from engine.data import Batch
from engine.steps import finish
from engine.structure.search import SearchOptions, search
from engine.variables import Variable
from tests.public_data import DATA


def found(batch, intervened=None, **options):
    return finish(search(batch, SearchOptions(**options), intervened))


def edge_set(parents):
    return {(parent, child) for child, its in parents.items() for parent in its}


def labelled(columns, continuous=()):
    """A batch from columns of labels, and of numbers for the `continuous` ones."""
    variables, coded = [], {}
    for name, cells in columns.items():
        if name in continuous:
            variables.append(Variable(name))
            coded[name] = np.array(cells, float)
        else:
            states, coded[name] = np.unique(list(cells), return_inverse=True)
            variables.append(Variable(name, tuple(states.tolist())))
    return Batch.of(variables, coded)


def public_columns(file, delimiter=","):
    with (gzip.open if file.endswith(".gz") else open)(DATA / "tables" / file, "rt") as text:
        names, *rows = csv.reader(text, delimiter=delimiter)
    return dict(zip(names, zip(*rows, strict=True), strict=True))


def tangled(seed, rows, sizes=(), continuous=0):
    """Discrete columns d0, d1, … and continuous ones x0, x1, …, each driven by a few others."""
    rng = np.random.default_rng(seed)
    variables, columns = [], {}
    for at in rng.permutation(len(sizes)):
        key = np.zeros(rows, int)
        for parent in rng.permutation(len(variables))[: rng.integers(1, 4)]:
            key = key * variables[parent].size + columns[variables[parent].name]
        table = rng.dirichlet(np.full(sizes[at], 0.5), key.max() + 1).cumsum(1)
        variables.append(Variable(f"d{at}", tuple(f"s{state}" for state in range(sizes[at]))))
        columns[f"d{at}"] = (rng.random((rows, 1)) > table[key, :-1]).sum(1)
    for at in rng.permutation(continuous):
        values = rng.normal(rng.normal(), rng.uniform(0.5, 2), rows)
        for parent in rng.permutation(list(columns))[:2]:
            values += rng.uniform(0.5, 1.5) * columns[parent]
        variables.append(Variable(f"x{at}"))
        columns[f"x{at}"] = values
    return Batch.of(variables, columns)
