"""What floating point cannot hold is refused, by whichever route it is asked."""

import itertools

import pytest
from pytest import approx
from scipy.special import expit

from engine.errors import InvalidInput
from engine.variables import Variable
from tests.engine.inference.plain_inference import table
from tests.engine.inference.small_networks import logistic, model_of, normal
from tests.engine.networks import discrete

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

NUMBERS, A, C = [Variable(name) for name in "wxyz"], discrete("a"), discrete("c")


def chain(*more):
    links = (normal(b, [a], slopes=[1e150]) for a, b in itertools.pairwise(NUMBERS))
    return model_of([normal(NUMBERS[0]), *links, *more])


def refusal(model, route, **fields):
    with pytest.raises(InvalidInput) as raised:
        model.ask(route, **fields)
    assert raised.value.code == "numerical_overflow"
    return raised.value


@pytest.mark.parametrize(
    ("route", "fields"),
    [
        ("query", {}),
        ("query", {"targets": ["y"]}),
        ("query", {"targets": ["c"]}),
        ("query", {"method": "likelihood_weighting", "samples": 100}),
        ("sample", {"n": 5}),
        ("sample", {"n": 5, "evidence": {"w": 1.0}}),
        ("sample", {"n": 5, "evidence": {"c": "yes"}, "samples": 100}),
        ("classify", {"target": "c", "rows": [{"w": 1.0}]}),
        ("impute", {"rows": [{"w": 1.0}]}),
    ],
)
def test_a_chain_of_huge_coefficients_is_refused(route, fields):
    refusal(chain(logistic(C, NUMBERS[-1:], 0, 1)), route, **fields)


def test_its_most_probable_values_are_refused_and_its_first_links_answered():
    refusal(chain(), "mpe")
    assert chain().query("x")["moments"]["x"] == approx({"mean": 0, "sd": 1e150})


@pytest.mark.parametrize("route", ["likelihood", "classify", "impute", "anomalies", "evaluate"])
def test_a_density_too_small_to_hold_does_not_make_a_row_impossible(route):
    model = model_of([table(A, (), [0.5, 0.5]), normal(NUMBERS[0], [A], [0, 1], [1e-100] * 2)])
    target = {"target": "a"} if route == "classify" else {}
    assert refusal(model, route, rows=[{"w": 0.0}, {"w": 1e60}], **target).row == 2


def test_a_true_zero_beside_a_gaussian_is_still_impossible():
    model = model_of([table(A, (), [1, 0]), normal(NUMBERS[0])])
    assert model.likelihood([{"a": "yes", "w": 1.0}])["results"][0]["impossible"]


def test_a_spread_too_small_to_hold_is_not_called_certainty():
    w, x = NUMBERS[:2]
    model = model_of([normal(w), normal(x, [w], [0], [1e-100], [1e100])])
    assert refusal(model, "query", evidence={"x": 0.0}).node == "w"


def test_logistic_probabilities_below_the_least_float_keep_their_ratio():
    model, evidence = (
        model_of([table(A, (), [0.5, 0.5]), logistic(C, [A], -800, 0, 1)]),
        {"c": "yes"},
    )
    assert model.query("a", evidence)["marginals"]["a"]["yes"] == approx(expit(1))
    assert model.mpe(evidence)["probability"] == approx(expit(1))
    assert (model.sample(2000, evidence)["a"] == "yes").mean() == approx(expit(1), abs=0.04)
