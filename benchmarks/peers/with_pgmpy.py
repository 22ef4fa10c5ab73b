"""pgmpy's side of each comparison. Its EM takes latent variables, and no missing cells."""

import json
import multiprocessing
import os
from functools import cache
from pathlib import Path

import pandas as pd
from pgmpy.inference import VariableElimination
from pgmpy.models import DiscreteBayesianNetwork
from pgmpy.readwrite import BIFReader
from pyarrow import csv, dictionary, int32, string
from timing import main, timed

CORES = len(os.sched_getaffinity(0))


@cache
def model(bif):
    return BIFReader(bif).get_model()


def read(bif, rows):
    labels = dict.fromkeys(model(bif).nodes, dictionary(int32(), string()))
    return csv.read_csv(rows, convert_options=csv.ConvertOptions(column_types=labels)).to_pandas()


def fitted(bif, table):
    network = DiscreteBayesianNetwork(model(bif).edges)
    network.fit(table)
    return [sum((cpd.values**2).sum() for cpd in network.cpds)]


def from_csv(bif, rows):
    model(bif)
    return timed(lambda: fitted(bif, read(bif, rows)))


def fit(bif, rows):
    table = read(bif, rows)
    return timed(lambda: fitted(bif, table))


@cache
def engine(bif):
    return VariableElimination(model(bif))


def first_state(bif, target, row):
    evidence = {name: cell for name, cell in row.items() if cell != "?" and name != target}
    return engine(bif).query([target], evidence, show_progress=False).values[0]


def classify(bif, rows, target):
    rows = pd.read_csv(rows, dtype=str, keep_default_na=False).to_dict("records")
    engine(bif)
    with multiprocessing.get_context("fork").Pool(CORES) as pool:
        seconds, answer = timed(lambda: pool.starmap(first_state, [(bif, target, r) for r in rows]))
    return seconds / len(rows), answer


def query(bif, questions):
    questions = json.loads(Path(questions).read_text())
    engine(bif)
    seconds, answer = timed(lambda: [first_state(bif, *question) for question in questions])
    return seconds / len(questions), answer


if __name__ == "__main__":
    main(from_csv, fit, classify, query)
