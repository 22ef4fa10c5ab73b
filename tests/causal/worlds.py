"""Random causal models with hidden nodes, whose every figure is found by enumeration."""

import itertools
from string import ascii_letters

import numpy as np
import pandas as pd

from engine.causal.identification.diagram import Diagram
from engine.graph.dag import open_path, topological_order
from tests.app.examples import network, node

STATES = ["0", "1"]


def random_diagram(seed, measured=5, hidden=3, density=0.45):
    """Each hidden node causes two measured ones, and the first may have a measured cause."""
    rng, names = np.random.default_rng(seed), [*ascii_letters[:measured]]
    parents = {n: [p for p in names[:at] if rng.random() < density] for at, n in enumerate(names)}
    for number in range(hidden):
        pair = sorted(rng.choice(names, 2, replace=False).tolist())
        parents[f"u{number}"] = ["a"] * (not number and "a" not in pair and rng.random() < 0.3)
        for name in pair:
            parents[name].append(f"u{number}")
    return Diagram(parents, frozenset(parents.keys() - {*names}))


def diagram(edges):
    """From text such as `ab Ua Ub`. A capital is hidden."""
    names = sorted({*edges} - {" "})
    parents = {name: [a for a, b in edges.split() if b == name] for name in names}
    return Diagram(parents, frozenset(filter(str.isupper, names)))


def subsets(names):
    return (
        set(own) for size in range(len(names) + 1) for own in itertools.combinations(names, size)
    )


def separated(graph, x, y, given):
    return open_path(graph.parents, [x], [y], given) is None


class World:
    """chances: by node, P(1 | parents), with an axis for each parent."""

    def __init__(self, graph, seed=0):
        rng, self.graph, self.names = (
            np.random.default_rng(seed),
            graph,
            topological_order(graph.parents),
        )
        self.chances = {n: rng.uniform(0.1, 0.9, [2] * len(graph.parents[n])) for n in self.names}

    def joint(self, **setting):
        """An axis for each node. A set node keeps its natural value, but not for its children."""
        cells = dict(zip(self.names, np.indices([2] * len(self.names)), strict=True))
        found = np.ones([2] * len(self.names))
        for name, chances in self.chances.items():
            p = chances[tuple(setting.get(own, cells[own]) for own in self.graph.parents[name])]
            found *= np.where(cells[name], p, 1 - p)
        return found, cells

    def mean(self, y, setting, /, **given):
        p, cells = self.joint(**setting)
        for name, value in given.items():
            p = p * (cells[name] == value)
        return (p * cells[y]).sum() / p.sum()

    def effect(self, x, y, /, **given):
        return self.mean(y, {x: 1}, **given) - self.mean(y, {x: 0}, **given)

    @property
    def document(self):
        nodes = []
        for name, chances in self.chances.items():
            rows = [
                (*map(str, at), 1 - chances[at], chances[at]) for at in np.ndindex(chances.shape)
            ]
            own = node(name, STATES, self.graph.parents[name], rows)
            nodes.append(own | {"latent": name in self.graph.hidden})
        return network(*nodes)

    @property
    def graph_document(self):
        nodes = [{k: v for k, v in own.items() if k != "cpd"} for own in self.document["nodes"]]
        return self.document | {"nodes": nodes}

    def rows(self, count):
        """Every joint state of the measured nodes, weighing its exact share of `count`."""
        p, cells = self.joint()
        table = pd.DataFrame({n: cells[n].ravel() for n in self.graph.order}).assign(
            n=p.ravel() * count
        )
        return table.groupby(self.graph.order, as_index=False).sum()
