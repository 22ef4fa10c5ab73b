"""Compile the searches' kernels, or load them from the cache, before any job needs them."""

import numpy as np

from engine.data import Batch
from engine.steps import finish
from engine.structure.search import SearchOptions, search
from engine.variables import Variable


def warm() -> None:
    """Run tiny searches: real use is the surest way to pass the argument types of real use."""
    codes = np.arange(12) % 2
    variables = [Variable(name, ("no", "yes")) for name in "abc"]
    batch = Batch.of(variables, dict.fromkeys("abc", codes))
    for rows in (batch, batch.weighted(np.full(batch.rows, 0.5))):
        finish(search(rows, SearchOptions(algorithm="hill_climb", restarts=2)))
