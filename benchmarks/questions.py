"""Exact inference. The sides must agree on the probability of each target's first state."""

import json
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks import harness
from benchmarks.comparison import Comparison, bif
from benchmarks.harness import Bench
from engine.formats.document import network_document
from engine.inference.answers import infer, without
from engine.inference.exact.planning import Planner

ROWS = 100_000
PEER_ROWS = 1000
TARGETS = {"alarm": "LVFAILURE", "hepar2": "Cirrhosis"}


def classify(bench: Bench) -> Iterator[Comparison]:
    for name, target in TARGETS.items():
        yield from _classify(bench, name, target)


def _classify(bench: Bench, name: str, target: str) -> Iterator[Comparison]:
    network = harness.network(name)
    batch, planner = without(harness.sampled(network, ROWS, 0.2), [target]), Planner(network, 2**29)
    answer = infer(network, planner, batch, [target]).posteriors[target][0, :PEER_ROWS]
    seconds = harness.median_seconds(lambda: infer(network, planner, batch, [target]), 9)
    work = f"Classify 100,000 {name} rows, 20% missing"
    found = Comparison(f"{work} (engine)", seconds, 100)
    few = harness.write_csv(batch.take(slice(PEER_ROWS)), bench.folder / "few.csv")
    for peer in "pyAgrum", "pgmpy":
        found.beside(peer, ["classify", bif(bench.folder, name), few, target], answer, ROWS)
    yield found

    version = bench.api.imported(network_document(network))
    dataset = bench.upload(harness.write_csv(batch, bench.folder / "gaps.csv"))
    rows = [
        {
            v.name: v.states[code]
            for v, code in zip(batch.variables, codes, strict=True)
            if code >= 0
        }
        for codes in batch.codes.T.tolist()
    ]
    for how, source in ("a stored dataset", {"dataset": dataset}), ("JSON rows", {"rows": rows}):
        path, body = f"{version.path}/classify", json.dumps({"target": target} | source).encode()
        results = bench.api.post(path, content=body).json()["results"][:PEER_ROWS]
        state = network.nodes[target].variable.states[0]
        np.testing.assert_allclose([result["probabilities"][state] for result in results], answer)
        bench.peak_bytes = 0
        seconds = harness.median_seconds(lambda p=path, b=body: bench.api.post(p, content=b))
        work = f"The same over HTTP, from {how} ({name})"
        own = {"work": work, "seconds": seconds, "target": 30, "peak_bytes": bench.peak_bytes}
        yield replace(found, **own, notes=["as above"])
