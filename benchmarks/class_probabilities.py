"""The default classifier's probabilities beside boosting's, on the same five folds."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

import dagfit
from benchmarks import harness
from benchmarks.classifiers import TABLES, folds
from benchmarks.real_tables import shown
from tests.public_data import DATA

_LEAST = 1e-15
_ADULT = "age workclass fnlwgt education years marital occupation relationship race sex gain loss"
_ADULT += " hours country income"


def table_of(name):
    table = dagfit.read(DATA / "tables" / f"{name}.arff").to_pandas()
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    labels = table.pop(table.columns[-1]).cat.remove_unused_categories()
    return table.loc[:, table.nunique() > 1], labels.cat.codes.to_numpy(), folds(labels)


def scores(p, classes):
    """Log loss and accuracy."""
    own = p[np.arange(len(p)), classes]
    return [-np.log(np.maximum(own, _LEAST)).mean(), (p.argmax(1) == classes).mean()]


def cross_validated(make, table, classes, fold):
    """On whole rows, and with half of the held-out cells missing."""
    gappy = table.mask(np.random.default_rng(0).random(table.shape) < 0.5)
    found = np.zeros((2, len(table), classes.max() + 1))
    for held in (fold == own for own in np.unique(fold)):
        model = make().fit(table[~held], classes[~held])
        for p, rows in zip(found, (table, gappy), strict=True):
            p[np.ix_(held, model.classes_)] = model.predict_proba(rows[held])
    return [*scores(found[0], classes), *scores(found[1], classes)]


def run():
    makers = dagfit.Classifier, lambda: HistGradientBoostingClassifier(random_state=0)
    figures = {}
    for name in TABLES.split():
        own = table_of(name)
        figures[name] = [x for make in makers for x in cross_validated(make, *own)]
    header = ["log loss", "accuracy", "log loss, half missing", "accuracy, half missing"]
    ours, theirs = shown([*header, *(f"boosting's {own}" for own in header)], figures).reshape(
        2, 2, 2
    )
    ahead = (ours[:, 0] <= theirs[:, 0]).all() and ours[1, 1] > theirs[1, 1]
    return one_column() and ahead and ours[0, 1] >= 0.906


def explainable_boosting():
    """A part of its own, since the peer takes a long time. It has no target to miss."""
    figures = {}
    with TemporaryDirectory() as folder:
        rows, answer = Path(folder, "table.parquet"), Path(folder, "p.npy")
        for name in TABLES.split():
            table, classes, fold = table_of(name)
            table.assign(**{"class": classes, "fold": fold}).to_parquet(rows)
            harness.isolated(harness.PEERS / "with_ebm.py", rows, answer)
            figures[name] = scores(np.load(answer), classes)
    shown(["the EBM's log loss", "its accuracy"], figures)
    return True


def one_column():
    """P(>50K) given one cell, beside the rate among the 100 or more rows that show it."""
    path, names = DATA / "tables" / "adult.data.gz", _ADULT.split()
    table = pd.read_csv(path, names=names, skipinitialspace=True, na_values="?")
    model, rich, rows = (
        dagfit.fit(table, "classifier", target="income"),
        table["income"] == ">50K",
        [],
    )
    for name in names[:-1]:
        groups = rich.groupby(table[name]).agg(["mean", "size"]).query("size >= 100")
        if len(groups):
            errors = abs(model.predict_proba(groups.index.to_frame())[">50K"] - groups["mean"])
            rows.append(
                [name, len(errors), (errors > 0.05).sum(), f"{errors.max():.3f}", errors.idxmax()]
            )
    harness.print_table(["column", "values", "off by over 0.05", "at most", "at"], rows)
    return not any(row[2] for row in rows)
