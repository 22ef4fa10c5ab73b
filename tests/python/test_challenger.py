"""`evaluate` against another model."""

import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import dagfit
from engine.errors import InvalidInput
from engine.learn.validation.paired import comparison, figures, intervals
from engine.learn.validation.paired.figures import Pairs
from engine.questions.rows import coded_rows

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

OF_A_CLASS = "accuracy", "log_loss", "brier", "auc"
OF_A_NUMBER = "rmse", "mae", "crps", "coverage"
FULL, POOR = [("c", "x"), ("c", "y"), ("x", "y")], [("c", "x")]


def frame(rows, seed):
    rng = np.random.default_rng(seed)
    c = rng.random(rows) < 0.4
    x = rng.normal(size=rows) + c
    y = x + 1.5 * c + rng.normal(size=rows)
    weights = rng.integers(0, 4, rows)
    return pd.DataFrame({"c": np.where(c, "yes", "no"), "x": x, "y": y, "w": weights})


TRAIN, TEST = frame(400, 0), frame(300, 1)


@pytest.fixture(scope="module")
def models():
    """The second has its states in the other order, and a `y` that tells nothing."""
    nodes = [{"name": "c", "states": ["yes", "no"]}, {"name": "y"}]
    poor = dagfit.fit(TRAIN, "mle", graph={"nodes": nodes, "edges": POOR})
    return dagfit.fit(TRAIN, "mle", graph=FULL), poor


def difference(models, rows=TEST, **fields):
    return models[0].evaluate(rows, against=models[1], **fields)["difference"]


def codes(answer):
    return {warning["code"]: warning["message"] for warning in answer["warnings"]}


def numbers(found, names):
    return [x for n in names for x in (found[n]["this"], found[n]["other"], *found[n]["interval"])]


@pytest.mark.parametrize(("target", "names"), [("c", OF_A_CLASS), ("y", OF_A_NUMBER)])
def test_both_values_are_those_of_evaluate(models, target, names):
    found = difference(models, target=target, weights="w")
    this, other = (model.evaluate(TEST, target=target, weights="w") for model in models)
    for name in (*names, "mean_log_likelihood"):
        expected = this[name], other[name], this[name] - other[name]
        assert [found[name][key] for key in ("this", "other", "difference")] == approx(expected)
        assert found[name]["better"] == "this" or name == "coverage"
    assert (found["rows"], found["rows_left_out"]) == ((TEST.w > 0).sum(), 0)


def test_classifiers_against_mcnemar_student_and_delong(models):
    found, truth = difference(models, target="c", level=0.9), (TEST.c == "yes").to_numpy()
    p = np.array([model.predict_proba(TEST, target="c")["yes"] for model in models])
    right = (p > 0.5) == truth
    wins, losses = (right[0] & ~right[1]).sum(), (~right[0] & right[1]).sum()
    mcnemar = stats.chi2.sf((wins - losses) ** 2 / (wins + losses), 1)
    assert found["accuracy"]["p_value"] == approx(mcnemar)

    student = stats.ttest_rel(*-np.log(np.where(truth, p, 1 - p)))
    assert found["log_loss"]["p_value"] == approx(student.pvalue)
    assert found["log_loss"]["interval"] == approx(list(student.confidence_interval(0.9)))

    beats = np.array([own[truth][:, None] > own[~truth] for own in p], float)
    gaps = beats[0] - beats[1]
    variance = sum(gaps.mean(axis).var(ddof=1) / gaps.shape[1 - axis] for axis in (0, 1))
    expected = stats.t.interval(0.9, len(TEST) - 1, gaps.mean(), math.sqrt(variance))
    assert found["auc"]["interval"] == approx(list(expected))


def test_rmse_against_a_bootstrap(models):
    squares = np.array([(model.predict(TEST, target="y") - TEST.y) ** 2 for model in models])
    roots = np.sqrt(squares[:, np.random.default_rng(0).integers(0, 300, (4000, 300))].mean(2))
    expected = np.quantile(roots[0] - roots[1], [0.025, 0.975])
    assert difference(models, target="y")["rmse"]["interval"] == approx(expected, abs=0.012)


def test_few_discordant_rows_claim_little(models):
    z = stats.norm.ppf(0.975)
    found = difference((models[0], models[0]), TEST[:20], target="c")
    assert found["accuracy"]["interval"] == approx([-(z**2) / (20 + z**2), z**2 / (20 + z**2)])
    assert found["auc"]["interval"][1] > 0.2
    assert {(found[name]["p_value"], found[name]["better"]) for name in OF_A_CLASS} == {(1, None)}
    assert difference(models, TEST[:1], target="c")["log_loss"]["interval"] is None
    # With every row discordant it is Wilson's interval for the share of wins, doubled.
    low, high = intervals.tango(1, 0, 10, 0.95).interval
    assert (low, high) == approx((2 * 10 / (10 + z**2) - 1, 1))


@pytest.mark.parametrize(("target", "names"), [("c", OF_A_CLASS), ("y", OF_A_NUMBER)])
def test_weights_and_parts(models, monkeypatch, target, names):
    def of(rows, **fields):
        return numbers(difference(models, rows, target=target, **fields), names)

    counted = of(TEST, weights="w")
    assert counted == approx(of(TEST.loc[TEST.index.repeat(TEST.w)]))
    assert of(TEST.assign(w=1e6), weights="w", weight_kind="sampling") == approx(of(TEST))
    monkeypatch.setattr(comparison, "KEPT_BYTES", 0)
    monkeypatch.setattr(coded_rows, "PART_BYTES", 50_000)
    assert of(TEST, weights="w") == approx(counted)


def covers(figure, pairs, truth):
    figure.add(pairs)
    figure.add_again(pairs)
    low, high = figure.outcome(0.95).verdict.interval
    return low <= truth <= high


def test_intervals_cover():
    rng, hits, ones = np.random.default_rng(0), [], np.ones(200)
    blocks = intervals.blocks_of(np.zeros(1000, int), np.ones(1000))
    for _ in range(300):
        weights, noise = rng.lognormal(0, 0.7, 200), rng.normal(size=(2, 200))
        truth = rng.integers(0, 2, 200)
        right = (rng.random((2, 200)) < [[0.99], [0.97]]).astype(float)
        p = stats.norm.cdf((noise + truth * [[1.0], [0.5]]) / 3)
        areas = stats.norm.cdf(np.array([1, 0.5]) / math.sqrt(2))
        slow = np.convolve(rng.normal(size=1019), np.ones(20), "valid")
        ranked = Pairs(np.stack([1 - p, p], 1), weights, None, truth)
        hits.append(
            [
                covers(figures.Proportion(1, False), Pairs(right, ones), 0.02),
                covers(figures.Proportion(1, True), Pairs(right, weights), 0.02),
                covers(figures.RootOfMean(-1, True), Pairs((noise * [[2], [1]]) ** 2, weights), 1),
                covers(figures.Auc(("a", "b"), True), ranked, areas[0] - areas[1]),
                covers(
                    figures.Mean(1, False),
                    Pairs(np.array([slow, 0 * slow]), np.ones(1000), blocks),
                    0,
                ),
            ]
        )
    assert np.mean(hits, 0) == approx([0.95] * 5, abs=0.04)


def test_likelihoods_on_other_scales_are_not_compared(models):
    binned = dagfit.fit(TRAIN, "bayesian", graph=FULL, discretize={"columns": ["x", "y"]})
    for other, why in ((binned, "other bins"), (dagfit.fit(TRAIN, "mle", graph=POOR), "'y'")):
        answer = models[0].evaluate(TEST, against=other, target="c")
        assert answer["difference"]["mean_log_likelihood"] is None
        assert why in codes(answer)["likelihood_not_comparable"]
        assert answer["difference"]["accuracy"]["rows"] == len(TEST)
    assert "target_not_comparable" in codes(models[0].evaluate(TEST, against=binned, target="y"))


def test_rows_that_one_cannot_score_and_impossible_rows():
    old = pd.DataFrame({"c": list("aabb"), "k": list("uuuv")})
    new = pd.DataFrame({"c": list("aabbab"), "k": list("uvuvzz")})
    champion = dagfit.fit(old, "mle", graph=[("c", "k")])
    challenger = dagfit.fit(new, "bayesian", graph=[("c", "k")])
    answer = challenger.evaluate(new, against=champion, target="c")
    found = answer["difference"]
    assert (found["rows"], found["rows_left_out"]) == (4, 2)
    assert found["log_loss"]["this"] == approx(math.log(2))
    assert found["log_loss"]["other"] is found["log_loss"]["better"] is None
    assert "the other to 1" in codes(answer)["impossible_rows"]
    assert "This model was" in codes(answer)["training_rows"]
    lenient = difference((challenger, champion), new, target="c", on_unknown="ignore")
    assert (lenient["rows"], lenient["mean_log_likelihood"]["rows"]) == (6, 4)


def test_experiments_are_heeded():
    train, test = (own.assign(set=np.where(own.w == 0, "y", "")) for own in (TRAIN, TEST))
    both = [
        dagfit.fit(train, "mle", graph=graph, interventions={"column": "set"})
        for graph in (FULL, [*POOR, ("c", "y")])
    ]
    found, alone = difference(both, test, target="y"), both[1].evaluate(test, target="y")
    assert found["rows_left_out"] == (test.w == 0).sum()
    for name in ("rmse", "mean_log_likelihood"):
        assert found[name]["other"] == approx(alone[name])


def test_series_pair_their_forecasts(models):
    rng = np.random.default_rng(0)
    values = np.convolve(rng.normal(size=700), 0.8 ** np.arange(30), "valid")
    series = pd.DataFrame({"t": np.arange(len(values)), "y": values})
    both = [dagfit.fit(series[:300], "mle", graph=[("y", "y", lag)], time="t") for lag in (1, 5)]
    found, alone = (
        difference(both, series[300:], target="y"),
        both[1].evaluate(series[300:], target="y"),
    )
    for name in (*OF_A_NUMBER, "mean_log_likelihood"):
        assert found[name]["other"] == approx(alone[name])
    assert found["rmse"]["better"] == "this"
    shuffled = difference(both, series[300:].sample(frac=1, random_state=0), target="y")
    assert numbers(shuffled, OF_A_NUMBER) == approx(numbers(found, OF_A_NUMBER))
    with pytest.raises(InvalidInput, match="do not pair"):
        both[0].evaluate(series, against=models[0])
