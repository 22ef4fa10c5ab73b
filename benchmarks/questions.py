"""Exact inference. The sides must agree on the probability of each target's first state."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from benchmarks import harness
from benchmarks.comparison import Comparison, bif
from benchmarks.harness import Bench
from engine.data import Batch
from engine.data.decoding import decoded_table
from engine.formats.document import network_document
from engine.inference.answers import infer, without
from engine.inference.exact.planning import Planner
from engine.limits import MIB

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
    found = Comparison(f"{work} (engine), peers extrapolated", seconds, 100)
    few = harness.write_csv(batch.take(slice(PEER_ROWS)), bench.folder / "few.csv")
    for peer in "pyAgrum", "pgmpy":
        found.beside(peer, ["classify", bif(bench.folder, name), few, target], answer, ROWS)
    yield found

    version = bench.api.imported(network_document(network))
    dataset = bench.upload(harness.write_csv(batch, bench.folder / "gaps.csv"))
    path = f"{version.path}/classify"
    for how, request in _requests(batch, dataset, target):
        results = bench.api.post(path, **request).json()["results"][:PEER_ROWS]
        state = network.nodes[target].variable.states[0]
        np.testing.assert_allclose([result["probabilities"][state] for result in results], answer)
        bench.peak_bytes = 0
        seconds = harness.median_seconds(partial(bench.api.post, path, **request))
        work = f"The same over HTTP, from {how} ({name}), peers extrapolated"
        own = {"work": work, "seconds": seconds, "target": 30, "peak_bytes": bench.peak_bytes}
        yield replace(found, **own, notes=["as above"])


def _requests(batch: Batch, dataset: str, target: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each way to send the rows. Writing the body is not timed."""

    def as_json(**source: object) -> dict[str, Any]:
        return _in_pieces(json.dumps({"target": target} | source).encode())

    texts = pa.schema([(variable.name, pa.string()) for variable in batch.variables])
    table = decoded_table(batch).cast(texts)
    rows = ({k: cell for k, cell in row.items() if cell is not None} for row in table.to_pylist())
    yield "a stored dataset", as_json(dataset=dataset)
    yield "JSON rows", as_json(rows=list(rows))
    yield "JSON columns", as_json(columns=table.to_pydict())
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), texts) as writer:
        writer.write(table)
    params = {"options": json.dumps({"target": target})}
    yield "Arrow columns of text", _in_pieces(sink.getvalue().to_pybytes()) | {"params": params}


def _in_pieces(body: bytes) -> dict[str, Any]:
    """httpx copies the rest of a body after each write, which takes a second for 100 MB."""
    pieces = [body[start : start + MIB] for start in range(0, len(body), MIB)]
    return {"content": pieces, "headers": {"Content-Length": str(len(body))}}
