"""Orderings that a graph fits."""

import numpy as np

from engine.arrays import Ints
from engine.graph.dag import topological_order
from engine.structure.constraints import ParentSets


def random_places(graph: ParentSets, rng: np.random.Generator) -> Ints:
    """Each node's place in a random ordering that the graph fits."""
    shuffled = rng.permutation(len(graph)).tolist()
    named = {str(node): [str(parent) for parent in graph[node]] for node in shuffled}
    return np.argsort([int(node) for node in topological_order(named)])
