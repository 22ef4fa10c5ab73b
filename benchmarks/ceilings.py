"""The kernels' rates on one core, beside what that core's memory and arithmetic can do."""

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import harness
from engine import threads
from engine.inference.exact.planning import Planner, Purpose
from engine.kernels import counting


def _machine() -> tuple[float, float]:
    """Bytes read, and multiply-adds in double precision, each second."""
    large, square = np.ones(2**26, np.int64), np.ones((1500, 1500))
    with threadpool_limits(1):
        arithmetic = len(square) ** 3 / harness.median_seconds(lambda: square @ square)
    return large.nbytes / harness.median_seconds(large.max), arithmetic


def _counting(name: str) -> tuple[float, float]:
    """Bytes of codes read, and rows counted into a table, each second."""
    network = harness.network(name)
    batch, unweighted = harness.sampled(network, 4_000_000), np.empty(0)
    tables = [(batch.layout.axes(cpd.members), cpd.p.size) for cpd in network.cpds.values()]
    seconds = harness.median_seconds(
        lambda: [counting.count(batch.codes, axes, unweighted, size) for axes, size in tables]
    )
    read = sum(len(axes) for axes, _ in tables) * batch.codes[0].nbytes
    return read / seconds, len(tables) * batch.rows / seconds


def _elimination(name: str) -> float:
    """Multiply-adds each second, in a likelihood pass."""
    network = harness.network(name)
    batch = harness.sampled(network, 50_000, 0.2)
    plan = Planner(network, 2**29).plan(Purpose(batch.incomplete))
    tables = plan.tables(network)
    seconds = harness.median_seconds(lambda: plan.beliefs(network, tables, batch, {}))
    return plan.cost * batch.rows / seconds


def run(_: harness.Bench) -> bool:
    threads.set_threads(1)
    bandwidth, arithmetic = _machine()
    read, counted = _counting("alarm")
    own = f"{read / 1e9:.1f} GB/s, {counted / 1e9:.2f} G increments/s"
    rows = [["Counting, alarm", own, f"{bandwidth / 1e9:.1f} GB/s read", f"{read / bandwidth:.0%}"]]
    for name in "alarm", "hepar2":
        rate, most = _elimination(name), f"{arithmetic / 1e9:.1f} G in a matrix product"
        own = f"{rate / 1e9:.1f} G multiply-adds/s"
        rows.append([f"Elimination, {name}", own, most, f"{rate / arithmetic:.0%}"])
    threads.set_threads(threads.CORES)
    harness.print_table(["kernel", "its rate", "the core's", "share"], rows)
    return True
