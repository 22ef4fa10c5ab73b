"""dagfit beside its peers, as Markdown tables. It exits with 1 if a target is missed."""

import argparse
import sys
import warnings
from pathlib import Path

from benchmarks import (
    air_quality,
    anomalies,
    causes,
    ceilings,
    chart,
    class_probabilities,
    classifiers,
    costs,
    dense_gaussians,
    doses,
    drift,
    first_start,
    fits,
    growth,
    harness,
    optimisations,
    queries,
    questions,
    real_tables,
    series,
    serving,
    structure,
)
from benchmarks.comparison import HEADER
from dagfit import DagfitWarning

COMPARED = {
    "complete": fits.complete,
    "em": fits.em,
    "gaussians": fits.gaussians,
    "classify": questions.classify,
    "query": queries.run,
    "start": serving.start,
}
TABLES = {
    "anomalies": anomalies.run,
    "costs": costs.run,
    "growth": growth.run,
    "ceilings": ceilings.run,
    "family-memory": growth.families,
    "classifiers": classifiers.run,
    "classifier-speed": classifiers.speed,
    "optimisations": optimisations.run,
}
IN_PROCESS = {
    "first-start": first_start.run,
    "tables": real_tables.quality,
    "rare-classes": real_tables.anomalies,
    "table-speed": real_tables.speed,
    "probabilities": class_probabilities.run,
    "ebm": class_probabilities.explainable_boosting,
    "baum-welch": series.baum_welch,
    "kalman": series.kalman_smoother,
    "filter": series.discrete_filter,
    "lagged-edges": series.lagged_edges,
    "air-quality": air_quality.run,
    "effects": causes.effects,
    "doses": doses.run,
    "dense": dense_gaussians.run,
    "drift": drift.accuracy,
    "drift-speed": drift.speed,
    "fci": causes.fci,
    "fci-oracle": causes.fci_with_an_oracle,
}
PARTS = [*COMPARED, *TABLES, *IN_PROCESS, "structure"]


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; default: all")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the ratios in")
    asked = parser.parse_args()
    if unknown := set(parts := asked.parts or PARTS) - set(PARTS):
        parser.error(f"there is no part {', '.join(unknown)}")
    sys.stdout.reconfigure(line_buffering=True)
    print(harness.hardware(), end="\n\n")

    comparisons, met = [], True
    if COMPARED.keys() & parts:
        harness.print_table(HEADER, [])
    # A service for each part, so that none inherits another's memory.
    for name in (name for name in COMPARED if name in parts):
        with harness.running() as bench:
            for comparison in COMPARED[name](bench):
                comparisons.append(comparison)
                print(f"| {' | '.join(comparison.cells())} |")
    for short in (comparison for comparison in comparisons if not comparison.met):
        print(f"\nBelow its least ratio of {short.target:g}: {short.work}")
    if asked.chart:
        chart.draw(comparisons, asked.chart)
    for name in (name for name in TABLES if name in parts):
        print()
        with harness.running() as bench:
            met &= TABLES[name](bench)
    warnings.simplefilter("ignore", DagfitWarning)
    for name in (name for name in IN_PROCESS if name in parts):
        print()
        met &= bool(IN_PROCESS[name]())
    if "structure" in parts:
        met &= not structure.main([])
    return int(not (met and all(comparison.met for comparison in comparisons)))


sys.exit(main())
