"""Compile every kernel, or load it from the cache, before a user has to wait for it.

Real use is the surest way to pass the argument types of real use, so these are tiny real fits.
"""

import numpy as np
from threadpoolctl import threadpool_limits

from engine import threads
from engine.cpd.additive.warmup import warm as warm_wide_sums
from engine.cpd.base import Node
from engine.cpd.noisy_or import NoisyOrFamily
from engine.cpd.registry import default_family
from engine.cpd.table import Table
from engine.data import Batch
from engine.datasets.packed import json_scanner
from engine.datasets.reading.warmup import warm as warm_reading
from engine.drift.reference import reference_of
from engine.inference.analyses.conditionals import exact_conditionals
from engine.inference.answers import Method, infer
from engine.inference.completion import most_probable
from engine.inference.exact.planning import Planner
from engine.inference.prediction import predicted
from engine.inference.sampling import sample
from engine.joint.regressor import RegressorLearner
from engine.kernels import cache, counting
from engine.kernels.exact import elimination
from engine.learn.complete import fit_complete
from engine.learn.iterative.em import EmOptions, fit_em
from engine.learn.task import Task
from engine.network import Network
from engine.series.warmup import warm as warm_series
from engine.steps import finish
from engine.structure.warmup import warm as warm_searches
from engine.variables import Variable

__all__ = ["PARTS", "warm_all", "warm_fits", "warm_searches", "warm_series", "warm_worker"]


def warm_all() -> None:
    """Every kernel."""
    for part in PARTS:
        part()
    cache.mark_complete()


def warm_worker(lazily: bool = False) -> None:
    """For a process that runs fits. It starts no thread, so it may fork after.

    lazily: each kernel is left until its first use.
    """
    threads.set_threads(1)
    if not lazily:
        warm_all()
    # Kernels have their own threads, and BLAS would make results depend on its count.
    threadpool_limits(1)


def _warm_elimination() -> None:
    """The largest kernel of a query, apart from those of its plan: an empty program on no rows."""
    table, cells, floats = np.zeros((0, 0), np.int64), np.zeros(0, np.int64), np.zeros(0)
    offsets, codes = table.astype(np.uint32), table.astype(np.int16)
    program = elimination.Program(table, offsets, table, table, table, cells, cells, 0)
    elimination.run(program, floats, codes, np.zeros((0, 0)), floats, floats, 1, False, False)


def _warm_tables(states: int = 2) -> None:
    """The kernels of a query to a network of tables."""
    a, b = (Variable(name, tuple(map(str, range(states)))) for name in "ab")
    even = np.full((states, states), 1 / states)
    network = Network.of([Table(a, (), even[:1]), Table(b, (a,), even)])
    infer(network, Planner(network, 2**24), network.layout.blank(1), ["b"])


def warm_fits() -> None:
    """The kernels of fits and of questions."""
    hidden, a, b = (Variable(name, ("no", "yes")) for name in ("hidden", "a", "b"))
    x, y = Variable("x"), Variable("y")
    nodes = [
        Node(hidden, ()),
        Node(a, (hidden,)),
        Node(b, (a,), "logistic"),
        Node(x, (hidden,), "gaussian"),
        Node(y, (x,), "gaussian"),
    ]
    task, row = Task(nodes), np.arange(12)
    columns = {"a": row % 2, "b": row % 3 - 1, "x": np.sqrt(row), "y": np.cos(row)}
    columns["x"][0] = np.nan
    batch = Batch.of(task.layout.variables, columns)
    network = finish(fit_em(task, [batch], EmOptions(max_iterations=1))).network
    rows = sample(network, 12, np.random.default_rng(0))
    finish(fit_complete(task, [rows]))
    noisy_or = NoisyOrFamily(Node(b, (a,), "noisy_or"))
    noisy_or.objective(noisy_or.vector(None), noisy_or.summarise(rows))
    planner = Planner(network, task.most_bytes)
    infer(network, planner, batch, ["hidden", "x"])
    logs = infer(network, planner, batch).log_evidence
    exact_conditionals(network, planner, batch, logs, ["x", "y"])
    most_probable(network, planner, Batch.of(rows.variables, {"a": row % 2}))
    _warm_tables(states=200)  # Only a costly plan has its order annealed.
    _warm_real_tables()
    warm_wide_sums()
    reference_of(network, rows)
    for width in (np.int8, np.int16, np.int32):
        indices = np.zeros(1, width)
        indices.flags.writeable = False  # As stored partitions are.
        counting.recode(indices, np.zeros(1, np.int16), np.zeros(1, np.int16))


def _warm_real_tables() -> None:
    """Transforms, mixtures and additive nodes, which a regressor has all of."""
    variables, row = [Variable("a", ("no", "yes")), Variable("x"), Variable("y")], np.arange(16)
    columns = {"a": row % 2, "x": np.where(row, np.sqrt(row), np.nan), "y": np.exp(np.cos(row))}
    task = Task([Node(v, (), default_family(v)) for v in variables])
    batch = Batch.of(variables, columns)
    network = finish(RegressorLearner("y", "quantile")(task, [batch])).network
    rows = sample(network, 2, np.random.default_rng(0))
    rows.column("x")[:], rows.column("y")[:] = np.nan, np.nan
    planner = Planner(network, task.most_bytes)
    for name in "xy":
        predicted(network, planner, rows, name, Method(samples=100))[1].quantiles([0.5])


PARTS = (
    _warm_elimination,
    _warm_tables,
    warm_fits,
    warm_searches,
    warm_series,
    warm_reading,
    json_scanner.warm,
)
"""For processes to share, in the order in which a newcomer needs them."""
