"""Exact inference. The sides must agree on the probability of each target's first state."""

import json
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks import harness
from benchmarks.comparison import Comparison, bif, duration
from benchmarks.harness import Bench
from engine.formats.document import network_document
from engine.inference.answers import infer, without
from engine.inference.exact.planning import Planner

ROWS = 100_000
PEER_ROWS = 1000
TARGETS = {"alarm": "LVFAILURE", "hepar2": "Cirrhosis"}
QUERIED = ("alarm", "hepar2", "andes", "pathfinder", "pigs")
QUERIES = 20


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


def query(bench: Bench) -> Iterator[Comparison]:
    return (_query(bench, name) for name in QUERIED)


def _query(bench: Bench, name: str) -> Comparison:
    network, rng = harness.network(name), np.random.default_rng(0)
    drawn, planner = harness.sampled(network, QUERIES), Planner(network, 2**29)
    questions, rows = [], []
    for at in range(QUERIES):
        target, *seen = (
            network.layout.variables[v] for v in rng.permutation(len(network.nodes))[:11]
        )
        rows.append((row := network.layout.blank(1), target.name))
        for variable in seen:
            row.column(variable.name)[:] = drawn.column(variable.name)[at]
        questions.append((target.name, {v.name: v.states[row.column(v.name)[0]] for v in seen}))

    def answers() -> list[float]:
        found = (infer(network, planner, row.take(slice(None)), [t]) for row, t in rows)
        return [next(iter(each.posteriors.values()))[0, 0] for each in found]

    began = time.perf_counter()
    answer, cold = answers(), (time.perf_counter() - began) / QUERIES
    work = f"One query with 10 observations, {name} (engine; {duration(cold)} with its planning)"
    found = Comparison(work, harness.median_seconds(answers, 9) / QUERIES, 1)
    (path := bench.folder / "questions.json").write_text(json.dumps(questions))
    for peer in "pyAgrum", "pgmpy":
        found.beside(peer, ["query", bif(bench.folder, name), path], answer, cap=60)
    return found
