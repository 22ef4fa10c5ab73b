"""How each fit's time and memory grow with ten times the rows."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from benchmarks import harness
from benchmarks.comparison import measured
from benchmarks.harness import Bench
from engine.formats.document import network_document

ROWS = 200_000, 2_000_000
MOST_RATIO = 11
FAMILY_ROWS = 300_000, 3_000_000
"""Both are past what a fit holds in memory anyway: a partition for each thread, and its start."""
MOST_MEMORY_RATIO = 1.2
_LABELS, _NUMBERS = [f"c{at}" for at in range(20)], [f"x{at}" for at in range(8)]


def run(bench: Bench) -> bool:
    alarm, datasets = harness.network("alarm"), {}
    for missing in 0, 0.2:
        tables = (harness.sampled(alarm, rows, missing) for rows in ROWS)
        files = (harness.write_csv(table, bench.folder / "rows.csv") for table in tables)
        datasets[missing] = list(map(bench.upload, files))
    graph = {"graph": network_document(alarm, cpds=False)}
    base = bench.job(datasets[0][0], "bayesian", 1, **graph).version
    jobs = [
        ("mle", 0, graph),
        ("bayesian", 0, graph),
        ("update", 0, {"model": base["model"], "base": base["version"]}),
        ("em", 0.2, graph | {"max_iterations": 5, "tolerance": 0, "restarts": 1}),
        ("sgd", 0.2, graph | {"epochs": 1}),
        ("structure", 0, {}),
        ("classifier", 0, {"target": "LVFAILURE"}),
    ]
    rows, met = [], True
    for method, missing, fields in jobs:
        runs = []
        for dataset in datasets[missing]:
            bench.peak_bytes, repeats = 0, 5 if method in ("mle", "bayesian", "update") else 1
            runs.append((bench.job(dataset, method, repeats, **fields).seconds, bench.peak_bytes))
        ratio = runs[1][0] / runs[0][0]
        met &= ratio <= MOST_RATIO
        verdict = f"{ratio:.1f}{'' if ratio <= MOST_RATIO else ', **missed**'}"
        rows.append([f"`{method}`", *(measured(*each) for each in runs), verdict])
    harness.print_table(["job", *(f"{each:,} rows" for each in ROWS), "ratio, at most 11"], rows)
    return met


def families(bench: Bench) -> bool:
    """Fits without sufficient statistics, on rows of too many kinds to be merged."""
    datasets = [bench.upload(_causes(bench, rows)) for rows in FAMILY_ROWS]
    mixed, rows, met = _LABELS[:4] + _NUMBERS, [], True
    for family, parents in ("logistic", mixed), ("neural", mixed), ("noisy_or", _LABELS):
        nodes = [*({"name": name} for name in parents), {"name": "y", "family": family}]
        graph = {"nodes": nodes, "edges": [[name, "y"] for name in parents]}
        runs = []
        for dataset in datasets:
            bench.peak_bytes = 0
            runs.append((bench.job(dataset, "mle", 1, graph=graph).seconds, bench.peak_bytes))
        met &= (ratio := runs[1][1] / runs[0][1]) <= MOST_MEMORY_RATIO
        rows.append([f"`{family}`", *(measured(*each) for each in runs), f"{ratio:.2f}"])
    sizes = (f"{each:,} rows" for each in FAMILY_ROWS)
    harness.print_table(["`mle` of a node", *sizes, "ratio of memory"], rows)
    return met


def _causes(bench: Bench, rows: int) -> Path:
    """A file of independent labels and numbers, and a label `y` that all of them act on."""
    rng, states = np.random.default_rng(0), pa.array(["no", "yes"])
    labels = {name: rng.random(rows) < 0.3 for name in _LABELS}
    numbers = {name: rng.normal(size=rows) for name in _NUMBERS}
    strength = 0.1 * sum(labels.values()) + 0.1 * abs(sum(numbers.values()))
    labels["y"] = rng.exponential(size=rows) < strength
    columns = {name: states.take(own.astype(np.int8)) for name, own in labels.items()}
    parquet.write_table(pa.table(columns | numbers), path := bench.folder / "causes.parquet")
    return path
