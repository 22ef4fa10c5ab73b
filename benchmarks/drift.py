"""Drift: false alarms on real tables, faults that were planted, and its time."""

import numpy as np
import pandas as pd

import dagfit
from benchmarks import harness
from engine.formats.document import network_document
from tests.public_data import DATA

TABLES = {
    "adult.data.gz": {"header": False},
    "bank-additional.csv": {},
    "credit.g.arff": {},
    "diabetes.arff": {},
    "hypothyroid.arff": {},
    "mushroom.arff": {},
    "segment.arff": {},
    "soybean.arff": {},
    "titanic_train.csv": {},
    "winequality-red.csv": {},
}
SPLITS, ROWS, MILLION = 10, 1000, 1_000_000
_TRAINING_SHARES = 0.2, 0.5, 0.8


def _splits():
    """Each model is searched for on its own training rows, and gets all the others."""
    for name, options in TABLES.items():
        table = dagfit.read(DATA / "tables" / name, **options).to_pandas()
        for seed in range(SPLITS):
            rows = table.sample(frac=1, random_state=seed)
            cut = int(len(rows) * _TRAINING_SHARES[seed % len(_TRAINING_SHARES)])
            yield name, seed, dagfit.fit(rows[:cut], algorithm="hill_climb"), rows[cut:]


def _is_first(answer, part, name):
    return answer[part][0]["name"] == name and answer[part][0]["drifted"]


def _faults(model, rows, rng):
    """A column that is not nearly constant already sticks at one of its values, or a number is
    given in other units."""
    names = [name for name in model.nodes if rows[name].notna().mean() > 0.5]
    names = [name for name in names if rows[name].value_counts(normalize=True).iloc[0] < 0.9]
    name = rng.choice(names)
    yield "A stuck column", name, rows.assign(**{name: rng.choice(rows[name].dropna())})
    if numbers := [name for name in names if not model.engine_model.find(name).discrete]:
        name, factor = rng.choice(numbers), rng.choice([0.001, 0.4536, 2.54, 100])
        yield "A change of units", name, rows.assign(**{name: pd.to_numeric(rows[name]) * factor})


def _with_another_cpd(document, name, rng):
    """Every row of one table moves a third of the way to a random distribution."""
    changed = dagfit.load(document).network
    for row in next(own for own in changed["nodes"] if own["name"] == name)["cpd"]["rows"]:
        other = rng.dirichlet(np.ones(len(row["p"])))
        row["p"] = {s: (2 * p + q) / 3 for (s, p), q in zip(row["p"].items(), other, strict=True)}
    return dagfit.load(changed)


def accuracy():
    alarms, found = [], {}
    for _, seed, model, rows in _splits():
        answers = model.drift(rows), model.drift(rows, alpha=0.05, min_size=0)
        alarms.append([answer["drifted"] for answer in answers])
        for fault, name, broken in _faults(model, rows[:ROWS], np.random.default_rng(seed)):
            answer = model.drift(broken)
            firsts = [_is_first(answer, part, name) for part in ("columns", "mechanisms")]
            found.setdefault(fault, []).append([answer["drifted"], *firsts])
    alarm = dagfit.load(document := network_document(harness.network("alarm")))
    model = dagfit.fit(alarm.sample(20_000), "bayesian", graph=alarm.edges)
    for seed, name in enumerate(alarm.nodes, 1):
        changed = _with_another_cpd(document, name, np.random.default_rng(seed))
        answer = model.drift(changed.sample(ROWS, seed=seed))
        firsts = [_is_first(answer, part, name) for part in ("columns", "mechanisms")]
        found.setdefault("One CPD of alarm", []).append([answer["drifted"], *firsts])
    harness.print_table(
        ["splits", "false alarms", "at `alpha` 0.05 and any size"],
        [[len(alarms), *np.sum(alarms, 0)]],
    )
    harness.print_table(
        ["fault", "trials", "found", "first column", "first mechanism"],
        [[fault, len(own), *np.sum(own, 0)] for fault, own in found.items()],
    )
    return np.mean(alarms, 0)[0] <= 0.05 and all(np.mean(o, 0)[2] >= 0.9 for o in found.values())


def speed():
    """On stored rows. The pass is `likelihood`, whose answer is a number for each row."""
    rng, rows, met = np.random.default_rng(0), [], True
    numbers = rng.normal(size=(20, MILLION))
    for at in range(2, len(numbers)):
        numbers[at] += rng.uniform(-0.7, 0.7, 2) @ numbers[rng.choice(at, 2, replace=False)]
    alarm = dagfit.load(network_document(harness.network("alarm")))
    gaussian = pd.DataFrame(numbers.T.round(4)).add_prefix("x")
    for name, table in {"alarm": alarm.sample(MILLION), "20 Gaussians": gaussian}.items():
        model, dataset = dagfit.fit(table[:50_000], algorithm="hill_climb"), dagfit.read(table)
        seconds = [
            harness.median_seconds(lambda ask=ask, dataset=dataset: ask(dataset))
            for ask in (model.drift, model.likelihood)
        ]
        rows.append([name, *(f"{own:.2f} s" for own in seconds), f"{seconds[0] / seconds[1]:.1f}"])
        met &= seconds[0] < 3 * seconds[1]
    harness.print_table(["1,000,000 rows", "`drift`", "`likelihood`", "passes"], rows)
    return met
