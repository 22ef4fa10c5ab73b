"""Rows with too many gaps above a logistic node for quadrature, and requests of many of them."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special, stats

import dagfit
from engine.inference.approximate import rows as approximation
from engine.questions.options import EvaluateOptions, Inference
from engine.variables import Variable
from tests.engine.inference.plain_inference import table
from tests.engine.inference.small_networks import logistic, model_of, normal
from tests.engine.networks import discrete

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

FLAGS = 12


@pytest.fixture(scope="module")
def model():
    """Y is logistic in −2 + 0.4 × the flags that are set + X + Z, and M measures X."""
    x, z, flags = Variable("X"), Variable("Z"), [discrete(f"F{at}") for at in range(FLAGS)]
    y = logistic(discrete("Y"), [*flags, x, z], -2, *[0, 0.4] * FLAGS, 1, 1)
    numbers = normal(x), normal(z), normal(Variable("M"), [x], [0], [1], [1])
    return model_of([*(table(flag, [], [0.7, 0.3]) for flag in flags), *numbers, y])


def chance_of_yes(m, z):
    points, weights = special.roots_hermitenorm(60)
    flags = np.arange(FLAGS + 1)
    p = special.expit(-2 + 0.4 * flags[:, None] + m / 2 + points * 0.5**0.5 + z)
    return stats.binom.pmf(flags, FLAGS, 0.3) @ p @ weights / weights.sum()


@pytest.mark.parametrize(("m", "z"), [(0, 0), (3, -1), (-2, -1), (1, -12)])
def test_the_class_and_the_likelihood_are_within_their_errors(model, m, z):
    p, row = chance_of_yes(m, z), {"M": m, "Z": z}
    [found] = model.classify([row], target="Y")["results"]
    assert found["probabilities"]["yes"] == approx(p, abs=4 * found["standard_error"]["yes"])
    [found] = model.likelihood([row | {"Y": "yes"}])["results"]
    truth = np.log(p) + stats.norm.logpdf(m, scale=2**0.5) + stats.norm.logpdf(z)
    assert found["standard_error"] < 0.03
    assert found["log_likelihood"] == approx(truth, abs=4 * found["standard_error"])


def test_evaluate_draws_fewer_and_still_has_the_labels_of_classify(model, monkeypatch):
    monkeypatch.setattr(EvaluateOptions, "_BUDGET", 0)
    z = np.r_[np.linspace(0.54, 0.58, 20), -2, 3]
    frame = pd.DataFrame({"M": 0.0, "Z": z, "Y": "yes"})
    found = model.evaluate(frame, target="Y")
    assert found["sampling"]["effective_sample_size"] <= 1000
    for some in np.split(frame.index, [5, 10, 15]):
        counts = model.evaluate(frame.loc[some], target="Y")["confusion"]["yes"]
        assert counts["yes"] == (model.predict(frame.loc[some], target="Y") == "yes").sum()


def test_only_draws_that_are_made_or_asked_for_count_against_the_limit(model, monkeypatch):
    rows = [{"Z": z} for z in range(3)]
    most = len(rows) * 1000 * len(model.nodes)
    monkeypatch.setattr(approximation, "MOST_SAMPLED_CELLS", most)
    monkeypatch.setattr(Inference, "_BUDGET", most)

    def draws(rows, **fields):
        results = model.classify(rows, target="Y", **fields)["results"]
        return {result["effective_sample_size"] for result in results}

    assert draws(rows) == draws(rows * 5) == {1000}
    assert draws([{"Z": z} for z in range(30)], samples=100) == {100}
    with pytest.raises(dagfit.InvalidInput) as caught:
        draws(rows, samples=10_000)
    assert caught.value.code == "too_much_sampling"


def test_the_log_loss_of_a_label_that_no_point_reaches_is_still_right():
    numbers = [Variable(f"x{at}") for at in range(4)]
    model = model_of([*map(normal, numbers), logistic(discrete("Y"), numbers, -500, *[50] * 4)])
    found = model.evaluate([{"Y": "yes"}], target="Y")
    assert found["log_loss"] == approx(-stats.norm.logsf(5), abs=0.1)
