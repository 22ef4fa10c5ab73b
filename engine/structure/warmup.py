"""Compile the kernels of every search, or load them from the cache, before any job needs them."""

import numpy as np

from engine.data import MISSING, Batch
from engine.steps import finish
from engine.structure.discover import discover
from engine.structure.options import SearchOptions
from engine.variables import Variable


def warm() -> None:
    """Run tiny searches: real use is the surest way to pass the argument types of real use."""
    row = np.arange(12)
    a, b, x = Variable("a", ("no", "yes")), Variable("b", ("no", "yes")), Variable("x")
    # A column of many states is counted by a kernel of its own.
    many = Variable("many", tuple(map(str, range(100))))
    # Tangled enough for pc to test a pair given two others.
    coins = np.random.default_rng(0).random((5, 800))
    copies = {name: (coins[0] < 0.5) ^ (coins[at] < 0.2) for at, name in enumerate("abcd", 1)}
    tables = Batch.of([Variable(name, a.states) for name in copies], copies)
    mixed = Batch.of([a, b, many, x], {"a": row % 2, "b": row % 2, "many": row, "x": np.sqrt(row)})
    incomplete = {
        "a": np.where(row, row % 2, MISSING),
        "x": np.where(row > 1, row % 2 + row / 99, np.nan),
    }
    many_numbers = {f"x{at}": own for at, own in enumerate(coins.reshape(20, -1))}
    numbers = Batch.of(map(Variable, many_numbers), many_numbers)
    halves = np.full(len(row), 0.5)
    for batch, algorithm in (
        (mixed, "order"),
        (mixed, "anneal"),
        (mixed.weighted(halves), "hill_climb"),
        (mixed.weighted(halves), "exact"),
        (tables, "pc"),
        (numbers, "fci"),
        (numbers, "order"),
        (Batch.of([a, b], {"a": row % 2, "b": row % 2}).weighted(halves), "pc"),
        (tables, "mcmc"),
        (Batch.of([a, x], incomplete), "hill_climb"),
    ):
        finish(discover(batch, SearchOptions(algorithm, effort=0.01, chains=2, samples=4)))
