"""Compile the kernels of every search, or load them from the cache, before any job needs them."""

import numpy as np

from engine.data import MISSING, Batch
from engine.steps import finish
from engine.structure import warmup
from engine.structure.discover import discover
from engine.structure.options import SearchOptions
from engine.variables import Variable


def warm() -> None:
    warmup.warm()
    row = np.arange(12)
    tables = [Variable(name, ("no", "yes")) for name in "ab"]
    batch = Batch.of(tables, {"a": row % 2, "b": row % 2})
    finish(discover(batch, SearchOptions(algorithm="pc")))
    finish(discover(batch.weighted(np.full(batch.rows, 0.5)), SearchOptions(algorithm="pc")))
    finish(discover(batch, SearchOptions(algorithm="mcmc", samples=4, chains=2, effort=0.01)))
    gappy = {
        "a": np.where(row, row % 2, MISSING),
        "x": np.where(row > 1, row % 2 + row / 99, np.nan),
    }
    mixed = Batch.of([tables[0], Variable("x")], gappy)
    finish(discover(mixed, SearchOptions(algorithm="hill_climb")))
