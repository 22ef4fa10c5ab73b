"""pyAgrum's side of each comparison."""

import csv
import json
import multiprocessing
import os
from functools import cache
from pathlib import Path

import pyagrum as gum
from timing import main, timed

CORES = len(os.sched_getaffinity(0))


def squares(network):
    return [sum((network.cpt(node).toarray() ** 2).sum() for node in network.nodes())]


def learner(network, rows):
    made = gum.BNLearner(rows, network, ["?"])
    made.setNumberOfThreads(CORES)
    made.useSmoothingPrior(1e-9)  # Without one, it refuses a configuration that no row shows.
    return made


def from_csv(bif, rows):
    network = gum.loadBN(bif)
    seconds, fitted = timed(lambda: learner(network, rows).learnParameters(network.dag()))
    return seconds, squares(fitted)


def fit(bif, rows):
    network = gum.loadBN(bif)
    loaded = learner(network, rows)
    seconds, fitted = timed(lambda: loaded.learnParameters(network.dag()))
    return seconds, squares(fitted)


def em(bif, rows, steps):
    network = gum.loadBN(bif)
    loaded = learner(network, rows)
    loaded.useEM(1e-12, 0.0)
    loaded.EMsetMaxIter(int(steps))
    seconds, fitted = timed(lambda: loaded.learnParameters(network))
    return seconds / int(steps), squares(fitted)


@cache
def engine(bif, kind, target=None):
    network = gum.loadBN(bif)
    made = kind(network)
    made.setNumberOfThreads(1 if target else CORES)
    if target:
        made.setTargets({target})
    return made, network


def first_state(bif, kind, target, row):
    made, _ = engine(bif, kind, target)
    made.setEvidence({name: cell for name, cell in row.items() if cell != "?" and name != target})
    return made.posterior(target)[0]


def classify(bif, rows, target):
    """Seconds for each row, by its fastest engine, with a process on each core."""
    rows = list(csv.DictReader(Path(rows).read_text().splitlines()))
    with multiprocessing.Pool(CORES) as pool:
        seconds, answer = min(
            timed(lambda k=kind: pool.starmap(first_state, [(bif, k, target, r) for r in rows]))
            for kind in (gum.LazyPropagation, gum.VariableElimination)
        )
    return seconds / len(rows), answer


def query(bif, questions):
    """Seconds for each question, by its fastest engine and number of threads."""
    questions = json.loads(Path(questions).read_text())

    def answers(made):
        for target, evidence in questions:
            made.setTargets({target})
            made.setEvidence(evidence)
            yield made.posterior(target)[0]

    found = []
    for kind in gum.LazyPropagation, gum.VariableElimination:
        for threads in {1, CORES}:
            made, _ = engine(bif, kind)
            made.setNumberOfThreads(threads)
            found.append(timed(lambda made=made: list(answers(made))))
    seconds, answer = min(found)
    return seconds / len(questions), answer


if __name__ == "__main__":
    main(from_csv, fit, em, classify, query)
