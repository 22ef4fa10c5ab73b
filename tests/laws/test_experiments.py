"""Every method fits rows from experiments by p(the other cells | do(the cells that were set))."""

import itertools

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.optimize import minimize
from scipy.special import expit

import dagfit
from engine.reports.report import WITHOUT_CAUSES
from engine.specs.registry import SPECS
from tests.laws.fits import Way, codes
from tests.public_data import DATA

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

CHAIN = [("a", "b"), ("b", "c")]
DONE = {"interventions": {"column": "done"}}


def chain(rows=400, missing=0.0):
    """b copies a, and c copies b, but in half of the rows b was set to 1."""
    rng = np.random.default_rng(0)
    was_set, flips = np.arange(rows) % 4 < 2, rng.random((2, rows)) < 0.15
    a = rng.random(rows) < 0.5
    b = was_set | (a ^ flips[0])
    frame = pd.DataFrame({"a": a, "b": b, "c": b ^ flips[1]}).astype(float)
    gaps = rng.random(frame.shape) < missing
    gaps[:, 1] &= ~was_set
    return frame.mask(gaps).assign(done=np.where(was_set, "b", "nothing"))


def best_by_enumeration(frame):
    """The greatest log-likelihood, and P(b = 1 | a = 0) at it."""
    a, b, c = np.array([*itertools.product([0, 1], repeat=3)]).T
    cells = frame[["a", "b", "c"]].to_numpy()[:, :, None]
    fits = (np.isnan(cells) | (cells == np.array([a, b, c]))).all(1)
    was_set = (frame["done"] == "b").to_numpy()[:, None]

    def loss(logits):
        p = expit(logits)
        own = [np.where(x, q, 1 - q) for x, q in ((a, p[0]), (b, p[1 + a]), (c, p[3 + b]))]
        return -np.log((fits * own[0] * np.where(was_set, 1, own[1]) * own[2]).sum(1)).sum()

    found = minimize(loss, np.zeros(5), tol=1e-9)
    return -found.fun, expit(found.x[1])


def b_given_no_a(model):
    return model.query(["b"], {"a": 0})["marginals"]["b"]["1"]


@pytest.mark.parametrize("method", SPECS)
def test_a_set_node_learns_nothing_from_the_rows_that_set_it(method):
    fields = {"required": CHAIN} if "required" in SPECS[method].model_fields else {"graph": CHAIN}
    if method in WITHOUT_CAUSES:
        rows = chain().assign(x=lambda own: np.cos(own.index))
        target = {"classifier": {"target": "c", "algorithm": "tan"}, "regressor": {"target": "x"}}
        model = Way(method, target.get(method, {}) | DONE).fit(rows)
        observed = rows[~rows["done"].isin([*"abc"])].drop(columns="done")
        alone = Way(method, target.get(method, {})).fit(observed)
        assert b_given_no_a(model) == approx(b_given_no_a(alone))
        assert "experiments_left_out" in {own["code"] for own in model.warnings}
        return
    model = Way(method, fields | DONE).fit(chain())
    assert b_given_no_a(model) == approx(best_by_enumeration(chain())[1], abs=0.01)


@pytest.mark.parametrize(
    ("method", "fields", "close"),
    [
        ("em", {"graph": CHAIN}, 1e-4),
        ("structure", {"required": CHAIN, "max_parents": 1, "prior": None}, 1e-4),
        ("sgd", {"graph": CHAIN, "epochs": 40}, 0.01),
        ("sgd", {"graph": CHAIN, "epochs": 40, "samples": 100}, 0.05),
    ],
)
def test_with_missing_cells_they_reach_the_maximum_of_that_likelihood(method, fields, close):
    frame = chain(missing=0.3)
    model, (best, p) = dagfit.fit(frame, method, **fields, **DONE), best_by_enumeration(frame)
    assert (model.metrics["log_likelihood"], b_given_no_a(model)) == approx((best, p), abs=close)


def test_a_set_number_far_from_the_others_leaves_its_own_regression_alone():
    rng = np.random.default_rng(0)
    x, was_set = rng.normal(size=300), np.arange(300) < 100
    y = np.where(was_set, 100, 2 * x + rng.normal(size=300))
    frame = pd.DataFrame({"x": x, "y": y, "z": y + rng.normal(size=300)})
    frame = frame.assign(done=np.where(was_set, "y", "nothing"), z=frame["z"].mask(x > 1))
    counted, em = (
        dagfit.fit(frame, m, graph=[("x", "y"), ("y", "z")], **DONE) for m in ("mle", "em")
    )
    assert em.cpd("y")["rows"][0]["coefficients"]["x"] == approx(np.polyfit(x[100:], y[100:], 1)[0])
    assert em.metrics["log_likelihood"] == approx(counted.metrics["log_likelihood"], abs=1e-3)


@pytest.mark.public_data
def test_an_update_of_real_experiments_doubles_each_count():
    rows = dagfit.read(next(DATA.rglob("sachs.interventional.txt*")))
    targets = {"2": "Mek", "4": "PIP2", "7": "Akt", "8": "PKA", "9": "PKC"}
    base = dagfit.fit(rows, interventions={"column": "INT", "targets": targets})
    counts = [sum(row["count"] for row in m.cpd("PKC")["rows"]) for m in (base, base.update(rows))]
    assert counts == [4200, 8400]


def warns_of_direction(model, node, target):
    answer = model.query([target], do={node: 1})
    return any(warning["code"] == "direction_not_identified" for warning in answer["warnings"])


def test_an_effect_along_an_edge_that_no_data_oriented_is_warned_of_also_after_more_fits():
    observed = chain().query("done == 'nothing'").drop(columns="done")
    found = dagfit.fit(observed)
    again = dagfit.fit(observed, "mle", graph=found)
    classifier = dagfit.fit(observed, "classifier", target="b", algorithm="naive_bayes")
    for model in (found, found.update(observed), again, again.update(observed), classifier):
        assert warns_of_direction(model, "a", "c") and warns_of_direction(model, "b", "a")
    for settled in (
        dagfit.fit(observed, "mle", graph=CHAIN),
        dagfit.fit(observed, tiers=[["a"], ["b"], ["c"]]),
        dagfit.fit(chain(), **DONE),
    ):
        assert not warns_of_direction(settled, "b", "c")
        assert not codes(settled)
