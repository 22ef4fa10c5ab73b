"""Processor time for the anomalies of half-observed rows, each with a pattern of its own."""

import time

import numpy as np

import dagfit
from benchmarks import harness
from benchmarks.comparison import duration
from benchmarks.harness import Bench
from engine.data.decoding import decoded_table
from engine.formats.document import network_document
from engine.network import Network
from engine.variables import Variable
from engine.warmup import warm_fits
from tests.engine.inference.small_networks import chain
from tests.engine.networks import discrete, random_cpd

HEADER = ["network", "rows", "first row", "each further row", "its `likelihood`"]


def run(_: Bench | None = None) -> bool:
    warm_fits()
    cases = [
        ("alarm", harness.network("alarm"), 2000),
        ("link", harness.network("link"), 20),
        ("Chain of 1,000 tables", chain(1000), 200),
        ("Chain of 1,000 Gaussians", chain(1000, numbers=True), 200),
        ("Logistic node below 10 Gaussians", logistic_below_gaussians(10), 50),
    ]
    harness.print_table(HEADER, [_measured(*case) for case in cases])
    return True


def logistic_below_gaussians(inputs: int) -> Network:
    rng, numbers = np.random.default_rng(0), [Variable(f"x{at}") for at in range(inputs)]
    roots = [random_cpd("gaussian", number, [], rng) for number in numbers]
    return Network.of([*roots, random_cpd("logistic", discrete("y"), numbers, rng)])


def _measured(name: str, network: Network, count: int) -> list[object]:
    first, *rows = decoded_table(harness.sampled(network, count + 1, 0.5, seed=1)).to_pylist()
    model, times = dagfit.load(network_document(network)), []
    for route, asked in ("anomalies", [first]), ("anomalies", rows), ("likelihood", rows):
        began = time.process_time()
        model.ask(route, rows=asked)
        times.append(duration((time.process_time() - began) / len(asked)))
    return [name, f"{count:,}", *times]
