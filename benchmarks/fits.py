"""Fitting parameters. The sides must agree on the sum of the squares of every parameter."""

import statistics
import time
from collections.abc import Iterator

import numpy as np

from benchmarks import harness
from benchmarks.comparison import Comparison, bif, duration
from benchmarks.harness import Bench
from engine.cpd.gaussian import Gaussian
from engine.cpd.table import Table
from engine.data import Layout
from engine.formats.document import Graph, GraphDocument, network_document
from engine.inference.answers import infer
from engine.inference.exact.planning import Planner
from engine.network import Network
from engine.variables import Variable

MILLION = 1_000_000
EM_STEPS = 50
PEER_EM_STEPS = 3
PEER_PRIOR = {"kind": "uniform", "alpha": 1e-9}


def squares(version) -> list[float]:
    rows = (row for node in version.nodes.values() for row in node["cpd"]["rows"])
    return [sum(np.square(parameters(row)).sum() for row in rows)]


def parameters(row) -> list[float]:
    return [*row["p"].values()] if "p" in row else [row["intercept"], *row["coefficients"].values()]


def likelihood_pass(network: Network, batch) -> tuple[float, float]:
    """Its seconds in the engine, and its result."""
    planner = Planner(network, 2**29)
    total = infer(network, planner, batch).log_evidence.sum()
    return harness.median_seconds(lambda: infer(network, planner, batch), 9), total


def complete(bench: Bench) -> Iterator[Comparison]:
    alarm = harness.network("alarm")
    batch, graph = harness.sampled(alarm, MILLION), network_document(alarm, cpds=False)
    files = bif(bench.folder, "alarm"), harness.write_csv(batch, bench.folder / "million.csv")

    def to_a_model() -> float:
        began = time.perf_counter()
        dataset = bench.upload(files[1])
        return time.perf_counter() - began + bench.job(dataset, "mle", 1, graph=graph).wall

    bench.peak_bytes = 0
    seconds = statistics.median(to_a_model() for _ in range(7))
    whole = Comparison(
        "CSV of 1,000,000 alarm rows to a stored model", seconds, 2, bench.peak_bytes
    )
    dataset, bench.peak_bytes = bench.upload(files[1]), 0
    job = bench.job(dataset, "mle", 9, graph=graph)
    alone = Comparison("MLE on those rows (job)", job.seconds, 4, bench.peak_bytes)
    for comparison, task in (whole, "from_csv"), (alone, "fit"):
        for peer in "bnlearn", "pyAgrum", "pgmpy":
            comparison.beside(peer, [task, *files], squares(job.version))
        yield comparison

    fitted = Graph(GraphDocument(**job.version["network"])).network(MILLION, [])
    seconds, total = likelihood_pass(fitted, batch)
    scoring = Comparison("Their log-likelihood (engine)", seconds, 4)
    yield scoring.beside("bnlearn", ["likelihood", *files], [total])


def em(bench: Bench) -> Iterator[Comparison]:
    for name, rows, missing in (
        ("alarm", 2000, 0.05),
        ("alarm", 10_000, 0.2),
        ("hepar2", 10_000, 0.2),
    ):
        network = harness.network(name)
        batch = harness.sampled(network, rows, missing)
        path = harness.write_csv(batch, bench.folder / "gaps.csv")
        # Both sides start from the network's own tables.
        fields = {"dataset": bench.upload(path), "graph": network_document(network)}
        fields |= {"method": "em", "tolerance": 0}
        bench.peak_bytes = 0
        job = bench.job(**fields, max_iterations=EM_STEPS)
        step = job.seconds / (len(job.version["fit"]["trace"]) - 1)
        work = f"EM step, {name}, {rows:,} rows, {missing:.0%} missing (job)"
        found = Comparison(work, step, 300 if rows == 2000 else 0, bench.peak_bytes)
        short = bench.job(
            **fields, repeats=1, max_iterations=PEER_EM_STEPS, prior=PEER_PRIOR
        ).version
        arguments = ["em", bif(bench.folder, name), path, PEER_EM_STEPS]
        yield found.beside("pyAgrum", arguments, squares(short), cap=60)
        if not found.target:
            seconds, _ = likelihood_pass(network, batch)
            work = f"That step, beside three of our likelihood passes ({name})"
            note = f"one pass {duration(seconds)}"
            yield Comparison(work, step, 1, 0, {"dagfit": 3 * seconds}, [note])


def mixture_of(centres, columns: int) -> Network:
    size, hidden = len(centres), Variable("Class", tuple(f"c{at}" for at in range(len(centres))))
    given_class = np.array(centres, float), np.empty((size, 0)), np.ones(size)
    children = (Gaussian(Variable(f"x{at}"), (hidden,), *given_class) for at in range(columns))
    return Network.of([Table(hidden, (), np.full((1, size), 1 / size)), *children])


def regressions(nodes: int) -> Network:
    rng, variables, cpds = np.random.default_rng(0), [], []
    for at in range(nodes):
        parents = tuple(variables[each] for each in rng.permutation(at)[:3])
        variables.append(Variable(f"x{at}"))
        slopes = rng.uniform(-0.6, 0.6, (1, len(parents)))
        cpds.append(Gaussian(variables[-1], parents, rng.normal(size=1), slopes, np.ones(1)))
    return Network.of(cpds)


def gaussians(bench: Bench) -> Iterator[Comparison]:
    batch, steps, start = harness.sampled(mixture_of([-2, 0, 3], 4), MILLION), 20, [-1, 0.5, 2]
    path = harness.write_csv(batch.select(Layout(batch.layout.continuous)), bench.folder / "x.csv")
    graph = network_document(mixture_of(start, 4))
    graph["nodes"][0]["latent"] = True
    dataset, bench.peak_bytes = bench.upload(path), 0
    job = bench.job(dataset, "em", 3, graph=graph, tolerance=0, max_iterations=steps)
    work = "EM step, mixture of 3 Gaussians in 4 columns, 1,000,000 rows (job)"
    mean = job.version["metrics"]["log_likelihood"] / MILLION
    found = Comparison(work, job.seconds / steps, 1, bench.peak_bytes)
    yield found.beside("sklearn", ["mixture", path, steps, *start], [mean])

    network = regressions(20)
    path = harness.write_csv(harness.sampled(network, MILLION), path)
    dataset, bench.peak_bytes = bench.upload(path), 0
    job = bench.job(dataset, "mle", graph=network_document(network, cpds=False))
    families = (f"[{n}|{':'.join(own)}]" if own else f"[{n}]" for n, own in network.parents.items())
    work = "MLE, Gaussian network of 20 nodes, 1,000,000 rows (job)"
    found = Comparison(work, job.seconds, 1, bench.peak_bytes)
    yield found.beside("bnlearn", ["gaussian", "".join(families), path], squares(job.version))
