"""`auto` beside a random forest of 100 trees, on the same five folds of each table."""

import statistics

import numpy as np
import pandas as pd

from benchmarks import harness
from engine.data import Batch
from engine.labels import DEFAULT_MISSING
from engine.learn.validation.folds import Split
from engine.variables import Variable
from tests.app.service import ok
from tests.public_data import DATA

TABLES = "vote soybean kr.vs.kp breast.w diabetes credit.g credit.a car vehicle segment heart.c"
TABLES += " hypothyroid"
FOLDS = 5
REPEATS = 3
MOST_RATIO = 2


def frame(bench, dataset):
    """The columns that a job would model, as the service read them."""
    rows, paging = [], {"limit": 1000}
    while paging.get("cursor", True):
        page = ok(bench.api.get(f"/datasets/{dataset}/rows", params=paging))
        rows, paging["cursor"] = rows + page["items"], page["next"]
    cells, columns = pd.DataFrame(rows).replace(list(DEFAULT_MISSING), None), {}
    for column in ok(bench.api.get(f"/datasets/{dataset}"))["columns"]:
        if column["kind"] == "continuous":
            columns[column["name"]] = pd.to_numeric(cells[column["name"]])
        elif column["kind"] == "categorical":
            columns[column["name"]] = pd.Categorical(cells[column["name"]], column["states"])
    return pd.DataFrame(columns)


def folds(labels):
    """Each row's fold, as a job with seed 0 draws them."""
    variables = Variable("class", tuple(labels.cat.categories)), Variable("row")
    batch = Batch.of(variables, {"class": labels.cat.codes, "row": np.arange(len(labels))})
    found = np.empty(len(labels), int)
    for fold, (_, [held_out]) in enumerate(Split(FOLDS, 0, "class").of([batch], 0)):
        found[held_out.column("row").astype(int)] = fold
    return found


def forest(bench, table, target):
    """Its accuracy and its seconds over five folds."""
    table.assign(fold=folds(table[target])).to_parquet(path := bench.folder / "table.parquet")
    return tuple(map(float, harness.python(harness.PEERS / "forest.py", path, target).split()))


def side_by_side(bench, file, target=None):
    """The dataset, our validated job, and the forest's accuracy and seconds."""
    dataset = bench.upload(DATA / "tables" / file)
    table = frame(bench, dataset)
    target = target or table.columns[-1]
    ours = bench.job(dataset, "classifier", 1, target=target, validate={"folds": FOLDS})
    return dataset, ours, *forest(bench, table, target)


def speed(bench):
    """One default fit, from the request to its answer, beside the forest's five folds."""
    seconds = {}
    for name in TABLES.split():
        table = frame(bench, dataset := bench.upload(DATA / "tables" / f"{name}.arff"))
        target = table.columns[-1]
        ours = bench.job(dataset, "classifier", REPEATS, target=target).wall
        theirs = statistics.median(forest(bench, table, target)[1] for _ in range(REPEATS))
        seconds[name] = ours, theirs
    seconds["sum"] = ours, theirs = np.sum(list(seconds.values()), 0)
    rows = [[name, f"{a:.2f} s", f"{b:.2f} s", f"{a / b:.2f}"] for name, (a, b) in seconds.items()]
    harness.print_table(["table", "dagfit's fit", "the forest's five folds", "ratio"], rows)
    return ours <= MOST_RATIO * theirs


def run(bench):
    rows, means = [], []
    for name in TABLES.split():
        _, ours, accuracy, _ = side_by_side(bench, f"{name}.arff")
        means.append((ours.version["metrics"]["validation"]["accuracy"], accuracy))
        chosen = ours.version["fit"]["classifier"]["algorithm"]
        rows.append([name, chosen, *(f"{each:.3f}" for each in means[-1])])
    rows.append(["mean", "", *(f"{statistics.mean(own):.4f}" for own in zip(*means, strict=True))])
    dataset, ours, accuracy, seconds = side_by_side(bench, "titanic_train.csv", "Survived")
    own, fit = ours.version["metrics"]["validation"]["accuracy"], ours.version["fit"]
    rows.append(["titanic", fit["classifier"]["algorithm"], f"{own:.3f}", f"{accuracy:.3f}"])
    harness.print_table(["table", "`auto` chose", "dagfit", "forest"], rows)
    alone = bench.job(dataset, "classifier", 3, target="Survived").wall
    print(f"\nTitanic: a fit takes {alone:.2f} s, and {ours.wall:.2f} s with five-fold validation.")
    print(f"The forest's five folds take {seconds:.2f} s.")
    ours_mean, forest_mean = np.mean(means, 0)
    return ours_mean >= forest_mean and own >= 0.79 and alone < 3 * seconds
