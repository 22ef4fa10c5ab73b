"""The cost that a question states before it works, against what it then takes."""

import statistics
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import dagfit
from benchmarks import harness
from benchmarks.anomalies import logistic_below_gaussians
from benchmarks.comparison import duration
from benchmarks.harness import Bench
from engine.data.decoding import decoded_table
from engine.formats.document import network_document
from engine.limits import MIB
from engine.network import Network
from engine.warmup import warm_fits
from tests.engine.inference.small_networks import chain
from tests.engine.networks import random_network
from tests.engine.stated_costs import stated

HEADER = ["network", "question", "stated", "taken", "stated MiB", "taken MiB"]
SAMPLED = {"method": "likelihood_weighting"}

Case = tuple[str, str, Callable[[int], dict[str, Any]]]
"""A title, a route, and its fields for a seed."""


def run(_: Bench | None = None, only: str = "") -> bool:
    warm_fits()
    harness.print_table(HEADER, [])
    times, sizes = [], []
    for name, make, count in _NETWORKS:
        if only not in name:
            continue
        model = _model(network := make(), name == "alarm")
        for title, route, fields in _cases(network, count, name == "alarm"):
            try:
                figures = _measured(model, route, fields)
            except dagfit.InvalidInput:
                continue
            seconds, taken, memory, peak = figures
            times += [seconds / taken] if taken > 0.005 else []
            sizes += [memory / peak] if peak > 4 * MIB else []
            cells = duration(seconds), duration(taken), f"{memory / MIB:.0f}", f"{peak / MIB:.0f}"
            print(f"| {name} | {title} | {' | '.join(cells)} |", flush=True)
    print()
    spreads = [_spread("time, over 5 ms", times), _spread("memory, over 4 MiB", sizes)]
    harness.print_table(
        ["stated / taken", "cases", "least", "10%", "median", "90%", "most"], spreads
    )
    return True


_NETWORKS: list[tuple[str, Callable[[], Network], int]] = [
    ("alarm", lambda: harness.network("alarm"), 2000),
    ("pathfinder", lambda: harness.network("pathfinder"), 50),
    ("pigs", lambda: harness.network("pigs"), 8),
    ("munin1", lambda: harness.network("munin1"), 4),
    ("link", lambda: harness.network("link"), 2),
    ("chain of 1,000 Gaussians", lambda: chain(1000, numbers=True), 20),
    ("logistic node below 10 Gaussians", lambda: logistic_below_gaussians(10), 200),
    ("mixed families", lambda: random_network(np.random.default_rng(1), 20, 6, True), 500),
]


def _model(network: Network, refitted: bool) -> dagfit.Model:
    """refitted: so that it has a posterior."""
    if not refitted:
        return dagfit.load(network_document(network))
    rows = decoded_table(harness.sampled(network, 5000)).to_pandas()
    edges = [[parent, child] for child, own in network.parents.items() for parent in own]
    with warnings.catch_warnings(action="ignore"):
        return dagfit.fit(rows, "bayesian", graph={"edges": edges})


def _cases(network: Network, count: int, has_posterior: bool) -> Iterator[Case]:
    """count: of rows with half their cells missing."""
    labels = [v for v in network.layout.discrete if v.size > 1]
    target = labels[-1].name if labels else None

    def rows(count: int, seed: int) -> list[dict[str, Any]]:
        return decoded_table(harness.sampled(network, count, 0.5, seed)).to_pylist()

    def seen(every: int, **more: Any) -> Callable[[int], dict[str, Any]]:
        [row] = decoded_table(harness.sampled(network, 1)).to_pylist()
        evidence = {name: row[name] for name in network.order[::-every] if name != target}
        return lambda _: {"evidence": evidence, **more}

    def with_rows(count: int, **more: Any) -> Callable[[int], dict[str, Any]]:
        return lambda seed: {"rows": rows(count, seed), **more}

    few = max(count // 10, 1)
    yield "query", "query", seen(10)
    yield "query, sampled", "query", seen(10, samples=20_000, density=False, **SAMPLED)
    if has_posterior:
        yield "query, intervals", "query", seen(10, intervals={"draws": 200})
    yield "mpe", "mpe", seen(10)
    yield "sample", "sample", seen(10, n=200_000 // len(network.nodes))
    yield f"likelihood of {count:,} rows", "likelihood", with_rows(count)
    yield f"impute {count:,} rows", "impute", with_rows(count)
    yield f"anomalies of {few:,} rows", "anomalies", with_rows(few)
    yield f"evaluate {few:,} rows", "evaluate", with_rows(few, target=target)
    if target:
        state = labels[-1].states[0]
        yield "information", "information", seen(10, target=target)
        yield "sensitivity", "sensitivity", seen(10, target=target, state=state)
        yield f"explain {few:,} rows", "classify", with_rows(few, target=target, explain=True)


def _measured(
    model: dagfit.Model, route: str, fields: Callable[[int], dict[str, Any]]
) -> tuple[float, float, float, float]:
    """Memory is traced in a first run. Time is taken in a second, on other rows."""
    first, second = fields(1), fields(2)
    with warnings.catch_warnings(action="ignore"):
        with stated() as found:
            tracemalloc.start()
            try:
                model.ask(route, **first)
                peak = tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()
        with stated() as again:
            began = time.process_time()
            model.ask(route, **second)
            taken = time.process_time() - began
    return again.whole.seconds, taken, found.whole.memory, peak


def _spread(title: str, ratios: list[float]) -> list[object]:
    if len(ratios) < 2:
        return [title, len(ratios), *[""] * 5]
    tenths = statistics.quantiles(ratios, n=10, method="inclusive")
    figures = min(ratios), tenths[0], tenths[4], tenths[8], max(ratios)
    return [title, len(ratios), *(f"{figure:.2f}" for figure in figures)]
