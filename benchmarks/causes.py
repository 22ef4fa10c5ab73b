"""Effects beside DoubleML on gradient boosting, and `fci` beside causal-learn's."""

import json
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import expit

import dagfit
from benchmarks import harness
from engine.data import Batch
from engine.graph.dag import topological_order
from engine.steps import finish
from engine.structure.options import SearchOptions
from engine.structure.search import search
from engine.variables import Variable
from tests.causal.test_doubting import by_an_oracle, by_enumeration
from tests.causal.worlds import random_diagram

STUDIES, ROWS, COVARIATES = 200, 2000, 5
SHAPES = [
    np.sin,
    np.abs,
    np.tanh,
    np.square,
    lambda z: z > 0.5,
    lambda z: np.cos(2 * z),
    np.positive,
]


def study(seed):
    """Each covariate has a shape of its own, and two have a product, in both treatment and outcome.
    The effect varies with a covariate, and is 1 on average."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(COVARIATES, ROWS))
    terms = np.array([*(SHAPES[rng.integers(len(SHAPES))](own) for own in z), z[0] * z[1]], float)
    terms = (terms - terms.mean(1)[:, None]) / terms.std(1)[:, None]
    x = rng.random(ROWS) < expit(2 * np.tanh(rng.uniform(0.1, 0.6, len(terms)) @ terms / 2))
    y = x * (1 + z[2] / 2) + rng.uniform(0.3, 1.2, len(terms)) @ terms + rng.normal(size=ROWS)
    return pd.DataFrame({f"z{at}": own for at, own in enumerate(z)} | {"x": x * 1, "y": y})


def effects():
    """Processor time. Ours has the fit of the graph in it."""
    tables, ours = [study(seed) for seed in range(STUDIES)], []
    edges = [("x", "y"), *((f"z{at}", child) for at in range(COVARIATES) for child in "xy")]
    for table in [tables[0], *tables]:
        began = time.process_time()
        found = dagfit.fit(table, "mle", graph=edges).effect("x", "y", table)
        ours.append([found["effect"], *found["interval"], time.process_time() - began])
    with TemporaryDirectory() as folder:
        np.save(path := Path(folder, "studies.npy"), tables)
        runs = [("dagfit", ours[1:])]
        for trees in ("default", "shallow"):
            theirs = harness.isolated(harness.PEERS / "with_doubleml.py", path, trees)
            runs.append((f"DoubleML, {trees} trees", json.loads(theirs)))
    rows, figures = [], []
    for name, own in runs:
        found, low, high, seconds = np.transpose(own)
        figures.append(
            [
                ((low <= 1) & (high >= 1)).mean(),
                np.sqrt(((found - 1) ** 2).mean()),
                found.mean() - 1,
                seconds.mean(),
            ]
        )
        rows.append(
            [
                name,
                len(own),
                *map(str.format, ["{:.1%}", "{:.3f}", "{:+.3f}", "{:.2f} s"], figures[-1]),
            ]
        )
    harness.print_table(["", "studies", "covered", "RMSE", "bias", "a study"], rows)
    (covered, error, _, seconds), (_, their_error, _, their_seconds) = figures[0], figures[1]
    return 0.92 <= covered <= 0.98 and error <= their_error and 5 * seconds <= their_seconds


def with_hidden_causes(seed, degree, measured=50, hidden=5, rows=2000):
    """A linear Gaussian table, and its graph."""
    rng, graph = (
        np.random.default_rng(seed),
        random_diagram(seed, measured, hidden, degree / measured),
    )
    columns = {}
    for name in topological_order(graph.parents):
        slopes = rng.uniform(0.3, 0.9, len(graph.parents[name])) * rng.choice(
            [-1, 1], len(graph.parents[name])
        )
        own = rng.normal(size=rows) + sum(
            b * columns[p] for b, p in zip(slopes, graph.parents[name], strict=True)
        )
        columns[name] = own / own.std()
    return pd.DataFrame({name: columns[name] for name in graph.order}), graph


def marks(pag):
    return {(a, b): at_b for a, b, _, at_b in pag} | {(b, a): at_a for a, b, at_a, _ in pag}


def differences(pag, other):
    """The ends of edges that have another mark, or that only one of the two has."""
    return len({end for end, _ in marks(pag).items() ^ marks(other).items()})


def their_pags(cases):
    with TemporaryDirectory() as folder:
        (path := Path(folder, "cases.json")).write_text(json.dumps(cases))
        return json.loads(harness.isolated(harness.PEERS / "with_causal_learn.py", path))


def searched(table):
    """As much as the peer does: from a table of numbers to the partial ancestral graph."""
    batch = Batch.of(map(Variable, table), {name: table[name].to_numpy() for name in table})
    return finish(search(batch, SearchOptions("fci", alpha=0.01))).pag


def fci():
    rows, met = [], True
    dagfit.fit(with_hidden_causes(0, 2, 8)[0], algorithm="fci")
    for degree in (2, 3, 4):
        cases, ours = [with_hidden_causes(seed, degree) for seed in range(3)], []
        theirs = their_pags([{"table": table.to_dict("list")} for table, _ in cases])
        for (table, graph), other in zip(cases, theirs, strict=True):
            whole = partial(dagfit.fit, table, algorithm="fci", alpha=0.01)
            seconds = [harness.median_seconds(own) for own in (partial(searched, table), whole)]
            true = by_an_oracle(graph)
            wrong = [differences(pag, true) for pag in (searched(table), other["pag"])]
            ours.append([*seconds, other["seconds"], *wrong])
        *seconds, wrong, their_wrong = np.mean(ours, 0)
        ratios = [seconds[2] / own for own in seconds[:2]]
        rows.append(
            [
                degree,
                *(f"{own:.3f} s" for own in seconds),
                *(f"{own:.0f}" for own in (*ratios, wrong, their_wrong)),
            ]
        )
        met &= ratios[0] >= 20
    header = ["mean degree", "search", "whole fit", "causal-learn", "ratio", "of the whole fit"]
    harness.print_table([*header, "wrong marks", "theirs"], rows)
    return met


def fci_with_an_oracle():
    """Where the two differ, listing every equivalent graph tells which is right."""
    graphs = [random_diagram(seed, 5 + seed % 4, 1 + seed % 3, 0.3) for seed in range(200)]
    theirs = their_pags([{"parents": own.parents, "measured": own.order} for own in graphs])
    agreed = ours_right = 0
    for graph, other in zip(graphs, theirs, strict=True):
        if not differences(pag := by_an_oracle(graph), other["pag"]):
            agreed += 1
            continue
        shared = marks(pag).items() & marks(other["pag"]).items()
        ours_right += pag == by_enumeration(graph, {own for own in shared if own[1] != "circle"})
    harness.print_table(
        ["graphs", "the same", "else ours is right"], [[len(graphs), agreed, ours_right]]
    )
    return agreed + ours_right == len(graphs)
