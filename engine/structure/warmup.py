"""Compile the searches' kernels, or load them from the cache, before any job needs them."""

import numpy as np

from engine.data import Batch
from engine.steps import finish
from engine.structure.search import SearchOptions, search
from engine.variables import Variable


def warm() -> None:
    """Run tiny searches: real use is the surest way to pass the argument types of real use."""
    row = np.arange(12)
    # A column of many states is counted by a kernel of its own.
    many = Variable("many", tuple(map(str, range(100))))
    variables = [Variable("a", ("no", "yes")), Variable("b", ("no", "yes")), many, Variable("x")]
    batch = Batch.of(variables, {"a": row % 2, "b": row % 2, "many": row, "x": np.sqrt(row)})
    finish(search(batch, SearchOptions(algorithm="order", effort=0.01)))
    finish(search(batch, SearchOptions(algorithm="anneal", effort=0.01)))
    weighted = batch.weighted(np.full(batch.rows, 0.5))
    finish(search(weighted, SearchOptions(algorithm="hill_climb")))
    finish(search(weighted, SearchOptions(algorithm="exact")))
