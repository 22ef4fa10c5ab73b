import numpy as np
import pytest
from pytest import approx
from scipy.optimize import minimize
from scipy.special import log_softmax

from engine.classifiers import discriminative
from engine.classifiers.recipe import Goal, Recipe
from engine.data import Batch
from engine.inference.answers import infer, without
from engine.variables import Variable
from tests.engine.classifiers.plain_classifiers import LABEL, labelled_rows, trained
from tests.engine.inference.plain_inference import counts_of, planned
from tests.engine.learn.plain_learning import proportions
from tests.engine.networks import discrete, enumerated

GOAL = Goal(LABEL)


def probabilities(network, rows):
    return infer(*planned(network), rows, ["label"]).posteriors["label"]


@pytest.mark.parametrize("l2", [0.5, 20.0])
def test_a_logistic_classifier_is_ridge_regression_on_indicators_and_standard_scores(l2):
    rng = np.random.default_rng(0)
    labels, weights = rng.integers(3, size=80), rng.uniform(0.5, 2, 80)
    a, x = (labels + (rng.random(80) < 0.3)) % 2, rng.normal(100 * labels, 90)
    columns = {"x": x, "a": a, "label": labels}
    batch = Batch.of([Variable("x"), discrete("a"), LABEL], columns, weights)
    centred = x - np.average(x, weights=weights)
    scores = centred / np.sqrt(np.average(centred**2, weights=weights))
    design = np.column_stack([np.ones(80), np.eye(2)[a], scores])

    def log_p(theta):
        return log_softmax(design @ theta.reshape(4, 3), 1)

    def loss(theta):
        return l2 / 2 * theta[3:] @ theta[3:] - weights @ log_p(theta)[np.arange(80), labels]

    network = discriminative.fit_over_roots(batch, GOAL, Recipe("logistic", None, l2))
    found = probabilities(network, without(batch, ["label"]))
    assert found == approx(np.exp(log_p(minimize(loss, np.zeros(12)).x)).T, abs=1e-4)


def test_a_missing_cell_is_summed_out_over_its_columns_own_distribution():
    batch = labelled_rows(60, gaps=0.15)
    fitted, rows = trained(batch, "logistic"), without(batch.take(slice(20)), ["label"])
    for name in "abcde":
        assert fitted.network.cpds[name].p[0] == approx(proportions(counts_of(batch, name) + 1))
    expected = np.zeros((3, rows.rows))
    for row in range(rows.rows):
        for states, p, *_ in enumerated(fitted.network, rows, row)[1]:
            expected[states["label"], row] += p
    assert probabilities(fitted.network, rows) == approx(expected)
    logs = [enumerated(fitted.network, batch, row)[0] for row in range(batch.rows)]
    assert fitted.log_likelihood == approx(batch.weights @ logs)


def test_training_weighs_the_draws_of_a_missing_cell_by_the_class():
    """Draws that ignored the class would bring 0.9 down to 0.9 − 0.3 · 0.4 = 0.78."""
    rng, label = np.random.default_rng(0), discrete("label")
    a = rng.integers(2, size=4000)
    columns = {"a": np.where(rng.random(4000) < 0.3, -1, a), "label": a ^ (rng.random(4000) < 0.1)}
    network = trained(Batch.of([discrete("a"), label], columns), "logistic").network
    asked = Batch.of(network.layout.variables, {"a": np.arange(2)})
    found = probabilities(network, asked)
    assert found[1] == approx([0.1, 0.9], abs=0.06)


@pytest.mark.parametrize(("algorithm", "chance"), [("logistic", 0.5), ("neural", 1.0)])
def test_only_a_hidden_layer_learns_an_exclusive_or(algorithm, chance):
    a, b = np.divmod(np.arange(4), 2)
    columns = {"a": a, "b": b, "label": a ^ b}
    batch = Batch.of(map(discrete, columns), columns, np.full(4, 200.0))
    cpd = trained(batch, algorithm).network.cpds["label"]
    assert np.exp(cpd.log_density(batch)) == approx(chance, abs=0.03)
