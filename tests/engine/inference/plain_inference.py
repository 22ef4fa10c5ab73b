"""A network of tables as one array of its joint distribution, and answers read off that."""

import numpy as np

from engine.cpd.table import Table
from engine.data import Batch
from engine.inference.exact.planning import Planner
from engine.network import Network
from tests.engine.networks import BYTES, discrete, random_cpd


def diamond(seed=0):
    """a → b, c → d → e, with unequal numbers of states so that no two axes can be mistaken."""
    rng = np.random.default_rng(seed)
    a, b, c, d, e = map(discrete, "abcde", (2, 3, 2, 3, 2))
    families = {a: (), b: (a,), c: (a,), d: (c, b), e: (d,)}
    return Network.of(random_cpd("table", own, parents, rng) for own, parents in families.items())


def table(variable, parents, *rows):
    return Table(variable, tuple(parents), np.array(rows, np.float64))


def planned(network, most_bytes=BYTES):
    return network, Planner(network, most_bytes)


def row_of(network, **cells):
    columns = {name: np.array([cell]) for name, cell in cells.items()}
    return Batch.of(network.layout.variables, columns) if cells else network.layout.blank(1)


def cells_of(batch, row):
    """The discrete cells that a row shows."""
    cells = {v.name: int(batch.column(v.name)[row]) for v in batch.layout.discrete}
    return {name: code for name, code in cells.items() if code >= 0}


def joint(network, names, evidence=None, soft=None):
    """P(names, evidence), with an axis for each of `names`."""
    axis = {name: at for at, name in enumerate(network.nodes)}
    factors = []
    for name, cpd in network.cpds.items():
        p = cpd.p.reshape([member.size for member in cpd.members])
        factors += [p, [axis[member] for member in cpd.member_names]]
        if name in (evidence or {}):
            factors += [np.eye(cpd.variable.size)[evidence[name]], [axis[name]]]
        if name in (soft or {}):
            factors += [soft[name], [axis[name]]]
    return np.einsum(*factors, [axis[name] for name in names])


def posterior(network, names, evidence=None, soft=None):
    p = joint(network, names, evidence, soft)
    return p / p.sum()


def counts_of(batch, names):
    """The weight of each joint state of `names`, over the rows that show them all."""
    codes = np.array([batch.column(name) for name in names])
    shown = (codes >= 0).all(0)
    counts = np.zeros([batch.layout.by_name[name].size for name in names])
    np.add.at(counts, tuple(codes[:, shown]), batch.row_weights[shown])
    return counts
