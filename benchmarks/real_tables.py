"""`joint` and `regressor` beside the specialist for each task, on the same splits."""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingRegressor, IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict

import dagfit
from benchmarks import harness
from benchmarks.peers import trees
from engine.warmup import warm_fits
from tests.public_data import DATA

TABLES = {
    "ggplot2/diamonds": ("price", []),
    "ISLR/Wage": ("wage", ["logwage", "region"]),
    "AER/NMES1988": ("visits", []),
    "modeldata/concrete": ("compressive_strength", []),
    "modeldata/credit_data": ("Amount", []),
    "ISLR/College": ("Apps", []),
}
"""The target, and the columns that are left out."""
RARE_CLASSES = {
    "breast.w": ["malignant"],
    "diabetes": ["tested_positive"],
    "hypothyroid": ["compensated_hypothyroid", "primary_hypothyroid", "secondary_hypothyroid"],
    "mushroom": ["p"],
    "vehicle": ["van"],
}
SEEDS = 3


def splits():
    """At most 5,000 complete rows, of which the last quarter is held out."""
    with TemporaryDirectory() as folder:
        harness.isolated(harness.PEERS / "r_tables.py", folder, *TABLES)
        for source, (target, unused) in TABLES.items():
            table = pd.read_parquet(Path(folder, f"{(name := source.split('/')[1])}.parquet"))
            table = table.drop(columns=unused).dropna().sample(frac=1, random_state=0)[:5000]
            table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), str))
            table, cut = table.reset_index(drop=True), len(table) * 3 // 4
            yield name, target, table[:cut], table[cut:]


def imputation_error(codes, training, truth, gaps, filled):
    """Over that of the mean or the mode, by column. A nearly constant label is left out."""
    shares, typical = [], codes.typical(training)
    for name in truth:
        true = truth[name][gaps[name]]
        errors = [filled[name][gaps[name]] - true, typical[name] - true]
        if name not in codes.states:
            shares.append(np.sqrt(np.divide(*np.mean(np.square(errors), 1))))
        elif (errors[1] != 0).mean() > 0.05:
            shares.append(np.divide(*np.count_nonzero(errors, 1)))
    return np.mean(shares)


def impossible_share(training, drawn):
    """Of rows with a negative number, or a fraction, in a column that has none."""
    real = training.select_dtypes("number")
    wrong = (drawn[list(real)] < 0) & (real >= 0).all()
    return (wrong | ((drawn[list(real)] % 1 != 0) & (real % 1 == 0).all())).any(axis=1).mean()


def copied_share(training, rows):
    return pd.MultiIndex.from_frame(rows).isin(pd.MultiIndex.from_frame(training)).mean()


def of_joint(training, test):
    model, codes = dagfit.fit(training, "joint"), trees.Codes(training)
    seen, truth = codes.of(training), codes.of(test)
    gaps = pd.DataFrame(np.random.default_rng(0).random(test.shape) < 0.2, test.index, test.columns)
    fills = (
        codes.of(model.impute(test.mask(gaps))),
        trees.miss_forest(codes, seen, truth.mask(gaps)),
    )
    ours = [codes.of(model.sample(len(test), seed=seed)) for seed in range(SEEDS)]
    theirs = [trees.sequential_trees(codes, seen, len(test), seed) for seed in range(SEEDS)]
    return [
        *(imputation_error(codes, seen, truth, gaps, filled) for filled in fills),
        *(np.mean([trees.detection(truth, made) for made in own]) for own in (ours, theirs)),
        impossible_share(training, pd.concat(ours)),
        *(copied_share(seen, rows) for rows in (pd.concat(ours), pd.concat(theirs), truth)),
    ]


def of_regressor(training, test, target):
    found = dagfit.fit(training, "regressor", target=target).predict_interval(test)
    codes, truth = trees.Codes(training), test[target]
    theirs = trees.boosted(codes.of(training), codes.of(test), target)
    ratio = np.sqrt(np.mean((found["mean"] - truth) ** 2) / np.mean((theirs - truth) ** 2))
    return [ratio, truth.between(found["low"], found["high"]).mean()]


def shown(header, figures):
    """With a row of means, which is returned too."""
    means = np.mean(list(figures.values()), 0)
    rows = [[name, *(f"{x:.3f}" for x in own)] for name, own in (figures | {"mean": means}).items()]
    harness.print_table(["table", *header], rows)
    print()
    return means


def quality():
    tables = list(splits())
    header = ["imputation", "MissForest", "detection", "sequential trees", "impossible"]
    header += ["copies", "the trees' copies", "held-out rows' copies"]
    own = shown(header, {name: of_joint(training, test) for name, _, training, test in tables})
    errors = {name: of_regressor(*parts, target) for name, target, *parts in tables}
    _, covered = shown(["RMSE over boosting's", "coverage of 90%"], errors)
    print(f"The geometric mean is {(ratio := gmean([x for x, _ in errors.values()])):.3f}.\n")
    joint = own[0] <= 0.95 * own[1] and own[2] <= own[3] and not own[4] and own[5] <= own[7] + 0.01
    return joint and ratio <= 0.97 and 0.87 <= covered <= 0.93


def of_anomalies(name, rare):
    """The rare class is cut down to 5% of the rows. Fits see half of the rows, and no class."""
    table = dagfit.read(DATA / "tables" / f"{name}.arff").to_pandas().sample(frac=1, random_state=0)
    truth = table.pop(table.columns[-1]).isin(rare)
    kept = ~truth | (truth.cumsum() <= (~truth).sum() / 19)
    table = table[kept].sample(frac=1, random_state=1).dropna(axis=1, how="all")
    truth, numbers = truth[table.index], table.select_dtypes("number")
    dummies = pd.get_dummies(table.fillna(numbers.median()))
    first, found = np.arange(len(table)) % 2 == 0, []
    for rows in (first & ~truth, first):
        model = dagfit.fit(table[rows], "joint")
        ours = model.anomalies(table[~first], cells=0, on_unknown="ignore")["rank"]
        theirs = IsolationForest(random_state=0).fit(dummies[rows]).score_samples(dummies[~first])
        found += [roc_auc_score(truth[~first], -own) for own in (ours, theirs)]
    return found


def anomalies():
    header = ["fitted without it", "IsolationForest", "fitted with it", "IsolationForest"]
    own = shown(header, {name: of_anomalies(name, rare) for name, rare in RARE_CLASSES.items()})
    return own[0] > own[1] and own[2] > own[3]


def generated(rows):
    """20 columns from three hidden causes: skewed numbers, counts, zeros and six labels."""
    rng = np.random.default_rng(0)
    loadings = rng.normal(size=(3, 20)) / 2
    x = np.tanh(rng.normal(size=(rows, 3))) @ loadings + rng.normal(size=(rows, 20)) / 2
    shapes = [np.exp, np.positive, lambda z: np.exp(z + 2).round(), lambda z: z.clip(0), np.sinh]
    columns = {f"x{at}": shapes[at % 5](x[:, at]) for at in range(14)}
    for at in range(14, 20):
        columns[f"c{at}"] = pd.Categorical.from_codes(np.digitize(x[:, at], [-0.5, 0.3]), [*"abc"])
    return pd.DataFrame(columns)


def seconds_to_fit(method, rows):
    table, fields = generated(rows), {"target": "x0"} if method == "regressor" else {}
    began = time.perf_counter()
    dagfit.fit(table, method, **fields)
    return time.perf_counter() - began


def speed():
    warm_fits()
    table, rows, met = generated(5000), [], True
    boosting = harness.median_seconds(
        lambda: cross_val_predict(HistGradientBoostingRegressor(), table.iloc[:, 1:], table["x0"]),
        3,
    )
    for method in ("joint", "regressor"):
        small = seconds_to_fit(method, 5000)
        command = [sys.executable, "-m", __spec__.name, method]
        (some, _), (many, peak) = (harness.run_capped([*command, n], 900) for n in (10**5, 10**6))
        seconds = (f"{float(own):.1f} s" for own in (small, some, many))
        rows.append([method, f"{small / boosting:.1f}", *seconds, f"{peak / 1e9:.2f} GB"])
        met &= small < 10 * boosting and float(many) < 10 * float(some) and peak < 2e9
    header = ["method", "times boosting's five folds", "5,000 rows", "100,000", "1,000,000", "peak"]
    harness.print_table(header, rows)
    return met


if __name__ == "__main__":
    warm_fits()
    print(seconds_to_fit(sys.argv[1], int(sys.argv[2])))
