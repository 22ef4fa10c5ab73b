"""How each fit's time and memory grow with ten times the rows."""

from benchmarks import harness
from benchmarks.comparison import measured
from benchmarks.harness import Bench
from engine.formats.document import network_document

ROWS = 200_000, 2_000_000
MOST_RATIO = 11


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
