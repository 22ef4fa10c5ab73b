"""Structure search over HTTP, beside R's bnlearn on the same files with their columns shuffled.

python -m benchmarks.structure [optima] [samples] [climbs] [pc] [large]

Our time is the job's own, from reading the stored dataset to the fitted version. bnlearn's is
that of the search call alone. Exits with 1 if a target is missed.
"""

import math
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks import harness
from benchmarks.harness import Bench
from engine.data import Batch
from engine.graph.dag import Parents
from engine.structure.equivalence import hamming_distance
from engine.structure.scores import score_graph
from engine.variables import Variable
from tests.public_data import DATA

OPTIMA = {"alarm": -218632.316, "insurance": -264708.860, "hailfinder": -990162.805}
"""BIC with at most three parents on bnlearn's own tables, proven by J. Cussens with GOBNILP."""
SAMPLES = {
    "alarm": 100_000,
    "hepar2": 100_000,
    "win95pts": 100_000,
    "insurance": 20_000,
    "hailfinder": 20_000,
    "andes": 20_000,
}
CLIMBED = ("alarm", "hepar2", "win95pts", "andes")
LARGE = {"pigs": 10_000, "link": 10_000}
ROUNDING = 1e-3


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    dataset: str
    batch: Batch
    """With only the states that occur, as both sides see it."""
    truth: Parents

    @property
    def true_bic(self) -> float:
        return score_graph(self.batch, self.truth).total


@dataclass(frozen=True)
class Run:
    seconds: float
    bic: float
    parents: Parents


@dataclass(frozen=True)
class Section:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    met: bool


def read(path: Path) -> Batch:
    names = csv.open_csv(path).schema.names
    labels = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    table = csv.read_csv(path, convert_options=labels)
    coded = {name: table[name].combine_chunks().dictionary_encode() for name in names}
    variables = [Variable(name, tuple(coded[name].dictionary.to_pylist())) for name in names]
    return Batch.of(variables, {name: np.asarray(coded[name].indices) for name in names})


def uploaded(bench: Bench, name: str, batch: Batch, truth: Parents) -> Table:
    path = harness.write_csv(batch, bench.folder / f"{name}.csv", shuffle=0)
    return Table(path, bench.upload(path), read(path), truth)


@cache
def sample(bench: Bench, name: str) -> Table:
    network = harness.network(name)
    return uploaded(bench, name, harness.sampled(network, (SAMPLES | LARGE)[name]), network.parents)


def graph_of(table: Table, edges: Iterable[Sequence[str]]) -> Parents:
    parents: dict[str, list[str]] = {name: [] for name in table.batch.layout.by_name}
    for parent, child in edges:
        parents[child].append(parent)
    return parents


def ours(bench: Bench, table: Table, repeats: int = 5, **fields: str) -> Run:
    timed = bench.job(table.dataset, "structure", repeats, **fields)
    parents = graph_of(table, timed.version.edges)
    return Run(timed.seconds, score_graph(table.batch, parents).total, parents)


def bnlearn(table: Table, algorithm: str) -> Run:
    printed = harness.r(Path(__file__).with_suffix(".R"), table.path, algorithm)
    (seconds, bic), *edges = (line.split("\t") for line in printed.splitlines())
    run = Run(float(seconds), float(bic), graph_of(table, edges))
    if not math.isnan(run.bic):
        same = abs(score_graph(table.batch, run.parents).total - run.bic) < ROUNDING
        assert same, f"the two sides score bnlearn's graph of {table.path.name} differently"
    return run


def times(our: float, their: float) -> list[str]:
    return [f"{our:.3f}", f"{their:.2f}", f"{their / our:.1f}"]


def optima(bench: Bench) -> Section:
    rows, met = [], True
    for name, optimum in OPTIMA.items():
        batch = read(DATA / "tables" / f"bnlearn-{name}.csv.gz")
        table = uploaded(bench, f"bnlearn-{name}", batch, {})
        our, tabu = ours(bench, table), bnlearn(table, "tabu")
        met &= our.bic >= optimum - ROUNDING and our.seconds <= 2 * tabu.seconds
        scores = [f"{bic:.3f}" for bic in (optimum, our.bic, tabu.bic)]
        rows.append([name, *scores, *times(our.seconds, tabu.seconds)])
    header = ["table", "optimum", "BIC", "tabu's", "seconds", "tabu's", "times as fast"]
    return Section("The proven optimum, in at most twice tabu's time", header, rows, met)


def samples(bench: Bench) -> Section:
    rows, met = [], True
    seconds, distances = np.zeros(2), np.zeros(2, int)
    for name, size in SAMPLES.items():
        table = sample(bench, name)
        our, tabu = runs = ours(bench, table, 3), bnlearn(table, "tabu")
        gains = [run.bic - table.true_bic for run in runs]
        wrong = [hamming_distance(run.parents, table.truth) for run in runs]
        met &= gains[0] >= -ROUNDING and our.bic > tabu.bic
        seconds += our.seconds, tabu.seconds
        distances += wrong
        scores = [f"{gain:+.1f}" for gain in gains]
        rows.append([name, f"{size:,}", *scores, *wrong, *times(our.seconds, tabu.seconds)])
    rows.append(["all", "", "", "", *distances, *times(*seconds)])
    met &= 2 * seconds[0] <= seconds[1] and 2 * distances[0] <= distances[1]
    header = ["network", "rows", "BIC − true graph's", "tabu's", "Hamming distance", "tabu's"]
    header += ["seconds", "tabu's", "times as fast"]
    title = "BIC at least the true graph's and above tabu's, in half its time and distance"
    return Section(title, header, rows, met)


def climbs(bench: Bench) -> Section:
    rows, met = [], True
    for name in CLIMBED:
        table = sample(bench, name)
        our, hc = ours(bench, table, algorithm="hill_climb"), bnlearn(table, "hc")
        met &= 20 * our.seconds <= hc.seconds
        gains = [f"{run.bic - table.true_bic:+.1f}" for run in (our, hc)]
        rows.append([name, *gains, *times(our.seconds, hc.seconds)])
    header = ["network", "BIC − true graph's", "hc's", "seconds", "hc's", "times as fast"]
    return Section("hill_climb, 20 times as fast as hc", header, rows, met)


def pc(bench: Bench) -> Section:
    def pairs(parents: Parents) -> set[frozenset[str]]:
        return {frozenset((parent, child)) for child, its in parents.items() for parent in its}

    table = sample(bench, "alarm")
    our, their = ours(bench, table, algorithm="pc"), bnlearn(table, "pc.stable")
    wrong = [len(pairs(run.parents) ^ pairs(table.truth)) for run in (our, their)]
    rows = [["alarm", *wrong, *times(our.seconds, their.seconds)]]
    header = ["network", "wrong pairs", "pc.stable's", "seconds", "pc.stable's", "times as fast"]
    met = 20 * our.seconds <= their.seconds
    return Section("pc, 20 times as fast as pc.stable", header, rows, met)


def large(bench: Bench) -> Section:
    rows, met = [], True
    for name in LARGE:
        table = sample(bench, name)
        bench.peak_bytes = 0
        our = ours(bench, table, 1)
        met &= bench.peak_bytes < 2e9
        figures = (table.true_bic, our.bic, our.seconds, bench.peak_bytes / 1e9)
        formatted = map(format, figures, (".1f", ".1f", ".1f", ".2f"))
        rows.append(
            [name, len(table.truth), *formatted, hamming_distance(our.parents, table.truth)]
        )
    header = ["network", "variables", "true graph's BIC", "BIC", "seconds", "service's peak GB"]
    return Section("Large networks, under 2 GB", [*header, "Hamming distance"], rows, met)


SECTIONS: dict[str, Callable[[Bench], Section]] = {
    section.__name__: section for section in (optima, samples, climbs, pc, large)
}


def main(names: Sequence[str]) -> int:
    if unknown := set(names) - set(SECTIONS):
        raise SystemExit(f"No section {', '.join(unknown)}. Choose among {', '.join(SECTIONS)}.")
    print(harness.hardware())
    missed = False
    with harness.running() as bench:
        for name in names or SECTIONS:
            section = SECTIONS[name](bench)
            missed |= not section.met
            print(f"\n{section.title}: {'met' if section.met else 'MISSED'}\n")
            harness.print_table(section.header, section.rows)
            sys.stdout.flush()
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
