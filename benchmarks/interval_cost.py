"""What the posterior for intervals adds to a fit by EM, and what it buys, on a public network.

`python -m benchmarks.interval_cost` prints the second table of docs/intervals.md.
"""

import time
import warnings

import numpy as np

import dagfit
from benchmarks.coverage import KEY, blanked
from engine.formats import stored
from tests.public_data import DATA

_MISSING = 0.2


def main() -> None:
    print("| network | rows | `intervals` | CPU seconds | stored | mean width | coverage |")
    print("|---|---|---|---|---|---|---|")
    truth = dagfit.load(DATA / "benchmark" / "alarm.bif.gz")
    true_values = truth.parameters().set_index(KEY)["value"]
    nodes = [{"name": n["name"], "states": n["states"]} for n in truth.network["nodes"]]
    graph = {"nodes": nodes, "edges": truth.network["edges"]}
    for rows in 2000, 10_000:
        frame = truth.sample(rows)
        gaps = blanked(frame, np.random.default_rng(0), **dict.fromkeys(frame, _MISSING))
        dataset = dagfit.read(gaps)
        dagfit.fit(dataset, "em", graph=graph, max_iterations=1, progress=False)
        for wanted in False, "auto", True:
            started = time.process_time()
            model = dagfit.fit(dataset, "em", graph=graph, intervals=wanted, progress=False)
            seconds, size = (
                time.process_time() - started,
                len(stored.dumps(model.engine_model.network)),
            )
            table = model.parameters().set_index(KEY).assign(truth=true_values)
            width, covered = (
                table.eval(each).mean() for each in ("high - low", "low <= truth <= high")
            )
            figures = f"{width:.3f} | {covered:.1%}" if wanted else " | "
            cost = f"`{str(wanted).lower()}` | {seconds:.2f} | {size / 1000:,.0f} kB"
            print(f"| alarm | {rows:,} | {cost} | {figures} |")


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore", category=dagfit.DagfitWarning):
        main()
